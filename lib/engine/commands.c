/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/commands.h"

#include <errno.h>

#include <rte_atomic.h>

/* Commands from one endpoint in one step, so that it cannot crowd the others out. */
#define COMMAND_BURST 128

enum outcome {
	DONE,
	LATER,
	INVALID,
};

/* Returns NULL unless all `len` bytes lie in one of the endpoint's regions. */
static const uint8_t *
resolve(const struct endpoint *endpoint, uint64_t address, uint32_t len)
{
	uint64_t index = address >> CHANNEL_REGION_SHIFT;
	uint64_t offset = address & ((UINT64_C(1) << CHANNEL_REGION_SHIFT) - 1);

	if (index >= CHANNEL_REGIONS)
		return NULL;

	const struct region *region = &endpoint->regions[index];
	/* Pairs with the release in endpoint_add_region(). */
	const uint8_t *base = __atomic_load_n(&region->base, __ATOMIC_ACQUIRE);

	return base != NULL && offset < region->size && len <= region->size - offset ? base + offset
										     : NULL;
}

static bool
take_pieces(const struct endpoint *endpoint, const struct command *command, unsigned int max,
	    struct send *send)
{
	uint64_t len = 0;

	if (command->count > max)
		return false;
	for (unsigned int i = 0; i < command->count; i++) {
		send->piece.len[i] = command->pieces.len[i];
		send->piece.base[i] =
			resolve(endpoint, command->pieces.address[i], send->piece.len[i]);
		if (send->piece.base[i] == NULL)
			return false;
		len += send->piece.len[i];
	}
	send->pieces = command->count;
	return len == send->len;
}

static uint32_t
read_ready(const struct endpoint *endpoint, uint16_t index)
{
	const struct send *send = &endpoint->ops[index].send;
	/* Pairs with the release in set_ready(). */
	uint32_t ready = __atomic_load_n(&endpoint->channel.ready[index], __ATOMIC_ACQUIRE);

	return RTE_MAX(RTE_MIN(ready, send->len), send->ready);
}

static bool
take_body(const struct endpoint *endpoint, const struct command *command, struct send *send)
{
	switch (command->kind) {
	case COMMAND_SEND:
		return take_pieces(endpoint, command, CHANNEL_PIECES, send);
	case COMMAND_SEND_GROWING:
		send->ready = 0;
		send->ready = read_ready(endpoint, command->op);
		return take_pieces(endpoint, command, 1, send);
	case COMMAND_SEND_TOKEN:
		send->token = command->pieces.address[COMMAND_TOKEN_PIECE];
		send->placed = command->pieces.len[COMMAND_TOKEN_PIECE];
		return endpoint->transport == CHANNEL_NATIVE && send->token != 0 &&
		       send->placed <= send->len &&
		       take_pieces(endpoint, command, COMMAND_TOKEN_PIECE, send);
	default:
		return false;
	}
}

/* Returns false while the table of hosts is full. No host, and 127.0.0.0/8, mean this node. */
static inline bool
find_peer(struct endpoint *endpoint, const struct command *command, struct peer *peer)
{
	bool here = command->ip == 0 || rte_be_to_cpu_32(command->ip) >> 24 == IN_LOOPBACKNET;
	bool found = host_switch(endpoint->netif, &endpoint->last_host,
				 here ? endpoint->netif->conf.ip : command->ip);

	*peer = (struct peer){endpoint->last_host, command->port};
	return found;
}

static inline struct op *
free_op(const struct endpoint *endpoint, const struct command *command)
{
	if (command->op >= endpoint->channel.depth || endpoint->ops[command->op].state != OP_FREE)
		return NULL;
	return &endpoint->ops[command->op];
}

static inline uint8_t
wake_on_for(uint8_t flags)
{
	return WAKE_ON_COMPLETION | ((flags & COMMAND_F_EVENT) != 0 ? WAKE_ON_EVENT : 0);
}

static inline void
prepare_send(struct send *send, struct socket *socket, struct peer to, uint32_t len)
{
	send->socket = socket;
	send->to = to;
	send->len = len;
	send->ready = len;
	send->pieces = 0;
	send->placed = 0;
	send->token = 0;
}

