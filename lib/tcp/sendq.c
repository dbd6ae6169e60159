/* SPDX-License-Identifier: BSD-3-Clause */
#include "tcp/sendq.h"

#include <string.h>

#include <rte_common.h>

#include "inet/ip.h"

static uint32_t
wire_len(const struct sendq *queue, const struct send *send)
{
	return queue->prefix_len + send->len;
}

/* Leaves the cursor on a byte, or at the end. An empty stream:// message has none. */
static void
advance(const struct sendq *queue, struct cursor *cursor, uint32_t bytes)
{
	cursor->offset += bytes;
	while (cursor->send != NULL && cursor->offset >= wire_len(queue, cursor->send)) {
		cursor->offset -= wire_len(queue, cursor->send);
		cursor->send = cursor->send->next;
	}
}

void
tcp_sendq_append(struct sendq *queue, struct send *send)
{
	send->next = NULL;
	if (sendq_empty(queue))
		queue->acked = (struct cursor){send, 0};
	else
		queue->tail->next = send;
	queue->tail = send;
	if (queue->unsent.send == NULL && wire_len(queue, send) > 0)
		queue->unsent = (struct cursor){send, 0};
}

struct cursor
tcp_sendq_seek(const struct sendq *queue, uint32_t distance)
{
	struct cursor cursor = queue->acked;

	advance(queue, &cursor, distance);
	return cursor;
}

/* Copies what is left of the length prefix, at `offset` in it. */
static uint32_t
read_prefix(const struct send *send, uint32_t offset, uint8_t *to, uint32_t len)
{
	rte_be32_t prefix = rte_cpu_to_be_32(send->len);

	if (len < PREFIX_LEN)
		return checksum_copy(to, (const uint8_t *)&prefix + offset, len);
	memcpy(to, &prefix, PREFIX_LEN);
	return checksum_fold((prefix >> 16) + (prefix & UINT16_MAX));
}

uint32_t
tcp_sendq_read(const struct sendq *queue, struct cursor *cursor, uint8_t *to, uint32_t max,
	       uint32_t *sum)
{
	uint32_t done = 0;

	*sum = 0;
	while (done < max && cursor->send != NULL) {
		const struct send *send = cursor->send;
		uint32_t offset = cursor->offset;
		uint32_t len;
		uint32_t part;

		if (offset < queue->prefix_len) {
			len = RTE_MIN(PREFIX_LEN - offset, max - done);
			part = read_prefix(send, offset, to + done, len);
		} else {
			offset -= queue->prefix_len;
			if (offset >= send->ready)
				break;
			len = RTE_MIN(send->ready - offset, max - done);
			part = send_copy(send, offset, to + done, len);
		}
		*sum += checksum_at(part, done);
		done += len;
		advance(queue, cursor, len);
	}
	*sum = checksum_fold(*sum);
	return done;
}

struct rte_mbuf *
tcp_sendq_lend(struct sendq *queue, struct netif *netif, uint32_t least, uint32_t most)
{
	const struct send *send = queue->unsent.send;
	uint32_t offset = queue->unsent.offset - queue->prefix_len;

	if (send == NULL || queue->unsent.offset < queue->prefix_len ||
	    offset + least > send->ready)
		return NULL;

	struct rte_mbuf *mbuf =
		send_lend(netif, send, offset, least, RTE_MIN(most, send->ready - offset));

	if (mbuf != NULL)
		advance(queue, &queue->unsent, mbuf->data_len);
	return mbuf;
}

uint64_t
tcp_sendq_bytes(const struct sendq *queue, struct cursor cursor, uint64_t enough)
{
	uint64_t bytes = 0;

	for (; cursor.send != NULL && bytes <= enough;
	     cursor = (struct cursor){cursor.send->next, 0})
		bytes += wire_len(queue, cursor.send) - cursor.offset;
	return bytes;
}

static void
complete_first(struct sendq *queue, int status)
{
	struct send *send = queue->acked.send;

	queue->acked.send = send->next;
	send->socket->ops->complete(send, status);
}

void
tcp_sendq_acknowledge(struct sendq *queue, uint32_t bytes)
{
	struct cursor *acked = &queue->acked;

	acked->offset += bytes;
	while (acked->send != NULL && acked->offset >= wire_len(queue, acked->send)) {
		acked->offset -= wire_len(queue, acked->send);
		complete_first(queue, 0);
	}
}

void
tcp_sendq_fail(struct sendq *queue, int status)
{
	while (!sendq_empty(queue))
		complete_first(queue, status);
	queue->unsent.send = NULL;
}
