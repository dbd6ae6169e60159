/* SPDX-License-Identifier: BSD-3-Clause */
#include "handshake.h"

#include <errno.h>

#include "history.h"
#include "skipped.h"
#include "tcp/active.h"
#include "tcp/close.h"
#include "tcp/headers.h"
#include "tcp/input.h"
#include "tcp/iss.h"
#include "tcp/open.h"
#include "tcp/receive.h"
#include "tcp/table.h"

/* How much a host may have sent, uncaptured, before the first answer that is captured. */
#define FIRST_FLIGHT_MAX UINT16_MAX

static struct socket *
socket_with_room(const struct tcp *tcp, uint64_t key)
{
	struct socket *socket = tcp->proto.ports[key_port(key)];

	return socket != NULL && tcp_table_has_room(tcp, socket, key) ? socket : NULL;
}

void
handshake_forget(struct tcp *tcp, struct record *record)
{
	if (record == NULL)
		return;
	if (record->state == TIME_WAIT) {
		tcp_time_wait_end(tcp, record);
		return;
	}

	struct conn *conn = tcp_activate(tcp, record);

	header_absorb(conn);
	if (record_synchronized(record))
		history_end(tcp, record);
	tcp_end(conn, -ECONNRESET);
	/* The next connection's data may follow in this very step. */
	tcp_receive_drain(conn);
}

/* Makes a connection in SYN_RECEIVED, in place of `old`. Returns NULL if there is no room. */
static struct record *
accept_syn(struct tcp *tcp, struct record *old, const struct segment *syn, bool captured,
	   struct origin host)
{
	handshake_forget(tcp, old);

	struct socket *socket = socket_with_room(tcp, syn->key);

	if (socket == NULL)
		return NULL;

	struct record *record = tcp_accept(tcp, socket, syn, host.seq - 1)->record;

	history_begin(tcp, record, (struct origin){syn->seq + 1, captured}, host);
	return record;
}

/* Takes up a stream at `start`, with no SYN to go by. */
static struct record *
adopt(struct tcp *tcp, struct record *old, const struct segment *segment, uint32_t start,
      struct origin host)
{
	struct segment syn = *segment;

	syn.seq = start - 1;
	syn.sack_permitted = true;
	return accept_syn(tcp, old, &syn, false, host);
}

/* Replaces a connection by the one that its offer asks for. */
static struct record *
accept_offer(struct tcp *tcp, struct record *old, struct origin host)
{
	struct opening *opening = history_opening(tcp, old);
	struct opening moved = {.offer = opening->offer};

	opening->offer = NULL;

	struct record *record = accept_syn(tcp, old, &moved.offer->syn, true, host);

	moved.offer->repeat = false;
	if (record != NULL)
		history_opening(tcp, record)->offer = moved.offer;
	else
		history_drop_offer(&moved, false);
	return record;
}

/* lib/tcp takes no data from a SYN, so it gets `len` bytes as the segment that would follow. */
static void
input_syn_data(struct tcp *tcp, struct record *record, const struct segment *syn, uint32_t len)
{
	struct conn *conn = tcp_activate(tcp, record);
	struct segment data = *syn;

	data.flags = ACK;
	data.seq++;
	data.len = len;
	data.ack = record_synchronized(record) ? record->snd_una : conn->backlog->snd_nxt;
	record->rcv_edge = seq_max(record->rcv_edge, data.seq + len);
	tcp_input(conn, &data);
}

/* `reached` is the host's acknowledgement or the peer's next number, and tells what was taken. */
static void
take_offered_data(struct tcp *tcp, struct record *record, uint32_t reached)
{
	struct opening *opening = history_opening(tcp, record);
	const struct offer *offer = opening->offer;

	if (offer == NULL || offer->syn.seq + 1 != opening->peer.seq || offer->syn.len == 0 ||
	    record->rcv_nxt != opening->peer.seq ||
	    !seq_within(reached, record->rcv_nxt + 1, record->rcv_nxt + FLIGHT_MAX))
		return;
	input_syn_data(tcp, record, &offer->syn,
		       RTE_MIN(offer->syn.len, reached - opening->peer.seq));
	history_drop_offer(opening, true);
}

