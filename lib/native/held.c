/* SPDX-License-Identifier: BSD-3-Clause */
/* Frames that wait for a gap to be filled or for room, in the order of their bytes. */
#include "native/flow.h"

/*
 * Returns an mbuf that keeps *bytes, or NULL. A pool has room for what its own engine holds, so a
 * frame that another engine has handed over is copied.
 */
static struct rte_mbuf *
keep(const struct native *native, struct rte_mbuf *mbuf, const uint8_t **bytes, uint32_t len)
{
	struct rte_mempool *own = native->netif->conf.pool;

	if (mbuf->pool == own) {
		rte_mbuf_refcnt_update(mbuf, 1);
		return mbuf;
	}

	struct rte_mbuf *copy = rte_pktmbuf_alloc(own);

	if (copy == NULL || len > rte_pktmbuf_tailroom(copy)) {
		rte_pktmbuf_free(copy);
		return NULL;
	}
	*bytes = memcpy(rte_pktmbuf_mtod(copy, void *), *bytes, len);
	return copy;
}

bool
held_add(struct native *native, struct receiver *rx, struct rte_mbuf *mbuf, const uint8_t *bytes,
	 uint64_t seq, uint32_t len)
{
	struct held **link =
		rx->first != NULL && seq > rx->last->seq ? &rx->last->next : &rx->first;

	for (; *link != NULL && (*link)->seq <= seq; link = &(*link)->next) {
		if ((*link)->seq + (*link)->len >= seq + len) {
			native->count.drop_duplicate++;
			return true;
		}
	}
	/* A flow holds no more than stays free, so a few cannot take the pool from the rest. */
	mbuf = mbuf != NULL && rx->held < slab_left(&native->held) ? keep(native, mbuf, &bytes, len)
								   : NULL;
	if (mbuf == NULL) {
		native->count.drop_no_room++;
		return false;
	}

	struct held *held = slab_take(&native->held);

	*held = (struct held){.next = *link, .mbuf = mbuf, .bytes = bytes, .seq = seq, .len = len};
	*link = held;
	if (held->next == NULL)
		rx->last = held;
	rx->held++;
	return true;
}

void
held_drop_first(struct native *native, struct receiver *rx)
{
	struct held *held = rx->first;

	rx->first = held->next;
	rx->held--;
	rte_pktmbuf_free(held->mbuf);
	slab_give(&native->held, held);
}

unsigned int
held_ranges(const struct receiver *rx, uint64_t delivered, struct wire_range *ranges)
{
	const struct held *held = rx->first;
	unsigned int count = 0;

	while (held != NULL && count < WIRE_RANGES_MAX) {
		uint64_t start = RTE_MAX(held->seq, delivered);
		uint64_t end = start;

		for (; held != NULL && held->seq <= end; held = held->next)
			end = RTE_MAX(end, held->seq + held->len);
		ranges[count++] = (struct wire_range){rte_cpu_to_be_32(start - delivered),
						      rte_cpu_to_be_32(end - delivered)};
	}
	return count;
}
