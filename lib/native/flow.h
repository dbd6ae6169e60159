/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A flow's life, and all its timers:
 *
 *   acknowledgement  no reply came within ACK_DELAY to carry it
 *   stall            a receiver with no room stops holding frames
 *   share            a bulk sender has gone quiet, so the others get its part of the budget
 *   abandon          a sender has gone silent inside a message
 *   loss             a gap has outlasted the reordering that this path shows
 *   probe            a round trip of silence; it tries other paths, backs off, and times out
 *   rest             nothing is under way, so only the pair's record is kept
 */
#ifndef UMSG_NATIVE_FLOW_H
#define UMSG_NATIVE_FLOW_H

#include "native/state.h"

/* Returns NULL if the port may have no more flows. */
struct flow *flow_activate(struct native *native, struct pair *pair);
void flow_run_timers(struct native *native, struct flow *flow);

static inline struct flow *
flow_of(struct native *native, struct pair *pair)
{
	if (unlikely(pair->flow == NULL))
		return flow_activate(native, pair);
	pair->flow->used_at = native->netif->now;
	return pair->flow;
}

#endif
