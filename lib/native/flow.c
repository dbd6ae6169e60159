/* SPDX-License-Identifier: BSD-3-Clause */
#include "native/flow.h"

#include "native/dial.h"
#include "native/holder.h"
#include "native/receiver.h"
#include "native/repair.h"
#include "native/search.h"
#include "native/sender.h"

/* A port holds at most so many flows for each that stays free, which leaves some for the others. */
#define PORT_FLOWS_PER_FREE 3
#define REST_AFTER (100 * MILLISECOND)
#define REST_WHEN_CROWDED MILLISECOND
#define SHARE_KEPT (10 * MILLISECOND)
/* Time alone is no proof of silence: it may be this engine that was stopped. */
#define PROBES_BEFORE_TIMEOUT 4
#define DOUBT_ROUTE_AFTER (200 * MILLISECOND)

struct flow *
flow_activate(struct native *native, struct pair *pair)
{
	uint32_t *of_port = &native->flows_of_port[pair_port(pair)];

	pair->used_at = native->netif->now;
	if (*of_port >= PORT_FLOWS_PER_FREE * slab_left(&native->flows))
		return NULL;
	++*of_port;

	struct flow *flow = slab_take(&native->flows);
	uint64_t now = native->netif->now;

	*flow = (struct flow){
		.pair = pair,
		.peer = key_peer(pair->entry.key),
		.port = pair_port(pair),
		.used_at = now,
		.tx = {.next = pair->confirmed,
		       .highest = pair->confirmed,
		       .end = pair->confirmed,
		       .loss_due = NEVER},
		.rx.ack_due = NEVER,
		.held_share = {native->netif->conf.pool, &native->held_blocks, .unsplit = true},
	};
	congestion_init(&flow->tx.congestion, wire_stamp(now), pair->rtt);
	TAILQ_INSERT_TAIL(&native->active, flow, active_link);
	flow_wake_by(native, flow, now + REST_WHEN_CROWDED);
	pair->flow = flow;
	native->proto.active++;
	return flow;
}

static void
flow_deactivate(struct native *native, struct flow *flow)
{
	flow->pair->rtt = flow->tx.congestion.smoothed_rtt;
	flow->pair->used_at = flow->used_at;
	flow->pair->flow = NULL;
	receiver_set_bulk(native, &flow->rx, false);
	timer_stop(&native->timers, &flow->timer);
	work_move(&flow->work, NULL);
	backlog_leave(&flow->place);
	TAILQ_REMOVE(&native->active, flow, active_link);
	native->flows_of_port[flow->port]--;
	slab_give(&native->flows, flow);
	native->proto.active--;
}

/* Returns 0, or the error with which the flow's messages are given up. */
static int
judge_silence(struct native *native, struct flow *flow)
{
	int error = native->sessions != NULL ? dial_judge_silence(native, flow) : 0;

	if (error != 0 || native->netif->now - flow->tx.heard_at < flow->tx.head->socket->timeout)
		return sender_icmp_failure(flow, error);
	native->count.timeouts++;
	return flow->route.mtu != 0 ? -ETIMEDOUT : -EHOSTUNREACH;
}

/* Each of these runs what is due and returns when it is next needed. */

static uint64_t
run_receiver(struct native *native, struct flow *flow)
{
	struct receiver *rx = &flow->rx;
	const struct socket *socket = holder_of(native, flow->pair);
	uint64_t now = native->netif->now;
	uint64_t due = NEVER;

	if (now >= rx->ack_due) {
		rx->ack_due = NEVER;
		rx->ack_now = true;
		rx->replies = false;
		flow_ready(native, flow);
	}
	if (socket != NULL &&
	    (receiver_blocked(rx) || rx->socket != NULL || rx->held.first != NULL)) {
		due = rx->heard_at + socket->timeout;
		if (now >= due) {
			receiver_end(native, flow->pair);
			return NEVER;
		}
	}

	uint64_t stall_due = receiver_limit_holding(native, flow);

	due = RTE_MIN(due, stall_due);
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
	if (now >= tx->loss_due)
		repair_find_losses(native, flow);
	if (now < tx->probe_due)
		return RTE_MIN(tx->loss_due, tx->probe_due);

	uint64_t silence = now - tx->heard_at;
	int error = tx->unanswered >= PROBES_BEFORE_TIMEOUT ? judge_silence(native, flow) : 0;

	if (error != 0) {
		sender_abort(native, flow, error);
		return tx->head != NULL ? tx->probe_due : NEVER;
	}
	if (silence >= DOUBT_ROUTE_AFTER && tx->unanswered >= PROBES_BEFORE_TIMEOUT)
		netif_doubt(native->netif, flow->peer.host);
	tx->unanswered += tx->unanswered < UINT8_MAX;
	tx->backoff += tx->backoff < BACKOFF_MAX;
	tx->probe = true;
	tx->probe_due = now + search_plan_trials(native, tx, sender_probe_timeout(tx));
	work_move(&flow->work, NULL);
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

		due = flow->used_at + (crowded ? REST_WHEN_CROWDED : REST_AFTER);
		if (native->netif->now >= due) {
			flow_deactivate(native, flow);
			return;
		}
	}
	flow_wake_by(native, flow, due);
}
