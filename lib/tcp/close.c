/* SPDX-License-Identifier: BSD-3-Clause */
#include "tcp/close.h"

#include <errno.h>

#include "tcp/active.h"
#include "tcp/cookie.h"
#include "tcp/headers.h"
#include "tcp/held.h"
#include "tcp/open.h"
#include "tcp/output.h"
#include "tcp/receive.h"
#include "tcp/table.h"

/* How long the peer's FIN is awaited once the socket has gone. */
#define ORPHAN_SPAN (60 * SECOND)
/* A half-closed client that has had its replies waits this fraction of the timeout for more. */
#define ANSWERED_DIVISOR 5

static void
leave_wire(struct conn *conn, enum state state)
{
	struct tcp *tcp = conn->tcp;
	struct record *record = conn->record;

	conn_end_half_open(conn);
	if (record->state > SYN_SENT)
		tcp_iss_leave_behind(tcp, record->key, conn->backlog->snd_nxt);
	if (record_synchronized(record))
		tcp_cookie_revoke(tcp, record->key);
	record->state = state;
	conn->backlog->retransmit_at = NEVER;
	conn->backlog->overrun = false;
	conn->header.waiting = false;
	tcp_held_drop_unordered(tcp, conn->backlog);
	conn_want_output(conn);

	struct record *next = tcp_table_next_in_line(tcp, record->key);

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
		receive_event(conn, PEER_RESET);
	}
	tcp_sendq_fail(&backlog->sendq, status != 0 ? status : -ECONNRESET);
	backlog->ack_at = NEVER;
	leave_wire(conn, CLOSED);
}

void
tcp_reset(struct conn *conn, int status)
{
	const struct record *record = conn->record;

	if (record->state > SYN_SENT)
		tcp_reply(conn->tcp, &(struct segment){
					     .key = record->key,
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

	tcp_held_drop_unordered(conn->tcp, conn->backlog);
	record->rcv_nxt++;
	record->rcv_edge = seq_max(record->rcv_edge, record->rcv_nxt);
	if (record->state == FIN_WAIT_2)
		leave_wire(conn, TIME_WAIT);
	else
		record->state = record->state == ESTABLISHED ? CLOSE_WAIT : CLOSING;
	receive_event(conn, PEER_CLOSED);
	tcp_receive_drain(conn);
	/* A client whose server has closed must send its next message on a new connection. */
	if (conn->holder->bound && !conn->holder->socket->peer_events && !record->passive)
		record->closing = true;
}

static uint64_t
fin_wait_due(const struct conn *conn)
{
	const struct holder *holder = conn->holder;
	bool key_wanted = table_newest(conn->tcp, conn->record->key) != conn->record;

	if (holder->bound)
		return key_wanted ? record_idle_at(conn->tcp, conn->record, holder->timeout)
				  : NEVER;
	return record_idle_at(conn->tcp, conn->record, key_wanted ? 0 : ORPHAN_SPAN);
}

/* A server that hears no events never closes, so the engine does when the replies have ended. */
static uint64_t
close_wait_due(const struct conn *conn)
{
	const struct backlog *backlog = conn->backlog;
	uint64_t timeout = conn->holder->timeout;

	if (!conn->holder->bound || conn->record->closing || conn->holder->socket->peer_events ||
	    backlog->blocked || !sendq_empty(&backlog->sendq))
		return NEVER;
	return record_idle_at(conn->tcp, conn->record,
			      conn->record->owed > 0 ? timeout : timeout / ANSWERED_DIVISOR);
}

uint64_t
tcp_close_due(const struct conn *conn)
{
	if (conn->record->state == FIN_WAIT_2)
		return fin_wait_due(conn);
	return conn->record->state == CLOSE_WAIT ? close_wait_due(conn) : NEVER;
}

void
tcp_close_if_due(struct conn *conn)
{
	struct record *record = conn->record;
	const struct backlog *backlog = conn->backlog;

	if (record_ended(record))
		return;
	if (!conn->holder->bound && sendq_empty(&backlog->sendq) &&
	    (backlog->lost_data || !record_synchronized(record) || !conn_closing(conn))) {
		tcp_reset(conn, 0);
	} else if (tcp_close_due(conn) <= conn_now(conn)) {
		if (record->state == CLOSE_WAIT)
			record->closing = true;
		else
			tcp_reset(conn, -ETIMEDOUT);
	}
}

void
tcp_holder_unbind(struct tcp *tcp, struct holder *holder)
{
	struct backlog *backlog;

	holder->bound = false;
	TAILQ_FOREACH(backlog, &holder->busy, busy_link) {
		backlog->lost_data |= backlog->held != NULL || backlog->assembly.prefix_len > 0;
		tcp_receive_discard(tcp, backlog);
		tcp_wake(tcp, backlog->record);
	}
	holder_arm(tcp, holder, tcp->netif->now);
}

void
tcp_holder_release(struct tcp *tcp, struct holder *holder)
{
	struct backlog *backlog;

	TAILQ_FOREACH(backlog, &holder->busy, busy_link) {
		if (backlog->conn != NULL)
			header_absorb(backlog->conn);
		if (sendq_empty(&backlog->sendq))
			continue;
		tcp_sendq_fail(&backlog->sendq, -ECANCELED);
		backlog->lost_data = true;
		tcp_wake(tcp, backlog->record);
	}
	holder->socket->state = NULL;
	holder->socket = NULL;
}
