/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A bounded heap of deadlines. Timers are only ever brought forward, which makes the common case,
 * a deadline that moves later, free: the timer fires early and its owner arms it again.
 */
#ifndef UMSG_BASE_TIMERS_H
#define UMSG_BASE_TIMERS_H

#include "base/clock.h"

/* All zeros is a stopped timer. */
struct timer {
	uint64_t due;
	uint32_t position; /* in the heap, from 1 */
};

struct timers {
	struct timer **heap;
	uint32_t count;
};

/* `capacity` is the number of timers that exist. Returns 0 or -ENOMEM. */
int timers_init(struct timers *timers, uint32_t capacity);
void timers_free(struct timers *timers);
void timer_advance(struct timers *timers, struct timer *timer, uint64_t due);
void timer_stop(struct timers *timers, struct timer *timer);

/* Has the timer fire no later than `due`. */
static inline void
timer_arm(struct timers *timers, struct timer *timer, uint64_t due)
{
	if (timer->position == 0 || due < timer->due)
		timer_advance(timers, timer, due);
}

static inline uint64_t
timers_next(const struct timers *timers)
{
	return timers->count == 0 ? NEVER : timers->heap[1]->due;
}

/* Stops and returns a timer that is due, or returns NULL. */
struct timer *timers_expire(struct timers *timers, uint64_t now);

#endif
