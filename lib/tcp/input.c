/* SPDX-License-Identifier: BSD-3-Clause */
#include "tcp/input.h"

#include <errno.h>

#include "tcp/active.h"
#include "tcp/bare.h"
#include "tcp/close.h"
#include "tcp/headers.h"
#include "tcp/iss.h"
#include "tcp/open.h"
#include "tcp/receive.h"
#include "tcp/recovery.h"
#include "tcp/reply.h"
#include "tcp/table.h"

/* The limit is for each connection: a shared one tells an outsider about the others. */
#define CHALLENGE_INTERVAL (100 * MILLISECOND)

/* Answers a segment that is not accepted. Limiting bare ones ends a war of ACKs (RFC 5961, 7). */
static void
challenge(struct conn *conn, const struct segment *segment)
{
	if (segment->len == 0 && (segment->flags & (SYN | FIN)) == 0) {
		if (conn_now(conn) < conn->challenge_after)
			return;
		conn->challenge_after = conn_now(conn) + CHALLENGE_INTERVAL;
	}
	if (conn->record->state == SYN_RECEIVED)
		conn->backlog->syn_due = true;
	conn_want_ack(conn);
}

/* RFC 5961, 3.2 */
static void
input_reset(struct conn *conn, const struct segment *segment)
{
	const struct record *record = conn->record;

	if (segment->seq == record->rcv_nxt) {
		/* The peer disowns its SYN, an old duplicate. We still have reason to connect. */
		if (record->state == SYN_RECEIVED &&
		    (!record->passive || !sendq_empty(&conn->backlog->sendq)))
			tcp_syn_send(conn);
		else
			tcp_end(conn, -ECONNRESET);
		return;
	}
	conn->tcp->count.drop_sequence++;
	if (seq_within(segment->seq, record->rcv_nxt, record->rcv_edge))
		challenge(conn, segment);
}

/* RFC 7323, 5.3 */
static bool
timestamp_old(const struct tcp *tcp, const struct record *record, const struct segment *segment)
{
	return record->timestamps && segment->timestamps &&
	       seq_before(segment->ts_value, record->ts_recent) &&
	       record_idle_at(tcp, record, tcp->timestamp_life) > tcp->netif->now;
}

/*
 * A segment may touch either end of the window. So the ACK in a probe, in a repeated FIN or in a
 * segment sent to a closed window is still heard.
 */
static bool
in_window(const struct record *record, const struct segment *segment)
{
	return seq_within(segment->seq, record->rcv_nxt, record->rcv_edge) ||
	       seq_within(record->rcv_nxt - 1, segment->seq, segment_end(segment));
}

/* Checks a segment that has ACK and neither SYN nor RST, and answers it if it fails. */
static bool
acceptable(struct conn *conn, const struct segment *segment)
{
	struct tcp_counters *count = &conn->tcp->count;
	const struct record *record = conn->record;
	/* How stale an ACK may be (RFC 5961, 5.2). A narrow range is harder to guess. */
	uint32_t tolerance = RTE_MAX(conn->cc.window, conn->tcp->ack_tolerance_min);
	bool repeated =
		segment->len > 0 && seq_within(segment->seq + segment->len,
					       record->rcv_nxt - FLIGHT_MAX, record->rcv_nxt);

	if (repeated) {
		count->duplicates++;
		conn->duplicate = (struct range){segment->seq, segment->seq + segment->len};
	}
	if (!in_window(record, segment)) {
		count->drop_sequence += !repeated;
	} else if (timestamp_old(conn->tcp, record, segment)) {
		count->drop_timestamp++;
	} else if (!seq_within(segment->ack, record->snd_una - tolerance, conn->backlog->snd_nxt)) {
		count->drop_acknowledgement++;
	} else {
		return true;
	}
	challenge(conn, segment);
	return false;
}

