/* SPDX-License-Identifier: BSD-3-Clause */
#include "tcp/step.h"

#include <errno.h>

#include "tcp/active.h"
#include "tcp/close.h"
#include "tcp/headers.h"
#include "tcp/open.h"
#include "tcp/output.h"
#include "tcp/receive.h"
#include "tcp/recovery.h"
#include "tcp/stream.h"
#include "tcp/table.h"
#include "tcp/timeouts.h"
#include "tcp/withheld.h"

/* Most timers, and most connections with output, that one step sees to. */
#define STEP_BURST 64
/* Silence alone proves nothing, as it may be this engine that stood still. */
#define UNANSWERED_MIN 3
#define QUIET_ROUND_TRIPS 2
/* How long a connection stays active for the sake of the round trip that it is timing. */
#define TIMING_KEPT (2 * SECOND)

/* Closes or resets the connection if the engine, and not the application, has to. */
static void
close_if_due(struct conn *conn)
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

/* Sees to a connection that is opening or closing. It may free it. */
static bool
serve_unsettled(struct conn *conn)
{
	struct backlog *backlog = conn->backlog;

	close_if_due(conn);
	if (conn->record->state == QUEUED)
		tcp_connect_queued(conn);
	if (backlog->events != 0 && !backlog_blocked(backlog))
		tcp_receive_drain(conn);

	bool frames_left = tcp_transmit(conn);
	uint64_t due = tcp_close_due(conn);

	if (record_ended(conn->record) && conn->work.list == NULL && !backlog_blocked(backlog))
		tcp_retire(conn);
	else if (due != NEVER)
		backlog_arm(conn->tcp, backlog, due);
	return frames_left;
}

/* Returns false if frames ran out. */
static bool
serve(struct conn *conn)
{
	if (likely(conn->record->state == ESTABLISHED && conn->holder->bound))
		return tcp_transmit(conn);
	return serve_unsettled(conn);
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
			netif_doubt(conn->tcp->netif, key_peer(conn->record->entry.key).host);
		backlog->unanswered += backlog->unanswered < UNANSWERED_MIN;
	}
	backlog->attempts += backlog->attempts < UINT8_MAX;
	if (!synchronized)
		backlog->syn_due = true;
	else if (!conn_can_resend(conn))
		conn->probe_due = true;
	else if (quick)
		tcp_probe_loss(conn);
	else
		tcp_collapse(conn);
	tcp_timeout_restart(conn);
	if (backlog->unanswered >= UNANSWERED_MIN && give_up_at > conn_now(conn) &&
	    conn_can_resend(conn))
		tcp_timeout_hasten(conn, give_up_at - conn_now(conn));
}

/* Acts on the deadlines that have passed. What that leaves to be sent is for tcp_transmit(). */
static void
meet_deadlines(struct conn *conn)
{
	struct backlog *backlog = conn->backlog;
	uint64_t now = conn_now(conn);

	header_absorb(conn);
	if (backlog->ack_at <= now) {
		work_move(&conn->header.work, NULL);
		conn->replies = false;
	}
	if (tcp_stale_due(conn) <= now)
		tcp_stream_drop_unordered(conn);
	if (backlog->retransmit_at == NEVER && tcp_keepalive_due(conn->tcp, conn->record) <= now) {
		backlog->silent_since = now;
		backlog->attempts = QUICK_PROBES;
		backlog->retransmit_at = now;
	}
	if (backlog->retransmit_at > now)
		return;
	if (conn->sacked.count > 0 && !conn->cc.recovering && conn_can_resend(conn))
		tcp_recover(conn);
	else
		retransmit(conn);
}

static void
expire(struct tcp *tcp, struct backlog *backlog)
{
	struct conn *conn = backlog->conn;
	uint64_t now = tcp->netif->now;

	if (conn == NULL)
		conn = tcp_activate(tcp, backlog->record);
	meet_deadlines(conn);
	serve(conn);
	if (conn->record == NULL)
		return;

	/* On a long path, a busy connection is silent for a round trip at a time. */
	uint64_t quiet_at =
		conn->used_at +
		RTE_MAX(TCP_QUIET_TIME, QUIET_ROUND_TRIPS * (uint64_t)conn->record->srtt);
	bool timing = conn->cc.timed_at != NEVER && now - conn->cc.timed_at < TIMING_KEPT;

	if (now >= quiet_at && conn->work.list == NULL && !conn->cc.recovering && !timing) {
		tcp_deactivate(conn);
		return;
	}

	uint64_t due = tcp_deadline(conn);

	/* What is overdue is waiting for frames, on the ready list. */
	due = RTE_MIN(due, quiet_at > now ? quiet_at : now + TCP_QUIET_TIME);
	backlog_arm(tcp, backlog, RTE_MAX(due, now + 1));
}

static void
run_timers(struct tcp *tcp)
{
	uint64_t now = tcp->netif->now;

	for (unsigned int i = 0; i < STEP_BURST && timers_next(&tcp->holder_timers) <= now; i++) {
		struct timer *timer = timers_expire(&tcp->holder_timers, now);

		tcp_wake_dormant(tcp, container_of(timer, struct holder, timer));
	}
	for (unsigned int i = 0; i < STEP_BURST && timers_next(&tcp->backlog_timers) <= now; i++) {
		struct timer *timer = timers_expire(&tcp->backlog_timers, now);

		expire(tcp, container_of(timer, struct backlog, timer));
	}
}

void
tcp_step(struct proto *proto, bool idle)
{
	struct tcp *tcp = tcp_of(proto);

	if (idle)
		tcp_headers_process(&tcp->headers);
	run_timers(tcp);

	const struct work *last = TAILQ_LAST(&proto->ready, worklist);

	for (unsigned int i = 0; i < STEP_BURST && !TAILQ_EMPTY(&proto->ready); i++) {
		struct conn *conn = container_of(TAILQ_FIRST(&proto->ready), struct conn, work);

		if (!serve(conn) || &conn->work == last)
			break;
	}

	uint64_t due = tcp->time_wait.first != 0 ? tcp_time_wait_expire(tcp) : NEVER;

	if (unlikely(tcp->withheld.first != NULL)) {
		uint64_t check_at = tcp_withheld_report(tcp);

		due = RTE_MIN(due, check_at);
	}
	due = RTE_MIN(due, timers_next(&tcp->backlog_timers));
	due = RTE_MIN(due, timers_next(&tcp->holder_timers));
	proto->due = TAILQ_EMPTY(&proto->ready) && TAILQ_EMPTY(&tcp->headers) ? due : 0;
}
