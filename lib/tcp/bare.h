/* SPDX-License-Identifier: BSD-3-Clause */
/* Sending a connection's segments that have no data: SYNs, acknowledgements and probes. */
#ifndef UMSG_TCP_BARE_H
#define UMSG_TCP_BARE_H

#include "tcp/emit.h"

/* These two need a route. */
enum outcome tcp_send_syn(struct conn *conn);
/* A probe is an ACK from before the window, which the peer has to answer. */
enum outcome tcp_send_bare(struct conn *conn, bool probe);

/* Sends an acknowledgement now, if that can be done. */
void tcp_send_ack(struct conn *conn);

static inline bool
conn_has_sacks(const struct conn *conn)
{
	return conn->record->sack &&
	       (conn->received.count > 0 || conn->duplicate.start != conn->duplicate.end);
}

#endif
