/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * usage: tcp_caller stream://A.B.C.D:PORT
 *
 * Connects to a server and returns all that it sends, until it closes.
 */
#include <errno.h>

#include <rte_umsg.h>

#include "common.h"

int
main(int argc, char **argv)
{
	struct rte_umsg_conf conf = {.flags = RTE_UMSG_F_PEER_EVENTS};
	struct rte_umsg_event event = {0};
	struct rte_umsg_addr server;
	struct rte_umsg_ep *ep;

	if (argc != 2)
		errx(2, "usage: tcp_caller stream://A.B.C.D:PORT");
	MUST(rte_umsg_addr_parse(argv[1], &server));
	MUST(rte_umsg_open(NULL, "stream://:0", &conf, &ep));
	MUST(rte_umsg_peer(ep, &server, RTE_UMSG_PEER_OPEN));
	while (event.type != RTE_UMSG_EV_PEER_CLOSED) {
		int result = rte_umsg_poll(ep, &event, 1, -1);

		if (result == -EAGAIN)
			continue;
		must(result, "rte_umsg_poll");
		must(event.status, "the connection");
		if (event.type == RTE_UMSG_EV_MESSAGE) {
			MUST(rte_umsg_send(ep, &server, event.msg.data, event.msg.len, -1));
			rte_umsg_release(ep, &event.msg);
		}
	}
	MUST(rte_umsg_flush(ep, -1));
	MUST(rte_umsg_close(ep));
	return 0;
}
