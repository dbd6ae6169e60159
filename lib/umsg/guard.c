/* SPDX-License-Identifier: BSD-3-Clause */
#include "guard.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

void
guard_init(struct guard *guard, bool shared)
{
	const char *check = secure_getenv("UMSG_CHECK_THREADS");
	bool exact = check != NULL && check[0] != '\0' && strcmp(check, "0") != 0;

	*guard = (struct guard){.flags = shared ? GUARD_SHARED : exact ? GUARD_EXACT : 0};
}

bool
guard_try(struct guard *guard)
{
	void *self = __builtin_thread_pointer();
	void *inside = __atomic_load_n(&guard->thread, __ATOMIC_RELAXED);

	/* A signal handler has left a wait for good, by exit() or siglongjmp(). */
	if (inside != NULL)
		return inside == self;
	/* Pairs with the release in guard_leave(). */
	return __atomic_compare_exchange_n(&guard->thread, &inside, self, false, __ATOMIC_ACQUIRE,
					   __ATOMIC_RELAXED);
}

static int
enter(struct guard *guard, uint8_t flags)
{
	if ((flags & GUARD_FORKED) != 0)
		return -ECHILD;
	if ((flags & GUARD_UNTOLD) != 0) {
		__atomic_fetch_and(&guard->flags, (uint8_t)~GUARD_UNTOLD, __ATOMIC_RELAXED);
		return -EUSERS;
	}
	if (guard_try(guard))
		return 0;
	__atomic_fetch_or(&guard->flags, GUARD_EXACT, __ATOMIC_RELAXED);
	return -EUSERS;
}

int
guard_enter_carefully(struct guard *guard)
{
	return enter(guard, __atomic_load_n(&guard->flags, __ATOMIC_RELAXED));
}

bool
guard_enter_silently(struct guard *guard)
{
	if (enter(guard, __atomic_load_n(&guard->flags, __ATOMIC_RELAXED) & ~GUARD_UNTOLD) == 0)
		return true;
	__atomic_fetch_or(&guard->flags, GUARD_UNTOLD, __ATOMIC_RELAXED);
	return false;
}

void
guard_cancelled(void *guard)
{
	guard_leave(guard, 0);
}
