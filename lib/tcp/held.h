/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Received bytes that cannot be delivered yet: out of order, or waiting for room in the socket.
 * They are copied into a list of mbufs in sequence order, so that short segments share one.
 */
#ifndef UMSG_TCP_HELD_H
#define UMSG_TCP_HELD_H

#include "tcp/state.h"

static inline uint32_t
held_start(const struct rte_mbuf *block)
{
	return block->hash.usr;
}

static inline uint32_t
held_end(const struct rte_mbuf *block)
{
	return held_start(block) + block->data_len;
}

/* How many more bytes a socket's connections may hold between them. */
uint32_t tcp_held_allowance(const struct tcp *tcp, const struct holder *holder);

/* Returns how many bytes from `seq` on are now held. */
uint32_t tcp_held_insert(struct conn *conn, uint32_t seq, const uint8_t *data, uint32_t len);

/* Where the bytes that are held without a gap from `seq` end. */
uint32_t tcp_held_reach(const struct backlog *backlog, uint32_t seq);

/* Drops bytes from the start of the first block. */
void tcp_held_consume(struct conn *conn, uint32_t len);

/* Drops the blocks that lie beyond rcv_nxt, or all of them. */
void tcp_held_drop_unordered(struct tcp *tcp, struct backlog *backlog);
void tcp_held_drop_all(struct tcp *tcp, struct backlog *backlog);

#endif
