/* SPDX-License-Identifier: BSD-3-Clause */
#include "tcp/receive.h"

#include <errno.h>

#include "tcp/active.h"
#include "tcp/close.h"
#include "tcp/held.h"
#include "tcp/stream.h"
#include "tcp/table.h"

#define WINDOW_MIN_SEGMENTS 4
#define POLL_MIN (2 * MICROSECOND)
#define POLL_MAX MILLISECOND
/* One poll tries this many connections, and stops early after a few that find no room. */
#define POLL_BURST 64
#define POLL_FAILURES 4

void
tcp_receive_renew_window(struct conn *conn)
{
	struct record *record = conn->record;
	struct holder *holder = conn->holder;
	const struct assembly *assembly = &conn->backlog->assembly;

	if (conn->backlog->blocked || !holder->bound)
		return;

	/* Anyone can send SYNs, so they take nothing from connections that have opened. */
	uint32_t sharers = holder->backlogs - (record_synchronized(record) ? holder->half_open : 0);
	/* Whatever room() says, the socket may fill, and then the whole window has to be held. */
	uint64_t window = RTE_MIN(holder->socket->ops->room(holder->socket),
				  (uint64_t)tcp_held_allowance(conn->tcp, holder)) /
			  sharers;

	window = RTE_MAX(window, (uint64_t)WINDOW_MIN_SEGMENTS * conn->mss);
	if (assembly->reserved)
		window += assembly->arrival.len - assembly->filled;
	window = RTE_MIN(window,
			 record->scaled && record_synchronized(record) ? WINDOW_MAX : UINT16_MAX);
	record->rcv_edge = seq_max(record->rcv_edge, record->rcv_nxt + window);
	/* The first window of a long message is small, and must grow once it has its buffer. */
	conn->renew_window =
		window < WINDOW_MAX ? window - RTE_MIN(window, conn->mss) : window - window / 8;
}

static void
set_blocked(struct tcp *tcp, struct backlog *backlog, bool blocked)
{
	struct holder *holder = backlog->holder;

	if (backlog->blocked == blocked)
		return;
	backlog->blocked = blocked;
	if (!blocked) {
		TAILQ_REMOVE(&holder->blocked, backlog, blocked_link);
		return;
	}
	backlog->blocked_since = tcp->netif->now;
	if (TAILQ_EMPTY(&holder->blocked)) {
		holder->poll_interval = POLL_MIN;
		holder->poll_at = tcp->netif->now + POLL_MIN;
		holder_arm(tcp, holder, holder->poll_at);
	}
	TAILQ_INSERT_TAIL(&holder->blocked, backlog, blocked_link);
}

void
tcp_receive_discard(struct tcp *tcp, struct backlog *backlog)
{
	tcp_stream_abandon(backlog);
	tcp_held_drop_all(tcp, backlog);
	backlog->events = 0;
	set_blocked(tcp, backlog, false);
}

/* Whether an earlier connection with this peer has yet to finish delivering to this socket. */
static bool
behind_another(struct conn *conn)
{
	struct record *record = conn->record;

	if (!record->follows)
		return false;
	for (const struct record *older = table_older(conn->tcp, record); older != NULL;
	     older = table_older(conn->tcp, older)) {
		const struct backlog *backlog = older->backlog;

		if (backlog != NULL && backlog->holder == conn->holder &&
		    (backlog->blocked || backlog->events != 0))
			return true;
	}
	record->follows = false;
	return false;
}

static bool
drain_event(struct conn *conn, enum peer_event event, int status)
{
	struct socket *socket = conn->holder->socket;

	if ((conn->backlog->events & 1 << event) == 0)
		return true;
	if (socket->peer_events &&
	    !socket->ops->event(socket, key_peer(conn->record->key), event, status))
		return false;
	conn->backlog->events &= ~(1 << event);
	return true;
}

static bool
drain_data(struct conn *conn)
{
	struct backlog *backlog = conn->backlog;
	const struct rte_mbuf *block;

	if (stream_stuck(conn))
		tcp_stream_feed(conn, backlog->assembly.prefix, 0);
	while ((block = backlog->held) != NULL &&
	       seq_before(held_start(block), conn->record->rcv_nxt)) {
		uint32_t len = block->data_len;
		uint32_t taken = tcp_stream_feed(conn, rte_pktmbuf_mtod(block, uint8_t *), len);

		tcp_held_consume(conn, taken);
		if (taken < len)
			return false;
	}
	return !stream_stuck(conn);
}

/* Resets a connection whose next message will not be taken. */
static void
reject(struct conn *conn, int status)
{
	tcp_receive_discard(conn->tcp, conn->backlog);
	if (record_ended(conn->record)) {
		conn->backlog->status = status;
		conn_note_event(conn, PEER_RESET);
		conn_want_output(conn);
	} else {
		tcp_reset(conn, status);
	}
}

/* Whether what was dropped would now be delivered or held, if it came again. */
static bool
can_take_more(const struct conn *conn)
{
	const struct assembly *assembly = &conn->backlog->assembly;
	struct socket *socket = conn->holder->socket;
	uint64_t room = socket->ops->room(socket);
	bool needs_buffer = assembly->prefix_len == PREFIX_LEN;

	if (assembly->reserved)
		return true;
	return room >= (needs_buffer ? assembly->arrival.len : conn->mss) ||
	       (room > 0 && tcp_held_allowance(conn->tcp, conn->holder) > 0);
}

