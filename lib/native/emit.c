/* SPDX-License-Identifier: BSD-3-Clause */
/* Building frames: acknowledgements, new bytes, repairs, probes and notices. */
#include "native/flow.h"

#define BURSTS_A_WINDOW 4
#define GRANT_MIN 2048u
/* A message up to this long waits for the next frame rather than be split. */
#define UNSPLIT_MAX 256u

struct builder {
	struct netif *netif;
	const struct route *route;
	struct rte_mbuf *mbuf;
	struct wire_common *common;
	uint8_t *at;
	uint8_t *summed; /* `sum` covers the frame up to here */
	uint32_t sum;
};

static inline bool
begin_frame(struct native *native, struct builder *frame, const struct route *route, uint16_t port,
	    uint16_t peer_port)
{
	frame->mbuf = ipv4_frame(native->netif, route);
	if (unlikely(frame->mbuf == NULL))
		return false;
	frame->summed = ipv4_payload(frame->mbuf, route);
	frame->common = (struct wire_common *)frame->summed;
	frame->at = frame->summed + sizeof(*frame->common);
	frame->sum = 0;
	frame->netif = native->netif;
	frame->route = route;
	*frame->common = (struct wire_common){
		.udp = {.src_port = rte_cpu_to_be_16(port), .dst_port = RTE_BE16(NATIVE_UDP_PORT)},
		.version = WIRE_VERSION,
		.port = rte_cpu_to_be_16(peer_port),
	};
	return true;
}

static inline void *
append(struct builder *frame, size_t size)
{
	frame->at += size;
	return frame->at - size;
}

static inline uint32_t
frame_len(const struct builder *frame)
{
	return frame->at - (uint8_t *)frame->common;
}

/* The flags and the length are not known when the first bytes are summed, so they go in last. */
static inline void
sum_so_far(struct builder *frame)
{
	uint32_t sum = checksum_add(frame->summed, frame->at - frame->summed);

	frame->sum += checksum_at(sum, frame->summed - (uint8_t *)frame->common);
	frame->summed = frame->at;
}

static inline void
end_frame(struct native *native, struct builder *frame, const struct route *route, uint8_t flags)
{
	uint16_t len = frame_len(frame);

	if (!route->offload && frame->summed != frame->at)
		sum_so_far(frame);
	frame->common->flags = flags;
	frame->common->udp.dgram_len = rte_cpu_to_be_16(len);
	frame->sum += rte_cpu_to_be_16(len) + rte_cpu_to_be_16(flags);
	ipv4_output(native->netif, route, frame->mbuf, IPPROTO_UDP,
		    (flags & WIRE_F_DATA) != 0 ? IPV4_ECN_CAPABLE : 0, len, frame->sum);
	native->count.frames_sent++;
}

static inline uint32_t
grant_for(const struct native *native, const struct receiver *rx)
{
	uint32_t senders = native->bulk_flows + !rx->bulk;

	if (unlikely(rx->stalled))
		return 0;
	return senders == 1 ? GRANT_BUDGET : RTE_MAX(GRANT_BUDGET / senders, GRANT_MIN);
}

static inline void
append_ack(struct native *native, struct flow *flow, struct builder *frame)
{
	struct wire_ack *ack = append(frame, sizeof(*ack));
	struct receiver *rx = &flow->rx;
	uint64_t delay = (native->netif->now - rx->echo_at) >> (WIRE_TICK_SHIFT + WIRE_DELAY_SHIFT);

	*ack = (struct wire_ack){
		.stream = flow->pair->rx_stream,
		.delivered = rte_cpu_to_be_64(flow->pair->delivered),
		.echo = rte_cpu_to_be_32(rx->echo),
		.delay = rte_cpu_to_be_16(RTE_MIN(delay, (uint64_t)UINT16_MAX)),
		.grant = rte_cpu_to_be_16(grant_for(native, rx) / WIRE_GRANT_UNIT),
		.marks = rx->marks,
	};
	if (unlikely(rx->first != NULL)) {
		ack->ranges =
			held_ranges(rx, flow->pair->delivered, (struct wire_range *)frame->at);
		append(frame, ack->ranges * sizeof(struct wire_range));
	}
	rx->marks = 0;
	rx->unacknowledged = 0;
	rx->ack_now = false;
	rx->ack_due = NEVER;
}

