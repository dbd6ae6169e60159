/* SPDX-License-Identifier: BSD-3-Clause */
/* The bounded table of pairs, and forgetting the idle ones. */
#include "native/flow.h"

#define FORGET_AFTER (60 * SECOND)
/* A full table forgets sooner, but never while a cookie or a frame of the pair may be about. */
#define FORGET_WHEN_FULL (4 * FRAME_LIFETIME)
#define SWEEP_GAP (100 * MILLISECOND)
#define SWEEP_LENGTH 256

bool
pairs_init(struct native *native, uint32_t capacity)
{
	uint32_t buckets = rte_align32pow2(RTE_MAX(capacity / 2, 2u));

	native->bucket_shift = 64 - rte_log2_u32(buckets);
	native->buckets = calloc(buckets, sizeof(*native->buckets));
	native->hash_key = netif_random(native->netif) | 1;
	native->forgotten_until = native->netif->now;
	native->sweep_due = NEVER;
	if (!slab_init(&native->pairs, capacity, sizeof(struct pair)))
		return false;
	native->recent = slab_at(&native->pairs, 0);
	return native->buckets != NULL;
}

/* The secret multiplier keeps outsiders from choosing addresses that collide. */
static struct pair **
bucket_of(const struct native *native, uint64_t key)
{
	uint64_t hash = key * native->hash_key;

	return &native->buckets[(hash ^ hash >> 32) * native->hash_key >> native->bucket_shift];
}

struct pair *
pair_search(struct native *native, uint64_t key)
{
	struct pair *pair = *bucket_of(native, key);

	while (pair != NULL && pair->key != key)
		pair = pair->next;
	if (pair != NULL)
		native->recent = pair;
	return pair;
}

static void
forget(struct native *native, struct pair *pair)
{
	struct pair **link = bucket_of(native, pair->key);

	while (*link != pair)
		link = &(*link)->next;
	*link = pair->next;
	if (pair->rx_stream != 0)
		native->forgotten_until = RTE_MAX(native->forgotten_until, pair->used_at);
	pair->key = 0;
	slab_give(&native->pairs, pair);
	native->proto.peers--;
}

/* A pair that has only sent can go at any time: its next message starts a new stream. */
static bool
may_forget(const struct native *native, const struct pair *pair, bool full)
{
	uint64_t idle = native->netif->now - pair->used_at;

	if (pair->key == 0 || pair->flow != NULL)
		return false;
	if (!full)
		return idle >= FORGET_AFTER;
	return pair->rx_stream == 0 || idle >= FORGET_WHEN_FULL;
}

static void
sweep(struct native *native)
{
	bool full = slab_full(&native->pairs);

	for (uint32_t i = 0; i < RTE_MIN((uint32_t)SWEEP_LENGTH, native->pairs.touched); i++) {
		struct pair *pair = slab_at(&native->pairs, native->sweep_hand);

		native->sweep_hand = (native->sweep_hand + 1) % native->pairs.touched;
		if (may_forget(native, pair, full))
			forget(native, pair);
	}
}

void
pairs_sweep(struct native *native)
{
	/* A small table is seen whole at once, so it need not be looked at often. */
	uint64_t gap = native->pairs.touched <= SWEEP_LENGTH ? FORGET_AFTER / 4 : SWEEP_GAP;

	sweep(native);
	native->sweep_due = native->pairs.used > 0 ? native->netif->now + gap : NEVER;
}

struct pair *
pair_add(struct native *native, uint64_t key)
{
	if (slab_full(&native->pairs))
		sweep(native);
	if (slab_full(&native->pairs))
		return NULL;

	struct pair *pair = slab_take(&native->pairs);
	struct pair **bucket = bucket_of(native, key);

	*pair = (struct pair){.next = *bucket, .key = key, .used_at = native->netif->now};
	*bucket = pair;
	native->proto.peers++;
	if (native->sweep_due == NEVER)
		native->sweep_due = native->netif->now + FORGET_AFTER;
	return pair;
}