static void
hint(struct tcp *tcp, uint64_t key, uint32_t next, bool is_start)
{
	struct trace *trace = history_trace(tcp, key);

	trace->hinted = true;
	trace->hint = next;
	trace->hint_is_start = is_start;
}

/*
 * A keep-alive may carry a byte of garbage, numbered as the last byte that was sent. The answer to
 * it is the same as to data, so with no earlier segment to go by, only the lack of PSH tells.
 */
static bool
is_keepalive(const struct tcp *tcp, const struct segment *segment, bool pushed)
{
	const struct trace *trace = history_recall(tcp, segment->key);

	if (segment->len != 1 || segment->flags != ACK)
		return false;
	if (trace->hinted && seq_within(trace->hint, segment->seq, segment->seq + 1))
		return trace->hint != segment->seq;
	return !pushed;
}

/* Whether a segment shows that the host accepted a SYN that came for ports in use. */
static bool
follows_offer(const struct record *record, const struct opening *opening,
	      const struct segment *segment)
{
	if (opening->offer == NULL)
		return false;

	const struct segment *syn = &opening->offer->syn;
	uint32_t start = syn->seq + 1;

	if (!seq_within(segment->seq, start, start + FIRST_FLIGHT_MAX))
		return false;

	uint32_t from_old = distance(segment->ack, record->snd_una);

	if ((syn->flags & ACK) != 0 ? segment->ack - syn->ack < RTE_MIN(from_old, FLIGHT_MAX)
				    : record_synchronized(record) && from_old > FLIGHT_MAX)
		return true;
	return !origin_matches(opening->peer, start) &&
	       segment->seq - start < distance(segment->seq, record->rcv_nxt);
}

/* Returns whether lib/tcp is to see it. */
static bool
before_syn(struct tcp *tcp, struct record *record, const struct segment *syn)
{
	if (record == NULL || record->state == TIME_WAIT) {
		/* Choosing a number ends the TIME-WAIT. */
		struct origin host = {tcp_iss_choose(tcp, syn->key) + 1, false};

		record = accept_syn(tcp, NULL, syn, true, host);
		if (record == NULL)
			skipped(SKIP_TCP_SYN_DATA, syn->len);
		else if (syn->len > 0)
			history_offer(history_opening(tcp, record), syn);
		return false;
	}

	struct opening *opening = history_opening(tcp, record);

	if (record->state == SYN_SENT)
		opening->peer = (struct origin){syn->seq + 1, true};
	/* The host may refuse a SYN for ports in use, so it replaces nothing until more is seen. */
	history_offer(opening, syn);
	if (opening->offer != NULL)
		opening->offer->repeat =
			record_synchronized(record) && origin_matches(opening->peer, syn->seq + 1);
	return true;
}

static void
before_syn_ack(struct tcp *tcp, struct record *record, const struct segment *syn)
{
	if (record != NULL) {
		struct opening *opening = history_opening(tcp, record);
		bool answers = origin_matches(opening->host, syn->ack) ||
			       seq_within(syn->ack, opening->host.seq, opening->host_sent);

		if (record->state == SYN_SENT) {
			/* It may acknowledge data that was on the host's SYN. */
			if (answers) {
				conn_set_iss(tcp_activate(tcp, record), syn->ack - 1);
				opening->peer = (struct origin){syn->seq + 1, true};
			}
			return;
		}
		/* A host may start every connection with the same number. */
		if (origin_matches(opening->peer, syn->seq + 1)
			    ? answers || record->state == SYN_RECEIVED
			    : answers && !(opening->host_syn_again &&
					   record->rcv_nxt != opening->peer.seq))
			return;
		if (record_synchronized(record) && !record_ended(record)) {
			history_offer(opening, syn);
			return;
		}
	}
	accept_syn(tcp, record, syn, true, (struct origin){syn->ack, false});
}

