/* SPDX-License-Identifier: BSD-3-Clause */
/* The native protocol as the engine sees it. */
#include "base/siphash.h"
#include "native/farewell.h"
#include "native/flow.h"
#include "native/guard.h"
#include "native/handover.h"
#include "native/input.h"
#include "native/inquiry.h"
#include "native/notice.h"
#include "native/pairs.h"
#include "native/receiver.h"
#include "native/sender.h"
#include "native/sessions.h"
#include "native/shortcut.h"
#include "native/turns.h"

#define DEFAULT_PAIRS (1u << 18)
#define DEFAULT_FLOWS (1u << 16)
#define SHARED_SEGMENTS_PER_FLOW 4
#define SHARED_SEGMENTS_MIN 4096u
#define POSTPONE_MAX (2 * MICROSECOND)

static const char *const counter_names[] = {NATIVE_COUNTERS(COUNTER_NAME)};

static void
native_destroy(struct proto *proto)
{
	struct native *native = native_of(proto);

	timers_free(&native->watch_timers);
	free(native->watches);
	sessions_destroy(native);
	timers_free(&native->timers);
	slab_free(&native->segments);
	slab_free(&native->flows);
	table_free(&native->pairs);
	free(native);
}

/* The same after a restart, so that peers beyond a NAT go on knowing the node by its ports. */
static uint16_t
node_of(const struct rte_ether_addr *mac)
{
	static const uint64_t no_key[2];
	uint64_t word = 0;

	memcpy(&word, mac, sizeof(*mac));
	return siphash(no_key, &word, 1);
}

static struct proto *
native_create(struct netif *netif, const struct proto_limits *limits)
{
	uint32_t pairs = limits->peers != 0 ? limits->peers : DEFAULT_PAIRS;
	uint32_t flows = limits->active != 0 ? limits->active : DEFAULT_FLOWS;
	uint32_t segments = flows + RTE_MAX(SHARED_SEGMENTS_PER_FLOW * flows, SHARED_SEGMENTS_MIN);
	struct native *native = calloc(1, sizeof(*native));

	if (native == NULL)
		return NULL;
	native->netif = netif;
	native->node = node_of(&netif->conf.mac);
	native->takes_offers = netif->conf.only_version_1;
	proto_init(&native->proto, &native_ops, netif, &netif->now,
		   COUNTERS_OF(counter_names, native->count));
	native->cookie_key[0] = netif_random(netif);
	native->cookie_key[1] = netif_random(netif);
	TAILQ_INIT(&native->active);
	backlog_init(&native->to_wire.backlog);
	backlog_init(&native->to_loop.backlog);
	native->forgotten_until = netif->now;
	native->sweep_due = native->farewell.due = NEVER;
	native->watches = calloc(pairs, sizeof(*native->watches));
	if (native->watches != NULL && timers_init(&native->watch_timers, pairs) == 0 &&
	    table_init(&native->pairs, pairs, sizeof(struct pair), netif_random(netif)) &&
	    slab_init(&native->flows, flows, sizeof(struct flow)) &&
	    slab_init(&native->segments, segments, sizeof(struct segment)) &&
	    timers_init(&native->timers, flows) == 0 && sessions_create(native))
		return &native->proto;
	native_destroy(&native->proto);
	return NULL;
}

static void
native_unbound(struct proto *proto, struct socket *socket)
{
	struct native *native = native_of(proto);
	struct flow *flow;

	TAILQ_FOREACH(flow, &native->active, active_link) {
		if (flow->port != socket->port ||
		    (socket->shares_port && flow->pair->rx_generation != socket->generation))
			continue;

		bool owes_ack = flow->rx.ack_now || flow->rx.ack_due != NEVER;
		const struct wire_data last = {.stream = flow->pair->rx_stream};

		/* The sender learns at once how far it got, even if the node stops next. */
		if (flow->pair->rx_generation != 0 &&
		    (owes_ack || receiver_blocked(&flow->rx) || flow->rx.socket != NULL))
			notice_answer(native, flow->pair, source_of_pair(flow->pair), &last,
				      proto->ports[socket->port] != NULL ? WIRE_RESET
									 : WIRE_REFUSED);
		receiver_end(native, flow->pair);
	}
}

static void
native_release(struct proto *proto, struct socket *socket)
{
	struct native *native = native_of(proto);
	struct flow *flow;

	input_take_postponed(native);
	TAILQ_FOREACH(flow, &native->active, active_link) {
		if (flow->port == socket->port)
			sender_release(native, flow, socket);
	}
	farewell_begin(native);
}

static bool
native_send(struct proto *proto, struct send *send)
{
	struct native *native = native_of(proto);
	uint64_t key = key_of(send->to, send->socket->port);

	if (unlikely(native->netif->doors != 0)) {
		input_take_postponed(native);
		key = pair_choose_door(native, key);
	}

	struct pair *pair = pair_find(native, key);

	if (unlikely(pair == NULL))
		pair = pair_add(native, key, send->to.port);

	struct flow *flow = pair != NULL ? flow_of(native, pair) : NULL;

	if (unlikely(flow == NULL))
		return false;
	if (unlikely(flow->route.local)) {
		enum shortcut_outcome outcome = shortcut_send(native, flow, send);

		if (outcome != SHORTCUT_CLOSED)
			return outcome == SHORTCUT_TAKEN;
	}
	sender_enqueue(native, flow, send);
	return true;
}

