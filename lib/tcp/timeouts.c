/* SPDX-License-Identifier: BSD-3-Clause */
#include "tcp/timeouts.h"

#include "tcp/table.h"

#define PROBE_SLACK (2 * TCP_HEADER_DEADLINE)
#define DELAYED_ACK_SLACK (50 * MILLISECOND)
#define RTO_MIN (200 * MILLISECOND)
#define RTO_INITIAL (250 * MILLISECOND)
#define BACKOFF_MAX 10
/* Backing off stops where it would leave fewer tries than this in the socket's timeout. */
#define TRIES_PER_TIMEOUT 8
#define TRY_INTERVAL_MIN (10 * MILLISECOND)
/* Linux answers at most one empty probe in 500 ms. */
#define EMPTY_PROBE_INTERVAL_MIN (300 * MILLISECOND)
/* How long the peer's FIN is awaited once the socket has gone. */
#define ORPHAN_SPAN (60 * SECOND)
/* A half-closed client that has had its replies waits this fraction of the timeout for more. */
#define ANSWERED_DIVISOR 5

static uint64_t
interval(const struct conn *conn)
{
	const struct record *record = conn->record;
	unsigned int attempts = conn->backlog->attempts;
	/* On a steady path the variation comes to nothing, and the peer may still delay its ACK. */
	uint64_t measured = record->srtt + RTE_MAX(4 * (uint64_t)conn->cc.rttvar, record->srtt / 2);
	uint64_t rto = RTE_MAX(measured, record->srtt != 0 ? RTO_MIN : RTO_INITIAL);

	if (likely(record_synchronized(record))) {
		if (likely(attempts < QUICK_PROBES)) {
			uint64_t probe = (2 * (uint64_t)record->srtt + PROBE_SLACK) << attempts;

			if (record->srtt == 0 ||
			    (record->slow_acks && attempts == 0 && conn_flight(conn) <= conn->mss))
				probe += DELAYED_ACK_SLACK;
			return RTE_MIN(probe, rto);
		}
		attempts -= QUICK_PROBES;
	}

	uint64_t ceiling = RTE_MAX(conn->holder->timeout / TRIES_PER_TIMEOUT, TRY_INTERVAL_MIN);

	rto = RTE_MIN(rto << RTE_MIN(attempts, (unsigned int)BACKOFF_MAX), ceiling);
	if (record_synchronized(record) && !conn_can_resend(conn))
		rto = RTE_MAX(rto, EMPTY_PROBE_INTERVAL_MIN);
	return RTE_MAX(rto, measured);
}

void
tcp_timeout_restart(struct conn *conn)
{
	struct backlog *backlog = conn->backlog;

	backlog->retransmit_at = conn_now(conn) + interval(conn);
	backlog_arm(conn->tcp, backlog, backlog->retransmit_at);
}

void
tcp_timeout_hasten(struct conn *conn, uint64_t delay)
{
	struct backlog *backlog = conn->backlog;

	if (backlog->retransmit_at == NEVER)
		return;
	backlog->retransmit_at = RTE_MIN(backlog->retransmit_at, conn_now(conn) + delay);
	backlog_arm(conn->tcp, backlog, backlog->retransmit_at);
}

void
tcp_timeout_progress(struct conn *conn)
{
	struct backlog *backlog = conn->backlog;

	backlog->attempts = 0;
	backlog->unanswered = 0;
	backlog->retransmit_at = NEVER;
	if (conn_flight(conn) > 0)
		timeout_start(conn);
}

void
tcp_timeout_answered(struct conn *conn)
{
	struct backlog *backlog = conn->backlog;

	if (conn_flight(conn) == 0 && !sendq_ready(&backlog->sendq)) {
		tcp_timeout_progress(conn);
	} else if (conn->holder->socket != NULL) {
		backlog->unanswered = 0;
		backlog->silent_since = conn_now(conn);
	}
}

uint64_t
tcp_keepalive_due(const struct tcp *tcp, const struct record *record)
{
	const struct holder *holder = record_holder(tcp, record);

	if (!holder->bound || holder->socket->keepalive == 0 || !record_synchronized(record) ||
	    record_ended(record))
		return NEVER;
	return record_idle_at(tcp, record, holder->socket->keepalive);
}

uint64_t
tcp_stale_due(const struct conn *conn)
{
	const struct rte_mbuf *last = conn->backlog->held.last;

	if (last == NULL || seq_before(held_start(last), conn->record->rcv_nxt))
		return NEVER;
	return record_idle_at(conn->tcp, conn->record, conn->holder->timeout);
}

static uint64_t
fin_wait_due(const struct conn *conn)
{
	const struct holder *holder = conn->holder;
	bool key_wanted = table_newest(conn->tcp, conn->record->entry.key) != conn->record;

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
	    backlog_blocked(backlog) || !sendq_empty(&backlog->sendq))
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

uint64_t
tcp_deadline(const struct conn *conn)
{
	uint64_t sending = RTE_MIN(conn->backlog->ack_at, conn->backlog->retransmit_at);
	uint64_t closing = tcp_close_due(conn);
	uint64_t stale = tcp_stale_due(conn);

	closing = RTE_MIN(closing, stale);
	return RTE_MIN(sending, closing);
}
