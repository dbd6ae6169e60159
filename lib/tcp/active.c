/* SPDX-License-Identifier: BSD-3-Clause */
#include "tcp/active.h"

#include "tcp/headers.h"
#include "tcp/recovery.h"
#include "tcp/table.h"
#include "tcp/timeouts.h"

#define EVICTION_SAMPLE 8
#define UNROUTED_RETRY (10 * MILLISECOND)
/* A socket with a million connections closes or probes them at this pace. */
#define WAKE_BURST 32
#define WAKE_INTERVAL (100 * MICROSECOND)

static struct backlog *
backlog_of(struct tcp *tcp, struct record *record)
{
	if (record->backlog != NULL)
		return record->backlog;

	struct holder *holder = record_holder(tcp, record);
	struct backlog *backlog = slab_take(&tcp->backlogs);

	*backlog = (struct backlog){
		.record = record,
		.holder = holder,
		.sendq.prefix_len =
			holder->socket != NULL && holder->socket->unframed ? 0 : PREFIX_LEN,
		.retransmit_at = NEVER,
		.snd_nxt = record->snd_una,
		.ack_at = NEVER,
	};
	tcp_list_remove(tcp, &holder->dormant, record);
	TAILQ_INSERT_TAIL(&holder->busy, backlog, busy_link);
	holder->backlogs++;
	record->backlog = backlog;
	return backlog;
}

static void
free_backlog(struct tcp *tcp, struct backlog *backlog)
{
	timer_stop(&tcp->backlog_timers, &backlog->timer);
	TAILQ_REMOVE(&backlog->holder->busy, backlog, busy_link);
	backlog->holder->backlogs--;
	backlog->record->backlog = NULL;
	slab_give(&tcp->backlogs, backlog);
}

static void
free_conn(struct conn *conn)
{
	struct tcp *tcp = conn->tcp;

	work_move(&conn->header.work, NULL);
	work_move(&conn->work, NULL);
	conn->backlog->conn = NULL;
	conn->record = NULL;
	slab_give(&tcp->conns, conn);
	tcp->count.active = tcp->proto.active = tcp->conns.used;
}

/* The least recently used of a few, which spares the fast path a list to keep in order. */
static void
evict(struct tcp *tcp)
{
	struct conn *conns = tcp->conns.objects;
	struct conn *victim = &conns[tcp->eviction_hand];

	for (unsigned int i = 0; i < EVICTION_SAMPLE; i++) {
		if (++tcp->eviction_hand == tcp->conns.capacity)
			tcp->eviction_hand = 0;
		if (conns[tcp->eviction_hand].used_at < victim->used_at)
			victim = &conns[tcp->eviction_hand];
	}
	tcp->count.evictions++;
	tcp_deactivate(victim);
}

struct conn *
tcp_activate_slowly(struct tcp *tcp, struct record *record)
{
	struct backlog *backlog = backlog_of(tcp, record);

	if (slab_full(&tcp->conns))
		evict(tcp);

	struct conn *conn = slab_take(&tcp->conns);

	memset(conn, 0, offsetof(struct conn, sacked));
	conn->sacked.count = 0;
	conn->received.count = 0;
	conn->tcp = tcp;
	conn->record = record;
	conn->backlog = backlog;
	conn->holder = backlog->holder;
	conn->used_at = tcp->netif->now;
	conn->ts_offset = tcp_timestamp_offset(tcp, record->entry.key);
	conn->snd_wl1 = record->rcv_nxt;
	conn->last_ack = record->rcv_nxt;
	conn->renew_window = UINT32_MAX;
	tcp_set_mss(conn);
	tcp_congestion_init(conn);
	backlog->conn = conn;
	backlog_arm(tcp, backlog, conn->used_at + TCP_QUIET_TIME);
	if (backlog->output_due)
		conn_want_output(conn);
	backlog->output_due = false;
	tcp->count.activations++;
	tcp->count.active = tcp->proto.active = tcp->conns.used;
	return conn;
}

void
tcp_wake(struct tcp *tcp, struct record *record)
{
	struct backlog *backlog = backlog_of(tcp, record);

	if (backlog->conn != NULL) {
		conn_want_output(backlog->conn);
	} else {
		backlog->output_due = true;
		backlog_arm(tcp, backlog, tcp->netif->now);
	}
}

/* Whether a connection with no deadline still needs its backlog. */
static bool
has_work(const struct backlog *backlog)
{
	const struct record *record = backlog->record;

	return !sendq_empty(&backlog->sendq) || backlog->snd_nxt != record->snd_una ||
	       backlog_blocked(backlog) || backlog->held.first != NULL ||
	       backlog->assembly.prefix_len > 0 || !record_synchronized(record) ||
	       record->state == TIME_WAIT;
}

static uint64_t
next_dormant_due(const struct tcp *tcp, const struct holder *holder)
{
	const struct record *oldest = record_at(tcp, holder->dormant.first);

	if (oldest == NULL)
		return NEVER;
	return holder->bound ? tcp_keepalive_due(tcp, oldest) : tcp->netif->now;
}

void
tcp_deactivate(struct conn *conn)
{
	struct tcp *tcp = conn->tcp;
	struct record *record = conn->record;
	struct backlog *backlog = conn->backlog;
	struct holder *holder = conn->holder;

	header_absorb(conn);

	uint64_t due = tcp_deadline(conn);

	backlog->output_due = conn->work.list != NULL;
	if (backlog->output_due)
		due = RTE_MIN(due,
			      conn_now(conn) +
				      (conn->work.list == &tcp->proto.ready ? 0 : UNROUTED_RETRY));
	free_conn(conn);
	tcp->count.deactivations++;
	if (due == NEVER && !has_work(backlog)) {
		free_backlog(tcp, backlog);
		tcp_list_append(tcp, &holder->dormant, record);
		due = holder->bound ? tcp_keepalive_due(tcp, record) : tcp->netif->now;
		if (due != NEVER)
			proto_arm(&tcp->proto, &tcp->holder_timers, &holder->timer, due);
		return;
	}
	if (backlog->retransmit_at == NEVER)
		due = RTE_MIN(due, tcp_keepalive_due(tcp, record));
	timer_stop(&tcp->backlog_timers, &backlog->timer);
	if (due != NEVER)
		backlog_arm(tcp, backlog, due);
}

void
tcp_retire(struct conn *conn)
{
	struct tcp *tcp = conn->tcp;
	struct record *record = conn->record;

	free_conn(conn);
	free_backlog(tcp, record->backlog);
	tcp_table_retire(tcp, record);
}

void
tcp_wake_dormant(struct tcp *tcp, struct holder *holder)
{
	uint64_t now = tcp->netif->now;

	for (unsigned int i = 0; i < WAKE_BURST && next_dormant_due(tcp, holder) <= now; i++)
		tcp_wake(tcp, record_at(tcp, holder->dormant.first));

	uint64_t due = next_dormant_due(tcp, holder);

	if (due != NEVER)
		proto_arm(&tcp->proto, &tcp->holder_timers, &holder->timer,
			  RTE_MAX(due, now + WAKE_INTERVAL));
}
