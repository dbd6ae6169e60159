/* SPDX-License-Identifier: BSD-3-Clause */
#include "tcp/close.h"

#include <errno.h>

#include "tcp/active.h"
#include "tcp/iss.h"
#include "tcp/reply.h"
#include "tcp/stream.h"
#include "tcp/table.h"
#include "tcp/withheld.h"

static void
leave_wire(struct conn *conn, enum state state)
{
	struct tcp *tcp = conn->tcp;
	struct record *record = conn->record;

	conn_end_half_open(conn);
	if (record->state > SYN_SENT)
		tcp_iss_leave_behind(tcp, record->entry.key, conn->backlog->snd_nxt);
	if (record_synchronized(record))
		tcp_cookie_revoke(tcp, record->entry.key);
	record->state = state;
	conn->backlog->retransmit_at = NEVER;
	conn->backlog->overrun = false;
	conn->header.waiting = false;
	tcp_stream_drop_unordered(conn);
	conn_want_output(conn);

	struct record *next = tcp_table_oldest_queued(tcp, record->entry.key);

	if (next != NULL)
		tcp_wake(tcp, next);
}

void
tcp_end(struct conn *conn, int status)
{
	const struct record *record = conn->record;
	struct backlog *backlog = conn->backlog;
	bool never_seen = record->passive && record->state == SYN_RECEIVED;
	bool finished = record->state == CLOSING || record->state == LAST_ACK;

	if (status != 0 && !(sendq_empty(&backlog->sendq) && (never_seen || finished))) {
		conn->tcp->count.failed++;
		backlog->status = status;
		conn_note_event(conn, PEER_RESET);
	}
	tcp_fail_sends(conn, status != 0 ? status : -ECONNRESET);
	backlog->ack_at = NEVER;
	leave_wire(conn, CLOSED);
}

void
tcp_reset(struct conn *conn, int status)
{
	const struct record *record = conn->record;

	if (record->state > SYN_SENT)
		tcp_reply(conn->tcp, &(struct segment){
					     .key = record->entry.key,
					     .seq = conn->backlog->snd_nxt,
					     .ack = record->rcv_nxt,
					     .flags = RST | ACK,
				     });
	tcp_end(conn, status);
}

void
tcp_fin_sent(struct conn *conn)
{
	conn->backlog->snd_nxt++;
	conn->record->closing = true;
	conn->record->state = conn->record->state == ESTABLISHED ? FIN_WAIT_1 : LAST_ACK;
}

void
tcp_fin_acknowledged(struct conn *conn)
{
	if (conn->record->state == FIN_WAIT_1) {
		conn->record->state = FIN_WAIT_2;
		conn_want_output(conn);
	} else if (conn->record->state == CLOSING) {
		leave_wire(conn, TIME_WAIT);
	} else {
		tcp_end(conn, 0);
	}
}

void
tcp_fin_received(struct conn *conn)
{
	struct record *record = conn->record;

	tcp_stream_drop_unordered(conn);
	record->rcv_nxt++;
	record->rcv_edge = seq_max(record->rcv_edge, record->rcv_nxt);
	if (record->state == FIN_WAIT_2)
		leave_wire(conn, TIME_WAIT);
	else
		record->state = record->state == ESTABLISHED ? CLOSE_WAIT : CLOSING;
	conn_note_event(conn, PEER_CLOSED);
	/* A client whose server has closed must send its next message on a new connection. */
	if (conn->holder->bound && !conn->holder->socket->peer_events && !record->passive)
		record->closing = true;
}
