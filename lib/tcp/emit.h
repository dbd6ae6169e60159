/* SPDX-License-Identifier: BSD-3-Clause */
/* What all of a connection's segments have in common: the route, the frame and the header. */
#ifndef UMSG_TCP_EMIT_H
#define UMSG_TCP_EMIT_H

#include "tcp/receive.h"
#include "tcp/recovery.h"

enum outcome {
	FINISHED,
	MORE,
	NO_FRAME,
};

/* Returns 0, or the error of netif_route(). */
static inline int
conn_find_route(struct conn *conn)
{
	if (likely(route_fresh(conn->tcp->netif, &conn->route)))
		return 0;

	int error =
		netif_route(conn->tcp->netif, key_peer(conn->record->entry.key).host, &conn->route);

	if (error == 0)
		tcp_set_mss(conn);
	return error;
}

static inline struct rte_mbuf *
conn_new_frame(struct conn *conn)
{
	return ip_frame(conn->tcp->netif, &conn->route);
}

/* Adds what every segment of a connection carries. */
static __rte_always_inline void
conn_describe(struct conn *conn, struct segment *segment)
{
	const struct record *record = conn->record;
	bool scaled = record->scaled && (segment->flags & SYN) == 0;
	uint32_t window = receive_window(conn) >> (scaled ? WINDOW_SCALE : 0);

	segment->key = record->entry.key;
	segment->ack = record->rcv_nxt;
	segment->window = RTE_MIN(window, (uint32_t)UINT16_MAX);
	segment->ecn_flags |= conn->echo_marks ? ECE : 0;
	segment->timestamps = record->timestamps;
	segment->ts_value = tcp_tick(conn->tcp) + conn->ts_offset;
	segment->ts_echo = record->ts_recent;
}

static inline void
conn_note_sent(struct conn *conn, uint32_t segments)
{
	conn->last_ack = conn->record->rcv_nxt;
	conn->backlog->ack_at = NEVER;
	conn->tcp->count.segments_sent += segments;
}

/* Describes a segment whose data is in the frame and adds up to `sum`, and queues the frame. */
void tcp_emit(struct conn *conn, struct rte_mbuf *frame, struct segment *segment, uint32_t sum);

#endif