static inline enum outcome
start_send(struct endpoint *endpoint, const struct command *command)
{
	struct op *op = free_op(endpoint, command);

	if (unlikely(op == NULL || command->len > endpoint->socket.max_message ||
		     command->port == 0))
		return INVALID;

	struct send *send = &op->send;
	struct peer to;

	if (unlikely(!find_peer(endpoint, command, &to)))
		return LATER;
	prepare_send(send, &endpoint->socket, to, command->len);
	if (command->kind == COMMAND_SEND_INLINE && command->len <= CHANNEL_INLINE_MAX)
		memcpy(send->data, command->data, sizeof(send->data));
	else if (!take_body(endpoint, command, send))
		return INVALID;
	/* A full list has finished entries, unless the application is over its limit. */
	if (unlikely(send->ready < send->len && endpoint->growing_count == CHANNEL_GROWING_MAX))
		return LATER;
	op->state = OP_SEND;
	op->wake_on = wake_on_for(command->flags);
	endpoint->stats.unconfirmed++;
	if (unlikely(!endpoint->socket.proto->ops->send(endpoint->socket.proto, send))) {
		op->state = OP_FREE;
		endpoint->stats.unconfirmed--;
		return LATER;
	}
	if (send->ready < send->len && !op->growing) {
		op->growing = true;
		endpoint->growing[endpoint->growing_count++] = command->op;
	}
	return DONE;
}

static enum outcome
post_token(struct endpoint *endpoint, const struct command *command)
{
	const uint8_t *buffer =
		resolve(endpoint, command->pieces.address[0], command->pieces.len[0]);
	struct op *op = free_op(endpoint, command);

	if (op == NULL || buffer == NULL)
		return INVALID;
	op->state = OP_TOKEN;
	op->wake_on = WAKE_ON_COMPLETION | WAKE_ON_EVENT;
	op->send = (struct send){
		.socket = &endpoint->socket,
		.token = command->pieces.address[COMMAND_TOKEN_PIECE],
		.pieces = 1,
		.piece = {.base = {buffer}, .len = {command->pieces.len[0]}},
	};
	return DONE;
}

static enum outcome
cancel_token(struct endpoint *endpoint, const struct command *command)
{
	struct op *op = &endpoint->ops[command->op & (endpoint->channel.depth - 1)];
	struct arrival *arrival = op->send.owner;

	/* A message may have used it up meanwhile. */
	if (op->state != OP_TOKEN || op->send.token != command->pieces.address[COMMAND_TOKEN_PIECE])
		return DONE;
	if (arrival != NULL) {
		arrival->place = NULL;
		arrival->handle = 0;
	}
	endpoint_complete(&op->send, -ECANCELED);
	return DONE;
}

static enum outcome
pass_request(struct endpoint *endpoint, const struct command *command, enum proto_request request)
{
	struct proto *proto = endpoint->socket.proto;
	struct peer peer;

	if (proto->ops->request == NULL)
		return INVALID;
	if (!find_peer(endpoint, command, &peer))
		return LATER;
	return proto->ops->request(proto, &endpoint->socket, request, peer) ? DONE : LATER;
}

static inline enum outcome
carry_out(struct endpoint *endpoint, const struct command *command)
{
	if (likely(command->kind <= COMMAND_SEND_TOKEN))
		return start_send(endpoint, command);
	switch (command->kind) {
	case COMMAND_TOKEN_POST:
		return post_token(endpoint, command);
	case COMMAND_TOKEN_CANCEL:
		return cancel_token(endpoint, command);
	case COMMAND_PEER:
		if (command->count > REQUEST_RESET || command->port == 0)
			return INVALID;
		return pass_request(endpoint, command, command->count);
	case COMMAND_PROCESS_HEADERS:
		return pass_request(endpoint, command, REQUEST_HEADERS);
	default:
		return INVALID;
	}
}

static bool
still_growing(const struct op *op)
{
	return op->state == OP_SEND && op->send.ready < op->send.len;
}

static bool
follow_growing(struct endpoint *endpoint)
{
	bool grew = false;

	for (uint32_t i = endpoint->growing_count; i-- > 0;) {
		uint16_t index = endpoint->growing[i];
		struct op *op = &endpoint->ops[index];
		uint32_t ready = read_ready(endpoint, index);

		if (still_growing(op) && ready > op->send.ready) {
			op->send.ready = ready;
			endpoint->socket.proto->ops->grown(endpoint->socket.proto, &op->send);
			grew = true;
		}
		if (!still_growing(op)) {
			op->growing = false;
			endpoint->growing[i] = endpoint->growing[--endpoint->growing_count];
		}
	}
	return grew;
}

/*
 * Takes up to `max` short messages that follow a send to the same peer, and queues them in one
 * call. It stops at anything else, valid or not, which is then left to carry_out().
 */