/* Returns the flags for what it added. */
static inline uint8_t
append_data_header(struct native *native, const struct flow *flow, struct builder *frame,
		   uint64_t seq)
{
	const struct sender *tx = &flow->tx;
	uint64_t now = native->netif->now;

	*(struct wire_data *)append(frame, sizeof(struct wire_data)) = (struct wire_data){
		.stream = flow->pair->tx_stream,
		.seq = rte_cpu_to_be_64(seq),
		.stamp = rte_cpu_to_be_32(wire_stamp(now)),
	};
	if (likely(!tx->open))
		return WIRE_F_DATA;
	*(struct wire_open *)append(frame, sizeof(struct wire_open)) = (struct wire_open){
		.cookie = tx->cookie,
		.age_us = wire_microseconds(now - RTE_MIN(tx->head->stamp, now)),
	};
	return WIRE_F_DATA | WIRE_F_OPEN;
}

static inline void
append_record_header(struct builder *frame, const struct send *send)
{
	if (likely(send->token == 0)) {
		((struct wire_record *)append(frame, sizeof(struct wire_record)))->len =
			rte_cpu_to_be_32(send->len);
		return;
	}
	*(struct wire_token_record *)append(frame, sizeof(struct wire_token_record)) =
		(struct wire_token_record){
			.len = rte_cpu_to_be_32(WIRE_RECORD_TOKEN | (send->len - send->placed)),
			.placed = rte_cpu_to_be_32(send->placed),
			.token = rte_cpu_to_be_64(send->token),
		};
}

/* Only the `last` bytes of a frame can be left in place; `at` then counts past its first mbuf. */
static inline void
append_body(struct builder *frame, const struct send *send, uint32_t offset, uint32_t len,
	    bool last)
{
	uint32_t sum;

	sum_so_far(frame);
	if (!last || !send_attach(frame->netif, frame->route, frame->mbuf, send, offset, len, &sum))
		sum = send_copy(send, offset, frame->at, len);
	frame->sum += checksum_at(sum, frame_len(frame));
	frame->at += len;
	frame->summed = frame->at;
}

/* Adds whole short messages while there is room to copy each at a fixed length. */
static inline struct send *
append_short_run(struct builder *frame, struct send *send, const uint8_t *end, uint64_t now)
{
	uint8_t *at = frame->at;

	for (; send != NULL && send->pieces == 0 && send->token == 0 &&
	       at + sizeof(struct wire_record) + sizeof(send->data) <= end;
	     send = send->next) {
		uint32_t len = send->len;

		send->stamp = RTE_MIN(send->stamp, now);
		((struct wire_record *)at)->len = rte_cpu_to_be_32(len);
		memcpy(at + sizeof(struct wire_record), send->data, sizeof(send->data));
		at += sizeof(struct wire_record) + len;
	}
	frame->at = at;
	return send;
}

/*
 * Adds up to `room` bytes of the stream, from `seq`, which lies in *cursor, and moves the cursor.
 * Returns how many.
 */
static inline uint32_t
append_stream(struct builder *frame, struct send **cursor, uint64_t seq, uint32_t room,
	      uint64_t now)
{
	struct send *send = *cursor;
	const uint8_t *start = frame->at;
	const uint8_t *end = start + room;
	uint32_t offset = seq - send->seq;

	while (offset != 0 || (send = append_short_run(frame, send, end, now)) != NULL) {
		uint32_t header = record_header_len(send);
		uint32_t left = end - frame->at;

		if (offset == 0) {
			if (left < header + (frame->at != start && send->len <= UNSPLIT_MAX
						     ? send->len
						     : 0))
				break;
			append_record_header(frame, send);
			send->stamp = RTE_MIN(send->stamp, now);
			offset = header;
			left -= header;
		}
		offset -= header;

		uint32_t len = RTE_MIN(send->ready - offset, left);

		if (len > 0)
			append_body(frame, send, offset, len,
				    len == left || offset + len < send->len || send->next == NULL);
		if (offset + len < send->len)
			break;
		send = send->next;
		offset = 0;
	}
	*cursor = send;
	return frame->at - start;
}