/* Returns whether nothing is left waiting. */
static bool
drain(struct conn *conn)
{
	struct backlog *backlog = conn->backlog;

	if (behind_another(conn) || !drain_event(conn, PEER_OPENED, 0))
		return false;
	if (!drain_data(conn)) {
		if (!stream_too_long(conn))
			return false;
		conn->tcp->count.messages_too_long++;
		reject(conn, -EMSGSIZE);
	}
	if (backlog->events == 0)
		return !backlog->overrun || can_take_more(conn);

	bool cut_short = backlog->assembly.prefix_len > 0;

	if (!drain_event(conn, PEER_CLOSED, cut_short ? -EBADMSG : 0))
		return false;
	conn->tcp->count.messages_cut_short += cut_short;
	tcp_stream_abandon(backlog);
	return drain_event(conn, PEER_RESET, backlog->status);
}

bool
tcp_receive_drain(struct conn *conn)
{
	struct backlog *backlog = conn->backlog;
	struct record *record = conn->record;
	uint64_t delivered = conn->tcp->count.messages_delivered;
	bool was_blocked = backlog->blocked;

	if (!conn->holder->bound)
		return false;

	bool drained = drain(conn);
	bool progress = drained || delivered != conn->tcp->count.messages_delivered;

	set_blocked(conn->tcp, backlog, !drained);
	if (progress)
		backlog->blocked_since = conn_now(conn);
	if (drained && was_blocked) {
		/* A peer that had no window is not to blame for its silence. */
		if (backlog->overrun || record->rcv_edge - record->rcv_nxt < conn->mss)
			backlog->assembly.progress_at = conn_now(conn);
		backlog->overrun = false;
		record->touched = tcp_tick(conn->tcp);
		conn->renew_window = UINT32_MAX;
		conn_want_output(conn);
		if (record_receiving(record))
			conn_want_ack(conn);
	}
	return progress;
}

void
tcp_receive_in_order(struct conn *conn, const uint8_t *data, uint32_t len)
{
	struct backlog *backlog = conn->backlog;
	struct record *record = conn->record;
	uint32_t taken = 0;

	conn->tcp->count.gaps_repaired += conn->received.count > 0;
	if (!backlog->blocked) {
		uint32_t gap =
			backlog->held != NULL ? held_start(backlog->held) - record->rcv_nxt : len;

		taken = tcp_stream_feed(conn, data, RTE_MIN(len, gap));
	}
	taken += tcp_held_insert(conn, record->rcv_nxt + taken, data + taken, len - taken);
	record->rcv_nxt = tcp_held_reach(backlog, record->rcv_nxt + taken);
	ranges_trim(&conn->received, record->rcv_nxt);
	if (taken < len) {
		conn->tcp->count.drop_no_room++;
		backlog->overrun = true;
		set_blocked(conn->tcp, backlog, true);
		conn_want_ack(conn);
	}
	if (!backlog->blocked || stream_too_long(conn))
		tcp_receive_drain(conn);
}

void
tcp_receive_out_of_order(struct conn *conn, uint32_t seq, const uint8_t *data, uint32_t len)
{
	struct range range = {seq, seq + len};

	if (ranges_missing(&conn->received, range) == 0) {
		conn->tcp->count.duplicates++;
		conn->duplicate = range;
	}

	uint32_t taken = tcp_held_insert(conn, seq, data, len);

	conn->tcp->count.out_of_order++;
	conn->tcp->count.drop_no_room += taken < len;
	if (taken > 0)
		conn->latest = ranges_add(&conn->received, (struct range){seq, seq + taken});
}

/* Frees the memory of one message whose sender has stopped in the middle of it. */
static bool
reject_stalled(struct tcp *tcp, struct holder *holder)
{
	for (unsigned int i = 0; i < POLL_BURST && !TAILQ_EMPTY(&holder->assembling); i++) {
		struct backlog *backlog = TAILQ_FIRST(&holder->assembling);

		if (!backlog->blocked &&
		    tcp->netif->now - backlog->assembly.progress_at >= holder->timeout) {
			tcp->count.messages_stalled++;
			reject(tcp_activate(tcp, backlog->record), -ETIMEDOUT);
			return true;
		}
		TAILQ_REMOVE(&holder->assembling, backlog, assembling_link);
		TAILQ_INSERT_TAIL(&holder->assembling, backlog, assembling_link);
	}
	return false;
}

void
tcp_receive_poll(struct tcp *tcp, struct holder *holder)
{
	uint64_t now = tcp->netif->now;
	unsigned int failures = 0;
	bool progress = false;
	bool starved = false;

	for (unsigned int i = 0;
	     i < POLL_BURST && failures < POLL_FAILURES && !TAILQ_EMPTY(&holder->blocked); i++) {
		struct backlog *backlog = TAILQ_FIRST(&holder->blocked);

		TAILQ_REMOVE(&holder->blocked, backlog, blocked_link);
		TAILQ_INSERT_TAIL(&holder->blocked, backlog, blocked_link);
		if (tcp_receive_drain(tcp_activate(tcp, backlog->record))) {
			progress = true;
		} else {
			starved |= now - backlog->blocked_since >= holder->timeout;
			failures += TAILQ_FIRST(&holder->blocked) == backlog ? POLL_FAILURES : 1;
		}
	}
	if (starved)
		progress |= reject_stalled(tcp, holder);
	holder->poll_interval = progress ? POLL_MIN : RTE_MIN(2 * holder->poll_interval, POLL_MAX);
	holder->poll_at = TAILQ_EMPTY(&holder->blocked) ? NEVER : now + holder->poll_interval;
}
