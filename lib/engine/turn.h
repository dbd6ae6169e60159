/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A long message's turn for an endpoint's receive memory. Behind a slow reader, shorter messages
 * would take each piece as it comes free, for ever. So once one has found no room they wait, until
 * a message that long gets in or the reader has worked off its backlog. After that it may be
 * keeping its memory until one of them comes.
 */
#ifndef UMSG_ENGINE_TURN_H
#define UMSG_ENGINE_TURN_H

#include <stdbool.h>

#include <rte_common.h>

#include "inet/clock.h"

#define TURN_GRACE_MAX SECOND

struct turn {
	uint32_t len;         /* 0 while nobody has it */
	uint32_t backlog_end; /* in the inbox */
	uint64_t since;
	uint64_t until;
};

/* A message of `len` bytes found no room. `read` and `written` are the inbox's positions. */
static inline void
turn_claim(struct turn *turn, uint32_t len, uint32_t read, uint32_t written, uint64_t now)
{
	if (len > turn->len && read != written)
		*turn = (struct turn){len, written, now, NEVER};
}

static inline bool
turn_allows(struct turn *turn, uint32_t len, uint32_t read, uint64_t now)
{
	/* The reader still holds the last message, for about as long as it took over the others. */
	if (turn->until == NEVER && (int32_t)(read - turn->backlog_end) >= 0)
		turn->until = now + RTE_MIN(2 * (now - turn->since), TURN_GRACE_MAX);
	if (now >= turn->until)
		turn->len = 0;
	return len >= turn->len;
}

#endif