static unsigned int
take_followers(struct endpoint *endpoint, const struct command *leader, unsigned int max)
{
	const struct channel channel = endpoint->channel;
	const uint32_t max_len =
		RTE_MIN(endpoint->socket.max_message, (uint32_t)CHANNEL_INLINE_MAX);
	const uint32_t start = endpoint->commands_read;
	struct op *const ops = endpoint->ops;
	struct send *const first = &ops[leader->op].send;
	const struct peer to = first->to;
	struct send *chain = NULL, **link = &chain;
	uint32_t position = start;

	for (; position - start < max && channel_command_written(&channel, position); position++) {
		const volatile struct command *shared = channel_command(&channel, position);
		uint16_t index = shared->op;
		uint32_t len = shared->len;
		struct op *op = &ops[index & (channel.depth - 1)];

		if (shared->kind != COMMAND_SEND_INLINE || shared->ip != leader->ip ||
		    shared->port != leader->port || len > max_len || index >= channel.depth ||
		    op->state != OP_FREE)
			break;
		channel_fetch_ahead((const void *)shared, shared->count);
		op->state = OP_SEND;
		op->wake_on = wake_on_for(shared->flags);
		prepare_send(&op->send, &endpoint->socket, to, len);
		memcpy(op->send.data, (const void *)shared->data, sizeof(op->send.data));
		*link = &op->send;
		link = &op->send.next;
	}
	*link = NULL;
	endpoint->commands_read = position;
	endpoint->stats.unconfirmed += position - start;
	if (chain != NULL)
		endpoint->socket.proto->ops->follow(endpoint->socket.proto, first, chain);
	return position - start;
}

bool
endpoint_poll(struct endpoint *endpoint)
{
	struct channel *channel = &endpoint->channel;
	bool grew = endpoint->growing_count > 0 && follow_growing(endpoint);
	unsigned int count = 0;

	while (count < COMMAND_BURST && endpoint_command_waiting(endpoint)) {
		struct command command = *channel_command(channel, endpoint->commands_read);

		/* Keeps the compiler from reading the shared slot again in place of the copy. */
		rte_compiler_barrier();

		enum outcome outcome = endpoint->broken ? LATER : carry_out(endpoint, &command);

		if (unlikely(outcome != DONE)) {
			if (outcome == INVALID)
				endpoint_break(endpoint);
			break;
		}
		if (command.kind == COMMAND_SEND_INLINE)
			channel_fetch_ahead(channel_command(channel, endpoint->commands_read),
					    command.count);
		endpoint->commands_read++;
		count++;
		if (command.kind == COMMAND_SEND_INLINE &&
		    endpoint->socket.proto->ops->follow != NULL &&
		    endpoint_command_waiting(endpoint))
			count += take_followers(endpoint, &command, COMMAND_BURST - count);
	}
	if (count == 0)
		return grew;
	/* Pairs with the acquire in ep_command_room(). */
	__atomic_store_n(&channel->header->commands_read, endpoint->commands_read,
			 __ATOMIC_RELEASE);
	return true;
}

bool
endpoint_has_work(const struct endpoint *endpoint)
{
	for (uint32_t i = 0; i < endpoint->growing_count; i++) {
		const struct op *op = &endpoint->ops[endpoint->growing[i]];

		if (still_growing(op) &&
		    read_ready(endpoint, endpoint->growing[i]) > op->send.ready)
			return true;
	}
	return endpoint_command_waiting(endpoint);
}

void
endpoint_publish_completions(struct endpoint *endpoint)
{
	const struct channel channel = endpoint->channel;
	const uint32_t count = endpoint->completed_count;
	const uint32_t start = endpoint->completions_written;

	for (uint32_t i = 0; i < count; i++) {
		uint32_t lap = channel_lap(start + i, channel.depth_log2);

		/* Pairs with the acquire in channel_completion(). */
		__atomic_store_n(&channel.completions[(start + i) & (channel.depth - 1)],
				 lap << COMPLETION_LAP_SHIFT | endpoint->completed[i],
				 __ATOMIC_RELEASE);
	}
	endpoint->completions_written = start + count;
	endpoint->completed_count = 0;
}

void
endpoint_complete(struct send *send, int status)
{
	struct endpoint *endpoint = container_of(send->socket, struct endpoint, socket);
	struct op *op = container_of(send, struct op, send);
	uint32_t word = op - endpoint->ops;
	uint8_t news = op->wake_on;

	if (likely(status == 0)) {
		endpoint->stats.sent++;
		endpoint->stats.sent_bytes += send->len;
	} else {
		endpoint->stats.failed += op->state == OP_SEND;
		word |= (uint32_t)(uint8_t)-status << COMPLETION_ERROR_SHIFT;
		news |= WAKE_ON_EVENT;
	}
	endpoint->stats.unconfirmed -= op->state == OP_SEND;
	op->state = OP_FREE;
	endpoint_add_news(endpoint, news);
	endpoint->completed[endpoint->completed_count++] = word;
	if (unlikely(endpoint->completed_count == RTE_DIM(endpoint->completed)))
		endpoint_publish_completions(endpoint);
}