static inline uint32_t
frame_room(const struct flow *flow, const struct builder *frame)
{
	return flow_mtu(flow) - sizeof(struct rte_ipv4_hdr) - frame_len(frame);
}

static inline bool
has_ready_bytes(const struct sender *tx)
{
	const struct send *send = tx->cursor;

	if (send == NULL)
		return false;
	/* It may have been evicted for being written slowly, and would be again. */
	if (unlikely(tx->resent) && tx->next == 0)
		return send->ready == send->len;
	return tx->next < send->seq + record_header_len(send) + send->ready;
}

/* Both limits may be passed by one frame, which keeps frames whole. */
static inline bool
may_send(struct sender *tx)
{
	if (tx->flying < tx->congestion.allowance)
		return tx->next < tx->limit;
	tx->congestion.round.limited = true;
	return false;
}

static inline bool
emit_new(struct native *native, struct flow *flow)
{
	struct sender *tx = &flow->tx;
	struct receiver *rx = &flow->rx;
	uint64_t now = native->netif->now;
	uint8_t flags = tx->next == tx->cursor->seq ? WIRE_F_BOUNDARY : 0;
	struct builder frame;

	if (!begin_frame(native, &frame, &flow->route, flow->port, flow->peer.port))
		return false;
	if (rx->first == NULL && (rx->ack_now || rx->ack_due != NEVER)) {
		append_ack(native, flow, &frame);
		flags |= WIRE_F_ACK;
	}
	rx->replies |= now - rx->heard_at < ACK_DELAY;
	flags |= append_data_header(native, flow, &frame, tx->next);

	struct segment *segment = slab_take(&native->segments);
	uint32_t room = congestion_frame_bytes(&tx->congestion, tx->grant);

	*segment = (struct segment){.send = tx->cursor, .seq = tx->next, .stamp = wire_stamp(now)};
	segment->len = append_stream(&frame, &tx->cursor, tx->next,
				     RTE_MIN(room, frame_room(flow, &frame)), now);
	sender_add_segment(tx, segment);
	if (tx->cursor != NULL)
		flags |= may_send(tx) ? WIRE_F_MORE : WIRE_F_MORE | WIRE_F_URGENT;
	end_frame(native, &frame, &flow->route, flags);
	return true;
}

/* Takes more than one frame if the MTU has shrunk. */
static bool
emit_repair(struct native *native, struct flow *flow, struct segment *segment)
{
	struct sender *tx = &flow->tx;
	struct send *cursor = segment->send;
	uint64_t now = native->netif->now;

	for (uint32_t done = 0; done < segment->len;) {
		uint8_t flags = WIRE_F_URGENT | (tx->cursor != NULL ? WIRE_F_MORE : 0);
		uint64_t seq = segment->seq + done;
		struct builder frame;

		if (!begin_frame(native, &frame, &flow->route, flow->port, flow->peer.port))
			return false;
		flags |= seq == cursor->seq ? WIRE_F_BOUNDARY : 0;
		flags |= append_data_header(native, flow, &frame, seq);
		done += append_stream(&frame, &cursor, seq,
				      RTE_MIN(segment->len - done, frame_room(flow, &frame)), now);
		end_frame(native, &frame, &flow->route, flags);
	}
	segment_set_state(tx, segment, SEGMENT_FLYING);
	segment->stamp = wire_stamp(now);
	segment->repaired = true;
	tx->repairs++;
	native->count.repairs++;
	return true;
}

