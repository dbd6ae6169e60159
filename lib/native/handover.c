/* SPDX-License-Identifier: BSD-3-Clause */
#include "native/handover.h"

#include "inet/handover.h"
#include "native/dial.h"
#include "native/emit.h"
#include "native/farewell.h"
#include "native/flow.h"
#include "native/holder.h"
#include "native/input.h"
#include "native/pairs.h"
#include "native/receiver.h"
#include "native/sender.h"
#include "native/session_handover.h"
#include "native/watch.h"

/* A peer that was heard this lately probably has frames on their way. */
#define HEARD_LATELY (10 * MILLISECOND)
#define OFFSET_MAX (UINT64_MAX / 2)

enum {
	TAG_NODE = 1,
	TAG_PAIR,
	TAG_SESSIONS,
};

/* In a pair's section. */
enum {
	TAG_RECORD = 1,
	TAG_SENDER,
	TAG_RECEIVER,
	TAG_WATCH,
};

static void
settle(struct proto *proto)
{
	input_take_postponed(native_of(proto));
}

static void
save_path(struct saver *saver, struct udp_path path)
{
	save_number(saver, rte_be_to_cpu_16(path.local));
	save_number(saver, rte_be_to_cpu_16(path.remote));
	save_number(saver, path.version);
}

static struct udp_path
load_path(struct loader *loader)
{
	const uint16_t local = load_u16(loader);
	const uint16_t remote = load_u16(loader);

	return (struct udp_path){rte_cpu_to_be_16(local), rte_cpu_to_be_16(remote),
				 load_number(loader, 2)};
}

static void
save_record(struct saver *saver, const struct native *native, const struct pair *pair)
{
	const struct flow *flow = pair->flow;
	const uint64_t used_at = flow != NULL ? flow->used_at : pair->used_at;
	size_t section = save_begin(saver, TAG_RECORD);

	host_save(saver, native->netif, pair_host(pair));
	save_number(saver, key_peer(pair->entry.key).port);
	save_number(saver, pair_port(pair));
	save_number(saver, pair->peer_port);
	save_bytes(saver, &pair->origin, sizeof(pair->origin));
	save_bytes(saver, &pair->tx_stream, sizeof(pair->tx_stream));
	save_number(saver, pair->tx_generation);
	save_number(saver, pair->confirmed);
	save_bytes(saver, &pair->rx_stream, sizeof(pair->rx_stream));
	save_number(saver, pair->rx_generation);
	save_number(saver, pair->delivered);
	save_path(saver, pair->out);
	save_path(saver, pair->back);
	save_number(saver, flow != NULL ? flow->tx.congestion.smoothed_rtt : pair->rtt);
	save_number(saver, (native->netif->now - used_at) & PAIR_TIME_MASK);
	save_number(saver, pair->failure);
	save_number(saver, pair->follows);
	save_number(saver, pair->translated);
	save_number(saver, pair->too_long);
	save_number(saver, pair->ports_tried);
	save_number(saver, pair->called);
	save_number(saver, pair->took_calls);
	save_end(saver, section);
}

static struct pair *
add_pair(struct loader *loader, struct native *native)
{
	struct peer peer = {.host = host_load(loader, native->netif)};

	peer.port = load_u16(loader);

	const uint64_t key = key_of(peer, load_u16(loader));
	const uint16_t peer_port = load_u16(loader);
	struct pair *pair = NULL;

	if (load_check(loader, table_find(&native->pairs, key) == NULL, "a peer comes twice") &&
	    load_check(loader, !slab_full(&native->pairs.records),
		       "it has more peers than --peers allows"))
		pair = pair_add(native, key, peer_port);
	host_release(native->netif, peer.host);
	return pair;
}

static struct pair *
load_record(struct loader *loader, struct native *native)
{
	struct pair *pair = add_pair(loader, native);

	if (pair == NULL)
		return NULL;
	load_bytes(loader, &pair->origin, sizeof(pair->origin));
	load_bytes(loader, &pair->tx_stream, sizeof(pair->tx_stream));
	pair->tx_generation = load_u32(loader);
	pair->confirmed = load_number(loader, OFFSET_MAX);
	load_bytes(loader, &pair->rx_stream, sizeof(pair->rx_stream));
	pair->rx_generation = load_u32(loader);
	pair->delivered = load_number(loader, OFFSET_MAX);
	pair->out = load_path(loader);
	pair->back = load_path(loader);
	pair->rtt = load_u32(loader);
	pair->used_at = native->netif->now - load_past(loader);
	pair->failure = load_number(loader, UINT8_MAX);
	pair->follows = load_flag(loader);
	pair->translated = load_flag(loader);
	pair->too_long = load_flag(loader);
	pair->ports_tried = load_number(loader, UINT8_MAX);
	pair->called = load_flag(loader);
	pair->took_calls = load_flag(loader);
	return load_check(loader,
			  (pair->tx_stream == 0 || pair->out.version != 0) &&
				  (pair->rx_stream == 0 || pair->back.version != 0),
			  "a stream has no path")
		       ? pair
		       : NULL;
}

