/* SPDX-License-Identifier: BSD-3-Clause */
/* Turning stream bytes into messages, and deciding when to acknowledge. */
#include "native/flow.h"

/* A receiver that has had no room for this long stops holding frames that others may need. */
#define HOLD_BLOCKED (20 * MILLISECOND)
#define ACK_EVERY (32u << 10)
/* A sender may pass its limit by a frame. */
#define WINDOW_ACCEPTED ((1 + HELD_PER_GRANT) * GRANT_BUDGET + UINT16_MAX)

enum flow_state {
	FLOWING,
	BLOCKED,
	BROKEN,
};

/* Where the next byte of the arriving message goes, NULL for nowhere, and how many may follow. */
static inline uint8_t *
next_place(const struct receiver *rx, uint32_t *room)
{
	const struct arrival *arrival = &rx->arrival;

	if (likely(rx->filled < arrival->len)) {
		*room = arrival->len - rx->filled;
		return arrival->data + rx->filled;
	}
	*room = arrival->len + arrival->placed - rx->filled;
	return arrival->place != NULL ? arrival->place + (rx->filled - arrival->len) : NULL;
}

/*
 * If a frame does no more than continue the arriving message, returns where its bytes go. They
 * can be checked while they are copied there: nobody reads that place until they have passed.
 */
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
count_delivery(struct native *native, uint32_t len)
{
	native->count.messages_delivered++;
	native->count.bytes_delivered += len;
}

/* The last bytes count as taken only once the message is delivered, since that confirms it. */
static enum flow_state
continue_message(struct native *native, struct flow *flow, struct wire_frame *input)
{
	struct receiver *rx = &flow->rx;
	uint32_t total = rx->arrival.len + rx->arrival.placed;
	uint32_t room;
	uint8_t *place = next_place(rx, &room);
	uint32_t len = RTE_MIN(room, input->len);

	if (place != NULL)
		memcpy(place, input->bytes, len);
	if (rx->filled + len == total) {
		if (!rx->socket->ops->commit(rx->socket, &rx->arrival)) {
			rx->needs = 1;
			return BLOCKED;
		}
		count_delivery(native, total);
		rx->socket = NULL;
	}
	rx->filled += len;
	input->bytes += len;
	input->len -= len;
	return FLOWING;
}

static __rte_noinline enum flow_state
begin_long_message(struct native *native, struct flow *flow, struct socket *socket,
		   struct wire_frame *input)
{
	struct receiver *rx = &flow->rx;
	struct wire_frame rest = *input;
	uint32_t len = rte_be_to_cpu_32(((const struct wire_record *)input->bytes)->len);
	bool has_token = (len & WIRE_RECORD_TOKEN) != 0;
	const struct wire_token_record *record =
		wire_take(&rest, has_token ? sizeof(*record) : sizeof(struct wire_record));

	if (record == NULL)
		return BROKEN;
	rx->arrival = (struct arrival){
		.from = flow->peer,
		.len = len & ~WIRE_RECORD_TOKEN,
		.placed = has_token ? rte_be_to_cpu_32(record->placed) : 0,
		.token = has_token ? rte_be_to_cpu_64(record->token) : 0,
	};
	if ((uint64_t)rx->arrival.len + rx->arrival.placed > socket->max_message) {
		flow->pair->too_long = true;
		return BROKEN;
	}
	rx->needs = RTE_MAX(rx->arrival.len, 1u);
	if (!line_allows(native, flow) || !socket->ops->reserve(socket, &rx->arrival)) {
		if (rx->needs > GRANT_INITIAL)
			line_join(native, flow);
		return BLOCKED;
	}
	line_leave(native, flow);
	rx->socket = socket;
	rx->filled = 0;
	/* A record with no bytes ends with its header. The socket had a slot a moment ago. */
	if (rx->arrival.len + rx->arrival.placed == 0 &&
	    continue_message(native, flow, &rest) != FLOWING)
		return BROKEN;
	*input = rest;
	return FLOWING;
}

static inline enum flow_state
begin_message(struct native *native, struct flow *flow, struct socket *socket,
	      struct wire_frame *input)
{
	const struct wire_record *record = (const struct wire_record *)input->bytes;

	if (unlikely(input->len < sizeof(*record)))
		return BROKEN;

	uint32_t len = rte_be_to_cpu_32(record->len);

	if (len > input->len - sizeof(*record) || len > socket->max_message)
		return begin_long_message(native, flow, socket, input);
	if (unlikely(!socket->ops->deliver(socket, flow->peer, input->bytes + sizeof(*record),
					   len))) {
		flow->rx.needs = RTE_MAX(len, 1u);
		return BLOCKED;
	}
	count_delivery(native, len);
	input->bytes += sizeof(*record) + len;
	input->len -= sizeof(*record) + len;
	return FLOWING;
}

/* Takes bytes that start at or before pair.delivered and end after it. */
static inline enum flow_state
consume(struct native *native, struct flow *flow, const uint8_t *bytes, uint64_t seq, uint32_t len)
{
	struct socket *socket = native->proto.ports[flow->port];
	uint32_t known = flow->pair->delivered - seq;
	struct wire_frame input = {.bytes = bytes + known, .len = len - known};
	enum flow_state state = FLOWING;

	while (state == FLOWING && input.len > 0) {
		if (flow->rx.socket != NULL)
			state = continue_message(native, flow, &input);
		else
			state = begin_message(native, flow, socket, &input);
	}
	flow->pair->delivered = seq + len - input.len;
	return state;
}

