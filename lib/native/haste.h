/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Haste: for a while after a short message, the bulk of other pairs moves in small steps and keeps
 * little queued. Bulk alone pays nothing.
 */
#ifndef UMSG_NATIVE_HASTE_H
#define UMSG_NATIVE_HASTE_H

#include "native/state.h"

/* Stream bytes with nothing queued behind them. */
#define SHORT_MAX 1024u
#define HASTE_KEPT (250 * MICROSECOND)
/* The pauses in a stream of runs leave short frames too, which are not short messages. */
#define BULK_KEPT (10 * MILLISECOND)

static inline void
haste_note_bulk(const struct native *native, struct flow *flow)
{
	flow->bulk_until = native->netif->now + BULK_KEPT;
}

/* A short message has been sent or received. */
static inline void
haste_note_short(struct native *native, const struct flow *flow)
{
	uint64_t now = native->netif->now;

	if (now < flow->bulk_until)
		return;
	native->haste.flow = flow;
	native->haste.noted_at = now;
	if (unlikely(native->bulk_flows > 0))
		native->netif->small_bursts_until = now + HASTE_KEPT;
}

/* A pair's own short messages could not pass its bulk, so they do not count. */
static inline bool
haste_limits(const struct native *native, const struct flow *flow)
{
	return native->haste.flow != flow && native->haste.flow != NULL &&
	       native->netif->now - native->haste.noted_at < HASTE_KEPT;
}

/*
 * What a receiver grants in haste where there is no switch. All that is under way then lies in the
 * port's ring, ahead of any short message, and this much keeps both ends busy.
 */
#define HASTE_GRANT_BUDGET (64u << 10)

static inline bool
haste_limits_grant(const struct native *native, const struct flow *flow)
{
	return flow->rx.bulk && flow->tx.congestion.unswitched && haste_limits(native, flow);
}

#endif
