/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Flows that wait to send bulk. The one with the least left goes first, to within a factor of two,
 * and some turns go to the one that has waited longest.
 */
#ifndef UMSG_NATIVE_BACKLOG_H
#define UMSG_NATIVE_BACKLOG_H

#include <stdbool.h>

#include <rte_common.h>

#include "base/worklist.h"

#define BACKLOG_RANKS 32
#define TURNS_PER_OLDEST 8

/* A flow's place. All zeros is none. */
struct place {
	struct work by_rank;
	struct work by_age;
};

struct backlog {
	struct worklist by_age;
	uint32_t ranks_in_use; /* a bit for each list that is not empty */
	uint32_t turns;        /* that were used; whoever takes one counts it */
	struct worklist by_rank[BACKLOG_RANKS];
};

static inline void
backlog_init(struct backlog *backlog)
{
	TAILQ_INIT(&backlog->by_age);
	for (unsigned int i = 0; i < BACKLOG_RANKS; i++)
		TAILQ_INIT(&backlog->by_rank[i]);
}

static inline bool
backlog_empty(const struct backlog *backlog)
{
	return backlog->ranks_in_use == 0;
}

static inline void
backlog_leave(struct place *place)
{
	struct worklist *rank = place->by_rank.list;

	if (rank == NULL)
		return;

	struct backlog *backlog = container_of(place->by_age.list, struct backlog, by_age);

	work_move(&place->by_rank, NULL);
	work_move(&place->by_age, NULL);
	if (TAILQ_EMPTY(rank))
		backlog->ranks_in_use &= ~(1u << (rank - backlog->by_rank));
}

/* One that has a place keeps it. */
static inline void
backlog_join(struct backlog *backlog, struct place *place, uint64_t bytes_left)
{
	unsigned int rank = RTE_MIN(rte_fls_u64(bytes_left / 2), BACKLOG_RANKS - 1);

	if (place->by_rank.list != NULL)
		return;
	work_move(&place->by_rank, &backlog->by_rank[rank]);
	work_move(&place->by_age, &backlog->by_age);
	backlog->ranks_in_use |= 1u << rank;
}

/* These two need a backlog that is not empty. */

static inline struct place *
backlog_oldest(const struct backlog *backlog)
{
	return container_of(TAILQ_FIRST(&backlog->by_age), struct place, by_age);
}

static inline struct place *
backlog_take(struct backlog *backlog)
{
	struct work *least = TAILQ_FIRST(&backlog->by_rank[rte_bsf32(backlog->ranks_in_use)]);
	struct place *place = (backlog->turns + 1) % TURNS_PER_OLDEST == 0
				      ? backlog_oldest(backlog)
				      : container_of(least, struct place, by_rank);

	backlog_leave(place);
	return place;
}

#endif