/* For ports that have no connection, or one that has ended or lacks the peer's SYN. */
static bool
before_stranger(struct tcp *tcp, struct record *record, const struct segment *segment, bool pushed)
{
	const struct trace *trace = history_recall(tcp, segment->key);
	struct origin host = {segment->ack, false};
	uint32_t start = segment->seq;

	if (record != NULL && record->state == SYN_SENT) {
		const struct opening *opening = history_opening(tcp, record);

		if (!seq_within(segment->ack, opening->host.seq,
				opening->host_sent + FIRST_FLIGHT_MAX))
			return true;
		host = opening->host;
	} else if (history_repeats_ended(tcp, segment)) {
		return true;
	}
	if (segment->len == 0) {
		if (!trace->hinted)
			hint(tcp, segment->key, segment->seq, false);
		return true;
	}
	if (is_keepalive(tcp, segment, pushed)) {
		hint(tcp, segment->key, segment->seq + 1, trace->hinted && trace->hint_is_start);
		skipped(SKIP_TCP_KEEPALIVE, segment->len);
		return false;
	}
	/* The host's first acknowledgement stands in for the peer's SYN. */
	if (trace->hinted && trace->hint_is_start &&
	    seq_within(trace->hint, start - FLIGHT_MAX, start))
		start = trace->hint;
	adopt(tcp, record, segment, start, host);
	return true;
}

static bool
before_ack(struct tcp *tcp, struct record *record, const struct segment *segment, bool pushed)
{
	if (record == NULL || record->state == SYN_SENT || record->state == TIME_WAIT)
		return before_stranger(tcp, record, segment, pushed);
	if (follows_offer(record, history_opening(tcp, record), segment)) {
		record = accept_offer(tcp, record, (struct origin){segment->ack, false});
	} else if (history_is_leftover(tcp, record, segment)) {
		tcp->count.duplicates += segment->len > 0;
		return false;
	}
	if (record == NULL)
		return true;

	struct opening *opening = history_opening(tcp, record);

	if (record->state == SYN_RECEIVED) {
		conn_set_iss(tcp_activate(tcp, record), segment->ack - 1);
		if (!opening->host.exact)
			opening->host.seq = segment->ack;
	}
	take_offered_data(tcp, record, segment->seq);
	/* The connection goes on, so a SYN was a repeat or a stray, or its data is sent again. */
	if (opening->offer != NULL && segment->len > 0 && segment->seq == record->rcv_nxt)
		history_drop_offer(opening, opening->offer->syn.seq + 1 == opening->peer.seq);
	return true;
}

bool
handshake_before_input(struct tcp *tcp, const struct segment *segment, bool pushed)
{
	struct record *record = table_on_wire(tcp, segment->key);

	switch (segment->flags & (SYN | ACK | RST)) {
	case SYN:
		return before_syn(tcp, record, segment);
	case SYN | ACK:
		before_syn_ack(tcp, record, segment);
		return true;
	case ACK:
		return before_ack(tcp, record, segment, pushed);
	default:
		return true;
	}
}

void
handshake_after_input(struct tcp *tcp, const struct segment *segment)
{
	if (segment->len == 0 || (segment->flags & (SYN | ACK | RST)) != (SYN | ACK))
		return;

	struct record *record = table_on_wire(tcp, segment->key);

	if (record != NULL && record_receiving(record) && record->rcv_nxt == segment->seq + 1)
		input_syn_data(tcp, record, segment, segment->len);
}