static void
input_data(struct conn *conn, const struct segment *segment)
{
	const struct record *record = conn->record;
	uint32_t start = seq_max(segment->seq, record->rcv_nxt);
	uint32_t end = segment->seq + segment->len;

	if (!conn->holder->bound && seq_before(start, end)) {
		/* Nobody will read this, so it must not be acknowledged. */
		conn->backlog->lost_data = true;
		conn->backlog->overrun = true;
		conn_want_ack(conn);
		return;
	}
	if ((segment->flags & FIN) != 0 && seq_within(end, record->rcv_nxt, record->rcv_edge)) {
		conn->fin_seen = true;
		conn->fin_seq = end;
	}
	end = seq_min(end, conn->fin_seen ? conn->fin_seq : record->rcv_edge);
	if (seq_before(start, end)) {
		const uint8_t *data = segment->data + (start - segment->seq);

		if (start == record->rcv_nxt)
			tcp_receive_in_order(conn, data, end - start);
		else
			tcp_receive_out_of_order(conn, start, data, end - start);
	}
	if (conn->fin_seen && record->rcv_nxt == conn->fin_seq && record_receiving(record)) {
		tcp_fin_received(conn);
		tcp_receive_drain(conn);
	}
}

static void
input_accepted(struct conn *conn, const struct segment *segment)
{
	struct record *record = conn->record;
	bool in_order = segment->seq == record->rcv_nxt && conn->received.count == 0;
	bool old = seq_before(segment->seq, record->rcv_nxt);

	/* An older timestamp gets here only after a long sleep, and has wrapped. */
	if (segment->timestamps && (!seq_before(conn->last_ack, segment->seq) ||
				    seq_before(segment->ts_value, record->ts_recent)))
		record->ts_recent = segment->ts_value;
	record->touched = tcp_tick(conn->tcp);
	if (record->state == SYN_RECEIVED)
		tcp_established(conn, segment);
	if (record->ecn) {
		conn->tcp->count.ecn_marks += segment->marked;
		conn->echo_marks =
			segment->marked || (conn->echo_marks && (segment->ecn_flags & CWR) == 0);
	}
	tcp_acknowledged(conn, segment, conn_now(conn));
	if (record_fin_in_flight(record) && conn_flight(conn) == 0)
		tcp_fin_acknowledged(conn);
	if (segment_end(segment) == segment->seq && !old)
		return;
	/* A probe of a window that will never open, now that the socket has gone. */
	if (!conn->holder->bound && segment_end(segment) == segment->seq &&
	    record->rcv_edge - record->rcv_nxt < 1u << WINDOW_SCALE)
		conn->backlog->lost_data = true;
	if (record_receiving(record))
		input_data(conn, segment);
	if (record->state == CLOSED)
		return;
	conn_want_ack(conn);
	/* The sender learns of a loss from these ACKs, so each one goes (RFC 5681, 4.2). */
	if (!in_order)
		tcp_send_ack(conn);
}

void
tcp_input(struct conn *conn, struct segment *segment)
{
	const struct record *record = conn->record;

	header_absorb(conn);
	if (record->state == SYN_SENT) {
		tcp_syn_sent_input(conn, segment);
		return;
	}
	if ((segment->flags & RST) != 0) {
		input_reset(conn, segment);
		return;
	}
	/* The peer is in another connection. Reset that, or each would challenge the other. */
	if (record->state == SYN_RECEIVED && (segment->flags & ACK) != 0 &&
	    segment->ack != conn->backlog->snd_nxt) {
		conn->tcp->count.drop_acknowledgement++;
		tcp_refuse(conn->tcp, segment);
		return;
	}
	/* The second half of a simultaneous open. */
	if (record->state == SYN_RECEIVED && segment->flags == (SYN | ACK) &&
	    segment->seq + 1 == record->rcv_nxt) {
		segment->flags = ACK;
		segment->ecn_flags = 0;
		segment->seq++;
		segment->window >>= record->snd_scale;
		conn_want_ack(conn);
	}
	if ((segment->flags & (SYN | ACK)) != ACK) {
		conn->tcp->count.drop_unexpected++;
		if ((segment->flags & SYN) != 0)
			challenge(conn, segment); /* RFC 5961, 4.2 */
	} else if (acceptable(conn, segment)) {
		input_accepted(conn, segment);
	}
}

