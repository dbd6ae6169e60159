/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Serves one page over stream://, where bytes come in whatever pieces the network makes.
 *
 *   cc http_server.c -o http_server $(pkg-config --cflags --libs rte_umsg)
 *   ./http_server stream://:80
 *   curl http://10.0.0.1/
 */
#include <err.h>
#include <errno.h>
#include <search.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include <rte_umsg.h>

static const char response[] = "HTTP/1.1 200 OK\r\n"
			       "Content-Type: text/plain\r\n"
			       "Connection: close\r\n"
			       "\r\n"
			       "Hello from umsg.\n";

/* A connection whose request has not ended. The peer's address names it. */
struct client {
	struct rte_umsg_addr addr;
	unsigned int line_ends; /* in a row; two end the request */
};

static struct rte_umsg_ep *ep;
static void *clients;

static int
compare(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct rte_umsg_addr));
}

static void
add_client(const struct rte_umsg_addr *addr)
{
	struct client *client = calloc(1, sizeof(*client));

	if (client == NULL)
		err(1, "calloc");
	client->addr = *addr;
	if (tsearch(client, &clients, compare) == NULL)
		err(1, "tsearch");
}

static void
remove_client(struct client *client)
{
	tdelete(client, &clients, compare);
	free(client);
}

static bool
request_ends(struct client *client, const char *bytes, size_t len)
{
	for (size_t i = 0; i < len && client->line_ends < 2; i++) {
		if (bytes[i] != '\r')
			client->line_ends = bytes[i] == '\n' ? client->line_ends + 1 : 0;
	}
	return client->line_ends == 2;
}

static void
finish(struct client *client, bool answer)
{
	int result = answer ? rte_umsg_send(ep, &client->addr, response, strlen(response), -1) : 0;

	if (result < 0)
		warnx("send: %s", rte_umsg_strerror(result));
	while (rte_umsg_peer(ep, &client->addr, RTE_UMSG_PEER_CLOSE) == -EAGAIN)
		;
	remove_client(client);
}

static void
handle(struct rte_umsg_event *event)
{
	struct rte_umsg_msg *msg = &event->msg;
	struct client **found = tfind(&msg->from, &clients, compare);

	if (event->type == RTE_UMSG_EV_MESSAGE) {
		if (found != NULL && request_ends(*found, msg->data, msg->len))
			finish(*found, true);
		rte_umsg_release(ep, msg);
	} else if (found == NULL) {
		if (event->type == RTE_UMSG_EV_PEER_OPENED)
			add_client(&msg->from);
	} else if (event->type == RTE_UMSG_EV_PEER_CLOSED) {
		finish(*found, false);
	} else if (event->type == RTE_UMSG_EV_PEER_RESET) {
		remove_client(*found);
	}
}

int
main(int argc, char **argv)
{
	struct rte_umsg_conf conf = {.flags = RTE_UMSG_F_PEER_EVENTS, .keepalive_ms = 60000};
	struct rte_umsg_event event;

	if (argc != 2)
		errx(2, "usage: http_server stream://:PORT");

	int result = rte_umsg_open(NULL, argv[1], &conf, &ep);

	while (result >= 0 || result == -EAGAIN) {
		result = rte_umsg_poll(ep, &event, 1, -1);
		if (result == 1)
			handle(&event);
	}
	errx(1, "%s: %s", argv[1], rte_umsg_strerror(result));
}
