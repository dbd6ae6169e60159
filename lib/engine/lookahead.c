/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/lookahead.h"

#include <assert.h>

static_assert(2 * CHANNEL_DEPTH_MAX <= UINT16_MAX + 1, "op.post_at names any slot");

static void
search_new_commands(struct endpoint *endpoint)
{
	const struct channel *channel = &endpoint->channel;

	if (endpoint->searched == 0)
		endpoint->searched_moved_at = endpoint->netif->now;
	for (; endpoint->searched < 2 * channel->depth; endpoint->searched++) {
		const uint32_t at = endpoint->commands_read + endpoint->searched;
		const struct command *command = channel_command(channel, at);

		if (!channel_command_written(channel, at))
			return;
		if (command->kind == COMMAND_TOKEN_POST)
			endpoint->ops[command->op & (channel->depth - 1)].post_at = at;
	}
}

bool
lookahead_awaits(struct endpoint *endpoint, uint64_t token)
{
	const struct channel *channel = &endpoint->channel;
	const struct op *op = &endpoint->ops[token & (channel->depth - 1)];

	if (op->state == OP_TOKEN)
		return false;
	search_new_commands(endpoint);
	/* The first command may be waiting for a flow, and such messages may hold them all. */
	if (endpoint->netif->now - endpoint->searched_moved_at >= endpoint->socket.timeout)
		return false;

	const struct command *post = channel_command(channel, op->post_at);
	const uint32_t behind = (op->post_at - endpoint->commands_read) & (2 * channel->depth - 1);

	return behind < endpoint->searched && post->kind == COMMAND_TOKEN_POST &&
	       post->pieces.address[COMMAND_TOKEN_PIECE] == token;
}