static void
refuse_for_room(struct tcp *tcp, const struct segment *segment)
{
	tcp->count.refused++;
	tcp_refuse(tcp, segment);
}

static void
listen_syn(struct tcp *tcp, struct socket *socket, const struct segment *syn)
{
	if (!tcp_table_has_room(tcp, socket, syn->key)) {
		refuse_for_room(tcp, syn);
		return;
	}

	uint32_t iss = tcp_iss_choose(tcp, syn->key);

	if (tcp->half_open < tcp->half_open_max)
		tcp_accept(tcp, socket, syn, iss);
	else
		tcp_cookie_send(tcp, syn);
}

static void
listen_ack(struct tcp *tcp, struct socket *socket, struct segment *segment)
{
	struct segment syn;

	if (!tcp_cookie_check(tcp, segment, &syn)) {
		/* Data may have overtaken the segment that brings a cookie back. */
		if (segment->len > 0 && tcp->netif->now < tcp->cookies_until)
			tcp->count.drop_no_connection++;
		else
			tcp_refuse_stranger(tcp, segment);
	} else if (!tcp_table_has_room(tcp, socket, segment->key)) {
		refuse_for_room(tcp, segment);
	} else {
		tcp->count.cookies_accepted++;
		tcp_input(tcp_accept(tcp, socket, &syn, segment->ack - 1), segment);
	}
}

void
tcp_listen_input(struct tcp *tcp, struct segment *segment)
{
	struct socket *socket = tcp_listener(tcp, segment->key);

	if (tcp_table_oldest_queued(tcp, segment->key) != NULL)
		tcp->count.drop_unexpected++; /* our own SYN is about to leave */
	else if (socket != NULL && segment->flags == SYN)
		listen_syn(tcp, socket, segment);
	else if (socket != NULL && (segment->flags & (SYN | RST | ACK)) == ACK)
		listen_ack(tcp, socket, segment);
	else if (socket == NULL || (segment->flags & ACK) != 0)
		tcp_refuse_stranger(tcp, segment);
	else
		tcp->count.drop_no_connection++;
}

/* Whether a SYN cannot be a duplicate from the connection that has ended (RFC 6191). */
static bool
starts_anew(const struct record *record, const struct segment *syn)
{
	if (record->timestamps && syn->timestamps && syn->ts_value != record->ts_recent)
		return seq_before(record->ts_recent, syn->ts_value);
	return !seq_before(syn->seq, record->rcv_nxt);
}

void
tcp_time_wait_input(struct tcp *tcp, struct record *record, struct segment *segment)
{
	if ((segment->flags & RST) != 0) {
		/* This is how a peer whose new SYN was not believed gets in. */
		if (segment->seq == record->rcv_nxt)
			tcp_time_wait_end(tcp, record);
		else
			tcp->count.drop_sequence++;
		return;
	}
	if (segment->flags == SYN && starts_anew(record, segment)) {
		tcp_listen_input(tcp, segment);
		return;
	}
	if (segment_end(segment) == segment->seq || (segment->flags & (SYN | ACK)) == 0)
		return;
	if ((segment->flags & FIN) != 0 && segment_end(segment) == record->rcv_nxt)
		tcp_time_wait_restart(tcp, record);
	tcp_time_wait_ack(tcp, record);
}

/* RFC 5927: an error must quote data in flight, and cannot end a connection that has opened. */
void
tcp_icmp_input(struct proto *proto, const struct ip_packet *quoted)
{
	struct tcp *tcp = tcp_of(proto);
	struct record *record = table_on_wire(tcp, key_of_sent(quoted));
	uint32_t seq = load_be32(quoted->l4 + offsetof(struct rte_tcp_hdr, sent_seq));

	if (record == NULL || record->backlog == NULL ||
	    seq - record->snd_una >= record->backlog->snd_nxt - record->snd_una) {
		tcp->count.drop_icmp++;
		return;
	}
	if (quoted->error == -EMSGSIZE) {
		if (record_synchronized(record))
			tcp_too_big(tcp_activate(tcp, record), quoted->mtu);
	} else if (!record_synchronized(record)) {
		tcp_end(tcp_activate(tcp, record), quoted->error);
	}
}
