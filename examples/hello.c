/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Sends one message and prints the reply. With `umsg echo 7000` running on 10.0.0.2:
 *
 *   cc hello.c -o hello $(pkg-config --cflags --libs rte_umsg)
 *   ./hello 10.0.0.2:7000
 */
#include <err.h>
#include <stdio.h>
#include <string.h>

#include <rte_umsg.h>

#define REPLY_TIMEOUT_MS 5000

static void
check(int result, const char *what)
{
	if (result < 0)
		errx(1, "%s: %s", what, rte_umsg_strerror(result));
}

int
main(int argc, char **argv)
{
	const char *greeting = "hello";
	struct rte_umsg_addr server;
	struct rte_umsg_msg reply;
	struct rte_umsg_ep *ep;

	if (argc != 2)
		errx(2, "usage: hello A.B.C.D:PORT");
	check(rte_umsg_addr_parse(argv[1], &server), argv[1]);

	/* The node named by $UMSG_NODE, a free port, and the default options. */
	check(rte_umsg_open(NULL, NULL, NULL, &ep), "open");

	/* A send only queues the message. The flush says whether it arrived. */
	check(rte_umsg_send(ep, &server, greeting, strlen(greeting), -1), "send");
	check(rte_umsg_flush(ep, -1), "send");

	check(rte_umsg_recv(ep, &reply, REPLY_TIMEOUT_MS), "receive");
	printf("%.*s\n", (int)reply.len, (const char *)reply.data);
	rte_umsg_release(ep, &reply);

	check(rte_umsg_close(ep), "close");
	return 0;
}
