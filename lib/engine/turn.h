/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A long message's turn for an endpoint's receive memory. Behind a slow reader, shorter messages
 * would take each piece as it comes free, for ever. So once one has found no room they wait, until
 * a message that long gets in or the reader has worked off its backlog. After that it may be
 * keeping its memory until one of them comes.
 *
 * A run of long messages would starve the shorter ones in the same way. So turns go in rounds, and
 * each round is only for messages shorter than the one that ended the last. When none of those has
 * wanted a turn for a whole backlog, any length may have one again.
 */
#ifndef UMSG_ENGINE_TURN_H
#define UMSG_ENGINE_TURN_H

#include <stdbool.h>

#include <rte_common.h>

#include "base/clock.h"

#define TURN_GRACE_MAX SECOND
/* Every message that waits asks again within this time. */
#define TURN_ROUND_MIN (20 * MILLISECOND)

struct turn {
	uint32_t len;         /* 0 while nobody has it */
	uint32_t backlog_end; /* in the inbox */
	uint64_t since;
	uint64_t until;
	uint64_t asked_at;
	struct {
		uint32_t below;      /* 0: any length */
		uint32_t first_slot; /* in the inbox */
		uint64_t since;
	} round;
};

static inline bool
turn_round_includes(const struct turn *turn, uint32_t len)
{
	return turn->round.below == 0 || len < turn->round.below;
}

/* A message of `len` bytes found no room. `read` and `written` are the inbox's positions. */
static inline void
turn_claim(struct turn *turn, uint32_t len, uint32_t read, uint32_t written, uint64_t now)
{
	if (len <= turn->len || read == written)
		return;
	if (!turn_round_includes(turn, len)) {
		if (turn->len != 0 || turn->round.first_slot - read <= written - read ||
		    now - turn->round.since < TURN_ROUND_MIN)
			return;
		turn->round.below = 0;
		turn->round.since = now;
	}
	*turn = (struct turn){len, written, now, NEVER, now, turn->round};
}

static inline bool
turn_allows(struct turn *turn, uint32_t len, uint32_t read, uint64_t now)
{
	/* The reader still holds the last message, for about as long as it took over the others. */
	if (turn->until == NEVER && (int32_t)(read - turn->backlog_end) >= 0)
		turn->until = now + RTE_MIN(2 * (now - turn->since), TURN_GRACE_MAX);
	/* Nobody says when the message's sender has gone. */
	if (now >= turn->until || now - turn->asked_at >= TURN_GRACE_MAX)
		turn->len = 0;
	if (turn->len != 0 && (len < turn->len || !turn_round_includes(turn, len)))
		return false;
	turn->asked_at = now;
	return true;
}

/* A message that the turn allowed has got its memory. */
static inline void
turn_end(struct turn *turn, uint32_t written, uint64_t now)
{
	if (now - turn->round.since >= TURN_ROUND_MIN) {
		turn->round.below = turn->len;
		turn->round.first_slot = written;
		turn->round.since = now;
	}
	turn->len = 0;
}

#endif
