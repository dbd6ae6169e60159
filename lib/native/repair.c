/* SPDX-License-Identifier: BSD-3-Clause */
#include "native/repair.h"

#include "native/builder.h"
#include "native/haste.h"
#include "native/sender.h"
#include "native/watch.h"

#define REORDER_WINDOW_MAX (10 * MILLISECOND)
#define LOSSES_BEFORE_SMALLER_MTU 6
/* On a long path, that many would take longer than the timeout. */
#define LOSSES_WHEN_HURRIED 2
/* Enough for every step. A guess expires, so without a limit the timeout might never pass. */
#define REPRIEVES_MAX (4 * LOSSES_WHEN_HURRIED)
#define GUESSED_MTU_KEPT (60 * SECOND)
#define SENDERS_PERIOD_SHIFT 22 /* 4 ms */

/* The largest common MTU that the segment's frame is over, or 0. */
static uint16_t
smaller_mtu(const struct flow *flow, const struct segment *segment)
{
	static const uint16_t common[] = {RTE_ETHER_MTU, 1280, 576, NETIF_MTU_MIN};
	const uint32_t headers = flow->route.ip_len + frame_head_len(flow->pair->out.version) +
				 sizeof(struct wire_data) + sizeof(struct wire_open) +
				 (flow->session != NULL ? SEAL_OVERHEAD : 0);
	const uint16_t least = route_is_ipv6(&flow->route) ? IPV6_MTU_MIN : NETIF_MTU_MIN;

	for (unsigned int i = 0; i < RTE_DIM(common) && common[i] >= least; i++) {
		if (common[i] < flow->route.mtu && common[i] < segment->len + headers)
			return common[i];
	}
	return 0;
}

/* Probes pass and the oldest frame keeps vanishing: some hop may drop it without a word. */
static void
suspect_mtu(struct native *native, struct flow *flow, uint16_t smaller)
{
	struct sender *tx = &flow->tx;
	const uint64_t half_timeout = tx->head->socket->timeout / 2;
	const bool hurried = native->netif->now - tx->heard_at > half_timeout;

	/* The next try must have time to show its effect, whichever flow took the step. */
	if (hurried && tx->reprieves < REPRIEVES_MAX) {
		tx->reprieves++;
		tx->heard_at = native->netif->now - half_timeout;
	}
	if (++tx->first_losses >= (hurried ? LOSSES_WHEN_HURRIED : LOSSES_BEFORE_SMALLER_MTU)) {
		netif_lower_mtu(native->netif, flow->peer.host, smaller, GUESSED_MTU_KEPT);
		tx->first_losses = 0;
		native->count.mtu_lowered++;
		native->count.mtu_guessed++;
	}
}

static void
declare_lost(struct native *native, struct flow *flow, struct segment *segment)
{
	struct sender *tx = &flow->tx;

	segment_set_state(tx, segment, SEGMENT_LOST);
	tx->congestion.round.lost += segment->len;
	tx->backoff = 0;
	if (segment == tx->first && smaller_mtu(flow, segment) != 0)
		suspect_mtu(native, flow, smaller_mtu(flow, segment));
}

void
repair_find_losses(struct native *native, struct flow *flow)
{
	struct sender *tx = &flow->tx;
	uint64_t now = native->netif->now;
	int64_t patience = tx->congestion.latest_rtt +
			   RTE_MAX(tx->reorder_window, tx->congestion.smoothed_rtt / 4);
	uint32_t held_later = tx->held;

	tx->loss_due = NEVER;
	for (struct segment *segment = tx->first; segment != NULL && segment->seq < tx->reported;
	     segment = segment->next) {
		int64_t lead = wire_elapsed(segment->stamp, tx->echo);

		held_later -= segment->state == SEGMENT_HELD;
		if (lead < 0 && !segment->repaired)
			break;
		/* Frames of one burst share a stamp, and then their order tells. */
		if (segment->state != SEGMENT_FLYING || lead < 0 ||
		    (lead == 0 && (held_later == 0 || segment->repaired)))
			continue;

		int64_t wait = patience - wire_elapsed(segment->stamp, wire_stamp(now));

		if (wait <= 0)
			declare_lost(native, flow, segment);
		else
			tx->loss_due = RTE_MIN(tx->loss_due, now + wait);
	}
	if (tx->lost > 0)
		flow_ready(native, flow);
	if (tx->loss_due != NEVER)
		flow_wake_by(native, flow, tx->loss_due);
}

