/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/ops_handover.h"

#include "engine/intake.h"

#define WAKE_ON_ANY (WAKE_ON_INBOX | WAKE_ON_COMPLETION | WAKE_ON_EVENT)

enum {
	TAG_TOKEN = 1,
	TAG_RUN,
};

static void
save_piece(struct saver *saver, const struct endpoint *endpoint, const uint8_t *base, uint32_t len)
{
	uint64_t index = 0;

	while (index < CHANNEL_REGIONS - 1 && !region_holds(&endpoint->regions[index], base))
		index++;
	save_number(saver, index << CHANNEL_REGION_SHIFT |
				   ((uintptr_t)base - (uintptr_t)endpoint->regions[index].base));
	save_number(saver, len);
}

static void
load_piece(struct loader *loader, const struct endpoint *endpoint, struct send *send,
	   unsigned int index)
{
	const uint64_t address = load_u64(loader);

	send->piece.len[index] = load_u32(loader);
	send->piece.base[index] = resolve(endpoint, address, send->piece.len[index]);
	load_check(loader, send->piece.base[index] != NULL,
		   "a buffer lies outside its endpoint's memory");
}

static void
save_token(struct saver *saver, const struct endpoint *endpoint, uint32_t index)
{
	const struct send *token = &endpoint->ops[index].send;
	size_t section = save_begin(saver, TAG_TOKEN);

	save_number(saver, index);
	save_number(saver, token->token);
	save_piece(saver, endpoint, token->piece.base[0], token->piece.len[0]);
	save_end(saver, section);
}

static struct op *
load_free_op(struct loader *loader, const struct endpoint *endpoint)
{
	struct op *op = &endpoint->ops[load_number(loader, endpoint->channel.depth - 1)];

	return load_check(loader, op->state == OP_FREE, "an operation comes twice") ? op : NULL;
}

static void
load_token(struct loader *loader, struct endpoint *endpoint)
{
	struct op *op = load_free_op(loader, endpoint);

	if (op == NULL)
		return;
	op->send = (struct send){.socket = &endpoint->socket, .pieces = 1};
	op->send.token = load_u64(loader);
	load_piece(loader, endpoint, &op->send, 0);
	op->state = OP_TOKEN;
	op->wake_on = WAKE_ON_COMPLETION | WAKE_ON_EVENT;
	endpoint->tokens_end = RTE_MAX(endpoint->tokens_end, (uint32_t)(op - endpoint->ops) + 1);
}

static void
save_run(struct saver *saver, const struct run *run, uint32_t index)
{
	size_t section = save_begin(saver, TAG_RUN);

	save_number(saver, index);
	save_number(saver, run->address);
	save_number(saver, run->size);
	save_address(saver, &run->ip);
	save_number(saver, run->port);
	save_number(saver, run->wake_on);
	save_number(saver, run->taken.len);
	save_number(saver, run->taken.messages);
	save_end(saver, section);
}

static void
load_run(struct loader *loader, struct endpoint *endpoint)
{
	const uint32_t index = load_number(loader, channel_runs(endpoint->channel.depth) - 1);
	struct run *run = &endpoint->runs[index];

	run->address = load_u64(loader);
	run->size = load_number(loader, UINT8_MAX * RUN_SIZE_UNIT);
	run->ip = load_address(loader);
	run->port = load_u16(loader);
	run->wake_on = load_number(loader, WAKE_ON_ANY);
	run->taken.len = load_number(loader, run->size);
	run->taken.messages = load_u16(loader);
	endpoint->runs_end = RTE_MAX(endpoint->runs_end, index + 1);
	load_check(loader,
		   endpoint_takes_runs(endpoint) && run->port != 0 &&
			   (run->ip.family == 4 ||
			    (run->ip.family == 6 && !endpoint->socket.ipv4_only)),
		   "a run has no peer");
}

void
endpoint_save_ops(struct saver *saver, const struct endpoint *endpoint)
{
	for (uint32_t i = 0; i < endpoint->tokens_end; i++) {
		if (endpoint->ops[i].state == OP_TOKEN)
			save_token(saver, endpoint, i);
	}
	for (uint32_t i = 0; i < endpoint->runs_end; i++) {
		if (endpoint->runs[i].port != 0)
			save_run(saver, &endpoint->runs[i], i);
	}
}

void
endpoint_load_ops(struct loader *loader, struct endpoint *endpoint)
{
	load_known(loader, TAG_RUN);
	LOAD_EACH(section, loader, TAG_TOKEN)
		load_token(&section, endpoint);
	LOAD_EACH(section, loader, TAG_RUN)
		load_run(&section, endpoint);
}

void
endpoint_save_send(struct saver *saver, const struct send *send)
{
	const struct endpoint *endpoint = endpoint_of(send->socket);

	save_number(saver, send->is_run);
	save_number(saver, send->len);
	if (send->is_run) {
		save_number(saver, (const struct run *)send - endpoint->runs);
		save_number(saver, send->messages);
		return;
	}

	const struct op *op = (const struct op *)send;

	save_number(saver, op - endpoint->ops);
	save_number(saver, op->wake_on);
	save_number(saver, send->ready);
	save_number(saver, send->token);
	save_number(saver, send_part(send));
	save_number(saver, send->placed);
	save_number(saver, send->pieces);
	if (send->pieces == 0)
		save_bytes(saver, send->data, send->len);
	for (unsigned int i = 0; i < send->pieces; i++)
		save_piece(saver, endpoint, send->piece.base[i], send->piece.len[i]);
}

