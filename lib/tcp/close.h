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

/* When a half-closed connection is next to be closed by the engine, or NEVER. */
uint64_t tcp_close_due(const struct conn *conn);

/* Closes or resets the connection if the engine, and not the application, has to. */
void tcp_close_if_due(struct conn *conn);

/* As proto_ops.unbound and proto_ops.release. */
void tcp_holder_unbind(struct tcp *tcp, struct holder *holder);
void tcp_holder_release(struct tcp *tcp, struct holder *holder);

/* Whether FIN follows the data that is queued. */
static inline bool
conn_closing(const struct conn *conn)
{
	return conn->record->closing || (!conn->holder->bound && !conn->holder->reset_unclosed);
}

#endif
