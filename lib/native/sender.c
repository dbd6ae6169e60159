/* SPDX-License-Identifier: BSD-3-Clause */
#include "native/sender.h"

#include "native/notice.h"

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

	flow->pair->tx_stream = netif_random(native->netif) | 1;
	flow->pair->confirmed = 0;
	tx->next = tx->highest = tx->end = 0;
	tx->grant = GRANT_INITIAL;
	tx->limit = GRANT_INITIAL;
	tx->open = true;
	tx->resent = false;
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
	tx->probe_due = now + sender_probe_timeout(tx);
	flow_wake_by(native, flow, tx->probe_due);
}

void
sender_enqueue(struct native *native, struct flow *flow, struct send *send)
{
	struct sender *tx = &flow->tx;

	if (tx->head != NULL) {
		tx->tail->next = send;
	} else {
		tx->head = send;
		if (unlikely(flow->pair->tx_stream == 0))
			begin_stream(native, flow);
		begin_waiting(native, flow);
	}
	tx->tail = send;
	send->next = NULL;
	send->seq = tx->end;
	send->stamp = UNSENT;
	send->owner = flow;
	tx->end = record_end(send);
	if (tx->cursor == NULL)
		tx->cursor = send;
	flow_ready(native, flow);
}

/* The send before these has just been queued, so the flow is ready and the cursor before them. */
void
sender_follow(struct proto *proto __rte_unused, struct send *leader, struct send *list)
{
	struct flow *flow = leader->owner;
	struct send *tail = flow->tx.tail;
	uint64_t end = flow->tx.end;

	tail->next = list;
	for (struct send *send = list; send != NULL; send = send->next) {
		send->seq = end;
		send->stamp = UNSENT;
		send->owner = flow;
		end += sizeof(struct wire_record) + send->len;
		tail = send;
	}
	flow->tx.tail = tail;
	flow->tx.end = end;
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

	while ((send = tx->head) != NULL && record_end(send) <= delivered) {
		tx->head = send->next;
		native->count.messages_sent++;
		native->count.bytes_sent += send->len;
		send->socket->ops->complete(send, 0);
	}
	/* No honest receiver stops inside a header, and no frame can start there. */
	if (send != NULL && delivered < send->seq + record_header_len(send))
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

/* Moves the queue, none of which has been delivered, to a new stream. */
void
sender_restart(struct native *native, struct flow *flow)
{
	struct send *send = flow->tx.head;

	flow->tx.head = NULL;
	flow->pair->tx_stream = 0;
	sender_rewind(native, flow);
	while (send != NULL) {
		struct send *next = send->next;

		sender_enqueue(native, flow, send);
		send = next;
	}
}

/* The stream cannot go on without the message: a restart must follow. */
void
sender_fail_head(struct native *native, struct flow *flow, int error)
{
	struct send *send = flow->tx.head;

	flow->tx.head = send->next;
	native->count.messages_failed++;
	send->socket->ops->complete(send, error);
}

void
sender_fail(struct native *native, struct flow *flow, int error)
{
	while (flow->tx.head != NULL)
		sender_fail_head(native, flow, error);
	flow->pair->failure = -error;
	flow->tx.cookie = 0;
	sender_restart(native, flow);
}

/* Frees the receiver's half-filled buffer at once. If the notice is lost, its timeout does. */
static void
tell_receiver(struct native *native, const struct flow *flow)
{
	const struct wire_notice notice = {.stream = flow->pair->tx_stream, .reason = WIRE_ABORT};

	notice_send(native, flow->port, flow->peer, &notice);
}

void
sender_abort(struct native *native, struct flow *flow, int error)
{
	tell_receiver(native, flow);
	sender_fail(native, flow, error);
}

/* The port's next holder may have queued behind the messages of this one, which come first. */
void
sender_release(struct native *native, struct flow *flow, const struct socket *socket)
{
	struct sender *tx = &flow->tx;
	struct send **link = &tx->head;
	bool ambiguous = false;
	bool any = false;

	for (const struct send *send = tx->head; send != NULL; send = send->next) {
		any |= send->socket == socket;
		ambiguous |= send->socket != socket && send->stamp != UNSENT;
	}
	if (!any)
		return;
	tell_receiver(native, flow);
	while (*link != NULL) {
		struct send *send = *link;

		if (send->socket != socket && !ambiguous) {
			link = &send->next;
			continue;
		}
		*link = send->next;
		native->count.messages_failed++;
		send->socket->ops->complete(send,
					    send->socket == socket ? -ECANCELED : -ECONNRESET);
	}
	sender_restart(native, flow);
}
