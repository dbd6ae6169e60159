/* SPDX-License-Identifier: BSD-3-Clause */
/* The receiving side when it is not the splinter's simple case, and the receive window. */
#ifndef UMSG_TCP_RECEIVE_H
#define UMSG_TCP_RECEIVE_H

#include "tcp/state.h"

/* Takes bytes that start at rcv_nxt and lie in the window. */
void tcp_receive_in_order(struct conn *conn, const uint8_t *data, uint32_t len);

/* Takes bytes that start after rcv_nxt and lie in the window. */
void tcp_receive_out_of_order(struct conn *conn, uint32_t seq, const uint8_t *data, uint32_t len);

/* Gives the socket the data and events that it is owed. Returns whether it took any. */
bool tcp_receive_drain(struct conn *conn);

/* As proto_ops.evict. It resets the connection, so it is patient. */
bool tcp_receive_evict(struct proto *proto, struct arrival *arrival, uint64_t waited);

/* Forgets all that the socket is owed. */
void tcp_receive_discard(struct backlog *backlog);

/* Moves the edge of the window as far as can be honoured. */
void tcp_receive_renew_window(struct conn *conn);

/* The window to advertise, in bytes. */
static inline uint32_t
receive_window(struct conn *conn)
{
	const struct record *record = conn->record;

	if (unlikely(conn->backlog->overrun))
		return 0;
	if (unlikely(record->rcv_edge - record->rcv_nxt <= conn->renew_window))
		tcp_receive_renew_window(conn);
	return record->rcv_edge - record->rcv_nxt;
}

#endif
