/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening connections, from either side. */
#ifndef UMSG_TCP_OPEN_H
#define UMSG_TCP_OPEN_H

#include "tcp/state.h"

/* Starts an active open, or queues it behind an earlier connection. The table must have room. */
struct conn *tcp_connect(struct tcp *tcp, struct socket *socket, uint64_t key);

/* Starts a QUEUED connection if all earlier ones with its key have ended. */
void tcp_connect_queued(struct conn *conn);

/* Makes an unfinished opening an active one, whichever side began it. */
void tcp_claim_opening(struct conn *conn);

/* Goes to SYN_SENT, knowing nothing of the peer. */
void tcp_syn_send(struct conn *conn);

/* Makes the SYN_RECEIVED connection that answers `syn` from `iss`. The table must have room. */
struct conn *tcp_accept(struct tcp *tcp, struct socket *socket, const struct segment *syn,
			uint32_t iss);

void tcp_syn_sent_input(struct conn *conn, const struct segment *segment);

/* `segment` has acknowledged our SYN. */
void tcp_established(struct conn *conn, const struct segment *segment);

static inline void
conn_set_iss(struct conn *conn, uint32_t iss)
{
	conn->record->snd_una = iss;
	conn->backlog->snd_nxt = iss + 1;
}

#endif
