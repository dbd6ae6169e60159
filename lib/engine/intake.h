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

/* Returns false while the table of hosts is full. No host, and 127.0.0.0/8, mean this node. */
static inline bool
find_peer(struct endpoint *endpoint, uint32_t ip, uint16_t port, struct peer *peer)
{
	bool here = ip == 0 || rte_be_to_cpu_32(ip) >> 24 == IN_LOOPBACKNET;
	bool found = host_switch(endpoint->netif, &endpoint->last_host,
				 here ? endpoint->netif->conf.ip : ip);

	*peer = (struct peer){endpoint->last_host, port};
	return found;
}

static inline uint8_t
wake_on_for(uint8_t flags)
{
	return WAKE_ON_COMPLETION | ((flags & COMMAND_F_EVENT) != 0 ? WAKE_ON_EVENT : 0);
}

#endif
