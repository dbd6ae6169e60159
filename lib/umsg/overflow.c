/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Send memory beyond the channel's. A peer that stops keeps the message that it was last sent, so
 * enough of them fill any heap. The library then registers regions of its own, each doubling what
 * it has, and gives each back when it has stood empty for a while.
 */
#include "ep.h"

#define KEPT_EMPTY_NS UINT64_C(1000000000)

static uint64_t
take(struct rte_umsg_ep *ep, uint64_t index, size_t len)
{
	struct ep_region *region = &ep->regions[index];
	uint64_t offset = heap_alloc(&region->overflow, len);

	if (offset == HEAP_NONE)
		return HEAP_NONE;
	region->used_at = ep->next_health_check;
	return index << CHANNEL_REGION_SHIFT | offset;
}

/* Returns the new region's index, or a negative errno. */
static int
grow(struct rte_umsg_ep *ep, uint64_t size)
{
	struct heap heap;
	int index = heap_init(&heap, size);

	if (index == 0)
		index = ep_region_add(ep, size);
	if (index < 0) {
		heap_destroy(&heap);
		return index;
	}
	ep->regions[index].overflow = heap;
	ep->overflow_regions |= UINT64_C(1) << index;
	return index;
}

uint64_t
ep_overflow_alloc(struct rte_umsg_ep *ep, size_t len, bool may_grow)
{
	uint64_t total = (uint64_t)ep->heap.page_count * HEAP_PAGE;

	for (uint64_t left = ep->overflow_regions; left != 0; left &= left - 1) {
		uint64_t buffer = take(ep, __builtin_ctzll(left), len);

		if (buffer != HEAP_NONE)
			return buffer;
		total += ep->regions[__builtin_ctzll(left)].size;
	}
	if (!may_grow || ep->overflow_refused || 2 * total > CHANNEL_HEAP_MAX)
		return HEAP_NONE;

	int index = grow(ep, total);

	ep->overflow_refused = index < 0;
	return index < 0 ? HEAP_NONE : take(ep, index, len);
}

void
ep_overflow_tend(struct rte_umsg_ep *ep, uint64_t now)
{
	ep->overflow_refused = false;
	for (uint64_t left = ep->overflow_regions; left != 0; left &= left - 1) {
		unsigned int index = __builtin_ctzll(left);
		struct ep_region *region = &ep->regions[index];

		if (region->overflow.free_pages < region->overflow.page_count ||
		    now < region->used_at + KEPT_EMPTY_NS)
			continue;
		heap_destroy(&region->overflow);
		ep->overflow_regions &= ~(UINT64_C(1) << index);
		ep_region_remove(ep, index);
	}
}
