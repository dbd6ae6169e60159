/* SPDX-License-Identifier: BSD-3-Clause */
#include "native/receiver.h"

#include "native/haste.h"
#include "native/holder.h"
#include "native/notice.h"
#include "native/unpacking.h"
#include "native/watch.h"
#include "proto/delivery.h"

/* A receiver that has had no room for this long stops holding frames that others may need. */
#define HOLD_BLOCKED (20 * MILLISECOND)
/* Several probes long, so that loss alone does not have senders evict each other for ever. */
#define PATIENCE_PER_TIMEOUT 4
#define ACK_EVERY (32u << 10)
/* A sender may pass its limit by a frame. */
#define WINDOW_ACCEPTED ((1 + HELD_PER_GRANT) * GRANT_BUDGET + UINT16_MAX)

uint8_t *
receiver_place(const struct flow *flow, rte_be64_t stream, uint32_t *room)
{
	return flow->rx.socket != NULL && stream == flow->pair->rx_stream
		       ? next_place(&flow->rx, room)
		       : NULL;
}

uint8_t *
receiver_target(const struct flow *flow, const struct wire_frame *frame)
{
	uint32_t room;

	if (flow->rx.socket == NULL || frame->data->stream != flow->pair->rx_stream ||
	    rte_be_to_cpu_64(frame->data->seq) != flow->pair->delivered)
		return NULL;

	uint8_t *place = next_place(&flow->rx, &room);

	return frame->len < room ? place : NULL;
}

static inline void
acknowledge_now(struct native *native, struct flow *flow)
{
	flow->rx.ack_now = true;
	flow_ready(native, flow);
}

void
receiver_set_bulk(struct native *native, struct receiver *rx, bool bulk)
{
	native->bulk_flows += bulk - rx->bulk;
	rx->bulk = bulk;
}

void
receiver_end(struct native *native, struct pair *pair)
{
	pair->rx_generation = 0;
	if (pair->flow == NULL)
		return;

	struct receiver *rx = &pair->flow->rx;

	if (rx->socket != NULL)
		socket_abandon(rx->socket, &rx->arrival);
	held_drop_after(&rx->held, &pair->flow->held_share, NULL);
	socket_stop_waiting(&rx->waiter);
	receiver_set_bulk(native, rx, false);
	*rx = (struct receiver){.ack_due = NEVER};
}

static void
reject(struct native *native, struct flow *flow, enum wire_reason reason)
{
	const struct wire_data last = {.stream = flow->pair->rx_stream,
				       .stamp = rte_cpu_to_be_32(flow->rx.echo)};

	receiver_end(native, flow->pair);
	notice_answer(native, flow->pair, source_of_pair(flow->pair), &last, reason);
}

static void
stall(struct native *native, struct flow *flow)
{
	held_drop_after(&flow->rx.held, &flow->held_share, NULL);
	receiver_set_bulk(native, &flow->rx, false);
	flow->rx.stalled = true;
	native->count.stalls++;
	acknowledge_now(native, flow);
}

void
receiver_await_events(struct native *native, struct flow *flow)
{
	socket_wait(holder_of_flow(native, flow), &flow->rx.waiter, 0);
	stall(native, flow);
}

static bool
holds_next_bytes(struct flow *flow)
{
	struct held *held = &flow->rx.held;

	held_drop_before(held, &flow->held_share, flow->pair->delivered);
	return held->first != NULL && held_start(held->first) == (uint32_t)flow->pair->delivered;
}

/* Goes on with the held bytes, and acts on how far the stream has got from `before`. */
static void
settle(struct native *native, struct flow *flow, enum intake state, uint64_t before)
{
	struct receiver *rx = &flow->rx;

	while (holds_next_bytes(flow) && state == FLOWING)
		state = consume(native, flow, rte_pktmbuf_mtod(rx->held.first, uint8_t *),
				flow->pair->delivered, rx->held.first->data_len);
	if (flow->pair->delivered != before)
		rx->moved_at = native->netif->now;
	if (state == BROKEN) {
		native->count.drop_malformed += !flow->pair->too_long;
		reject(native, flow, flow->pair->too_long ? WIRE_TOO_LONG : WIRE_RESET);
	} else if (state == FLOWING) {
		socket_stop_waiting(&rx->waiter);
	} else if (holds_next_bytes(flow)) {
		flow_wake_by(native, flow, rx->moved_at + HOLD_BLOCKED);
	} else {
		stall(native, flow);
	}
}

uint64_t
receiver_limit_holding(struct native *native, struct flow *flow)
{
	if (!receiver_blocked(&flow->rx) || flow->rx.stalled)
		return NEVER;
	if (native->netif->now < flow->rx.moved_at + HOLD_BLOCKED)
		return flow->rx.moved_at + HOLD_BLOCKED;
	stall(native, flow);
	return NEVER;
}

/* The bytes will take a round trip to come again, so their memory is taken now. */
static bool
end_stall(struct native *native, struct flow *flow)
{
	struct receiver *rx = &flow->rx;

	if (rx->waiter.needs_memory && rx->arrival.len + rx->arrival.placed > 0) {
		if (!begin_arrival(rx->waiter.socket, rx))
			return false;
		flow->pair->delivered += rx->header_len;
	}
	socket_stop_waiting(&rx->waiter);
	rx->stalled = false;
	rx->moved_at = native->netif->now;
	acknowledge_now(native, flow);
	return true;
}