static void
save_sends(struct saver *saver, const struct send *first)
{
	uint32_t count = 0;

	for (const struct send *send = first; send != NULL; send = send->next)
		count++;
	save_number(saver, count);
	for (const struct send *send = first; send != NULL; send = send->next) {
		send_save(saver, send);
		save_number(saver, send->stamp + 1); /* 0: UNSENT */
	}
}

/* Returns the last. */
static struct send *
load_sends(struct loader *loader, struct native *native, const struct socket_list *sockets,
	   struct flow *flow, bool later)
{
	struct send **link = later ? &flow->tx.later : &flow->tx.head, *last = NULL;

	for (uint32_t left = load_u32(loader); left > 0; left--) {
		struct send *send = send_load(loader, &native->proto, sockets, flow->peer);

		if (send == NULL)
			break;
		/* Nothing would end a send that is in another port's flow, or another's stream. */
		if (!load_check(loader,
				send->socket->port == flow->port &&
					(flow->tx.head == NULL ||
					 (send->socket == flow->tx.head->socket) != later),
				"a send is in the wrong stream"))
			break;
		send->next = NULL;
		send->owner = flow;
		send->stamp = load_number(loader, native->netif->now + 1) - 1;
		*link = last = send;
		link = &send->next;
	}
	return last;
}

static void
save_sender(struct saver *saver, const struct flow *flow)
{
	const struct sender *tx = &flow->tx;
	size_t section = save_begin(saver, TAG_SENDER);

	save_number(saver, tx->head->seq);
	save_number(saver, tx->highest);
	save_number(saver, tx->heard_at);
	save_number(saver, tx->asked_again_at);
	save_number(saver, tx->unanswered);
	save_number(saver, tx->backoff);
	save_bytes(saver, &tx->cookie, sizeof(tx->cookie));
	save_number(saver, tx->open);
	save_number(saver, tx->resent);
	save_sends(saver, tx->head);
	save_sends(saver, tx->later);
	save_end(saver, section);
}

/* Gives the sends their offsets. Returns how far the stream has been written. */
static uint64_t
lay_out(struct sender *tx)
{
	uint64_t written = UINT64_MAX;

	for (struct send *send = tx->head; send != NULL; send = send->next) {
		send->seq = tx->end;
		tx->end = record_end(send);
		if (send->ready < send->len)
			written = RTE_MIN(written, tx->end - (send->len - send->ready));
	}
	return RTE_MIN(written, tx->end);
}

static bool
may_resume_at(const struct send *head, uint64_t offset)
{
	return offset == head->seq ||
	       (offset >= head->seq + RTE_MAX(record_header_len(head), RECORD_HEADER_LEN) &&
		offset < record_end(head));
}

static void
load_sender(struct loader *loader, struct native *native, const struct socket_list *sockets,
	    struct flow *flow)
{
	struct sender *tx = &flow->tx;
	const struct pair *pair = flow->pair;

	tx->end = load_number(loader, OFFSET_MAX);
	tx->highest = load_u64(loader);
	tx->heard_at = load_past(loader);
	tx->asked_again_at = load_past(loader);
	tx->unanswered = load_number(loader, UINT8_MAX);
	tx->backoff = load_number(loader, BACKOFF_MAX);
	load_bytes(loader, &tx->cookie, sizeof(tx->cookie));
	tx->open = load_flag(loader);
	tx->resent = load_flag(loader);
	tx->tail = load_sends(loader, native, sockets, flow, false);
	if (!load_check(loader, tx->head != NULL, "a sender has nothing to send"))
		return;
	tx->later_tail = load_sends(loader, native, sockets, flow, true);

	const uint64_t written = lay_out(tx);

