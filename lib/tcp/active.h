/* SPDX-License-Identifier: BSD-3-Clause */
/* Moving connections between dormant, suspended and active. */
#ifndef UMSG_TCP_ACTIVE_H
#define UMSG_TCP_ACTIVE_H

#include "tcp/state.h"

struct conn *tcp_activate_slowly(struct tcp *tcp, struct record *record);

/* Returns a record's conn, taking that of another connection if need be. */
static inline struct conn *
tcp_activate(struct tcp *tcp, struct record *record)
{
	struct backlog *backlog = record->backlog;

	if (unlikely(backlog == NULL || backlog->conn == NULL))
		return tcp_activate_slowly(tcp, record);
	backlog->conn->used_at = tcp->netif->now;
	return backlog->conn;
}

/* Has a connection looked at soon, without activating it now. */
void tcp_wake(struct tcp *tcp, struct record *record);

/* Frees the conn, and the backlog unless there is work in it. Nothing is sent. */
void tcp_deactivate(struct conn *conn);

/* Lets go of a connection that has ended and owes its socket nothing. */
void tcp_retire(struct conn *conn);

/* Wakes some of a holder's dormant connections that are to be closed or probed. */
void tcp_wake_dormant(struct tcp *tcp, struct holder *holder);

#endif
