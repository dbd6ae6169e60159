/* SPDX-License-Identifier: BSD-3-Clause */
#include "native/pairs.h"

#include "inet/doors.h"
#include "native/watch.h"

#define FORGET_AFTER (60 * SECOND)
/* A full table forgets sooner, but never while a cookie or a frame of the pair may be about. */
#define FORGET_WHEN_FULL (4 * FRAME_LIFETIME)
#define SWEEP_INTERVAL (100 * MILLISECOND)
#define SWEEP_LENGTH 256

static void
forget(struct native *native, struct pair *pair)
{
	if (pair->rx_stream != 0)
		native->forgotten_until =
			RTE_MAX(native->forgotten_until, pair_last_use(native, pair));
	watch_forget(native, pair);
	pair->in_use = false;
	native->aliases -= pair->peer_port != key_peer(pair->entry.key).port;
	native->recent_key = 0;
	host_release(native->netif, pair_host(pair));
	table_remove(&native->pairs, pair);
	native->proto.peers--;
}

/* A pair that has only sent can go at any time: its next message starts a new stream. */
static bool
may_forget(const struct native *native, const struct pair *pair, bool full)
{
	uint64_t idle = native->netif->now - pair_last_use(native, pair);

	if (!pair->in_use || pair->flow != NULL || watch_keeps(native, pair, full))
		return false;
	if (!full)
		return idle >= FORGET_AFTER;
	return pair->rx_stream == 0 || idle >= FORGET_WHEN_FULL;
}

static void
sweep(struct native *native)
{
	bool full = slab_full(&native->pairs.records);

	for (uint32_t i = 0; i < RTE_MIN((uint32_t)SWEEP_LENGTH, native->pairs.records.touched);
	     i++) {
		struct pair *pair = slab_at(&native->pairs.records, native->sweep_hand);

		native->sweep_hand = (native->sweep_hand + 1) % native->pairs.records.touched;
		if (may_forget(native, pair, full))
			forget(native, pair);
	}
}

void
pairs_sweep(struct native *native)
{
	/* A small table is seen whole at once, so it need not be looked at often. */
	uint64_t interval =
		native->pairs.records.touched <= SWEEP_LENGTH ? FORGET_AFTER / 4 : SWEEP_INTERVAL;

	sweep(native);
	native->sweep_due = native->pairs.records.used > 0 ? native->netif->now + interval : NEVER;
}

struct pair *
pair_add(struct native *native, uint64_t key, uint16_t peer_port)
{
	if (slab_full(&native->pairs.records))
		sweep(native);
	if (slab_full(&native->pairs.records))
		return NULL;

	struct pair *pair = table_add(&native->pairs, key);

	host_hold(native->netif, key_peer(key).host);
	pair->used_at = native->netif->now;
	pair->in_use = true;
	pair->follows = true;
	pair->peer_port = peer_port;
	native->aliases += peer_port != key_peer(key).port;
	native->count.aliases += peer_port != key_peer(key).port;
	native->recent_key = 0;
	native->proto.peers++;
	if (native->sweep_due == NEVER)
		native->sweep_due = native->netif->now + FORGET_AFTER;
	return pair;
}

/*
 * Messages must not pass those that are unconfirmed. Failing that, they answer the latest, but
 * not where they have since failed: the host may have lost that address.
 */
static uint64_t
claim_to_send(const struct native *native, const struct pair *pair)
{
	if (pair == NULL)
		return 0;

	const struct flow *flow = pair->flow;

	if (flow == NULL)
		return pair->failure == 0 ? pair_last_use(native, pair) : 0;
	if (flow->tx.head != NULL)
		return NEVER;
	if (pair->failure != 0 && flow->rx.heard_at <= flow->tx.heard_at)
		return 0;
	return RTE_MAX(flow->rx.heard_at, UINT64_C(1));
}

uint64_t
pair_choose_door(struct native *native, uint64_t key)
{
	const struct peer usual = key_peer(key);
	uint64_t best = claim_to_send(native, table_find(&native->pairs, key));

	for (uint64_t left = native->netif->doors; left != 0; left &= left - 1) {
		const struct peer peer = {door_find(native->netif, usual.host, rte_bsf64(left)),
					  usual.port};
		const uint64_t other = key_of(peer, key_port(key));
		uint64_t claim = peer.host != 0
					 ? claim_to_send(native, table_find(&native->pairs, other))
					 : 0;

		if (claim > best) {
			best = claim;
			key = other;
		}
	}
	return key;
}
