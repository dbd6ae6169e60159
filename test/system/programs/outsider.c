/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * usage: outsider ECHO-ADDR COUNT
 *
 * Exchanges COUNT messages with an echo server, polling and never sleeping. The tests build it
 * outside the tree, as C and as C++, against an installed library.
 */
#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <rte_umsg.h>

#define WINDOW 1000

static int
succeeded(int result)
{
	if (result < 0 && result != -EAGAIN)
		errx(1, "%s", rte_umsg_strerror(result));
	return result == 0;
}

int
main(int argc, char **argv)
{
	struct rte_umsg_addr echo;
	struct rte_umsg_msg reply;
	struct rte_umsg_ep *ep;
	long sent = 0, received = 0;

	if (argc != 3)
		errx(2, "usage: outsider ECHO-ADDR COUNT");
	succeeded(rte_umsg_addr_parse(argv[1], &echo));
	succeeded(rte_umsg_open(NULL, NULL, NULL, &ep));
	for (long count = strtol(argv[2], NULL, 10); received < count;) {
		if (sent < count && sent - received < WINDOW)
			sent += succeeded(rte_umsg_send(ep, &echo, &sent, sizeof(sent), 0));
		if (!succeeded(rte_umsg_recv(ep, &reply, 0)))
			continue;
		if (reply.len != sizeof(received) || memcmp(reply.data, &received, reply.len) != 0)
			errx(1, "reply %ld is wrong", received);
		rte_umsg_release(ep, &reply);
		received++;
	}
	return !succeeded(rte_umsg_close(ep));
}
