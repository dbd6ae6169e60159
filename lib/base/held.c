/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/held.h"

static struct rte_mbuf **
link_after(struct held *held, struct rte_mbuf *block)
{
	return block != NULL ? &block->next : &held->first;
}

/* Returns NULL unless there is a block with room for `least` bytes. */
static struct rte_mbuf *
add_block(struct held *held, struct held_share *share, struct rte_mbuf *after, uint32_t seq,
	  uint32_t least)
{
	struct rte_mbuf **link = link_after(held, after);
	struct rte_mbuf *block =
		held_blocks_left(share) > 0 ? rte_pktmbuf_alloc(share->pool) : NULL;

	if (block == NULL || rte_pktmbuf_tailroom(block) < least) {
		rte_pktmbuf_free(block);
		return NULL;
	}
	block->hash.usr = seq;
	block->next = *link;
	*link = block;
	if (block->next == NULL)
		held->last = block;
	share->blocks++;
	++*share->total;
	return block;
}

static void
remove_block(struct held *held, struct held_share *share, struct rte_mbuf *after)
{
	struct rte_mbuf **link = link_after(held, after);
	struct rte_mbuf *block = *link;

	*link = block->next;
	if (block->next == NULL)
		held->last = after;
	block->next = NULL;
	rte_pktmbuf_free(block);
	share->blocks--;
	--*share->total;
}

uint32_t
held_insert(struct held *held, struct held_share *share, uint32_t seq, const uint8_t *data,
	    uint32_t len)
{
	struct rte_mbuf *block = held->last; /* the last that starts by `at` */
	uint32_t done = 0;

	if (block != NULL && seq_before(seq, held_start(block)))
		block = NULL;
	while (done < len) {
		struct rte_mbuf *next = *link_after(held, block);
		uint32_t at = seq + done;
		uint32_t part = len - done;

		if (next != NULL && !seq_before(at, held_start(next))) {
			block = next;
			continue;
		}
		if (block != NULL && seq_before(at, held_end(block))) {
			done += RTE_MIN(part, held_end(block) - at);
			continue;
		}
		if (next != NULL)
			part = RTE_MIN(part, held_start(next) - at);

		uint32_t least = share->unsplit ? part : 1;

		if (block == NULL || held_end(block) != at || rte_pktmbuf_tailroom(block) < least)
			block = add_block(held, share, block, at, least);
		if (block == NULL)
			break;
		part = RTE_MIN(part, (uint32_t)rte_pktmbuf_tailroom(block));
		memcpy(rte_pktmbuf_mtod_offset(block, void *, block->data_len), data + done, part);
		block->data_len += part;
		done += part;
	}
	return done;
}

uint32_t
held_reach(const struct held *held, uint32_t seq)
{
	if (held->first == NULL || !seq_before(seq, held_end(held->last)))
		return seq;
	for (const struct rte_mbuf *block = held->first;
	     block != NULL && !seq_before(seq, held_start(block)); block = block->next)
		seq = seq_max(seq, held_end(block));
	return seq;
}

void
held_drop_before(struct held *held, struct held_share *share, uint32_t seq)
{
	struct rte_mbuf *block;

	while ((block = held->first) != NULL && !seq_before(seq, held_end(block)))
		remove_block(held, share, NULL);
	if (block != NULL && seq_before(held_start(block), seq)) {
		block->data_off += seq - held_start(block);
		block->data_len = held_end(block) - seq;
		block->hash.usr = seq;
	}
}

void
held_drop_after(struct held *held, struct held_share *share, struct rte_mbuf *kept)
{
	while (*link_after(held, kept) != NULL)
		remove_block(held, share, kept);
}
