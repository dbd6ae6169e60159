/* SPDX-License-Identifier: BSD-3-Clause */
/* Buffers in the send memory, for copies of messages and for the application. */
#ifndef UMSG_UMSG_BUFFERS_H
#define UMSG_UMSG_BUFFERS_H

#include "region.h"

/* A buffer is an offset in the send heap, or the channel's address of one in an overflow region. */
static inline struct heap *
ep_buffer_heap(struct rte_umsg_ep *ep, uint64_t buffer)
{
	uint64_t index = buffer >> CHANNEL_REGION_SHIFT;

	return index == 0 ? &ep->heap : &ep->regions[index].overflow;
}

static inline uint64_t
buffer_offset(uint64_t buffer)
{
	return buffer & ((UINT64_C(1) << CHANNEL_REGION_SHIFT) - 1);
}

static inline uint64_t
buffer_address(const struct rte_umsg_ep *ep, uint64_t buffer)
{
	return buffer >> CHANNEL_REGION_SHIFT != 0
		       ? buffer
		       : ep->channel.send_heap - ep->regions[0].base + buffer;
}

static inline uint8_t *
buffer_bytes(const struct rte_umsg_ep *ep, uint64_t buffer)
{
	uint64_t index = buffer >> CHANNEL_REGION_SHIFT;

	return index != 0 ? ep->regions[index].base + buffer_offset(buffer)
			  : ep->channel.send_heap + buffer;
}

/* The buffer that starts at `data`, or HEAP_NONE outside the send memory. */
static inline uint64_t
ep_buffer_at(const struct rte_umsg_ep *ep, const void *data)
{
	uint64_t buffer = (uintptr_t)data - (uintptr_t)ep->channel.send_heap;

	if (buffer < (uint64_t)ep->heap.page_count * HEAP_PAGE)
		return buffer;
	if (ep_locate(ep, data, 0, &buffer) &&
	    ep->regions[buffer >> CHANNEL_REGION_SHIFT].overflow.page_count != 0)
		return buffer;
	return HEAP_NONE;
}

/* Frees one from rte_umsg_alloc(). */
static inline void
ep_allocated_free(struct rte_umsg_ep *ep, uint64_t buffer)
{
	struct heap *heap = ep_buffer_heap(ep, buffer);

	if (heap_free(heap, buffer_offset(buffer)))
		ep->allocated_pages -= heap->pages[buffer_offset(buffer) / HEAP_PAGE].run;
}

#endif
