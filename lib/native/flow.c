/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A flow's life, and all its timers:
 *
 *   acknowledgement  no reply came within ACK_DELAY to carry it
 *   room             a blocked receiver looks again, less often the longer it has waited
 *   share            a bulk sender has gone quiet, so the others get its part of the budget
 *   abandon          a sender has gone silent inside a message
 *   evict            it has only stopped there, and others wait for the memory
 *   loss             a gap has outlasted the reordering that this path shows
 *   probe            nothing was heard for a round trip; it backs off, and ends in the timeout
 *   rest             nothing is under way, so only the pair's record is kept
 */
#include "native/flow.h"

/* A port holds at most so many flows for each that stays free, which leaves some for the others. */
#define PORT_FLOWS_PER_FREE 3
#define REST_AFTER (100 * MILLISECOND)
#define REST_WHEN_CROWDED MILLISECOND
#define ROOM_CHECK_MIN MICROSECOND
#define ROOM_CHECK_MAX (10 * MILLISECOND)
#define SHARE_KEPT (10 * MILLISECOND)
/* Time alone is no proof of silence: it may be this engine that was stopped. */
#define PROBES_BEFORE_TIMEOUT 4
#define DOUBT_ROUTE_AFTER (200 * MILLISECOND)
#define MTU_LIMIT_KEPT (60 * SECOND)

struct flow *
flow_activate(struct native *native, struct pair *pair)
{
	uint32_t *of_port = &native->flows_of_port[key_port(pair->key)];

	if (*of_port >= PORT_FLOWS_PER_FREE * slab_left(&native->flows))
		return NULL;
	++*of_port;

	struct flow *flow = slab_take(&native->flows);
	uint64_t now = native->netif->now;

	*flow = (struct flow){
		.pair = pair,
		.peer = key_peer(pair->key),
		.port = key_port(pair->key),
		.tx = {.next = pair->confirmed,
		       .highest = pair->confirmed,
		       .end = pair->confirmed,
		       .loss_due = NEVER,
		       .limit_lowered_at = now},
		.rx.ack_due = NEVER,
	};
	congestion_init(&flow->tx.congestion, wire_stamp(now), pair->rtt);
	TAILQ_INSERT_TAIL(&native->active, flow, active_link);
	flow_wake_by(native, flow, now + REST_WHEN_CROWDED);
	pair->flow = flow;
	pair->used_at = now;
	native->proto.active++;
	return flow;
}

void
flow_deactivate(struct native *native, struct flow *flow)
{
	flow->pair->rtt = flow->tx.congestion.smoothed_rtt;
	flow->pair->flow = NULL;
	receiver_set_bulk(native, &flow->rx, false);
	timer_stop(&native->timers, &flow->timer);
	flow_dequeue(flow);
	TAILQ_REMOVE(&native->active, flow, active_link);
	native->flows_of_port[flow->port]--;
	slab_give(&native->flows, flow);
	native->proto.active--;
}

/* Each of these runs what is due and returns when it is next needed. */

static uint64_t
run_receiver(struct native *native, struct flow *flow)
{
	struct receiver *rx = &flow->rx;
	const struct socket *socket = native->proto.ports[flow->port];
	uint64_t now = native->netif->now;
	uint64_t due = NEVER;

	if (now >= rx->ack_due) {
		rx->ack_due = NEVER;
		rx->ack_now = true;
		rx->replies = false;
		flow_ready(native, flow);
	}
	if (rx->blocked)
		receiver_retry(native, flow);
	if (socket != NULL &&
	    (rx->blocked || rx->socket != NULL || rx->first != NULL || rx->line.socket != NULL)) {
		due = rx->heard_at + socket->timeout;
		if (now >= due) {
			receiver_end(native, flow);
			return NEVER;
		}
	}
	if (rx->socket != NULL)
		due = RTE_MIN(due, line_check_arrival(native, flow));
	if (rx->blocked) {
		uint64_t since = RTE_MAX(rx->blocked_since, rx->line.first_since);
		uint64_t gap = RTE_MAX((now - since) / 8, ROOM_CHECK_MIN);

		due = RTE_MIN(due, now + RTE_MIN(gap, ROOM_CHECK_MAX));
	}
	if (rx->bulk && now - rx->heard_at >= SHARE_KEPT)
		receiver_set_bulk(native, rx, false);
	if (rx->bulk)
		due = RTE_MIN(due, rx->heard_at + SHARE_KEPT);
	return RTE_MIN(due, rx->ack_due);
}

static uint64_t
run_sender(struct native *native, struct flow *flow)
{
	struct sender *tx = &flow->tx;
	uint64_t now = native->netif->now;

	if (tx->head == NULL)
		return NEVER;
	if (now - tx->limit_lowered_at >= MTU_LIMIT_KEPT)
		flow->pair->mtu_limit = 0;
	if (now >= tx->loss_due)
		repair_find_losses(native, flow);
	if (now < tx->probe_due)
		return RTE_MIN(tx->loss_due, tx->probe_due);

	uint64_t silence = now - tx->heard_at;

	if (silence >= tx->head->socket->timeout && tx->unanswered >= PROBES_BEFORE_TIMEOUT) {
		native->count.timeouts++;
		sender_abort(native, flow, flow->route.mtu != 0 ? -ETIMEDOUT : -EHOSTUNREACH);
		return NEVER;
	}
	if (silence >= DOUBT_ROUTE_AFTER && tx->unanswered >= PROBES_BEFORE_TIMEOUT)
		netif_doubt(native->netif, flow->peer.ip);
	tx->unanswered += tx->unanswered < UINT8_MAX;
	tx->backoff += tx->backoff < 24;
	tx->probe = true;
	tx->probe_due = now + repair_probe_timeout(tx);
	flow_dequeue(flow);
	flow_ready(native, flow);
	return RTE_MIN(tx->loss_due, tx->probe_due);
}

void
flow_run_timers(struct native *native, struct flow *flow)
{
	uint64_t receiver_due = run_receiver(native, flow);
	uint64_t due = run_sender(native, flow);

	due = RTE_MIN(due, receiver_due);
	if (due == NEVER) {
		bool crowded = native->flows.used > native->flows.capacity / 2;

		due = flow->pair->used_at + (crowded ? REST_WHEN_CROWDED : REST_AFTER);
		if (native->netif->now >= due) {
			flow_deactivate(native, flow);
			return;
		}
	}
	flow_wake_by(native, flow, due);
}
