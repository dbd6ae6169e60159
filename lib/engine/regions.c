/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/regions.h"

static bool
holds(const struct region *region, const uint8_t *bytes)
{
	const uint8_t *base = __atomic_load_n(&region->base, __ATOMIC_ACQUIRE);

	return base != NULL && (uintptr_t)bytes - (uintptr_t)base < region->size;
}

struct rte_mbuf_ext_shared_info *
regions_pin(struct socket *socket, const uint8_t *bytes)
{
	struct endpoint *endpoint = container_of(socket, struct endpoint, socket);
	const struct engine_hooks *hooks = endpoint->roster->hooks;

	for (unsigned int i = 0; i < CHANNEL_REGIONS; i++) {
		if (holds(&endpoint->regions[i], bytes))
			return hooks->pin(hooks->arg, endpoint->owner, i);
	}
	return NULL;
}

bool
region_in_use(const struct endpoint *endpoint, const struct region *region)
{
	for (const struct op *op = endpoint->ops; op < endpoint->ops + endpoint->channel.depth;
	     op++) {
		for (unsigned int i = 0; op->state != OP_FREE && i < op->send.pieces; i++) {
			if (holds(region, op->send.piece.base[i]))
				return true;
		}
	}
	return false;
}