/* A frame that we gave up on has arrived after all: be more patient, and take back the blame. */
static void
note_reordering(struct native *native, struct sender *tx, const struct segment *segment)
{
	uint64_t limit = RTE_MIN(4 * (uint64_t)tx->congestion.smoothed_rtt, REORDER_WINDOW_MAX);
	uint64_t window = tx->reorder_window + tx->congestion.smoothed_rtt / 2;

	tx->reorder_window = RTE_MAX(RTE_MIN(window, limit), (uint64_t)tx->reorder_window);
	tx->congestion.round.lost -= RTE_MIN(tx->congestion.round.lost, (uint32_t)segment->len);
	native->count.needless_repairs += segment->state != SEGMENT_LOST;
}

static inline void
note_arrival(struct native *native, struct flow *flow, const struct segment *segment)
{
	struct sender *tx = &flow->tx;

	tx->congestion.round.arrived += segment->len;
	if (unlikely(segment->state == SEGMENT_LOST ||
		     (segment->repaired && wire_elapsed(segment->stamp, tx->echo) < 0)))
		note_reordering(native, tx, segment);
}

static void
take_ranges(struct native *native, struct flow *flow, const struct wire_ack *ack)
{
	const struct wire_range *range = (const struct wire_range *)(ack + 1);
	const struct wire_range *end = range + ack->ranges;
	struct sender *tx = &flow->tx;
	uint64_t base = flow->pair->confirmed;

	if (ack->ranges >= WIRE_RANGES_MAX)
		tx->reported = base + rte_be_to_cpu_32(end[-1].end);
	for (struct segment *segment = tx->first; segment != NULL && segment->seq < tx->reported;
	     segment = segment->next) {
		uint64_t start = segment->seq - base;

		while (range < end && rte_be_to_cpu_32(range->end) < start + segment->len)
			range++;

		bool held = range < end && rte_be_to_cpu_32(range->start) <= start;

		if (held && segment->state != SEGMENT_HELD) {
			note_arrival(native, flow, segment);
			segment_set_state(tx, segment, SEGMENT_HELD);
		} else if (!held && segment->state == SEGMENT_HELD) {
			/* The receiver has let it go, or this acknowledgement was overtaken. */
			segment_set_state(tx, segment, SEGMENT_FLYING);
		}
	}
}

/* Bytes that wait only for a repair. Held from the very first, they wait for room. */
static uint32_t
held_behind_gap(const struct wire_ack *ack)
{
	const struct wire_range *ranges = (const struct wire_range *)(ack + 1);
	uint32_t held = 0;

	for (unsigned int i = 0; i < ack->ranges && ranges[0].start != 0; i++)
		held += rte_be_to_cpu_32(ranges[i].end) - rte_be_to_cpu_32(ranges[i].start);
	return held;
}

static inline void
take_echo(struct native *native, struct sender *tx, const struct wire_ack *ack, uint32_t now_stamp)
{
	uint32_t echo = rte_be_to_cpu_32(ack->echo);
	uint32_t delay = rte_be_to_cpu_16(ack->delay);
	int64_t rtt = wire_elapsed(echo + (delay << WIRE_DELAY_SHIFT), now_stamp);

	/* An echo from the future would have every frame taken for lost as it leaves. */
	if (unlikely(wire_elapsed(now_stamp, echo) > 0)) {
		echo = now_stamp - wire_stamp(PROBE_FIRST + tx->congestion.smoothed_rtt);
	} else if (delay != UINT16_MAX) {
		congestion_sample(&tx->congestion, RTE_MAX(rtt, 0));
		histogram_add(&native->proto.round_trips, tx->congestion.latest_rtt);
	}
	tx->echo = echo;
	tx->has_echo = true;
}

