/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The UDP ports and the version of a pair's frames. Acknowledgements and notices go back to where
 * the frame came from. A stream follows the peer's the same way if that came first, and otherwise
 * leads, from a port of its own. One that hears nothing tries other paths, and takes the one on
 * which the answer comes. Only someone who has seen the stream's id can answer.
 */
#ifndef UMSG_NATIVE_PATH_H
#define UMSG_NATIVE_PATH_H

#include "native/source.h"

static inline bool
path_equal(struct udp_path a, struct udp_path b)
{
	return a.local == b.local && a.remote == b.remote && a.version == b.version;
}

/* Whether a frame names the stream that the pair sends. */
static inline bool
path_is_answered_by(const struct pair *pair, const struct wire_frame *frame)
{
	return pair->tx_stream != 0 &&
	       ((frame->ack != NULL && frame->ack->stream == pair->tx_stream) ||
		(frame->notice != NULL && frame->notice->stream == pair->tx_stream));
}

/* For a stream that begins. */
void path_choose(struct native *native, struct pair *pair);

/* The peer's stream has come by another path. */
void path_turn_back(struct pair *pair, struct udp_path back);

/* A probe has fallen due. Returns how long to wait for its answer, which is `most` or less. */
uint64_t path_plan_trials(const struct native *native, struct sender *tx, uint64_t most);

/* Follows a probe with its copies on other paths. */
void path_send_trials(struct native *native, struct flow *flow, uint8_t dscp);

/* Whether a frame that path_is_answered_by() may change the path. */
static inline bool
path_may_change(const struct native *native, const struct flow *flow,
		const struct wire_frame *frame)
{
	return flow->tx.searching || native->netif->astray ||
	       (frame->common->flags & WIRE_F_ASTRAY) != 0;
}

/* Call it first for such a frame, and for one whose origin is new. */
void path_take_answer(struct native *native, struct flow *flow, const struct ip_packet *packet,
		      const struct wire_frame *frame);

/* A node with a fixed source port has had a frame of version 1. */
void path_take_version_1(struct native *native, const struct source *source,
			 const struct wire_frame *frame);

/* An ICMP error says that a frame did not arrive. Returns whether that speaks for the peer. */
bool path_take_error(struct native *native, struct flow *flow, const struct wire_frame *quoted);

#endif
