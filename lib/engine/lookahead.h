/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Finding a token among the unread commands. One that its endpoint did not pass on itself can be
 * back before its command has been read. The command is not carried out early: the library counts
 * on an operation's slot being read before that operation ends.
 */
#ifndef UMSG_ENGINE_LOOKAHEAD_H
#define UMSG_ENGINE_LOOKAHEAD_H

#include "engine/endpoint.h"

/* Whether a message should wait for this token's command. Each command is searched only once. */
bool lookahead_awaits(struct endpoint *endpoint, uint64_t token);

static inline void
lookahead_note_read(struct endpoint *endpoint, uint32_t commands)
{
	if (likely(endpoint->searched == 0))
		return;
	endpoint->searched -= RTE_MIN(commands, endpoint->searched);
	endpoint->searched_moved_at = endpoint->netif->now;
}

#endif
