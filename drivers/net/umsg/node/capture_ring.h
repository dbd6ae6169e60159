/* SPDX-License-Identifier: BSD-3-Clause */
/* Where an engine copies its frames during a capture, dropping what does not fit. */
#ifndef UMSG_DRIVER_CAPTURE_RING_H
#define UMSG_DRIVER_CAPTURE_RING_H

#include "inet/restore.h"
#include "node.h"

#define CAPTURE_RING_SIZE (16u << 20)
#define CAPTURE_SNAP_MAX UINT16_MAX

/* In a ring, followed by the stored bytes. */
struct capture_entry {
	uint64_t time;
	uint32_t stored, len;
};

/* An entry that starts in the ring runs on past its end, and so is never split. */
struct capture_ring {
	uint32_t written; /* by the engine, like the next three */
	unsigned int staged;
	uint64_t missed;
	uint32_t ends[FRAME_QUEUE_SIZE];
	uint32_t read;
	alignas(struct capture_entry)
		uint8_t bytes[CAPTURE_RING_SIZE + sizeof(struct capture_entry) + CAPTURE_SNAP_MAX];
};

static inline struct capture_entry *
capture_entry_at(struct capture_ring *ring, uint32_t position)
{
	return (struct capture_entry *)&ring->bytes[position % CAPTURE_RING_SIZE];
}

static inline uint32_t
capture_entry_size(uint32_t stored)
{
	return RTE_ALIGN_CEIL(sizeof(struct capture_entry) + stored, alignof(struct capture_entry));
}

/* Frames must be copied before the port frees them, and count only if it takes them. */
static inline void
capture_stage(struct capture_ring *ring, const struct node *node, struct rte_mbuf **frames,
	      unsigned int count)
{
	uint32_t snap_len = __atomic_load_n(&node->capture_len, __ATOMIC_RELAXED);
	/* Pairs with the release in take_entry(). */
	uint32_t read = __atomic_load_n(&ring->read, __ATOMIC_ACQUIRE);
	uint32_t end = ring->written;
	/* The step may have begun before a received frame was even sent. */
	uint64_t now = node_clock(node);

	for (ring->staged = 0; ring->staged < count && snap_len != 0; ring->staged++) {
		const struct rte_mbuf *frame = frames[ring->staged];
		uint32_t stored = RTE_MIN(frame->pkt_len, snap_len);
		struct capture_entry *entry = capture_entry_at(ring, end);

		if (end + capture_entry_size(stored) - read > CAPTURE_RING_SIZE)
			break;
		*entry = (struct capture_entry){now, stored, frame->pkt_len};

		const void *bytes = rte_pktmbuf_read(frame, 0, stored, entry + 1);

		if (bytes != NULL && bytes != entry + 1)
			memcpy(entry + 1, bytes, stored);
		if (stored == frame->pkt_len &&
		    ((frame->ol_flags & RTE_MBUF_F_TX_L4_MASK) != 0 ||
		     frame_needs_restoring(node->port.coalesces, frame)))
			frame_finish_checksums(frame, (uint8_t *)(entry + 1));
		end += capture_entry_size(stored);
		ring->ends[ring->staged] = end;
	}
}

static inline void
capture_commit(struct capture_ring *ring, const struct node *node, unsigned int count)
{
	unsigned int kept = RTE_MIN(count, ring->staged);

	if (node_capturing(node))
		ring->missed += count - kept;
	if (kept > 0)
		__atomic_store_n(&ring->written, ring->ends[kept - 1], __ATOMIC_RELEASE);
}

#endif
