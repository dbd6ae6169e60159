/* SPDX-License-Identifier: BSD-3-Clause */
#include "native/turns.h"

#include "inet/datagrams.h"
#include "native/emit.h"
#include "native/haste.h"

#define FLOW_BURST 8u /* frames in a turn, while others wait */
#define HASTE_BURST_BYTES (12u * RTE_ETHER_MTU)
#define TRAINS_A_STEP 4
#define VISITS_MAX (4 * STEP_BURST)
/* A step that carries a short message builds no bulk: one for a request, and one for its reply. */
#define YIELDS_MAX 2
#define FULL_PORT_RETRY (10 * MICROSECOND)

static inline bool
has_bulk(const struct sender *tx)
{
	return tx->cursor != NULL && tx->end - tx->next > SHORT_MAX;
}

static inline bool
owes_bare_frame(const struct flow *flow)
{
	return flow->rx.ack_now || flow->tx.probe;
}

/* Of the message that is being sent. Short ones count as one, with all that is behind them. */
static uint64_t
bytes_left(const struct sender *tx)
{
	const struct send *send = tx->cursor;

	if (send == NULL || send->is_run || send->len <= SHORT_MAX)
		return tx->end - tx->next;
	return record_end(send) - tx->next;
}

static inline struct flow *
flow_at(struct place *place)
{
	return container_of(place, struct flow, place);
}

static inline struct outlet *
outlet_of(struct native *native, const struct flow *flow)
{
	return flow->route.local ? &native->to_loop : &native->to_wire;
}

/* Whether a flow in a backlog has the port to itself, so that its frames hold nobody up. */
static bool
is_alone(const struct native *native, const struct flow *flow)
{
	const struct work *age = &flow->place.by_age;

	return TAILQ_FIRST(age->list) == age && TAILQ_NEXT(age, link) == NULL &&
	       native->bulk_senders.count <= 1 && native->bulk_senders.count_before <= 1 &&
	       !haste_limits(native, flow);
}

static __rte_noinline unsigned int
queue_bulk(struct native *native, struct flow *flow)
{
	if (!emit_find_route(native, flow))
		return 0;
	/* The new route may have failed the messages. */
	if (unlikely(flow->tx.cursor == NULL))
		return emit_frames(native, flow, 0);

	haste_note_bulk(native, flow);
	backlog_join(&outlet_of(native, flow)->backlog, &flow->place, bytes_left(&flow->tx));
	/* An acknowledgement rides on the flow's bytes only if those go at once. */
	if (!owes_bare_frame(flow) || (TAILQ_EMPTY(&native->proto.ready) && is_alone(native, flow)))
		return 0;

	unsigned int sent = emit_frames(native, flow, 0);

	if (!owes_bare_frame(flow) && flow->work.list == &native->proto.ready)
		work_move(&flow->work, NULL);
	return sent + !owes_bare_frame(flow);
}

/* Sends what is short, and moves the other flows to a backlog. Returns whether it got anywhere. */
static inline bool
serve_ready(struct native *native)
{
	struct worklist *ready = &native->proto.ready;
	unsigned int sent = 0, stuck = 0, visits = 0;

	for (; sent < STEP_BURST && visits < VISITS_MAX && !TAILQ_EMPTY(ready); visits++) {
		struct flow *flow = container_of(TAILQ_FIRST(ready), struct flow, work);
		uint64_t next = flow->tx.next;
		unsigned int frames;

		work_move(&flow->work, NULL);
		if (unlikely(has_bulk(&flow->tx))) {
			frames = queue_bulk(native, flow);
		} else {
			frames = emit_frames(native, flow, RTE_MIN(STEP_BURST - sent, FLOW_BURST));
			if (flow->tx.next > next)
				haste_note_short(native, flow);
		}
		sent += frames;
		stuck += frames == 0 && flow->work.list == ready;
	}
	return stuck < visits;
}

/*
 * Frames only move forward in a port's queue. Look before adding any: a pool gives out first the
 * mbuf that the port has just freed, and that would pass for the marker.
 */
