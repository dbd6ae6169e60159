/* SPDX-License-Identifier: BSD-3-Clause */
/* Ending connections. One that has ended is freed by the step's output, never by these calls. */
#ifndef UMSG_TCP_CLOSE_H
#define UMSG_TCP_CLOSE_H

#include "tcp/state.h"

/* Goes to CLOSED without a word to the peer. Unless `status` is 0, the socket is told. */
void tcp_end(struct conn *conn, int status);

/* As tcp_end(), with a RST. */
void tcp_reset(struct conn *conn, int status);

void tcp_fin_sent(struct conn *conn);
void tcp_fin_acknowledged(struct conn *conn);
void tcp_fin_received(struct conn *conn);

/* Whether FIN follows the data that is queued. */
static inline bool
conn_closing(const struct conn *conn)
{
	return conn->record->closing || (!conn->holder->bound && !conn->holder->reset_unclosed);
}

#endif
