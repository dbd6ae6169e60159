/* SPDX-License-Identifier: BSD-3-Clause */
/* Turning in-sequence bytes into messages in the socket. */
#ifndef UMSG_TCP_STREAM_H
#define UMSG_TCP_STREAM_H

#include "tcp/state.h"

/*
 * Returns how many bytes were taken: fewer than `len` if the socket is full or a length is over its
 * limit. With no bytes, it tries again to deliver a message that is complete.
 */
uint32_t tcp_stream_feed(struct conn *conn, const uint8_t *data, uint32_t len);

/* Drops the message that is under way, if there is one. */
void tcp_stream_abandon(struct backlog *backlog);

/* Drops the held bytes that lie beyond rcv_nxt. */
void tcp_stream_drop_unordered(struct conn *conn);

static inline bool
stream_too_long(const struct conn *conn)
{
	const struct assembly *assembly = &conn->backlog->assembly;

	return assembly->prefix_len == PREFIX_LEN &&
	       assembly->arrival.len > conn->holder->socket->max_message;
}

/* Whether the bytes that were taken end in something that more bytes will not move. */
static inline bool
stream_stuck(const struct conn *conn)
{
	const struct assembly *assembly = &conn->backlog->assembly;

	return assembly->prefix_len == PREFIX_LEN &&
	       (assembly->filled == assembly->arrival.len || stream_too_long(conn));
}

#endif
