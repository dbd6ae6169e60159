/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/commands.h"

#include <errno.h>

#include <rte_atomic.h>

#include "engine/completions.h"
#include "engine/lookahead.h"
#include "engine/runs.h"

/* Commands from one endpoint in one step, so that it cannot crowd the others out. */
#define COMMAND_BURST 128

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
take_tag(const struct endpoint *endpoint, const struct command *command, struct send *send)
{
	send->part = command->flags >> COMMAND_PART_SHIFT;
	if (send->part == CALL_NONE)
		return true;
	send->token = command->kind == COMMAND_SEND_TAGGED
			      ? command->tagged.id
			      : command->pieces.address[COMMAND_TOKEN_PIECE];
	return endpoint->socket.takes_calls && send->token != 0 &&
	       command->kind != COMMAND_SEND_TOKEN && (send->part != CALL_PROBE || send->len == 0);
}

static bool
take_body(const struct endpoint *endpoint, const struct command *command, struct send *send)
{
	if (!take_tag(endpoint, command, send))
		return false;
	switch (command->kind) {
	case COMMAND_SEND_TAGGED:
		memcpy(send->data, command->data, sizeof(send->data));
		return send->len <= CHANNEL_TAGGED_INLINE_MAX;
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

static inline struct op *
free_op(const struct endpoint *endpoint, const struct command *command)
{
	if (command->op >= endpoint->channel.depth || endpoint->ops[command->op].state != OP_FREE)
		return NULL;
	return &endpoint->ops[command->op];
}

static inline enum outcome
start_send(struct endpoint *endpoint, const struct command *command)
{
	struct op *op = free_op(endpoint, command);

	if (unlikely(op == NULL || command->len > endpoint->socket.max_message ||
		     command->port == 0))
		return INVALID;

	struct send *send = &op->send;

	if (unlikely(!find_peer(endpoint, command, &send->to)))
		return LATER;
	send->socket = &endpoint->socket;
	send->len = send->ready = command->len;
	send->pieces = 0;
	send->placed = 0;
	send->token = 0;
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
	endpoint->tokens_end = RTE_MAX(endpoint->tokens_end, command->op + 1u);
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
	if (likely(command->kind <= COMMAND_SEND_TOKEN || command->kind == COMMAND_SEND_TAGGED))
		return start_send(endpoint, command);
	switch (command->kind) {
	case COMMAND_RUN:
	case COMMAND_GROWTH:
		return endpoint_start_listing(endpoint, command);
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

/* Carries out the next command, which has been written. */
static inline enum outcome
take_command(struct endpoint *endpoint)
{
	const struct command *shared = channel_command(&endpoint->channel, endpoint->commands_read);
	struct command command;

	if (shared->kind == COMMAND_RUN || shared->kind == COMMAND_GROWTH) {
		/* The library is still writing its list word and its entries. */
		command = (struct command){.runs.address = shared->runs.address};
		memcpy(&command, shared, offsetof(struct command, len));
	} else {
		command = *shared;
	}
	/* Keeps the compiler from reading the shared slot again in place of the copy. */
	rte_compiler_barrier();
	endpoint->listing = NULL;

	enum outcome outcome = carry_out(endpoint, &command);

	if (unlikely(outcome != DONE))
		return outcome;
	endpoint->commands_read++;
	return DONE;
}

bool
endpoint_poll(struct endpoint *endpoint)
{
	struct channel *channel = &endpoint->channel;
	const uint32_t start = endpoint->commands_read;
	bool grew = endpoint->growing_count > 0 && follow_growing(endpoint);
	enum outcome outcome = endpoint->broken ? LATER : DONE;

	for (bool more = true; more && outcome == DONE;) {
		/* In this order: a list is finished only once the next command has been written. */
		more = endpoint->commands_read - start < COMMAND_BURST &&
		       channel_command_written(channel, endpoint->commands_read);
		if (endpoint_runs_grew(endpoint)) {
			outcome = endpoint_follow_listing(endpoint);
			grew |= outcome == DONE;
		}
		if (more && outcome == DONE)
			outcome = endpoint->broken ? LATER : take_command(endpoint);
	}
	if (unlikely(outcome == INVALID))
		endpoint_break(endpoint);
	if (endpoint->commands_read == start)
		return grew;
	lookahead_note_read(endpoint, endpoint->commands_read - start);
	/* Pairs with the acquire in ep_command_room(). A slot that is watched is still in use. */
	__atomic_store_n(&channel->header->commands_read,
			 endpoint->commands_read - (endpoint->listing != NULL), __ATOMIC_RELEASE);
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