static void
native_grown(struct proto *proto, struct send *send)
{
	flow_ready(native_of(proto), send->owner);
}

/* With no connections to open or close, only a reset means anything. */
static bool
native_request(struct proto *proto, struct socket *socket, enum proto_request request,
	       struct peer peer)
{
	struct native *native = native_of(proto);
	const struct pair *pair =
		pair_find(native, pair_choose_door(native, key_of(peer, socket->port)));

	if (request == REQUEST_RESET && pair != NULL && pair->flow != NULL) {
		input_take_postponed(native);
		sender_release(native, pair->flow, socket);
	}
	return true;
}

static __rte_noinline uint64_t
give_guarded_turns(struct native *native)
{
	if (unlikely(guard_has_work(native)))
		guard_tend(native);

	const uint64_t due = turns_give(native);

	return RTE_MIN(due, guard_due(native));
}

static void
native_output(struct proto *proto, bool idle)
{
	struct native *native = native_of(proto);
	uint64_t now = native->netif->now;

	if (native->postponed.flow != NULL &&
	    (idle || now - native->postponed.arrived >= POSTPONE_MAX ||
	     timers_next(&native->timers) <= now))
		input_take_postponed(native);
	for (unsigned int i = 0; i < STEP_BURST && timers_next(&native->timers) <= now; i++) {
		/* container_of() evaluates its argument twice. */
		struct timer *timer = timers_expire(&native->timers, now);

		flow_run_timers(native, container_of(timer, struct flow, timer));
	}
	if (unlikely(now >= native->sweep_due))
		pairs_sweep(native);
	if (unlikely(now >= timers_next(&native->watch_timers)))
		inquiry_run_timers(native);
	if (unlikely(now >= native->farewell.due))
		farewell_continue(native);

	uint64_t due =
		likely(native->sessions == NULL) ? turns_give(native) : give_guarded_turns(native);

	due = RTE_MIN(due, native->sweep_due);
	due = RTE_MIN(due, native->farewell.due);
	due = RTE_MIN(due, timers_next(&native->watch_timers));
	proto->due = RTE_MIN(timers_next(&native->timers), due);
	if (native->postponed.flow != NULL)
		proto->due = RTE_MIN(proto->due, now + 1);
}

static const char *
describe_pair(const struct pair *pair)
{
	const struct flow *flow = pair->flow;

	if (flow != NULL && flow->tx.head != NULL) {
		if (flow->route.mtu == 0)
			return "resolving";
		return flow->tx.grant == 0 ? "peer full" : "sending";
	}
	if (flow != NULL && receiver_blocked(&flow->rx))
		return "no room";
	switch (pair->failure) {
	case EHOSTUNREACH:
		return "unreachable";
	case ETIMEDOUT:
		return "silent";
	case ECONNREFUSED:
	case EHOSTDOWN:
		return "refused";
	case EKEYREJECTED:
		return "key rejected";
	default:
		return flow != NULL ? "open" : "idle";
	}
}

static struct peer_report
report_pair(const struct native *native, const struct pair *pair)
{
	const struct flow *flow = pair->flow;
	struct peer_report report = {.ip = host_address(native->netif, pair_host(pair)),
				     .port = key_peer(pair->entry.key).port,
				     .local_port = pair_port(pair),
				     .round_trip = pair->rtt,
				     .state = describe_pair(pair)};

	if (flow != NULL) {
		report.mtu = flow->route.mtu;
		report.window = flow->tx.congestion.window;
		report.round_trip = flow->tx.congestion.smoothed_rtt;
		report.repairs = flow->tx.repairs;
		report.unconfirmed_bytes =
			flow->tx.head != NULL ? flow->tx.end - pair->confirmed : 0;
	}
	return report;
}

static unsigned int
native_report(struct proto *proto, struct peer_report *reports, unsigned int max)
{
	struct native *native = native_of(proto);
	const struct flow *flow = TAILQ_FIRST(&native->active);
	unsigned int count = 0;

	for (; flow != NULL && count < max; flow = TAILQ_NEXT(flow, active_link))
		reports[count++] = report_pair(native, flow->pair);
	for (uint32_t i = 0; i < RTE_MIN(native->pairs.records.touched, 4 * max) && count < max;
	     i++) {
		const struct pair *pair = slab_at(&native->pairs.records, i);

		if (pair->in_use && pair->flow == NULL)
			reports[count++] = report_pair(native, pair);
	}
	return count;
}

const struct proto_ops native_ops = {
	.name = "native",
	.create = native_create,
	.destroy = native_destroy,
	.unbound = native_unbound,
	.release = native_release,
	.send = native_send,
	.extend = sender_extend,
	.grown = native_grown,
	.request = native_request,
	.input = input_take,
	.icmp_error = input_take_icmp_error,
	.retry = receiver_retry,
	.evict = receiver_evict,
	.output = native_output,
	.report = native_report,
	.handover = &native_handover,
};
