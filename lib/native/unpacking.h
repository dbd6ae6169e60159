/* SPDX-License-Identifier: BSD-3-Clause */
/* Delivering the records in a stream's next bytes. receiver.c inlines this. */
#ifndef UMSG_NATIVE_UNPACKING_H
#define UMSG_NATIVE_UNPACKING_H

#include "native/holder.h"
#include "proto/delivery.h"

enum intake {
	FLOWING,
	BLOCKED, /* the socket has no room */
	BROKEN,  /* a record makes no sense, or is too long */
};

struct unread {
	const uint8_t *bytes;
	uint32_t len;
};

static inline void
skip(struct unread *input, uint32_t len)
{
	input->bytes += len;
	input->len -= len;
}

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

static inline void
count_delivery(struct native *native, uint32_t messages, uint32_t len)
{
	native->count.messages_delivered += messages;
	native->count.bytes_delivered += len;
}

/* The last bytes count as taken only once the message is delivered, since that confirms it. */
static enum intake
continue_message(struct native *native, struct flow *flow, struct unread *input)
{
	struct receiver *rx = &flow->rx;
	uint32_t total = rx->arrival.len + rx->arrival.placed;
	uint32_t room;
	uint8_t *place = next_place(rx, &room);
	uint32_t len = RTE_MIN(room, input->len);

	if (place != NULL)
		memcpy(place, input->bytes, len);
	if (rx->filled + len == total) {
		if (!socket_commit(rx->socket, &rx->waiter, &rx->arrival))
			return BLOCKED;
		count_delivery(native, 1, total);
		rx->socket = NULL;
	}
	rx->filled += len;
	skip(input, len);
	return FLOWING;
}

static bool
begin_arrival(struct socket *socket, struct receiver *rx)
{
	if (!socket_reserve(socket, &rx->waiter, &rx->arrival))
		return false;
	rx->socket = socket;
	rx->filled = 0;
	return true;
}

/* Reserves room for rx.arrival, whose header is the next of the input. */
static inline enum intake
begin_in_parts(struct native *native, struct flow *flow, struct socket *socket,
	       struct unread *input, uint32_t header_len)
{
	struct receiver *rx = &flow->rx;
	struct unread rest = *input;

	if ((uint64_t)rx->arrival.len + rx->arrival.placed > socket->max_message) {
		flow->pair->too_long = true;
		flow->pair->took_calls = socket->takes_calls;
		return BROKEN;
	}
	skip(&rest, header_len);
	rx->header_len = header_len;
	if (!begin_arrival(socket, rx))
		return BLOCKED;
	/* A record with no bytes ends with its header. The socket had a slot a moment ago. */
	if (rx->arrival.len + rx->arrival.placed == 0 &&
	    continue_message(native, flow, &rest) != FLOWING)
		return BROKEN;
	*input = rest;
	return FLOWING;
}

static __rte_noinline enum intake
begin_part_of_call(struct native *native, struct flow *flow, struct socket *socket,
		   struct unread *input)
{
	const struct wire_call_record *record = (const void *)input->bytes;
	__typeof__(socket->ops->deliver_call) deliver = socket->ops->deliver_call;
	struct arrival *call = &flow->rx.arrival;

	if (input->len < sizeof(*record))
		return BROKEN;
	call->from = flow->peer;
	call->len = rte_be_to_cpu_32(record->len);
	call->placed = call->token = 0;
	call->call = rte_be_to_cpu_64(record->id);
	call->part = rte_be_to_cpu_32(record->kind) - WIRE_RECORD_KINDS;
	if (unlikely(call->call == 0 || (call->part == CALL_PROBE && call->len != 0)))
		return BROKEN;
	if (unlikely(call->part == CALL_PROBE)) {
		skip(input, sizeof(*record));
		return FLOWING;
	}
	if (unlikely(call->len > socket->max_message)) {
		if (call->part == CALL_REPLY && deliver != NULL && !deliver(socket, call, NULL)) {
			socket_wait(socket, &flow->rx.waiter, 0);
			return BLOCKED;
		}
	} else if (call->len <= input->len - sizeof(*record) && deliver != NULL &&
		   deliver(socket, call, input->bytes + sizeof(*record))) {
		count_delivery(native, 1, call->len);
		skip(input, sizeof(*record) + call->len);
		return FLOWING;
	}
	return begin_in_parts(native, flow, socket, input, sizeof(*record));
}

static __rte_noinline enum intake
begin_long_message(struct native *native, struct flow *flow, struct socket *socket,
		   struct unread *input)
{
	const struct wire_token_record *record = (const void *)input->bytes;
	uint32_t len = rte_be_to_cpu_32(record->len);
	bool has_token = (len & WIRE_RECORD_TOKEN) != 0;
	uint32_t header_len = has_token ? sizeof(*record) : sizeof(struct wire_record);

	if (input->len < header_len)
		return BROKEN;
	flow->rx.arrival = (struct arrival){
		.from = flow->peer,
		.len = len & ~WIRE_RECORD_TOKEN,
		.placed = has_token ? rte_be_to_cpu_32(record->placed) : 0,
		.token = has_token ? rte_be_to_cpu_64(record->token) : 0,
	};
	return begin_in_parts(native, flow, socket, input, header_len);
}

static inline bool
names_a_call(uint32_t len)
{
	return len >= WIRE_RECORD_KINDS + CALL_REQUEST && len <= WIRE_RECORD_KINDS + CALL_PROBE;
}

/* Returns false if the socket took nothing. */
static __rte_noinline bool
deliver_run(struct native *native, struct flow *flow, struct socket *socket, struct unread *input)
{
	struct run_part taken =
		socket_deliver_run(socket, &flow->rx.waiter, flow->peer, input->bytes, input->len);

	count_delivery(native, taken.messages, run_payload(taken));
	skip(input, taken.len);
	return taken.len > 0;
}

static inline enum intake
begin_message(struct native *native, struct flow *flow, struct socket *socket, struct unread *input)
{
	const struct wire_record *record = (const struct wire_record *)input->bytes;

	if (unlikely(input->len < sizeof(*record)))
		return BROKEN;

	uint32_t len = rte_be_to_cpu_32(record->len);

	if (len > input->len - sizeof(*record) || len > socket->max_message)
		return names_a_call(len) && socket->takes_calls
			       ? begin_part_of_call(native, flow, socket, input)
			       : begin_long_message(native, flow, socket, input);
	if (sizeof(*record) + len < input->len && deliver_run(native, flow, socket, input))
		return FLOWING;
	if (unlikely(!socket_deliver(socket, &flow->rx.waiter, flow->peer,
				     input->bytes + sizeof(*record), len))) {
		flow->rx.arrival = (struct arrival){.from = flow->peer, .len = len};
		flow->rx.header_len = sizeof(*record);
		return BLOCKED;
	}
	count_delivery(native, 1, len);
	skip(input, sizeof(*record) + len);
	return FLOWING;
}

/* Takes bytes that start at or before pair.delivered and end after it. */
static inline enum intake
consume(struct native *native, struct flow *flow, const uint8_t *bytes, uint64_t seq, uint32_t len)
{
	struct socket *socket = holder_of_flow(native, flow);
	uint32_t known = flow->pair->delivered - seq;
	struct unread input = {.bytes = bytes + known, .len = len - known};
	enum intake state = FLOWING;

	while (state == FLOWING && input.len > 0) {
		if (flow->rx.socket != NULL)
			state = continue_message(native, flow, &input);
		else
			state = begin_message(native, flow, socket, &input);
	}
	flow->pair->delivered = seq + len - input.len;
	return state;
}

#endif
