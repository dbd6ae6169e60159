/* SPDX-License-Identifier: BSD-3-Clause */
#include "tcp/timeouts.h"

#include <errno.h>

#include "tcp/close.h"
#include "tcp/headers.h"
#include "tcp/held.h"
#include "tcp/recovery.h"
#include "tcp/table.h"

#define QUICK_PROBES 3
#define PROBE_SLACK (2 * TCP_HEADER_DEADLINE)
#define DELAYED_ACK_SLACK (50 * MILLISECOND)
#define RTO_MIN (200 * MILLISECOND)
#define RTO_INITIAL (250 * MILLISECOND)
#define BACKOFF_MAX 10
/* Backing off stops where it would leave fewer tries than this in the socket's timeout. */
#define TRIES_PER_TIMEOUT 8
#define TRY_INTERVAL_MIN (10 * MILLISECOND)
/* Silence alone proves nothing, as it may be this engine that stood still. */
#define UNANSWERED_MIN 3
/* Linux answers at most one empty probe in 500 ms. */
#define EMPTY_PROBE_INTERVAL_MIN (300 * MILLISECOND)

/* Whether there is something in flight that the peer would take. */
static bool
can_resend(const struct conn *conn)
{
	uint32_t flight = conn_flight(conn);

	return flight > 0 &&
	       (conn->record->snd_wnd > 0 || (flight == 1 && record_fin_in_flight(conn->record)));
}

static uint64_t
interval(const struct conn *conn)
{
	const struct record *record = conn->record;
	unsigned int attempts = conn->backlog->attempts;
	uint64_t measured = record->srtt + 4 * (uint64_t)conn->cc.rttvar;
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
	if (record_synchronized(record) && !can_resend(conn))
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

static uint64_t
stale_due(const struct conn *conn)
{
	const struct rte_mbuf *last = conn->backlog->held_last;

	if (last == NULL || seq_before(held_start(last), conn->record->rcv_nxt))
		return NEVER;
	return record_idle_at(conn->tcp, conn->record, conn->holder->timeout);
}

uint64_t
tcp_deadline(const struct conn *conn)
{
	uint64_t sending = RTE_MIN(conn->backlog->ack_at, conn->backlog->retransmit_at);
	uint64_t closing = tcp_close_due(conn);
	uint64_t stale = stale_due(conn);

	closing = RTE_MIN(closing, stale);
	return RTE_MIN(sending, closing);
}

static void
retransmit(struct conn *conn)
{
	struct backlog *backlog = conn->backlog;
	bool synchronized = record_synchronized(conn->record);
	bool quick = synchronized && backlog->attempts < QUICK_PROBES;
	uint64_t give_up_at = backlog->silent_since + conn->holder->timeout;

	if (backlog->unanswered >= UNANSWERED_MIN && conn_now(conn) >= give_up_at) {
		if (synchronized)
			tcp_reset(conn, -ETIMEDOUT);
		else
			tcp_end(conn, -ETIMEDOUT);
		return;
	}
	if (!quick) {
		if (backlog->unanswered > 0)
			netif_doubt(conn->tcp->netif, key_peer(conn->record->key).ip);
		backlog->unanswered += backlog->unanswered < UNANSWERED_MIN;
	}
	backlog->attempts += backlog->attempts < UINT8_MAX;
	if (!synchronized)
		backlog->syn_due = true;
	else if (!can_resend(conn))
		conn->probe_due = true;
	else if (quick)
		tcp_probe_loss(conn);
	else
		tcp_collapse(conn);
	tcp_timeout_restart(conn);
	if (backlog->unanswered >= UNANSWERED_MIN && give_up_at > conn_now(conn) &&
	    can_resend(conn))
		tcp_timeout_hasten(conn, give_up_at - conn_now(conn));
}

void
tcp_timeouts_run(struct conn *conn)
{
	struct backlog *backlog = conn->backlog;
	uint64_t now = conn_now(conn);

	header_absorb(conn);
	if (backlog->ack_at <= now) {
		header_dequeue(conn);
		conn->replies = false;
	}
	if (stale_due(conn) <= now)
		tcp_held_drop_unordered(conn->tcp, backlog);
	if (backlog->retransmit_at == NEVER && tcp_keepalive_due(conn->tcp, conn->record) <= now) {
		backlog->silent_since = now;
		backlog->attempts = QUICK_PROBES;
		backlog->retransmit_at = now;
	}
	if (backlog->retransmit_at > now)
		return;
	if (conn->sacked.count > 0 && !conn->cc.recovering && can_resend(conn))
		tcp_recover(conn);
	else
		retransmit(conn);
}
