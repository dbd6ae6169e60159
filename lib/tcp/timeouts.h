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
 * This module says when they fall; step.c acts on them.
 * Dormant connections have no timer. Their holder's runs keep-alive.
 */
#ifndef UMSG_TCP_TIMEOUTS_H
#define UMSG_TCP_TIMEOUTS_H

#include "tcp/state.h"

#define QUICK_PROBES 3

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
uint64_t tcp_stale_due(const struct conn *conn);

/* When a half-closed connection is next to be closed by the engine, or NEVER. */
uint64_t tcp_close_due(const struct conn *conn);

/* The earliest deadline, apart from keep-alive and leaving the active set. */
uint64_t tcp_deadline(const struct conn *conn);

/* Whether there is something in flight that the peer would take. */
static inline bool
conn_can_resend(const struct conn *conn)
{
	uint32_t flight = conn_flight(conn);

	return flight > 0 &&
	       (conn->record->snd_wnd > 0 || (flight == 1 && record_fin_in_flight(conn->record)));
}

#endif