	if (!load_check(loader,
			pair->tx_stream != 0 && may_resume_at(tx->head, pair->confirmed) &&
				pair->confirmed <= tx->highest && tx->highest <= written,
			"a stream's offsets do not fit its messages"))
		return;
	tx->grant = GRANT_INITIAL;
	tx->limit = pair->confirmed + GRANT_INITIAL;
	tx->probe_due = native->netif->now + sender_probe_timeout(tx);
	flow_wake_by(native, flow, tx->probe_due);
	sender_rewind(native, flow);
}

/* Whether the peer may be waiting to hear how far its stream has got. */
static bool
is_receiving(const struct native *native, const struct flow *flow)
{
	const struct receiver *rx = &flow->rx;

	return flow->pair->rx_generation != 0 &&
	       (rx->socket != NULL || rx->held.first != NULL || receiver_blocked(rx) ||
		rx->ack_now || rx->ack_due != NEVER ||
		(rx->has_echo && native->netif->now - rx->heard_at < HEARD_LATELY));
}

static void
save_receiver(struct saver *saver, const struct receiver *rx)
{
	size_t section = save_begin(saver, TAG_RECEIVER);

	save_number(saver, rx->heard_at);
	save_number(saver, rx->moved_at);
	save_number(saver, rx->has_echo);
	save_number(saver, rx->echo);
	save_number(saver, rx->echo_at);
	save_number(saver, rx->stalled && !rx->waiter.needs_memory);
	save_number(saver, rx->socket != NULL);
	if (rx->socket != NULL) {
		save_number(saver, rx->filled);
		arrival_save(saver, rx->socket, &rx->arrival);
	}
	save_end(saver, section);
}

static void
load_receiver(struct loader *loader, struct native *native, struct flow *flow)
{
	struct socket *socket = holder_of(native, flow->pair);
	struct receiver *rx = &flow->rx;

	if (!load_check(loader,
			flow->pair->rx_stream != 0 &&
				socket_hears(socket, native->netif, flow->peer.host) &&
				socket->generation == flow->pair->rx_generation,
			"a stream feeds no endpoint"))
		return;
	rx->heard_at = load_past(loader);
	rx->moved_at = load_past(loader);
	rx->has_echo = load_flag(loader);
	rx->echo = load_u32(loader);
	rx->echo_at = load_past(loader);
	rx->ack_now = rx->has_echo;
	flow_ready(native, flow);
	/* It may be waiting for events that no message must pass. */
	if (load_flag(loader))
		receiver_await_events(native, flow);
	if (!load_flag(loader))
		return;
	rx->filled = load_u32(loader);
	rx->arrival.from = flow->peer;
	if (!arrival_load(loader, socket, &rx->arrival))
		return;
	rx->socket = socket;
	load_check(loader, rx->filled < rx->arrival.len + rx->arrival.placed,
		   "a message has arrived beyond its end");
}

static void
save_watch(struct saver *saver, const struct watch *watch)
{
	size_t section = save_begin(saver, TAG_WATCH);

	save_number(saver, watch->generation);
	save_number(saver, watch->mark);
	save_number(saver, watch->life);
	save_number(saver, watch->unanswered);
	save_number(saver, watch->ending);
	save_number(saver, watch->failure);
	save_number(saver, watch->present);
	save_number(saver, watch->announced);
	save_number(saver, watch->doubted);
	save_number(saver, watch->farewells);
	save_number(saver, watch->timer.position != 0 ? watch->timer.due + 1 : 0);
	save_end(saver, section);
}

static void
load_watch(struct loader *loader, struct native *native, const struct pair *pair)
{
	struct watch *watch = watch_of(native, pair);

	watch->generation = load_u32(loader);
	watch->mark = load_number(loader, WIRE_MARK_MASK);
	watch->life = load_number(loader, UINT8_MAX);
	watch->unanswered = load_number(loader, UINT8_MAX);
	watch->ending = load_number(loader, UINT8_MAX);
	watch->failure = load_number(loader, UINT8_MAX);
	watch->present = load_flag(loader);
	watch->announced = load_flag(loader);
	watch->doubted = load_flag(loader);
	watch->farewells = load_number(loader, UINT8_MAX);
	native->watched += watch->farewells > 0;

	const uint64_t due = load_u64(loader) - 1;

	if (due != NEVER && watch->generation != 0)
		proto_arm(&native->proto, &native->watch_timers, &watch->timer, due);
	load_check(loader, pair->out.version != 0 || pair->back.version != 0,
		   "a peer that is watched has no path");
}

static bool
has_worker(const struct native *native, const struct pair *pair)
{
	const struct socket *socket = holder_of(native, pair);

	return socket != NULL && socket->shares_port &&
	       socket->generation == watch_of(native, pair)->generation;
}

