/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/timers.h"

#include <errno.h>
#include <stdlib.h>

int
timers_init(struct timers *timers, uint32_t capacity)
{
	timers->count = 0;
	timers->heap = calloc((size_t)capacity + 1, sizeof(*timers->heap));
	return timers->heap == NULL ? -ENOMEM : 0;
}

void
timers_free(struct timers *timers)
{
	free(timers->heap);
	*timers = (struct timers){0};
}

static void
place(struct timers *timers, struct timer *timer, uint32_t position)
{
	timers->heap[position] = timer;
	timer->position = position;
}

static void
rise(struct timers *timers, struct timer *timer, uint32_t hole)
{
	for (; hole > 1 && timer->due < timers->heap[hole / 2]->due; hole /= 2)
		place(timers, timers->heap[hole / 2], hole);
	place(timers, timer, hole);
}

/* Moves a hole down past the timers that come before `due`, and returns where it ends. */
static uint32_t
sink(struct timers *timers, uint32_t hole, uint64_t due)
{
	struct timer **heap = timers->heap;

	while (hole <= timers->count / 2) {
		uint32_t child = 2 * hole;

		if (child < timers->count && heap[child + 1]->due < heap[child]->due)
			child++;
		if (heap[child]->due >= due)
			break;
		place(timers, heap[child], hole);
		hole = child;
	}
	return hole;
}

void
timer_advance(struct timers *timers, struct timer *timer, uint64_t due)
{
	timer->due = due;
	rise(timers, timer, timer->position != 0 ? timer->position : ++timers->count);
}

void
timer_stop(struct timers *timers, struct timer *timer)
{
	if (timer->position == 0)
		return;

	struct timer *last = timers->heap[timers->count--];

	if (last != timer)
		rise(timers, last, sink(timers, timer->position, last->due));
	timer->position = 0;
}

struct timer *
timers_expire(struct timers *timers, uint64_t now)
{
	if (timers->count == 0 || timers->heap[1]->due > now)
		return NULL;

	struct timer *timer = timers->heap[1];

	timer_stop(timers, timer);
	return timer;
}
