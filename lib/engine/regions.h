/* SPDX-License-Identifier: BSD-3-Clause */
/* The memory that an application has shared. */
#ifndef UMSG_ENGINE_REGIONS_H
#define UMSG_ENGINE_REGIONS_H

#include "engine/endpoint.h"

/* As socket_ops.pin. */
struct rte_mbuf_ext_shared_info *regions_pin(struct socket *socket, const uint8_t *bytes);

/* Whether an operation under way has bytes in the region. */
bool region_in_use(const struct endpoint *endpoint, const struct region *region);

/* Returns NULL unless all `len` bytes lie in one of the endpoint's regions. */
static inline const uint8_t *
regions_resolve(const struct endpoint *endpoint, uint64_t address, uint32_t len)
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

#endif
