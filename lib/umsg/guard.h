/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Refuses calls on an endpoint from a forked child, or from a second thread at once.
 *
 * A call notes its thread with a plain store, which costs next to nothing but lets through two that
 * begin within nanoseconds of each other. An exchange lets none through, and is used from the first
 * collision on, or from the start with $UMSG_CHECK_THREADS.
 */
#ifndef UMSG_UMSG_GUARD_H
#define UMSG_UMSG_GUARD_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GUARD_FORKED (1u << 0)
#define GUARD_EXACT (1u << 1)
#define GUARD_UNTOLD (1u << 2) /* a call that returns nothing was refused */
#define GUARD_SHARED (1u << 3) /* it is a lock: see sleepers.h */

struct guard {
	void *thread; /* that is inside a call, or NULL */
	uint8_t flags;
};

void guard_init(struct guard *guard, bool shared);
/* Enters, unless another thread is inside. */
bool guard_try(struct guard *guard);
/* Returns 0, -ECHILD or -EUSERS. */
int guard_enter_carefully(struct guard *guard);
/* For a call that returns nothing: a refusal is left for the next that can report it. */
bool guard_enter_silently(struct guard *guard);
/* For pthread_cleanup_push(): a thread that is cancelled has left. */
void guard_cancelled(void *guard);

static inline int
cancellation_off(void)
{
	int state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	return state;
}

static inline void
cancellation_restore(const int *state)
{
	pthread_setcancelstate(*state, NULL);
}

/* To the end of the block, where a cancelled thread would leave its work half done. */
#define UNCANCELLABLE                                                                              \
	const int cancel_state __attribute__((cleanup(cancellation_restore), unused)) =            \
		cancellation_off()

/* Whether a call has no need of guard_enter_carefully(). */
static inline bool
guard_clear(const struct guard *guard)
{
	return __builtin_expect(((uintptr_t)__atomic_load_n(&guard->thread, __ATOMIC_RELAXED) |
				 __atomic_load_n(&guard->flags, __ATOMIC_RELAXED)) == 0,
				true);
}

/* For a guard that is clear. Returns 0. */
static inline int
guard_enter(struct guard *guard)
{
	__atomic_store_n(&guard->thread, __builtin_thread_pointer(), __ATOMIC_RELAXED);
	return 0;
}

/* Returns `result`. */
static inline int
guard_leave(struct guard *guard, int result)
{
	/* Pairs with the acquire in guard_try(). */
	__atomic_store_n(&guard->thread, NULL, __ATOMIC_RELEASE);
	return result;
}

#endif
