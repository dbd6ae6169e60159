/* SPDX-License-Identifier: BSD-3-Clause */
#include "tcp/receive.h"

#include <errno.h>

#include "proto/delivery.h"
#include "tcp/active.h"
#include "tcp/close.h"
#include "tcp/stream.h"
#include "tcp/table.h"

#define WINDOW_MIN_SEGMENTS 4

/* How many more bytes a socket's connections may hold between them. */
static uint64_t
held_allowance(const struct conn *conn)
{
	return held_blocks_left(&conn->holder->held_share) * conn->tcp->netif->conf.mtu;
}

void
tcp_receive_renew_window(struct conn *conn)
{
	struct record *record = conn->record;
	struct holder *holder = conn->holder;
	const struct assembly *assembly = &conn->backlog->assembly;

	if (backlog_blocked(conn->backlog) || !holder->bound)
		return;

	/* Anyone can send SYNs, so they take nothing from connections that have opened. */
	uint32_t sharers = holder->backlogs - (record_synchronized(record) ? holder->half_open : 0);
	/* Whatever room() says, the socket may fill, and then the whole window has to be held. */
	uint64_t window =
		RTE_MIN(holder->socket->ops->room(holder->socket), held_allowance(conn)) / sharers;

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

/* A refused message has already put it in the socket's queue, with the length that it needs. */
static void
wait_for_room(struct conn *conn)
{
	if (!backlog_blocked(conn->backlog))
		socket_wait(conn->holder->socket, &conn->backlog->waiter, 0);
}

void
tcp_receive_discard(struct backlog *backlog)
{
	tcp_stream_abandon(backlog);
	held_drop_after(&backlog->held, &backlog->holder->held_share, NULL);
	if (backlog->conn != NULL)
		backlog->conn->received.count = 0;
	backlog->events = 0;
	socket_stop_waiting(&backlog->waiter);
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
		    (backlog_blocked(backlog) || backlog->events != 0))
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
	    !socket->ops->event(socket, key_peer(conn->record->entry.key), event, status))
		return socket_wait(socket, &conn->backlog->waiter, 0);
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
	while ((block = backlog->held.first) != NULL &&
	       seq_before(held_start(block), conn->record->rcv_nxt)) {
		uint32_t len = block->data_len;
		uint32_t taken = tcp_stream_feed(conn, rte_pktmbuf_mtod(block, uint8_t *), len);

		held_drop_before(&backlog->held, &conn->holder->held_share,
				 held_start(block) + taken);
		if (taken < len)
			return false;
	}
	return !stream_stuck(conn);
}

/* Resets a connection whose next message will not be taken. */
static void
reject(struct conn *conn, int status)
{
	tcp_receive_discard(conn->backlog);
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
	       (room > 0 && held_allowance(conn) > 0);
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
	bool was_blocked = backlog_blocked(backlog);

	if (!conn->holder->bound)
		return false;

	bool drained = drain(conn);
	bool progress = drained || delivered != conn->tcp->count.messages_delivered;

	if (drained)
		socket_stop_waiting(&backlog->waiter);
	else
		wait_for_room(conn);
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
	if (!backlog_blocked(backlog)) {
		uint32_t gap = backlog->held.first != NULL
				       ? held_start(backlog->held.first) - record->rcv_nxt
				       : len;

		taken = tcp_stream_feed(conn, data, RTE_MIN(len, gap));
	}
	taken += held_insert(&conn->backlog->held, &conn->holder->held_share,
			     record->rcv_nxt + taken, data + taken, len - taken);
	record->rcv_nxt = held_reach(&backlog->held, record->rcv_nxt + taken);
	ranges_trim(&conn->received, record->rcv_nxt);
	if (taken < len) {
		conn->tcp->count.drop_no_room++;
		backlog->overrun = true;
		wait_for_room(conn);
		conn_want_ack(conn);
	}
	if (!backlog_blocked(backlog) || stream_too_long(conn))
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

	uint32_t taken =
		held_insert(&conn->backlog->held, &conn->holder->held_share, seq, data, len);

	conn->tcp->count.out_of_order++;
	conn->tcp->count.drop_no_room += taken < len;
	if (taken > 0)
		conn->latest = ranges_add(&conn->received, (struct range){seq, seq + taken});
}

bool
tcp_receive_evict(struct proto *proto, struct arrival *arrival, uint64_t waited)
{
	struct backlog *backlog = container_of(arrival, struct backlog, assembly.arrival);
	struct tcp *tcp = tcp_of(proto);
	uint64_t timeout = backlog->holder->timeout;

	if (backlog_blocked(backlog) || waited < timeout ||
	    tcp->netif->now - backlog->assembly.progress_at < timeout)
		return false;
	tcp->count.messages_stalled++;
	reject(tcp_activate(tcp, backlog->record), -ETIMEDOUT);
	return true;
}
