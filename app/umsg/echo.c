/* SPDX-License-Identifier: BSD-3-Clause */
#include <errno.h>
#include <stdlib.h>

#include "cli.h"

static void
send_back(struct rte_umsg_ep *ep, const struct rte_umsg_msg *msg)
{
	int error;

	/* Any other error is that of an earlier reply, and is given only once. */
	do
		error = rte_umsg_reply(ep, msg, msg->data, msg->len, SIGNAL_CHECK_MS);
	while (error != 0 && error != -EPIPE && error != -EINVAL && error != -EMSGSIZE &&
	       error != -EOPNOTSUPP && !interrupted);
}

static int
run(int argc, char **argv)
{
	const struct rte_umsg_addr local = parse_local(operands(argc, argv, 1, 1)[0]);
	const struct rte_umsg_conf conf = {
		.flags = RTE_UMSG_F_REATTACH | (over_tcp(&local) ? RTE_UMSG_F_PEER_EVENTS : 0)};
	struct rte_umsg_event event;
	json_t *statistics;
	/* Opening would wait long for a node whose name is misspelt. */
	int error = read_statistics(&statistics);

	if (error != 0)
		node_error(error);
	json_decref(statistics);
	catch_signals();

	struct rte_umsg_ep *ep = open_server(&local, &conf);

	while (!interrupted) {
		if (!next_event(ep, &event, SIGNAL_CHECK_MS))
			continue;
		if (event.type == RTE_UMSG_EV_MESSAGE) {
			send_back(ep, &event.msg);
			rte_umsg_release(ep, &event.msg);
		} else if (event.type == RTE_UMSG_EV_PEER_CLOSED) {
			while (rte_umsg_peer(ep, &event.msg.from, RTE_UMSG_PEER_CLOSE) == -EAGAIN &&
			       !interrupted)
				rte_umsg_flush(ep, SIGNAL_CHECK_MS);
		}
	}
	rte_umsg_close(ep);
	return EXIT_SUCCESS;
}

const struct subcommand echo_command = {
	.name = "echo",
	.operands = "LOCAL",
	.summary = "send every message back and answer every call, until interrupted",
	.run = run,
};
