/* SPDX-License-Identifier: BSD-3-Clause */
/* A connection's unacknowledged messages, read as a stream of bytes with their length prefixes. */
#ifndef UMSG_TCP_SENDQ_H
#define UMSG_TCP_SENDQ_H

#include <stddef.h>

#include "inet/netif.h"
#include "proto/socket.h"

#define PREFIX_LEN 4u

struct cursor {
	struct send *send; /* NULL at the end of the queue */
	uint32_t offset;   /* counts the prefix */
};

struct sendq {
	struct cursor acked;
	struct cursor unsent;
	struct send *tail;
	uint32_t prefix_len; /* 0 on stream:// */
};

static inline bool
sendq_empty(const struct sendq *queue)
{
	return queue->acked.send == NULL;
}

/* Whether there is a new byte to send. */
static inline bool
sendq_ready(const struct sendq *queue)
{
	const struct send *send = queue->unsent.send;

	return send != NULL && queue->unsent.offset < queue->prefix_len + send->ready;
}

/* Whether there are more than `len`. */
static inline bool
sendq_ready_beyond(const struct sendq *queue, uint32_t len)
{
	uint64_t wanted = (uint64_t)queue->unsent.offset + len;

	for (const struct send *send = queue->unsent.send; send != NULL; send = send->next) {
		uint64_t ready = (uint64_t)queue->prefix_len + send->ready;

		if (ready > wanted || send->ready < send->len)
			return ready > wanted;
		wanted -= ready;
	}
	return false;
}

void tcp_sendq_append(struct sendq *queue, struct send *send);

/* The position `distance` bytes after the last one acknowledged. They must have been sent. */
struct cursor tcp_sendq_seek(const struct sendq *queue, uint32_t distance);

/* Copies up to `max` ready bytes and moves the cursor. Returns how many, and their checksum. */
uint32_t tcp_sendq_read(const struct sendq *queue, struct cursor *cursor, uint8_t *to, uint32_t max,
			uint32_t *sum);

/* As send_lend(), for the next unsent bytes. */
struct rte_mbuf *tcp_sendq_lend(struct sendq *queue, struct netif *netif, uint32_t least,
				uint32_t most);

/* The bytes from `cursor` to the end of the queue, counted only until they exceed `enough`. */
uint64_t tcp_sendq_bytes(const struct sendq *queue, struct cursor cursor, uint64_t enough);

/* Completes the messages that `bytes` more acknowledged bytes cover. */
void tcp_sendq_acknowledge(struct sendq *queue, uint32_t bytes);

void tcp_sendq_fail(struct sendq *queue, int status);

#endif
