/* SPDX-License-Identifier: BSD-3-Clause */
#include "native/sender.h"

#include "native/holder.h"
#include "native/notice.h"
#include "native/path.h"
#include "native/receiver.h"
#include "native/watch.h"

/* A grant speaks of the receiver's load when it was given. */
#define GRANT_KEPT MILLISECOND
#define PROBE_MAX (250 * MILLISECOND)
#define PROBES_PER_TIMEOUT 16

uint64_t
sender_probe_timeout(const struct sender *tx)
{
	const struct congestion *path = &tx->congestion;
	uint64_t timeout =
		path->smoothed_rtt + 4 * (uint64_t)path->rtt_variation + ACK_DELAY + ACK_DELAY / 2;

	if (unlikely(path->smoothed_rtt == 0))
		timeout = PROBE_FIRST;
	return RTE_MIN(timeout << tx->backoff,
		       RTE_MIN(PROBE_MAX, tx->head->socket->timeout / PROBES_PER_TIMEOUT + 1));
}

static void
begin_stream(struct native *native, struct flow *flow)
{
	struct sender *tx = &flow->tx;

	flow->pair->tx_generation = tx->head->socket->generation;

	const struct socket *speaker = holder_speaking(native, flow->pair, tx->head->socket);

	if (speaker->shares_port && speaker == holder_of(native, flow->pair))
		watch_assign(native, flow->pair, speaker);

	const uint32_t mark = holder_mark(native, speaker, pair_remote(flow->pair));

	flow->pair->tx_stream =
		rte_cpu_to_be_64(netif_random(native->netif) << WIRE_MARK_BITS | mark);
	flow->pair->confirmed = 0;
	flow->pair->called = false;
	tx->next = tx->highest = tx->end = 0;
	tx->grant = GRANT_INITIAL;
	tx->limit = GRANT_INITIAL;
	tx->open = true;
	tx->resent = false;
	path_choose(native, flow->pair);
}

static void
begin_waiting(struct native *native, struct flow *flow)
{
	struct sender *tx = &flow->tx;
	uint64_t now = native->netif->now;

	if (tx->grant == 0 || now - tx->heard_at > GRANT_KEPT) {
		tx->grant = GRANT_INITIAL;
		tx->limit = flow->pair->confirmed + GRANT_INITIAL;
		tx->has_echo = false;
		tx->congestion.round.stamp = wire_stamp(now);
	}
	tx->heard_at = now;
	tx->backoff = 0;
	tx->unanswered = 0;
	tx->first_losses = tx->reprieves = 0;
	tx->trials = 0;
	tx->probe_due = now + sender_probe_timeout(tx);
	flow_wake_by(native, flow, tx->probe_due);
}

/*
 * A stream carries the messages of one holder of the port. Otherwise a record that one had left
 * unfinished, by writing nonsense in a run, would swallow the messages of the next.
 */
void
sender_enqueue(struct native *native, struct flow *flow, struct send *send)
{
	struct sender *tx = &flow->tx;

	send->next = NULL;
	send->stamp = UNSENT;
	send->owner = flow;
	if (tx->head == NULL) {
		tx->head = send;
		if (unlikely(flow->pair->tx_stream == 0 ||
			     flow->pair->tx_generation != send->socket->generation))
			begin_stream(native, flow);
		begin_waiting(native, flow);
	} else if (likely(tx->head->socket == send->socket)) {
		tx->tail->next = send;
	} else {
		*(tx->later != NULL ? &tx->later_tail->next : &tx->later) = send;
		tx->later_tail = send;
		return;
	}
	tx->tail = send;
	send->seq = tx->end;
	tx->end = record_end(send);
	if (tx->cursor == NULL)
		tx->cursor = send;
	flow_ready(native, flow);
}

bool
sender_extend(struct proto *proto, struct send *run, struct run_part more)
{
	struct flow *flow = run->owner;
	struct sender *tx = &flow->tx;

	if (likely(run == tx->tail)) {
		tx->end += more.len;
		if (tx->cursor == NULL)
			tx->cursor = run;
		flow_ready(native_of(proto), flow);
	} else if (run->socket == tx->head->socket) {
		return false;
	}
	run_extend(run, more);
	return true;
}

static inline void
count_ended(struct native *native, struct run_part part, int status)
{
	if (likely(status == 0)) {
		native->count.messages_sent += part.messages;
		native->count.bytes_sent += run_payload(part);
	} else {
		native->count.messages_failed += part.messages;
	}
}

/*
 * A stream feeds one holder, so a caller that goes on in the same stream may still expect its
 * replies. One that is lost therefore ends the caller's stream, unless the caller has refused it.
 */
static void
end_part_of_call(struct native *native, struct send *send, int status)
{
	struct pair *pair = ((struct flow *)send->owner)->pair;

	if (send->part != CALL_PROBE)
		count_ended(native, send_as_records(send), status);
	if (send->part == CALL_REPLY) {
		if (status != 0 && status != -EMSGSIZE &&
		    pair->rx_generation == send->socket->generation)
			receiver_end(native, pair);
	} else if (status == 0 && !pair->called) {
		pair->called = true;
		status = CONFIRMED_ANEW;
	}
	send->socket->ops->complete(send, status);
}