/* What the protocol has of a run is the end of what has been taken from it. */
static struct send *
load_run_send(struct loader *loader, struct endpoint *endpoint, uint32_t len)
{
	const uint32_t depth = endpoint->channel.depth;
	struct run *run = &endpoint->runs[load_number(loader, channel_runs(depth) - 1)];
	const uint32_t messages = load_number(loader, depth);
	const uint8_t *records = resolve(endpoint, run->address, run->size);

	if (!load_check(loader,
			!run->busy && records != NULL && messages != 0 && len != 0 &&
				len <= run->taken.len &&
				endpoint->stats.unconfirmed + messages <= 2 * depth,
			"a run does not fit its memory"))
		return NULL;
	run->send.socket = &endpoint->socket;
	run_init(&run->send, records + run->taken.len - len, (struct run_part){len, messages});
	run->busy = true;
	endpoint->stats.unconfirmed += messages;
	return &run->send;
}

static bool
load_body(struct loader *loader, const struct endpoint *endpoint, struct send *send)
{
	uint64_t len = 0;

	send->ready = load_number(loader, send->len);
	send->token = load_number(loader, endpoint->transport == CHANNEL_NATIVE ? UINT64_MAX : 0);
	send->part = load_number(
		loader, send->token != 0 && endpoint->socket.takes_calls ? CALL_PROBE : CALL_NONE);

	const bool has_token = send->token != 0 && send->part == CALL_NONE;

	send->placed = load_number(loader, has_token ? send->len : 0);
	send->pieces = load_number(loader, SEND_PIECES);
	if (send->pieces == 0) {
		len = RTE_MIN(send->len, (uint32_t)SEND_INLINE_MAX);
		load_bytes(loader, send->data, len);
	}
	for (unsigned int i = 0; i < send->pieces; i++) {
		load_piece(loader, endpoint, send, i);
		len += send->piece.len[i];
	}
	return load_check(
		loader,
		len == send->len && len <= endpoint->socket.max_message &&
			(send->ready == len || (send->pieces == 1 && !has_token &&
						endpoint->growing_count < CHANNEL_GROWING_MAX)),
		"a send's pieces do not add up");
}

struct send *
endpoint_load_send(struct loader *loader, struct socket *socket)
{
	struct endpoint *endpoint = endpoint_of(socket);
	const bool is_run = load_flag(loader);
	const uint32_t len = load_u32(loader);

	if (is_run)
		return load_run_send(loader, endpoint, len);

	struct op *op = load_free_op(loader, endpoint);

	if (op == NULL)
		return NULL;
	op->wake_on = load_number(loader, WAKE_ON_ANY) | WAKE_ON_COMPLETION;
	op->send = (struct send){.socket = socket, .len = len};
	if (!load_body(loader, endpoint, &op->send))
		return NULL;
	op->state = OP_SEND;
	endpoint->stats.unconfirmed++;
	op->growing = op->send.ready < len;
	if (op->growing)
		endpoint->growing[endpoint->growing_count++] = op - endpoint->ops;
	return &op->send;
}

void
endpoint_save_arrival(struct saver *saver, const struct socket *socket,
		      const struct arrival *arrival)
{
	save_number(saver, arrival->data - endpoint_of(socket)->channel.recv_heap);
	save_number(saver, arrival->announced);
	save_number(saver, arrival->handle);
}

bool
endpoint_load_arrival(struct loader *loader, struct socket *socket, struct arrival *arrival)
{
	struct endpoint *endpoint = endpoint_of(socket);
	const uint32_t depth = endpoint->channel.depth;
	const uint64_t offset =
		load_number(loader, (uint64_t)endpoint->heap.page_count * HEAP_PAGE - arrival->len);

	arrival->data = endpoint->channel.recv_heap + offset;
	arrival->announced = load_number(loader, arrival->len);
	arrival->handle = load_number(loader, depth);

	struct op *token = arrival->handle != 0 ? &endpoint->ops[arrival->handle - 1] : NULL;
	const uint32_t promised = endpoint->inbox_promised + (arrival->announced != 0);

	if (!load_check(loader,
			token == NULL || (token->state == OP_TOKEN && token->send.owner == NULL &&
					  arrival->placed <= token->send.piece.len[0]),
			"a message does not fit its token") ||
	    !load_check(loader,
			promised + (endpoint->inbox_written - endpoint->inbox_read) <= depth,
			"an inbox is overfull"))
		return false;
	endpoint->inbox_promised = promised;
	arrival->place = token != NULL ? (uint8_t *)token->send.piece.base[0] : NULL;
	if (token != NULL)
		token->send.owner = arrival;
	return true;
}
