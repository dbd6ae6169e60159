/* SPDX-License-Identifier: BSD-3-Clause */
/* The stream that a flow receives: its gaps, its waits for room, and when to acknowledge it. */
#ifndef UMSG_NATIVE_RECEIVER_H
#define UMSG_NATIVE_RECEIVER_H

#include "native/state.h"

/*
 * If a frame does no more than continue the arriving message, returns where its bytes go. They
 * can be checked while they are copied there: nobody reads that place until they have passed.
 */
uint8_t *receiver_target(const struct flow *flow, const struct wire_frame *frame);

/* After a long gap the stamps may have wrapped. */
static inline bool
receiver_has_none_later(const struct receiver *rx, uint32_t stamp, uint64_t now)
{
	return !rx->has_echo || wire_elapsed(rx->echo, stamp) >= 0 ||
	       now - rx->echo_at > FRAME_LIFETIME;
}

/* Where the next bytes of a stream go, and how many may, if they continue a message; or NULL. */
uint8_t *receiver_place(const struct flow *flow, rte_be64_t stream, uint32_t *room);

/* `copied`: the bytes are already at receiver_target(). */
void receiver_take(struct native *native, struct flow *flow, const struct wire_frame *frame,
		   bool marked, bool copied);

/* As proto_ops.retry and proto_ops.evict. */
bool receiver_retry(struct proto *proto, struct waiter *waiter);
bool receiver_evict(struct proto *proto, struct arrival *arrival, uint64_t waited);

/* Stalls a receiver that has waited long for room. Returns when to call again. */
uint64_t receiver_limit_holding(struct native *native, struct flow *flow);
void receiver_set_bulk(struct native *native, struct receiver *rx, bool bulk);

/* Stalls a stream that has just begun, until the events that go before it have found room. */
void receiver_await_events(struct native *native, struct flow *flow);

/* The stream is over. Its record stays, to tell the sender how far it got. */
void receiver_end(struct native *native, struct pair *pair);

#endif