/* Counts the flows whose bulk is moving, this one included. Silent and stalled ones drop out. */
static uint32_t
count_bulk_senders(struct native *native, struct sender *tx)
{
	__typeof__(native->bulk_senders) *senders = &native->bulk_senders;
	uint64_t period = (native->netif->now >> SENDERS_PERIOD_SHIFT) + 1;

	if (senders->period != period) {
		senders->count_before = senders->period + 1 == period ? senders->count : 0;
		senders->count = 0;
		senders->period = period;
	}
	senders->count += tx->counted_period != period;
	tx->counted_period = period;
	return RTE_MAX(senders->count, senders->count_before);
}

static inline void
end_round(struct native *native, struct flow *flow)
{
	struct sender *tx = &flow->tx;
	const struct company company = {
		.senders = tx->cursor != NULL ? count_bulk_senders(native, tx) : 1,
		.haste = haste_limits(native, flow),
	};

	congestion_end_round(&tx->congestion, wire_stamp(native->netif->now), tx->grant, company);
}

void
repair_take_ack(struct native *native, struct flow *flow, const struct wire_ack *ack,
		uint64_t arrived)
{
	struct sender *tx = &flow->tx;
	uint64_t delivered = rte_be_to_cpu_64(ack->delivered);
	uint64_t now = native->netif->now;
	bool progress = delivered > flow->pair->confirmed;

	if (unlikely(delivered < flow->pair->confirmed || delivered > tx->highest ||
		     (!progress && tx->has_echo &&
		      wire_elapsed(tx->echo, rte_be_to_cpu_32(ack->echo)) < 0))) {
		native->count.drop_stale++;
		return;
	}
	take_echo(native, tx, ack, wire_stamp(arrived));
	flow->pair->failure = 0;
	if (unlikely(tx->open))
		watch_take_first_ack(native, flow->pair);
	tx->open = false;
	tx->cookie = 0;
	tx->reported = UINT64_MAX;
	tx->congestion.round.marked +=
		ack->marks * RTE_MIN((uint32_t)flow->route.mtu,
				     congestion_frame_bytes(&tx->congestion, tx->grant));
	if (progress) {
		for (const struct segment *segment = tx->first;
		     segment != NULL && segment->seq + segment->len <= delivered;
		     segment = segment->next) {
			if (segment->state != SEGMENT_HELD)
				note_arrival(native, flow, segment);
		}
		sender_confirm(native, flow, delivered);
		tx->backoff = 0;
		tx->first_losses = tx->reprieves = 0;
	}
	if (unlikely(ack->ranges > 0 || tx->held > 0))
		take_ranges(native, flow, ack);
	tx->grant = rte_be_to_cpu_16(ack->grant) * WIRE_GRANT_UNIT;
	tx->limit = flow->pair->confirmed + tx->grant +
		    RTE_MIN(held_behind_gap(ack), HELD_PER_GRANT * tx->grant);
	if (unlikely(tx->grant == 0))
		sender_rewind(native, flow);
	else if (wire_elapsed(tx->congestion.round.stamp, tx->echo) >= 0)
		end_round(native, flow);
	/* A path that passes probes and never the data is as good as silent. */
	if (progress || tx->first == NULL || !tx->first->repaired ||
	    tx->first->state == SEGMENT_HELD) {
		tx->heard_at = now;
		tx->unanswered = 0;
	}
	if (tx->head == NULL) {
		if (unlikely(tx->later != NULL))
			sender_restart(native, flow);
		return;
	}
	repair_find_losses(native, flow);
	tx->probe_due = now + sender_probe_timeout(tx);
	flow_wake_by(native, flow, tx->probe_due);
	if (tx->cursor != NULL)
		flow_ready(native, flow);
}
