/* SPDX-License-Identifier: BSD-3-Clause */
#include "native/shortcut.h"

#include "native/flow.h"
#include "native/holder.h"
#include "native/input.h"
#include "native/pairs.h"

/* A message is copied in one go, while all others wait. */
#define MESSAGE_MAX (256u << 10)
#define STEP_BYTES (256u << 10)
#define RECORDS_AT_ONCE 4096u

/* The socket that the flow's stream feeds, if that stream is empty and nobody waits for room. */
static struct socket *
find_receiver(struct native *native, struct flow *flow, const struct send *send, struct peer from)
{
	struct socket *socket = native->proto.ports[flow->peer.port];
	const struct pair *out = flow->pair;

	if (flow->tx.head != NULL || out->tx_stream == 0 ||
	    out->tx_generation != send->socket->generation || socket == NULL ||
	    !route_fresh(native->netif, &flow->route))
		return NULL;

	struct pair *in = pair_find(native, key_of(from, socket->port));

	if (in == NULL || in->rx_stream != out->tx_stream)
		return NULL;
	socket = holder_of(native, in);
	if (in->rx_generation != socket->generation || !TAILQ_EMPTY(&socket->queue.waiters))
		return NULL;
	/* It must not be forgotten as idle. */
	return flow_of(native, in) != NULL ? socket : NULL;
}

/* Copies `len` bytes from `offset`. They may overlap, where a socket sends to itself. */
static void
copy_out(const struct send *send, uint32_t offset, uint8_t *to, uint32_t len)
{
	if (send->pieces == 0)
		memcpy(to, send->data + offset, len);
	for (unsigned int i = 0; i < send->pieces && len > 0; i++) {
		const uint32_t skipped = RTE_MIN(offset, send->piece.len[i]);
		const uint32_t part = RTE_MIN(len, send->piece.len[i] - skipped);

		memmove(to, send->piece.base[i] + skipped, part);
		offset -= skipped;
		to += part;
		len -= part;
	}
}

/* Frames see to probes, to refusals, and to the first request in a stream. */
static bool
deliver_part_of_call(struct socket *socket, struct peer from, const struct send *send,
		     const struct pair *out)
{
	struct arrival call = {
		.from = from, .len = send->len, .call = send->token, .part = send->part};

	if (!socket->takes_calls || (send->part != CALL_REPLY && !out->called) ||
	    send->part == CALL_PROBE)
		return false;
	if (send->pieces == 0)
		return socket->ops->deliver_call != NULL &&
		       socket->ops->deliver_call(socket, &call, send->data);
	if (!socket->ops->reserve(socket, &call))
		return false;
	copy_out(send, 0, call.data, call.len);
	if (socket->ops->commit(socket, &call))
		return true;
	socket->ops->abandon(socket, &call);
	return false;
}

static bool
deliver_message(struct socket *socket, struct peer from, const struct send *send)
{
	const uint32_t placed = send->token != 0 ? send->placed : 0;
	struct arrival arrival = {
		.from = from, .len = send->len - placed, .placed = placed, .token = send->token};

	if (send->token == 0 && send->pieces <= 1)
		return socket->ops->deliver(socket, from,
					    send->pieces == 0 ? send->data : send->piece.base[0],
					    send->len);
	if (!socket->ops->reserve(socket, &arrival))
		return false;

	/* Frames see to a token that is stale, wrong or too small. */
	const bool has_place = send->token == 0 || arrival.place != NULL;

	if (has_place) {
		copy_out(send, 0, arrival.data, arrival.len);
		if (placed > 0)
			copy_out(send, arrival.len, arrival.place, placed);
	}
	if (has_place && socket->ops->commit(socket, &arrival))
		return true;
	socket->ops->abandon(socket, &arrival);
	return false;
}

/* Returns what it has delivered, from the run's start. */
static struct run_part
deliver_records(struct socket *socket, struct peer from, const struct send *run)
{
	/* The socket reads records twice, so it gets a copy that their writer cannot change. */
	uint8_t records[RECORDS_AT_ONCE];
	struct run_part all = {0}, part = {.len = socket->ops->deliver_run != NULL};

	while (all.len < run->len && part.len > 0) {
		const uint32_t len = RTE_MIN(run->len - all.len, RECORDS_AT_ONCE);

		memcpy(records, run->piece.base[0] + all.len, len);
		rte_compiler_barrier();
		part = socket->ops->deliver_run(socket, from, records, len, socket->max_message);
		all.len += part.len;
		all.messages += part.messages;
	}
	return all;
}

static void
count(struct native *native, struct run_part part)
{
	native->count.shortcuts += part.messages;
	native->count.messages_sent += part.messages;
	native->count.messages_delivered += part.messages;
	native->count.bytes_sent += run_payload(part);
	native->count.bytes_delivered += run_payload(part);
}

enum shortcut_outcome
shortcut_send(struct native *native, struct flow *flow, struct send *send)
{
	const struct peer from = {flow->peer.host, flow->port};
	struct run_part part = send_as_records(send);

	/* That acknowledgement may be all that keeps the stream from being empty. */
	input_take_postponed(native);

	struct socket *socket = find_receiver(native, flow, send, from);

	if (socket == NULL || send->ready < send->len || send->len > MESSAGE_MAX ||
	    (!send->is_run && send->len > socket->max_message))
		return SHORTCUT_CLOSED;
	if (native->shortcut.at != native->netif->now)
		native->shortcut = (__typeof__(native->shortcut)){native->netif->now, 0};
	if (native->shortcut.bytes >= STEP_BYTES)
		return SHORTCUT_LATER;
	native->shortcut.bytes += send->len;
	if (send->is_run)
		part = deliver_records(socket, from, send);
	else if (send_part(send) != CALL_NONE
			 ? !deliver_part_of_call(socket, from, send, flow->pair)
			 : !deliver_message(socket, from, send))
		return SHORTCUT_CLOSED;
	count(native, part);
	if (!send->is_run || part.len == send->len) {
		send->socket->ops->complete(send, 0);
		return SHORTCUT_TAKEN;
	}
	part = run_cut_off(send, part.len);
	if (part.messages > 0)
		send->socket->ops->complete_part(send, part, 0);
	return SHORTCUT_CLOSED;
}