static void
find_marker(struct outlet *outlet, const struct frame_queue *queue)
{
	unsigned int depth = RTE_MIN(outlet->marker_depth, queue->count);

	while (depth > 0 && queue->frames[depth - 1] != outlet->marker)
		depth--;
	outlet->marker_depth = depth;
}

/* Whether the port has yet to start on the last burst. */
static inline bool
port_is_behind(const struct outlet *outlet)
{
	return outlet->marker_depth != 0;
}

static inline unsigned int
haste_burst(const struct netif *netif)
{
	return RTE_MAX(HASTE_BURST_BYTES / netif->conf.mtu, 2u);
}

static inline unsigned int
usual_burst(const struct flow *flow)
{
	if (!flow->tx.congestion.by_trains)
		return STEP_BURST;
	return TRAINS_A_STEP * RTE_MIN(DATAGRAM_TRAIN_BYTES / (route_room(&flow->route) -
							       sizeof(struct rte_udp_hdr)),
				       DATAGRAM_TRAIN_FRAMES);
}

/* Returns whether the backlog got anywhere, or would in the next step. */
static __rte_noinline bool
serve_backlog(struct native *native, struct outlet *outlet, const struct frame_queue *queue)
{
	struct backlog *backlog = &outlet->backlog;
	struct worklist *ready = &native->proto.ready;
	const struct flow *oldest = flow_at(backlog_oldest(backlog));
	bool haste = haste_limits(native, oldest);
	unsigned int budget = haste ? haste_burst(native->netif) : usual_burst(oldest);
	unsigned int sent = 0, queued = queue->count;
	bool stuck = false;

	if (port_is_behind(outlet) && !is_alone(native, oldest))
		return false;
	if (haste && native->haste.noted_at == native->netif->now && outlet->passed < YIELDS_MAX) {
		outlet->passed++;
		return true;
	}
	for (unsigned int i = 0; i < VISITS_MAX && sent < budget && !backlog_empty(backlog); i++) {
		struct flow *flow = flow_at(backlog_take(backlog));
		unsigned int most = backlog_empty(backlog) ? budget : FLOW_BURST;

		work_move(&flow->work, NULL);

		unsigned int frames = emit_frames(native, flow, RTE_MIN(most, budget - sent));

		sent += frames;
		backlog->turns += frames > 0;
		if (flow->work.list != ready)
			continue;
		backlog_join(&outlet_of(native, flow)->backlog, &flow->place,
			     bytes_left(&flow->tx));
		if (!owes_bare_frame(flow))
			work_move(&flow->work, NULL);
		stuck = frames == 0;
		if (stuck)
			break;
	}
	outlet->passed = stuck && sent == 0 ? YIELDS_MAX + 1 : 0;
	if (queue->count > queued) {
		outlet->marker = queue->frames[queued];
		outlet->marker_depth = queued + 1;
	}
	return sent > 0 || !stuck;
}

uint64_t
turns_give(struct native *native)
{
	struct netif *netif = native->netif;
	struct outlet *wire = &native->to_wire, *loop = &native->to_loop;
	bool moved = false;

	if (unlikely(port_is_behind(wire)))
		find_marker(wire, &netif->wire);
	/* Short messages alone can keep a port's queue full. Then bulk has the next room. */
	if (unlikely(wire->passed > YIELDS_MAX) && !backlog_empty(&wire->backlog))
		moved = serve_backlog(native, wire, &netif->wire);
	moved |= serve_ready(native);
	if (unlikely(!backlog_empty(&wire->backlog)))
		moved |= serve_backlog(native, wire, &netif->wire);
	if (unlikely(!backlog_empty(&loop->backlog))) {
		moved |= serve_backlog(native, loop, &netif->loop);
		/* Every step empties that queue. */
		loop->marker_depth = 0;
	}
	if (TAILQ_EMPTY(&native->proto.ready) && backlog_empty(&wire->backlog) &&
	    backlog_empty(&loop->backlog))
		return NEVER;
	return moved ? netif->now : netif->now + FULL_PORT_RETRY;
}