static void
observe_syn(struct tcp *tcp, struct record *record, const struct segment *syn)
{
	struct origin host = {syn->seq + 1, true};

	if (record != NULL && record->state != TIME_WAIT) {
		struct opening *opening = history_opening(tcp, record);

		/* It may be captured after the answer, and after the first data. */
		if (origin_matches(opening->host, host.seq)) {
			opening->host_syn_again = opening->host.exact;
			opening->host = host;
			return;
		}
	}
	handshake_forget(tcp, record);

	struct socket *socket = socket_with_room(tcp, syn->key);

	if (socket == NULL)
		return;

	struct conn *conn = tcp_connect(tcp, socket, syn->key);

	conn_set_iss(conn, syn->seq);
	history_begin(tcp, conn->record, (struct origin){0}, host)->host_sent += syn->len;
}

/* Returns the connection that the host's SYN-ACK is of, which may be a new one, or NULL. */
static struct record *
answered_by(struct tcp *tcp, struct record *record, const struct segment *answer)
{
	struct origin host = {answer->seq + 1, true};

	/* The peer's SYN or its first data will open it. */
	if (record == NULL)
		return NULL;

	struct opening *opening = history_opening(tcp, record);
	const struct segment *syn = opening->offer != NULL ? &opening->offer->syn : NULL;
	bool same_host = record->state == SYN_RECEIVED || origin_matches(opening->host, host.seq);

	if (syn != NULL && seq_within(answer->ack, syn->seq + 1, segment_end(syn))) {
		/* A peer may start every connection with the same number. */
		if (origin_matches(opening->peer, syn->seq + 1) && same_host)
			return record;
		return accept_offer(tcp, record, host);
	}
	if (record->state != SYN_RECEIVED && same_host)
		return record;
	/* With SYN cookies, a host may answer one SYN with two numbers. */
	if (origin_matches(opening->peer, answer->ack) && record->rcv_nxt == opening->peer.seq)
		return record;
	if (record_synchronized(record) && !record_ended(record)) {
		/* It may be a stray, so it too is an offer, until a segment follows it. */
		history_offer(opening, &(struct segment){.key = answer->key,
							 .data = answer->data,
							 .seq = answer->ack - 1,
							 .ack = host.seq,
							 .flags = SYN | ACK,
							 .sack_permitted = true});
		return record;
	}
	handshake_forget(tcp, record);
	return NULL;
}

static void
observe_syn_ack(struct tcp *tcp, struct record *record, const struct segment *answer)
{
	record = answered_by(tcp, record, answer);
	if (record == NULL) {
		hint(tcp, answer->key, answer->ack, true);
		return;
	}
	if (record->state != SYN_RECEIVED)
		return;
	conn_set_iss(tcp_activate(tcp, record), answer->seq);
	history_opening(tcp, record)->host = (struct origin){answer->seq + 1, true};
	take_offered_data(tcp, record, answer->ack);
}

static void
observe_ack(struct tcp *tcp, struct record *record, const struct segment *segment)
{
	const struct trace *trace = history_recall(tcp, segment->key);
	bool has_start = trace->hinted && trace->hint_is_start;

	if (record == NULL) {
		if (!has_start)
			hint(tcp, segment->key, segment->ack, false);
	} else if (record->state == SYN_SENT) {
		struct opening *opening = history_opening(tcp, record);

		opening->host_sent = seq_max(opening->host_sent, segment_end(segment));
		if (!has_start)
			hint(tcp, segment->key, segment->ack, true);
	} else if (record->state != TIME_WAIT) {
		struct segment reply = {.seq = segment->ack, .ack = segment->seq};

		if (follows_offer(record, history_opening(tcp, record), &reply))
			record = accept_offer(tcp, record, (struct origin){segment->seq, false});
		if (record != NULL)
			take_offered_data(tcp, record, segment->ack);
	}
}

void
handshake_observe(struct tcp *tcp, const struct segment *segment)
{
	struct record *record = table_on_wire(tcp, segment->key);

	switch (segment->flags & (SYN | ACK | RST)) {
	case SYN:
		observe_syn(tcp, record, segment);
		break;
	case SYN | ACK:
		observe_syn_ack(tcp, record, segment);
		break;
	case ACK:
		observe_ack(tcp, record, segment);
		break;
	default:
		break;
	}
}
