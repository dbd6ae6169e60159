/* SPDX-License-Identifier: BSD-3-Clause */
#include "local.h"
#include "naming.h"
#include "threading.h"

static bool
is_none(const void *ipv6)
{
	return memcmp(ipv6, &(struct channel_ipv6){0}, sizeof(struct channel_ipv6)) == 0;
}

void
ep_use_channel(struct rte_umsg_ep *ep, const struct channel_params *params)
{
	channel_init(&ep->channel, params, ep->regions[0].base, ep->rings);
	ep->version = params->version;
	ep->takes_runs = ep->version >= 2 && params->transport == CHANNEL_NATIVE;
	__atomic_store_n(&ep->takes_ipv6, ep->channel.command_ipv6 != NULL, __ATOMIC_RELAXED);
	ep->takes_calls = (params->flags & CHANNEL_F_CALLS) != 0;
	ep->makes_calls = ep->takes_calls && (params->flags & CHANNEL_F_WORKER) == 0;
}

int
ep_learn_addresses(struct rte_umsg_ep *ep, const struct rte_umsg_addr *asked, uint32_t node_ip,
		   uint16_t port)
{
	struct peers *peers = &ep->peers;
	const struct channel_ipv6 *ipv6 = &peers->node_ipv6;

	if (ep->channel.inbox_ipv6 != NULL)
		peers->node_ipv6 = ep->channel.header->node_ipv6;

	const bool has_ipv6 = !is_none(ipv6);

	peers->node_ip = node_ip;
	peers->node_has_only_ipv6 = has_ipv6 && node_ip == 0;
	if (asked->family == 4 && !peers->node_has_only_ipv6) {
		ep_peer_addr(ep, node_ip, port, &ep->local);
		return 0;
	}
	if (!has_ipv6)
		return -EAFNOSUPPORT;
	if (!is_none(asked->ip) && memcmp(asked->ip, ipv6, sizeof(*ipv6)) != 0)
		return -EADDRNOTAVAIL;
	ep_peer_addr_ipv6(ep, ipv6, port, &ep->local);
	return 0;
}

static int
read_local(const struct rte_umsg_ep *ep, struct rte_umsg_addr *addr)
{
	const uint32_t ipv4 = __atomic_load_n(&ep->channel.header->node_ipv4, __ATOMIC_RELAXED);
	const struct channel_ipv6 ipv6 = ep->channel.header->node_ipv6;

	if (ep->local.family == 4 && ipv4 != 0)
		ep_peer_addr(ep, ipv4, ep->local.port, addr);
	else if (ep->channel.inbox_ipv6 != NULL && !is_none(&ipv6))
		ep_peer_addr_ipv6(ep, &ipv6, ep->local.port, addr);
	else
		*addr = ep->local;
	return 0;
}

int
rte_umsg_local(const struct rte_umsg_ep *ep, struct rte_umsg_addr *addr)
{
	struct rte_umsg_ep *locked = (struct rte_umsg_ep *)ep;

	if (ep == NULL || addr == NULL)
		return -EINVAL;
	if ((__atomic_load_n(&ep->guard.flags, __ATOMIC_RELAXED) & GUARD_FORKED) != 0)
		return -ECHILD;
	if (!ep->threads.shared)
		return read_local(ep, addr);
	ep_enter(locked);
	return ep_leave(locked, read_local(ep, addr));
}
