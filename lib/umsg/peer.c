/* SPDX-License-Identifier: BSD-3-Clause */
/* Requests about TCP connections. */
#include "ep.h"

static int
request(struct rte_umsg_ep *ep, enum command_kind kind, const struct rte_umsg_addr *peer,
	uint8_t action)
{
	struct command *command = ep_command(ep);

	if (ep->local.transport != RTE_UMSG_TCP && ep->local.transport != RTE_UMSG_STREAM)
		return -EOPNOTSUPP;
	if (ep->gone)
		return -EPIPE;
	if (!ep_command_room(ep))
		return -EAGAIN;
	command->kind = kind;
	command->count = action;
	command->ip = addr_ipv4(peer);
	command->port = peer->port;
	ep_publish(ep, command);
	ep_kick(ep);
	return 0;
}

int
rte_umsg_peer(struct rte_umsg_ep *ep, const struct rte_umsg_addr *peer,
	      enum rte_umsg_peer_action action)
{
	if (ep == NULL || !ep_peer_valid(ep, peer) || (unsigned int)action > RTE_UMSG_PEER_RESET)
		return -EINVAL;
	return request(ep, COMMAND_PEER, peer, action);
}

int
rte_umsg_process_headers(struct rte_umsg_ep *ep)
{
	return ep != NULL ? request(ep, COMMAND_PROCESS_HEADERS, &ep->local, 0) : -EINVAL;
}
