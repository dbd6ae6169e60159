/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * All of a connection's deadlines share the one timer in its backlog:
 *
 *   ack_at         a header is processed and acknowledged
 *   retransmit_at  runs while the peer owes an answer. Its first few expiries are quick probes
 *                  (RFC 8985); later ones are timeouts (RFC 6298), and count towards giving up.
 *                  With nothing that can be sent again, it sends window or keep-alive probes.
 *   closing        see tcp_close_due()
 *   stale          out-of-order data from a silent peer is dropped
 *   quiet          the connection leaves the active set
 *
 * Dormant connections have no timer. Their holder's runs keep-alive and polls the socket for room.
 */
#ifndef UMSG_TCP_TIMEOUTS_H
#define UMSG_TCP_TIMEOUTS_H

#include "tcp/state.h"

/* Starts retransmit_at from now. */
void tcp_timeout_restart(struct conn *conn);

/* The peer now owes an answer, unless it did already. */
static inline void
timeout_start(struct conn *conn)
{
	if (conn->backlog->retransmit_at == NEVER) {
		conn->backlog->silent_since = conn_now(conn);
		tcp_timeout_restart(conn);
	}
}

/* Brings retransmit_at forward to `delay` from now. */
void tcp_timeout_hasten(struct conn *conn, uint64_t delay);

/* The peer has taken more data, or can. */
void tcp_timeout_progress(struct conn *conn);

/* The peer is alive, though nothing has moved. */
void tcp_timeout_answered(struct conn *conn);

uint64_t tcp_keepalive_due(const struct tcp *tcp, const struct record *record);

/* The earliest deadline, apart from keep-alive and leaving the active set. */
uint64_t tcp_deadline(const struct conn *conn);

/* Acts on the deadlines that have passed. What that leaves to be sent is for tcp_transmit(). */
void tcp_timeouts_run(struct conn *conn);

#endif
