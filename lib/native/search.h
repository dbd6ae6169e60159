/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Finding a better path. A stream that hears nothing tries others, and takes the one on which the
 * answer comes. Only someone who has seen the stream's id can answer.
 */
#ifndef UMSG_NATIVE_SEARCH_H
#define UMSG_NATIVE_SEARCH_H

#include "native/source.h"

/* A probe has fallen due. Returns how long to wait for its answer, which is `most` or less. */
uint64_t search_plan_trials(const struct native *native, struct sender *tx, uint64_t most);

/* Follows a probe with its copies on other paths. */
void search_send_trials(struct native *native, struct flow *flow, uint8_t dscp);

/* Whether a frame that pair_is_answered_by() may change the path. */
static inline bool
search_wants(const struct native *native, const struct flow *flow, const struct wire_frame *frame)
{
	return flow->tx.searching || native->netif->astray ||
	       (frame->common->flags & WIRE_F_ASTRAY) != 0;
}

/* Call it first for such a frame, and for one whose origin is new. */
void search_take_answer(struct native *native, struct flow *flow, const struct source *source,
			const struct wire_frame *frame);

/* A node with a fixed source port has had a frame of version 1. */
void search_take_version_1(struct native *native, const struct source *source,
			   const struct wire_frame *frame);

/* An ICMP error says that a frame did not arrive. Returns whether that speaks for the peer. */
bool search_take_error(struct native *native, struct flow *flow, const struct wire_frame *quoted);

#endif
