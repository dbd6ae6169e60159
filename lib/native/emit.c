/* SPDX-License-Identifier: BSD-3-Clause */
#include "native/emit.h"

#include "inet/datagrams.h"
#include "native/builder.h"
#include "native/bulk.h"
#include "native/dial.h"
#include "native/haste.h"
#include "native/packing.h"
#include "native/path.h"
#include "native/restart.h"
#include "native/search.h"
#include "native/sender.h"

#define BURSTS_A_WINDOW 4
#define GRANT_MIN 2048u
/* A stream with more than this unconfirmed leaves the class of short messages. */
#define SHORT_CLASS_MAX (4u << 10)

static inline uint32_t
grant_for(const struct native *native, const struct flow *flow)
{
	uint32_t senders = native->bulk_flows + !flow->rx.bulk;
	uint32_t budget = haste_limits_grant(native, flow) ? HASTE_GRANT_BUDGET : GRANT_BUDGET;

	if (unlikely(flow->rx.stalled))
		return 0;
	if (native->netif->conf.grant_max != 0)
		budget = RTE_MIN(budget, native->netif->conf.grant_max);
	return senders == 1 ? budget : RTE_MAX(budget / senders, GRANT_MIN);
}

/*
 * A frame that overtook others of its pair would have them taken for lost, or their
 * acknowledgements for stale. So a pair returns to the short class only with nothing under way.
 */
static inline uint8_t
dscp_for(const struct native *native, struct flow *flow)
{
	struct sender *tx = &flow->tx;

	tx->in_bulk_class = (tx->in_bulk_class && tx->first != NULL) ||
			    (tx->head != NULL && tx->end - flow->pair->confirmed > SHORT_CLASS_MAX);
	return tx->in_bulk_class ? 0 : native->netif->conf.short_dscp;
}

static unsigned int
append_ranges(struct builder *frame, const struct rte_mbuf *block, uint32_t delivered)
{
	unsigned int count = 0;

	for (; block != NULL && count < WIRE_RANGES_MAX; count++) {
		uint32_t start = held_start(block), end = start;

		for (; block != NULL && held_start(block) == end; block = block->next)
			end = held_end(block);
		*(struct wire_range *)append(frame, sizeof(struct wire_range)) =
			(struct wire_range){rte_cpu_to_be_32(start - delivered),
					    rte_cpu_to_be_32(end - delivered)};
	}
	return count;
}

/* Nothing is owed after this. */
static __rte_always_inline struct wire_ack
acknowledge(const struct native *native, struct flow *flow)
{
	struct receiver *rx = &flow->rx;
	uint64_t delay = (native->netif->now - rx->echo_at) >> (WIRE_TICK_SHIFT + WIRE_DELAY_SHIFT);
	const struct wire_ack ack = {
		.stream = flow->pair->rx_stream,
		.delivered = rte_cpu_to_be_64(flow->pair->delivered),
		.echo = rte_cpu_to_be_32(rx->echo),
		.delay = rte_cpu_to_be_16(RTE_MIN(delay, (uint64_t)UINT16_MAX)),
		.grant = rte_cpu_to_be_16(grant_for(native, flow) / WIRE_GRANT_UNIT),
		.marks = rx->marks,
	};

	rx->marks = 0;
	rx->unacknowledged = 0;
	rx->ack_now = false;
	rx->ack_due = NEVER;
	return ack;
}

/* These two return the flags for what they added. */

static inline uint8_t
append_ack(struct native *native, struct flow *flow, struct builder *frame)
{
	struct wire_ack *ack = append(frame, sizeof(*ack));

	*ack = acknowledge(native, flow);
	if (unlikely(flow->rx.held.first != NULL))
		ack->ranges = append_ranges(frame, flow->rx.held.first, flow->pair->delivered);
	return WIRE_F_ACK | flow->rx.astray;
}

/* An acknowledgement rides on new bytes unless it has ranges. */
static inline uint8_t
append_new_headers(struct native *native, struct flow *flow, struct builder *frame)
{
	const struct receiver *rx = &flow->rx;
	const uint64_t seq = flow->tx.next;

	if (rx->held.first != NULL || (!rx->ack_now && rx->ack_due == NEVER))
		return append_data_header(native, flow, frame, seq);
	if (unlikely(flow->pair->out.version == 1 || rx->marks != 0 ||
		     (seq | flow->pair->delivered) >= WIRE_BRIEF_OFFSETS)) {
		uint8_t flags = append_ack(native, flow, frame);

		return flags | append_data_header(native, flow, frame, seq);
	}
	((struct frame_head *)frame->udp)->common.version |= WIRE_KIND_BRIEF;
	*(struct wire_brief *)append(frame, sizeof(struct wire_brief)) =
		wire_shorten(acknowledge(native, flow), data_header(native, flow, seq));
	return WIRE_F_ACK | WIRE_F_DATA | rx->astray | append_open(native, &flow->tx, frame);
}