/* An acknowledgement, a probe, or both. A probe's answer shows what has not arrived. */
static bool
emit_bare(struct native *native, struct flow *flow)
{
	struct sender *tx = &flow->tx;
	struct builder frame;
	uint8_t flags = 0;

	if (!begin_frame(native, &frame, &flow->route, flow->port, flow->peer.port))
		return false;
	if (flow->rx.ack_now) {
		append_ack(native, flow, &frame);
		flags |= WIRE_F_ACK;
		native->count.acks_sent++;
	}
	if (tx->probe) {
		flags |= append_data_header(native, flow, &frame, tx->next) | WIRE_F_URGENT;
		flags |= tx->cursor != NULL ? WIRE_F_MORE : 0;
		tx->probe = false;
		native->count.probes++;
	}
	end_frame(native, &frame, &flow->route, flags);
	return true;
}

/* A route that has worked is kept while ARP finds no better, so the timeout decides. */
static bool
find_route(struct native *native, struct flow *flow)
{
	struct route route;
	int error = netif_route(native->netif, flow->peer.ip, &route);

	if (error == 0) {
		flow->route = route;
		flow->tx.congestion.unswitched = route.local || native->netif->conf.back_to_back;
	}
	if (flow->route.mtu != 0)
		return true;
	if (error == -EAGAIN) {
		flow_enqueue(&native->unrouted, flow);
	} else if (flow->tx.head != NULL) {
		sender_fail(native, flow, error);
		flow_dequeue(flow);
	}
	return false;
}

static bool
emit_repairs(struct native *native, struct flow *flow, unsigned int *budget)
{
	struct sender *tx = &flow->tx;

	for (struct segment *segment = tx->first; tx->lost > 0; segment = segment->next) {
		if (segment->state != SEGMENT_LOST)
			continue;
		/* The oldest gap holds everything up, so its repair does not wait for the window.
		 */
		if (tx->flying >= tx->congestion.window && segment != tx->first)
			break;
		if (*budget == 0 || !emit_repair(native, flow, segment))
			return false;
		--*budget;
	}
	return true;
}

/* Sends about `budget` frames for a flow that is in no queue. Returns how many. */
unsigned int
emit_frames(struct native *native, struct flow *flow, unsigned int budget)
{
	struct sender *tx = &flow->tx;
	/* Part of the window at a time, so that the receiver works while the rest is built. */
	uint64_t burst_end = tx->next + tx->congestion.window / BURSTS_A_WINDOW;
	unsigned int left = budget;

	if (unlikely(!route_fresh(native->netif, &flow->route)) && !find_route(native, flow))
		return 0;

	bool finished = likely(tx->lost == 0) || emit_repairs(native, flow, &left);

	while (finished && has_ready_bytes(tx) && may_send(tx) &&
	       (tx->first == NULL || shared_segments_left(native) > 0)) {
		finished = left > 0 && tx->next < burst_end && emit_new(native, flow);
		left -= finished;
		if (finished && tx->cursor != NULL)
			left -= bulk_repeat(native, flow, left, burst_end);
	}
	tx->probe &= tx->head != NULL;
	if (flow->rx.ack_now || tx->probe) {
		if (emit_bare(native, flow))
			left -= left > 0;
		else
			finished = false;
	}
	if (!finished)
		flow_enqueue(&native->ready, flow);
	return budget - left;
}

void
emit_notice(struct native *native, uint16_t port, struct peer to, const struct wire_notice *notice)
{
	struct builder frame;
	struct route route;

	/* A notice that cannot go now is not kept: the sender's next probe draws another. */
	if (netif_route(native->netif, to.ip, &route) < 0 ||
	    !begin_frame(native, &frame, &route, port, to.port))
		return;
	*(struct wire_notice *)append(&frame, sizeof(*notice)) = *notice;
	end_frame(native, &frame, &route, WIRE_F_NOTICE);
}