static enum flow_state
consume_held(struct native *native, struct flow *flow)
{
	struct receiver *rx = &flow->rx;

	while (rx->first != NULL && rx->first->seq <= flow->pair->delivered) {
		const struct held *held = rx->first;

		if (held->seq + held->len > flow->pair->delivered) {
			enum flow_state state =
				consume(native, flow, held->bytes, held->seq, held->len);

			if (state != FLOWING)
				return state;
		}
		held_drop_first(native, rx);
	}
	return FLOWING;
}

static void
drop_held(struct native *native, struct receiver *rx)
{
	while (rx->first != NULL)
		held_drop_first(native, rx);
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

/* The stream is over. Its record stays, to tell the sender how far it got. */
void
receiver_end(struct native *native, struct flow *flow)
{
	struct receiver *rx = &flow->rx;

	if (rx->socket != NULL)
		rx->socket->ops->abandon(rx->socket, &rx->arrival);
	drop_held(native, rx);
	line_leave(native, flow);
	receiver_set_bulk(native, rx, false);
	*rx = (struct receiver){.ack_due = NEVER};
	flow->pair->rx_generation = 0;
}

void
receiver_reject(struct native *native, struct flow *flow, enum wire_reason reason)
{
	const struct wire_data last = {.stream = flow->pair->rx_stream,
				       .stamp = rte_cpu_to_be_32(flow->rx.echo)};

	receiver_end(native, flow);
	admission_notify(native, flow->pair, flow->pair->key, &last, reason);
}

static void
stall(struct native *native, struct flow *flow)
{
	drop_held(native, &flow->rx);
	receiver_set_bulk(native, &flow->rx, false);
	flow->rx.stalled = true;
	native->count.stalls++;
	acknowledge_now(native, flow);
}

/* Acts on how far the bytes got. `moved`: some were taken. */
static void
settle(struct native *native, struct flow *flow, enum flow_state state, bool moved)
{
	struct receiver *rx = &flow->rx;
	uint64_t now = native->netif->now;

	if (state == BROKEN) {
		native->count.drop_malformed += !flow->pair->too_long;
		receiver_reject(native, flow, flow->pair->too_long ? WIRE_TOO_LONG : WIRE_RESET);
		return;
	}
	if (state == BLOCKED && (moved || !rx->blocked)) {
		rx->blocked_since = now;
		flow_wake_by(native, flow, now + MICROSECOND);
	}
	rx->blocked = state == BLOCKED;
	if (rx->blocked && (rx->first == NULL || rx->first->seq > flow->pair->delivered ||
			    now - rx->blocked_since >= HOLD_BLOCKED))
		stall(native, flow);
}

void
receiver_retry(struct native *native, struct flow *flow)
{
	struct socket *socket = native->proto.ports[flow->port];
	struct receiver *rx = &flow->rx;
	uint64_t before = flow->pair->delivered;

	if (rx->stalled) {
		if (line_allows(native, flow) && socket->ops->fits(socket, rx->needs)) {
			rx->stalled = false;
			rx->blocked = false;
			acknowledge_now(native, flow);
		}
		return;
	}

	enum flow_state state = consume_held(native, flow);

	if (flow->pair->delivered != before)
		acknowledge_now(native, flow);
	settle(native, flow, state, flow->pair->delivered != before);
}

static inline void
note_frame(struct native *native, struct flow *flow, const struct wire_frame *frame, bool marked)
{
	struct receiver *rx = &flow->rx;
	uint32_t stamp = rte_be_to_cpu_32(frame->data->stamp);
	uint64_t now = native->netif->now;

	/* After a long gap the stamps may have wrapped. */
	if (!rx->has_echo || wire_elapsed(rx->echo, stamp) >= 0 ||
	    now - rx->echo_at > FRAME_LIFETIME) {
		rx->echo = stamp;
		rx->echo_at = now;
		rx->has_echo = true;
	}
	rx->heard_at = now;
	rx->marks += marked && rx->marks < UINT8_MAX;
	rx->unacknowledged += frame->len;
	receiver_set_bulk(native, rx, (frame->common->flags & WIRE_F_MORE) != 0 && !rx->stalled);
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

/* Everything but bytes that come in order and find room. */
static void
take_slowly(struct native *native, struct flow *flow, const struct wire_frame *frame,
	    struct rte_mbuf *mbuf, enum flow_state state, uint64_t before)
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
		 held_add(native, &flow->rx, mbuf, frame->bytes, seq, frame->len))
		native->count.out_of_order += state == FLOWING && !flow->rx.blocked;
	native->count.gaps_repaired += delivered > before && state == FLOWING;
	if (state == FLOWING)
		state = consume_held(native, flow);
	settle(native, flow, state, flow->pair->delivered != before);
}

/* `copied`: the bytes are already at receiver_target(). */
void
receiver_take(struct native *native, struct flow *flow, const struct wire_frame *frame,
	      const struct ipv4_packet *packet, bool copied)
{
	struct receiver *rx = &flow->rx;
	uint64_t seq = rte_be_to_cpu_64(frame->data->seq);
	uint64_t before = flow->pair->delivered;
	bool in_order = before - seq < frame->len && seq <= before && !rx->blocked;
	enum flow_state state = FLOWING;

	note_frame(native, flow, frame, packet->congested);
	if (in_order && copied) {
		rx->filled += frame->len;
		flow->pair->delivered += frame->len;
	} else if (in_order) {
		state = consume(native, flow, frame->bytes, seq, frame->len);
	}
	if (likely(in_order && state == FLOWING && rx->first == NULL))
		schedule_ack(native, flow, frame->common->flags);
	else
		take_slowly(native, flow, frame, packet->mbuf, state, before);
	if (rx->socket != NULL && unlikely(rx->socket->partial))
		rx->socket->ops->progress(rx->socket, &rx->arrival,
					  RTE_MIN(rx->filled, rx->arrival.len));
}
