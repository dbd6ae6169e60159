/* SPDX-License-Identifier: BSD-3-Clause */
/* Peers, as the application names them and as commands, operations and slots do. */
#ifndef UMSG_UMSG_NAMING_H
#define UMSG_UMSG_NAMING_H

#include "op_table.h"

/* Returns 0, -EINVAL or -EAFNOSUPPORT. */
static inline int
ep_check_peer(const struct rte_umsg_ep *ep, const struct rte_umsg_addr *peer)
{
	if (ep == NULL || peer == NULL || peer->transport != ep->transport || peer->port == 0)
		return -EINVAL;
	if (__builtin_expect(peer->family == 4, 1))
		return 0;
	if (peer->family != 6)
		return -EINVAL;
	return __atomic_load_n(&ep->takes_ipv6, __ATOMIC_RELAXED) ? 0 : -EAFNOSUPPORT;
}

/* The same, or -EMSGSIZE. */
static inline int
ep_check_message(const struct rte_umsg_ep *ep, const struct rte_umsg_addr *to, const void *data,
		 size_t len)
{
	const int error = data != NULL || len == 0 ? ep_check_peer(ep, to) : -EINVAL;

	return error == 0 && len > ep->max_message ? -EMSGSIZE : error;
}

static inline void
ep_peer_addr(const struct rte_umsg_ep *ep, uint32_t ip, uint16_t port, struct rte_umsg_addr *addr)
{
	*addr = (struct rte_umsg_addr){.port = port, .family = 4, .transport = ep->local.transport};
	memcpy(addr->ip, &ip, sizeof(ip));
}

static inline void
ep_peer_addr_ipv6(const struct rte_umsg_ep *ep, const struct channel_ipv6 *ip, uint16_t port,
		  struct rte_umsg_addr *addr)
{
	*addr = (struct rte_umsg_addr){.port = port, .family = 6, .transport = ep->local.transport};
	memcpy(addr->ip, ip, sizeof(*ip));
}

/* Starts a command that names a peer. */
static inline void
ep_address_command(struct rte_umsg_ep *ep, struct command *command, const struct rte_umsg_addr *to)
{
	const bool ipv6 = to->family == 6;

	command->flags = 0;
	command->port = to->port;
	command->ip = addr_ipv4(to);
	if (__builtin_expect(ipv6, 0)) {
		command->flags = COMMAND_F_IPV6;
		command->ip = channel_put_ipv6(ep->channel.command_ipv6, 2 * ep->channel.depth,
					       &ep->command_ipv6_at, to->ip);
	}
}

/* Keeps the peer for the operation's event. */
static inline void
ep_address_op(struct rte_umsg_ep *ep, struct ep_op *op, const struct rte_umsg_addr *to)
{
	const bool ipv6 = to->family == 6;

	op->ip = addr_ipv4(to);
	op->port = to->port;
	op->ipv6 = ipv6;
	if (__builtin_expect(ipv6, 0))
		memcpy(&ep->op_ipv6[op - ep->ops], to->ip, sizeof(to->ip));
}

#endif
