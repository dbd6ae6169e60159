/* SPDX-License-Identifier: BSD-3-Clause */
/* Checking what a command names: memory, and a peer. */
#ifndef UMSG_ENGINE_INTAKE_H
#define UMSG_ENGINE_INTAKE_H

#include "engine/endpoint.h"

enum outcome {
	DONE,
	LATER,
	INVALID,
};

/* Returns NULL unless all `len` bytes lie in one of the endpoint's regions. */
static inline const uint8_t *
resolve(const struct endpoint *endpoint, uint64_t address, uint32_t len)
{
	uint64_t index = address >> CHANNEL_REGION_SHIFT;
	uint64_t offset = address & ((UINT64_C(1) << CHANNEL_REGION_SHIFT) - 1);

	if (index >= CHANNEL_REGIONS)
		return NULL;

	const struct region *region = &endpoint->regions[index];
	/* Pairs with the release in endpoint_add_region(). */
	const uint8_t *base = __atomic_load_n(&region->base, __ATOMIC_ACQUIRE);

	return base != NULL && offset < region->size && len <= region->size - offset ? base + offset
										     : NULL;
}

static inline bool
names_ipv6(const struct endpoint *endpoint, const struct command *command)
{
	return unlikely((command->flags & COMMAND_F_IPV6) != 0) && !endpoint->socket.ipv4_only;
}

static inline struct ip_address
command_address(const struct endpoint *endpoint, const struct command *command)
{
	const struct channel *channel = &endpoint->channel;

	if (!names_ipv6(endpoint, command))
		return ip_address_v4(command->ip);

	struct ip_address copy =
		ip_address_v6(&channel->command_ipv6[command->ip & (2 * channel->depth - 1)]);

	/* Keeps the compiler from reading the shared entry again in place of the copy. */
	__asm__ volatile("" : "+m"(copy));
	return copy;
}

/* No host, and 127.0.0.0/8, mean this node: at its IPv6 address, if it has no other. */
static inline bool
ipv4_is_here(rte_be32_t ip)
{
	return ip == 0 || rte_be_to_cpu_32(ip) >> 24 == IN_LOOPBACKNET;
}

/* These return false while the table of hosts is full. */
static inline bool
find_peer_at(struct endpoint *endpoint, const struct ip_address *ip, uint16_t port,
	     struct peer *peer)
{
	struct netif *netif = endpoint->netif;
	const struct ip_address *ours = &netif->conf.ip6.address;
	host_id *host = &endpoint->last_host;
	bool found;

	if (ip->family == 6)
		found = host_switch_ipv6(netif, host,
					 (channel_ipv6_is_here(ip->bytes) ? ours : ip)->bytes);
	else if (!ipv4_is_here(ip->v4))
		found = host_switch(netif, host, ip->v4);
	else if (netif->conf.ip != 0 || ours->family == 0 || endpoint->socket.ipv4_only)
		found = host_switch(netif, host, netif->conf.ip);
	else
		found = host_switch_ipv6(netif, host, ours->bytes);
	*peer = (struct peer){*host, port};
	return found;
}

static inline bool
find_peer(struct endpoint *endpoint, const struct command *command, struct peer *peer)
{
	if (unlikely(names_ipv6(endpoint, command) || ipv4_is_here(command->ip))) {
		const struct ip_address ip = command_address(endpoint, command);

		return find_peer_at(endpoint, &ip, command->port, peer);
	}

	bool found = host_switch(endpoint->netif, &endpoint->last_host, command->ip);

	*peer = (struct peer){endpoint->last_host, command->port};
	return found;
}

static inline uint8_t
wake_on_for(uint8_t flags)
{
	return WAKE_ON_COMPLETION | ((flags & COMMAND_F_EVENT) != 0 ? WAKE_ON_EVENT : 0);
}

#endif
