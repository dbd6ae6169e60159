/* SPDX-License-Identifier: BSD-3-Clause */
#include "tag.h"

#include "app.h"

void
tag_command_of(const struct message *message)
{
	const struct channel *channel = &message->flow->sender->attachment.channel;
	uint32_t position = channel->header->commands_read;
	struct command *command;

	do
		command = channel_command(channel, position++);
	while (command->kind != COMMAND_SEND_TOKEN ||
	       command->pieces.address[COMMAND_TOKEN_PIECE] != message->tag.id);
	command->flags |= message->tag.part << COMMAND_PART_SHIFT;
	command->kind = COMMAND_SEND;
	if (message->len <= CHANNEL_TAGGED_INLINE_MAX) {
		command->kind = COMMAND_SEND_TAGGED;
		command->tagged.id = message->tag.id;
		memcpy(command->tagged.data, message->bytes, message->len);
	}
}