/* Ends the first send of a list. */
static inline void
end_first(struct native *native, struct send **list, int status)
{
	struct send *send = *list;

	*list = send->next;
	if (send_part(send) != CALL_NONE) {
		end_part_of_call(native, send, status);
		return;
	}
	count_ended(native, send_as_records(send), status);
	send->socket->ops->complete(send, status);
}

/* Ends a run's messages that lie within `limit` bytes, which are not all. */
static void
end_part(struct native *native, struct send *run, uint32_t limit, int status)
{
	struct run_part part = run_cut_off(run, limit);

	count_ended(native, part, status);
	if (part.messages > 0)
		run->socket->ops->complete_part(run, part, status);
}

static void
drop_first_segment(struct native *native, struct sender *tx)
{
	struct segment *segment = tx->first;

	segment_set_state(tx, segment, SEGMENT_HELD);
	tx->held--;
	tx->first = segment->next;
	slab_give(&native->segments, segment);
}

/* `delivered` is past pair.confirmed and no more than `highest`. */
void
sender_confirm(struct native *native, struct flow *flow, uint64_t delivered)
{
	struct sender *tx = &flow->tx;
	struct send *send;

	while ((send = tx->head) != NULL && record_end(send) <= delivered)
		end_first(native, &tx->head, 0);
	if (send != NULL && send->is_run && delivered > send->seq) {
		end_part(native, send, delivered - send->seq, 0);
		if (send->seq == tx->highest)
			send->stamp = UNSENT;
	}
	/* No honest receiver stops inside a header, and no frame can start there. */
	if (send != NULL &&
	    delivered < send->seq + RTE_MAX(record_header_len(send), RECORD_HEADER_LEN))
		delivered = send->seq;
	flow->pair->confirmed = delivered;
	while (tx->first != NULL && tx->first->seq + tx->first->len <= delivered)
		drop_first_segment(native, tx);

	struct segment *first = tx->first;

	if (first != NULL && first->seq < delivered) {
		if (first->state == SEGMENT_FLYING)
			tx->flying -= delivered - first->seq;
		first->len -= delivered - first->seq;
		first->seq = delivered;
		first->send = send;
	}
	if (tx->next <= delivered) {
		tx->next = delivered;
		tx->cursor = send;
	}
}

/* Everything unconfirmed is to be sent again, through no fault of the network. */
void
sender_rewind(struct native *native, struct flow *flow)
{
	struct sender *tx = &flow->tx;

	while (tx->first != NULL)
		drop_first_segment(native, tx);
	tx->next = flow->pair->confirmed;
	tx->cursor = tx->head;
	tx->loss_due = NEVER;
	flow_ready(native, flow);
}

static void
enqueue_all(struct native *native, struct flow *flow, struct send *send)
{
	while (send != NULL) {
		struct send *next = send->next;

		sender_enqueue(native, flow, send);
		send = next;
	}
}

/* Moves the queue, none of which has been delivered, to a new stream. */
void
sender_restart(struct native *native, struct flow *flow)
{
	struct send *head = flow->tx.head, *later = flow->tx.later;

	flow->tx.head = flow->tx.later = NULL;
	flow->pair->tx_stream = 0;
	sender_rewind(native, flow);
	enqueue_all(native, flow, head);
	enqueue_all(native, flow, later);
}

/* The stream cannot go on without the message: a restart must follow. */
void
sender_fail_head(struct native *native, struct flow *flow, int error)
{
	struct send *send = flow->tx.head;
	uint64_t end = send->is_run ? run_record_end(send, 0) : UINT64_MAX;

	if (end < send->len)
		end_part(native, send, end, error);
	else
		end_first(native, &flow->tx.head, error);
}

void
sender_fail(struct native *native, struct flow *flow, int error)
{
	while (flow->tx.head != NULL)
		end_first(native, &flow->tx.head, error);
	flow->pair->failure = -error;
	watch_take_failure(native, flow->pair, error);
	/* A path that has shown nothing gives way to the one that the peer takes. */
	flow->pair->follows |= flow->tx.open;
	flow->tx.cookie = 0;
	sender_restart(native, flow);
}

/* Frees the receiver's half-filled buffer at once. If the notice is lost, its timeout does. */
static void
tell_receiver(struct native *native, const struct flow *flow)
{
	const struct wire_notice notice = {.stream = flow->pair->tx_stream, .reason = WIRE_ABORT};

	notice_send(native, flow->pair->out, flow->port, pair_remote(flow->pair),
		    flow_session(flow), &notice);
}

void
sender_abort(struct native *native, struct flow *flow, int error)
{
	tell_receiver(native, flow);
	sender_fail(native, flow, error);
}

void
sender_release(struct native *native, struct flow *flow, const struct socket *socket)
{
	struct sender *tx = &flow->tx;

	for (struct send **link = &tx->later; *link != NULL;) {
		if ((*link)->socket == socket) {
			end_first(native, link, -ECANCELED);
		} else {
			tx->later_tail = *link;
			link = &(*link)->next;
		}
	}
	if (tx->head == NULL || tx->head->socket != socket)
		return;
	tell_receiver(native, flow);
	while (tx->head != NULL)
		end_first(native, &tx->head, -ECANCELED);
	sender_restart(native, flow);
}
