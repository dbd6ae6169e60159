/* SPDX-License-Identifier: BSD-3-Clause */
/* Things that wait to be seen to. Each knows which list it is in, if any. */
#ifndef UMSG_BASE_WORKLIST_H
#define UMSG_BASE_WORKLIST_H

#include <stddef.h>
#include <sys/queue.h>

TAILQ_HEAD(worklist, work);

struct work {
	struct worklist *list;
	TAILQ_ENTRY(work) link;
};

/* Moves work to the end of `list`, or with NULL to none, unless it is there already. */
static inline void
work_move(struct work *work, struct worklist *list)
{
	if (work->list == list)
		return;
	if (work->list != NULL)
		TAILQ_REMOVE(work->list, work, link);
	if (list != NULL)
		TAILQ_INSERT_TAIL(list, work, link);
	work->list = list;
}

#endif
