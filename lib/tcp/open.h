/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening connections, from either side. */
#ifndef UMSG_TCP_OPEN_H
#define UMSG_TCP_OPEN_H

#include "tcp/state.h"

/* Starts an active open, or queues it behind an earlier connection. The table must have room. */
struct conn *tcp_connect(struct tcp *tcp, struct socket *socket, uint64_t key);

/* Starts a QUEUED connection if its turn has come. */
void tcp_connect_queued(struct conn *conn);

/* Makes an unfinished opening an active one, whichever side began it. */
void tcp_claim_opening(struct conn *conn);

/* Goes to SYN_SENT, knowing nothing of the peer. */
void tcp_syn_send(struct conn *conn);

/* Makes the SYN_RECEIVED connection that answers `syn` from `iss`. The table must have room. */
struct conn *tcp_accept(struct tcp *tcp, struct socket *socket, const struct segment *syn,
			uint32_t iss);

/* Takes a segment for a key that has no connection on the wire, or only a TIME-WAIT. */
void tcp_listen_input(struct tcp *tcp, struct segment *segment);

void tcp_syn_sent_input(struct conn *conn, const struct segment *segment);

/* `segment` has acknowledged our SYN. */
void tcp_established(struct conn *conn, const struct segment *segment);

/*
 * Has the key's next connection start so far beyond `snd_nxt` that no late segment of this one has
 * an acceptable ACK. The clock alone is slower than data. Returns where it would start now.
 */
uint32_t tcp_iss_leave_behind(struct tcp *tcp, uint64_t key, uint32_t snd_nxt);

/* The same for every connection with one host, so that its TIME-WAITs see our clock go on. */
uint32_t tcp_timestamp_offset(const struct tcp *tcp, uint64_t key);

/* Called before a connection leaves its state, or stops being passive. */
static inline void
conn_end_half_open(struct conn *conn)
{
	bool counted = conn->record->passive && conn->record->state == SYN_RECEIVED;

	conn->tcp->half_open -= counted;
	conn->holder->half_open -= counted;
}

static inline void
conn_set_iss(struct conn *conn, uint32_t iss)
{
	conn->record->snd_una = iss;
	conn->backlog->snd_nxt = iss + 1;
}

#endif
