/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Bytes of a stream that cannot be delivered yet: out of order, or waiting for room. They are
 * copied into blocks, which are mbufs in sequence order, so that short pieces share one.
 */
#ifndef UMSG_BASE_HELD_H
#define UMSG_BASE_HELD_H

#include <rte_mbuf.h>

#include "base/ranges.h"

/* Most blocks that are counted in one total, for whoever sizes the pool. */
#define HELD_MAX 4096

struct held {
	struct rte_mbuf *first, *last;
};

/* Whose blocks they are. Each may hold as many as stay free, so that none can take them all. */
struct held_share {
	struct rte_mempool *pool;
	uint64_t *total; /* of all the shares */
	uint32_t blocks;
	bool unsplit; /* no piece is spread over two blocks */
};

static inline uint32_t
held_start(const struct rte_mbuf *block)
{
	return block->hash.usr;
}

static inline uint32_t
held_end(const struct rte_mbuf *block)
{
	return held_start(block) + block->data_len;
}

static inline uint32_t
held_blocks_left(const struct held_share *share)
{
	return (HELD_MAX - RTE_MIN(*share->total + share->blocks, (uint64_t)HELD_MAX)) / 2;
}

/* Returns how many bytes from `seq` on are now held. */
uint32_t held_insert(struct held *held, struct held_share *share, uint32_t seq, const uint8_t *data,
		     uint32_t len);

/* Where the bytes that are held without a gap from `seq` end. */
uint32_t held_reach(const struct held *held, uint32_t seq);

void held_drop_before(struct held *held, struct held_share *share, uint32_t seq);

/* Drops the blocks that follow `kept`, or with NULL all of them. */
void held_drop_after(struct held *held, struct held_share *share, struct rte_mbuf *kept);

#endif
