/* SPDX-License-Identifier: BSD-3-Clause */
/* Rings of frames between two threads, which need no name and no memzone. */
#ifndef UMSG_DRIVER_RING_H
#define UMSG_DRIVER_RING_H

#include <rte_mbuf.h>
#include <rte_ring.h>

/* `size` is a power of two. Returns NULL when out of memory. */
static inline struct rte_ring *
ring_create(unsigned int size)
{
	struct rte_ring *ring = aligned_alloc(RTE_CACHE_LINE_SIZE, rte_ring_get_memsize(size));

	if (ring != NULL)
		rte_ring_init(ring, "umsg", size, RING_F_SP_ENQ | RING_F_SC_DEQ);
	return ring;
}

static inline void
ring_drop_all(struct rte_ring *ring)
{
	void *frame;

	while (ring != NULL && rte_ring_sc_dequeue(ring, &frame) == 0)
		rte_pktmbuf_free(frame);
}

static inline void
ring_free(struct rte_ring *ring)
{
	ring_drop_all(ring);
	free(ring);
}

#endif