static void
save_pair(struct saver *saver, const struct native *native, const struct pair *pair)
{
	const struct flow *flow = pair->flow;
	const struct watch *watch = watch_of(native, pair);
	size_t section = save_begin(saver, TAG_PAIR);

	save_record(saver, native, pair);
	if (watch_socket(native, pair) != NULL || has_worker(native, pair) ||
	    (native->watched > 0 && watch->farewells > 0))
		save_watch(saver, watch);
	if (flow != NULL && flow->tx.head != NULL)
		save_sender(saver, flow);
	if (flow != NULL && is_receiving(native, flow))
		save_receiver(saver, &flow->rx);
	save_end(saver, section);
}

static void
load_pair(struct loader *loader, struct native *native, const struct socket_list *sockets)
{
	struct loader record = load_section(loader, TAG_RECORD), sender, receiver, watch;
	struct pair *pair = load_record(&record, native);
	struct loader rest[] = {*loader, *loader, *loader};
	const bool sends = load_next(&rest[0], TAG_SENDER, &sender);
	const bool receives = load_next(&rest[1], TAG_RECEIVER, &receiver);

	load_known(loader, TAG_WATCH);
	if (pair != NULL && load_next(&rest[2], TAG_WATCH, &watch))
		load_watch(&watch, native, pair);
	if (pair == NULL || !(sends || receives))
		return;

	struct flow *flow = flow_activate(native, pair);

	if (!load_check(loader, flow != NULL, "it has more busy peers than --active-peers allows"))
		return;
	if (sends)
		load_sender(&sender, native, sockets, flow);
	if (receives)
		load_receiver(&receiver, native, flow);
}

static void
save(struct saver *saver, struct proto *proto)
{
	const struct native *native = native_of(proto);
	size_t section = save_begin(saver, TAG_NODE);
	const struct flow *flow;

	save_number(saver, native->node);
	save_number(saver, native->cookie_key[0]);
	save_number(saver, native->cookie_key[1]);
	save_number(saver, native->forgotten_until);
	save_end(saver, section);
	for (uint32_t i = 0; i < native->pairs.records.touched; i++) {
		const struct pair *pair = slab_at(&native->pairs.records, i);

		if (pair->in_use && pair->flow == NULL)
			save_pair(saver, native, pair);
	}
	/* In the order in which they were let in, so that each port's share lets them in again. */
	TAILQ_FOREACH(flow, &native->active, active_link)
		save_pair(saver, native, flow->pair);
	if (native->sessions != NULL) {
		section = save_begin(saver, TAG_SESSIONS);
		sessions_save(saver, native);
		save_end(saver, section);
	}
}

static void
load(struct loader *loader, struct proto *proto, const struct socket_list *sockets)
{
	struct native *native = native_of(proto);
	struct loader node = load_section(loader, TAG_NODE), rest = *loader, sessions;

	load_known(loader, TAG_SESSIONS);
	native->node = load_u16(&node);
	native->cookie_key[0] = load_u64(&node);
	native->cookie_key[1] = load_u64(&node);
	native->forgotten_until = load_past(&node);
	LOAD_EACH(section, loader, TAG_PAIR)
		load_pair(&section, native, sockets);
	if (native->sessions != NULL && load_next(&rest, TAG_SESSIONS, &sessions))
		sessions_load(&sessions, native);
	/* Or a node that is often replaced would never forget anybody. */
	if (native->pairs.records.used > 0)
		native->sweep_due = proto->due = 0;
	farewell_begin(native);
}

/*
 * What the peers sent meanwhile may be lost, and their probes have backed off. A grant of nothing,
 * followed by the real one, has them send it all again at once.
 */
static void
resume(struct proto *proto)
{
	struct native *native = native_of(proto);
	struct flow *flow;

	TAILQ_FOREACH(flow, &native->active, active_link) {
		if (native->netif->wire.count >= FRAME_QUEUE_SIZE / 2)
			break;
		if (!flow->rx.ack_now || flow->rx.stalled || !flow_may_speak(native, flow) ||
		    netif_route(native->netif, flow->peer.host, &flow->route) < 0)
			continue;
		flow->rx.stalled = true;
		emit_owed_ack(native, flow);
		flow->rx.stalled = false;
		flow->rx.ack_now = true;
		flow->route.epoch = 0; /* it is still to be found the usual way */
	}
}

const struct proto_handover native_handover = {settle, save, load, resume};