bool
receiver_retry(struct proto *proto, struct waiter *waiter)
{
	struct native *native = native_of(proto);
	struct flow *flow = container_of(waiter, struct flow, rx.waiter);
	uint64_t before = flow->pair->delivered;

	if (flow->rx.stalled)
		return watch_tell(native, flow->pair) && end_stall(native, flow);
	settle(native, flow, FLOWING, before);
	if (flow->pair->delivered == before)
		return false;
	if (flow->pair->rx_generation != 0)
		acknowledge_now(native, flow);
	return true;
}

/* The sender is told, and sends the message again. A token works once, so its message stays. */
bool
receiver_evict(struct proto *proto, struct arrival *arrival, uint64_t waited __rte_unused)
{
	struct native *native = native_of(proto);
	struct flow *flow = container_of(arrival, struct flow, rx.arrival);
	const struct receiver *rx = &flow->rx;

	if (receiver_blocked(rx) || rx->arrival.token != 0 ||
	    native->netif->now - rx->moved_at < rx->socket->timeout / PATIENCE_PER_TIMEOUT)
		return false;
	native->count.evictions++;
	reject(native, flow, WIRE_RESET);
	return true;
}

static inline void
note_frame(struct native *native, struct flow *flow, const struct wire_frame *frame, bool marked)
{
	struct receiver *rx = &flow->rx;
	uint32_t stamp = rte_be_to_cpu_32(frame->data->stamp);
	uint64_t now = native->netif->now;

	if (receiver_has_none_later(rx, stamp, now)) {
		rx->astray = native->netif->astray && frame->extension != NULL ? WIRE_F_ASTRAY : 0;
		rx->echo = stamp;
		rx->echo_at = now;
		rx->has_echo = true;
	}
	rx->heard_at = now;
	rx->marks += marked && rx->marks < UINT8_MAX;
	rx->unacknowledged += frame->len;
	receiver_set_bulk(native, rx, (frame->common->flags & WIRE_F_MORE) != 0 && !rx->stalled);
	if (rx->bulk || frame->len > SHORT_MAX)
		haste_note_bulk(native, flow);
	else if (frame->len > 0)
		haste_note_short(native, flow);
}

static inline void
schedule_ack(struct native *native, struct flow *flow, uint8_t flags)
{
	struct receiver *rx = &flow->rx;

	if ((flags & (WIRE_F_URGENT | WIRE_F_OPEN)) != 0 || rx->unacknowledged >= ACK_EVERY ||
	    (!rx->bulk && !rx->replies)) {
		acknowledge_now(native, flow);
	} else if (rx->ack_due == NEVER) {
		rx->ack_due = native->netif->now + ACK_DELAY;
		flow_wake_by(native, flow, rx->ack_due);
	}
}

/* Keeps what is new in a frame. Returns whether all of it is now held. */
static bool
hold(struct native *native, struct flow *flow, const struct wire_frame *frame, uint64_t seq)
{
	uint32_t known = RTE_MAX(flow->pair->delivered, seq) - seq;
	uint32_t len = frame->len - known;
	struct held *held = &flow->rx.held;

	if (!seq_before(held_reach(held, seq + known), seq + frame->len)) {
		native->count.drop_duplicate++;
	} else if (held_insert(held, &flow->held_share, seq + known, frame->bytes + known, len) <
		   len) {
		native->count.drop_no_room++;
		return false;
	}
	return true;
}

/* Everything but bytes that come in order and find room. */
static void
take_slowly(struct native *native, struct flow *flow, const struct wire_frame *frame,
	    enum intake state, uint64_t before)
{
	uint64_t seq = rte_be_to_cpu_64(frame->data->seq);
	uint64_t delivered = flow->pair->delivered;

	acknowledge_now(native, flow);
	if (flow->rx.stalled) {
		native->count.drop_no_room += frame->len > 0;
		return;
	}
	if (seq > delivered + WINDOW_ACCEPTED)
		native->count.drop_no_room++;
	else if (frame->len > 0 && seq + frame->len <= before)
		native->count.drop_duplicate++;
	else if (frame->len > 0 && seq + frame->len > delivered && state != BROKEN &&
		 hold(native, flow, frame, seq))
		native->count.out_of_order += !receiver_blocked(&flow->rx);
	native->count.gaps_repaired += delivered > before && state == FLOWING;
	settle(native, flow, state, before);
}

void
receiver_take(struct native *native, struct flow *flow, const struct wire_frame *frame, bool marked,
	      bool copied)
{
	struct receiver *rx = &flow->rx;
	uint64_t seq = rte_be_to_cpu_64(frame->data->seq);
	uint64_t before = flow->pair->delivered;
	bool in_order = before - seq < frame->len && seq <= before && !receiver_blocked(rx);
	enum intake state = FLOWING;

	note_frame(native, flow, frame, marked);
	if (in_order)
		rx->moved_at = native->netif->now;
	if (in_order && copied) {
		rx->filled += frame->len;
		flow->pair->delivered += frame->len;
	} else if (in_order) {
		state = consume(native, flow, frame->bytes, seq, frame->len);
	}
	if (likely(in_order && state == FLOWING && rx->held.first == NULL))
		schedule_ack(native, flow, frame->common->flags);
	else
		take_slowly(native, flow, frame, state, before);
	if (rx->socket != NULL && unlikely(rx->socket->partial))
		rx->socket->ops->progress(rx->socket, &rx->arrival,
					  RTE_MIN(rx->filled, rx->arrival.len));
}
