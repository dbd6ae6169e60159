/* SPDX-License-Identifier: BSD-3-Clause */
#include "tcp/stream.h"

#include "proto/delivery.h"

/* A peer is making progress with a message each time that it sends this much more of it. */
#define PROGRESS_UNIT 4096

struct input {
	const uint8_t *at;
	uint32_t left;
};

static void
consume(struct input *input, uint32_t len)
{
	input->at += len;
	input->left -= len;
}

static void
count_message(struct conn *conn, uint32_t len)
{
	conn->record->owed += conn->holder->socket->unframed ? len : 1;
	conn->tcp->count.messages_delivered++;
	conn->tcp->count.bytes_delivered += len;
}

static bool
deliver(struct conn *conn, const uint8_t *data, uint32_t len)
{
	struct socket *socket = conn->holder->socket;

	if (!socket_deliver(socket, &conn->backlog->waiter, key_peer(conn->record->entry.key), data,
			    len))
		return false;
	count_message(conn, len);
	return true;
}

static void
end_assembly(struct backlog *backlog)
{
	struct assembly *assembly = &backlog->assembly;

	assembly->reserved = false;
	assembly->prefix_len = 0;
	assembly->filled = 0;
}

void
tcp_stream_abandon(struct backlog *backlog)
{
	struct socket *socket = backlog->holder->socket;

	if (backlog->assembly.reserved)
		socket_abandon(socket, &backlog->assembly.arrival);
	end_assembly(backlog);
}

static bool
read_prefix(struct conn *conn, struct input *input)
{
	struct assembly *assembly = &conn->backlog->assembly;

	while (assembly->prefix_len < PREFIX_LEN) {
		if (input->left == 0)
			return false;
		assembly->prefix[assembly->prefix_len++] = *input->at;
		consume(input, 1);
	}
	assembly->arrival = (struct arrival){
		.from = key_peer(conn->record->entry.key),
		.len = load_be32(assembly->prefix),
	};
	return true;
}

static bool
fill(struct conn *conn, struct input *input)
{
	struct socket *socket = conn->holder->socket;
	struct assembly *assembly = &conn->backlog->assembly;
	struct arrival *arrival = &assembly->arrival;
	uint32_t len = RTE_MIN(input->left, arrival->len - assembly->filled);

	if (len > 0) {
		memcpy(arrival->data + assembly->filled, input->at, len);
		consume(input, len);
		if (assembly->filled % PROGRESS_UNIT + len >= PROGRESS_UNIT)
			assembly->progress_at = conn_now(conn);
		assembly->filled += len;
	}
	if (assembly->filled < arrival->len) {
		if (socket->partial && len > 0)
			socket->ops->progress(socket, arrival, assembly->filled);
		return false;
	}
	if (!socket_commit(socket, &conn->backlog->waiter, arrival))
		return false;
	count_message(conn, assembly->filled);
	return true;
}

/* Carries on with a message that spans segments. Returns whether it has been delivered. */
static bool
assemble(struct conn *conn, struct input *input)
{
	struct socket *socket = conn->holder->socket;
	struct backlog *backlog = conn->backlog;
	struct assembly *assembly = &backlog->assembly;

	if (!assembly->reserved) {
		if (assembly->prefix_len < PREFIX_LEN) {
			if (!read_prefix(conn, input))
				return false;
			assembly->progress_at = conn_now(conn);
		}

		uint32_t len = assembly->arrival.len;

		if (stream_too_long(conn))
			return false;
		if (len <= input->left) {
			if (!deliver(conn, input->at, len))
				return false;
			consume(input, len);
			return true;
		}
		if (input->left == 0 ||
		    !socket_reserve(socket, &backlog->waiter, &assembly->arrival))
			return false;
		assembly->reserved = true;
	}
	return fill(conn, input);
}

static void
feed_framed(struct conn *conn, struct input *input)
{
	uint32_t max_message = conn->holder->socket->max_message;
	const struct assembly *assembly = &conn->backlog->assembly;

	do {
		if (assembly->prefix_len == 0 && input->left >= PREFIX_LEN) {
			uint32_t len = load_be32(input->at);

			if (len <= RTE_MIN(input->left - PREFIX_LEN, max_message)) {
				if (!deliver(conn, input->at + PREFIX_LEN, len))
					return;
				consume(input, PREFIX_LEN + len);
				continue;
			}
		}
		if (!assemble(conn, input))
			return;
		end_assembly(conn->backlog);
	} while (input->left > 0);
}

static void
feed_unframed(struct conn *conn, struct input *input)
{
	while (input->left > 0) {
		uint32_t len = RTE_MIN(input->left, conn->holder->socket->max_message);

		if (len == 0 || !deliver(conn, input->at, len))
			return;
		consume(input, len);
	}
}

uint32_t
tcp_stream_feed(struct conn *conn, const uint8_t *data, uint32_t len)
{
	struct input input = {data, len};

	if (conn->holder->socket->unframed)
		feed_unframed(conn, &input);
	else
		feed_framed(conn, &input);
	return len - input.left;
}

void
tcp_stream_drop_unordered(struct conn *conn)
{
	struct backlog *backlog = conn->backlog;
	struct rte_mbuf *kept = NULL;

	for (struct rte_mbuf *block = backlog->held.first;
	     block != NULL && seq_before(held_start(block), backlog->record->rcv_nxt);
	     block = block->next)
		kept = block;
	held_drop_after(&backlog->held, &backlog->holder->held_share, kept);
	conn->received.count = 0;
}