static inline uint32_t
frame_room(const struct flow *flow, const struct builder *frame)
{
	return route_room(&flow->route) - frame_len(frame) - (frame->session != NULL ? TAG_LEN : 0);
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
	uint8_t flags = boundary_flag(tx->cursor, tx->next);
	uint8_t dscp = dscp_for(native, flow);
	struct builder frame;

	if (!begin_flow_frame(native, &frame, flow, flow->pair->out))
		return false;
	flags |= append_new_headers(native, flow, &frame);
	rx->replies |= now - rx->heard_at < ACK_DELAY;

	struct segment *segment = slab_take(&native->segments);
	uint32_t room = congestion_frame_bytes(&tx->congestion, tx->grant);

	*segment = (struct segment){.send = tx->cursor, .seq = tx->next, .stamp = wire_stamp(now)};
	segment->len = append_stream(&frame, &tx->cursor, tx->next,
				     RTE_MIN(room, frame_room(flow, &frame)), now);
	sender_add_segment(tx, segment);
	if (tx->cursor != NULL)
		flags |= may_send(tx) ? WIRE_F_MORE : WIRE_F_MORE | WIRE_F_URGENT;
	end_frame(native, &frame, &flow->route, flags, dscp);
	/* The receiver would end each stream that had it, for ever. */
	if (unlikely(frame.spoiled))
		sender_abort(native, flow, -EBADMSG);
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

		if (!begin_flow_frame(native, &frame, flow, flow->pair->out))
			return false;
		flags |= boundary_flag(cursor, seq);
		flags |= append_data_header(native, flow, &frame, seq);
		done += append_stream(&frame, &cursor, seq,
				      RTE_MIN(segment->len - done, frame_room(flow, &frame)), now);
		end_frame(native, &frame, &flow->route, flags, dscp_for(native, flow));
	}
	segment_set_state(tx, segment, SEGMENT_FLYING);
	segment->stamp = wire_stamp(now);
	segment->repaired = true;
	tx->repairs++;
	native->count.repairs++;
	return true;
}

static bool
emit_ack(struct native *native, struct flow *flow)
{
	struct builder frame;

	if (!begin_flow_frame(native, &frame, flow, flow->pair->back))
		return false;

	uint8_t flags = append_ack(native, flow, &frame);

	native->count.acks_sent++;
	end_frame(native, &frame, &flow->route, flags, dscp_for(native, flow));
	return true;
}

void
emit_owed_ack(struct native *native, struct flow *flow)
{
	if (flow->rx.ack_now && route_fresh(native->netif, &flow->route))
		emit_ack(native, flow);
}

/* Its answer shows what has not arrived. */
static __rte_noinline bool
emit_probe(struct native *native, struct flow *flow)
{
	struct sender *tx = &flow->tx;
	uint8_t dscp = dscp_for(native, flow);
	struct builder frame;
	uint8_t flags = 0;

	if (flow->rx.ack_now && !path_equal(flow->pair->out, flow->pair->back) &&
	    !emit_ack(native, flow))
		return false;
	if (!begin_flow_frame(native, &frame, flow, flow->pair->out))
		return false;
	if (flow->rx.ack_now) {
		flags = append_ack(native, flow, &frame);
		native->count.acks_sent++;
	}
	flags |= append_probe(native, flow, &frame);
	end_frame(native, &frame, &flow->route, flags, dscp);
	tx->probe = false;
	native->count.probes++;
	search_send_trials(native, flow, dscp);
	return true;
}

/* A route that has worked is kept while ARP finds no better, so the timeout decides. */
static bool
find_route(struct native *native, struct flow *flow)
{
	struct route route;
	int error = netif_route(native->netif, flow->peer.host, &route);

	if (error == 0) {
		if (flow->route.mtu != 0 && !route_same_addresses(&route, &flow->route))
			restart_take_new_address(native, flow);
		flow->route = route;
		flow->tx.congestion.by_trains = native->netif->conf.datagrams && !route.local;
		flow->tx.congestion.unswitched = route.local || native->netif->conf.back_to_back;
	}
	if (flow->route.mtu != 0)
		return true;
	if (error == -EAGAIN) {
		work_move(&flow->work, &native->proto.unrouted);
	} else {
		sender_fail(native, flow, error);
		work_move(&flow->work, NULL);
	}
	return false;
}

bool
emit_find_route(struct native *native, struct flow *flow)
{
	return likely(route_fresh(native->netif, &flow->route)) || find_route(native, flow);
}

static bool
emit_repairs(struct native *native, struct flow *flow, unsigned int *budget)
{
	struct sender *tx = &flow->tx;

	for (struct segment *segment = tx->first; tx->lost > 0; segment = segment->next) {
		if (segment->state != SEGMENT_LOST)
			continue;
		/* The oldest gap holds everything up, so its repair waits for no window. */
		if (tx->flying >= tx->congestion.window && segment != tx->first)
			break;
		if (*budget == 0 || !emit_repair(native, flow, segment))
			return false;
		--*budget;
	}
	return true;
}

/* Part of the window at a time, so that the receiver works while the rest is built. */
static inline uint32_t
burst_bytes(const struct congestion *congestion)
{
	if (!congestion->by_trains)
		return congestion->window / BURSTS_A_WINDOW;
	return RTE_MAX(congestion->window / 2, (uint32_t)DATAGRAM_TRAIN_BYTES);
}

unsigned int
emit_frames(struct native *native, struct flow *flow, unsigned int budget)
{
	struct sender *tx = &flow->tx;
	unsigned int left = budget;

	if (!emit_find_route(native, flow) || !flow_may_speak(native, flow))
		return 0;

	uint64_t burst_end = tx->next + burst_bytes(&tx->congestion);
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
		if (tx->probe ? emit_probe(native, flow) : emit_ack(native, flow))
			left -= left > 0;
		else
			finished = false;
	}
	if (!finished)
		work_move(&flow->work, &native->proto.ready);
	return budget - left;
}
