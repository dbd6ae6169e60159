/* SPDX-License-Identifier: BSD-3-Clause */
/* One of the driver's own threads, which loops until it is told to stop. All zeros is none. */
#ifndef UMSG_DRIVER_RUNNER_H
#define UMSG_DRIVER_RUNNER_H

#include <stdbool.h>
#include <sys/eventfd.h>

#include "compat.h"

struct runner {
	compat_thread thread;
	bool running;
};

/* Returns whether it has started. */
static inline bool
runner_start(struct runner *runner, const char *name, compat_thread_result (*run)(void *),
	     void *arg)
{
	runner->running = true;
	if (compat_thread_create(&runner->thread, name, run, arg) == 0)
		return true;
	runner->running = false;
	return false;
}

/* For the thread's loop. */
static inline bool
runner_goes_on(const struct runner *runner)
{
	return __atomic_load_n(&runner->running, __ATOMIC_RELAXED);
}

/* Waits for its end, if it runs. `bell` is an eventfd that ends its sleeps. */
static inline void
runner_stop(struct runner *runner, int bell)
{
	if (__atomic_exchange_n(&runner->running, false, __ATOMIC_RELAXED)) {
		eventfd_write(bell, 1);
		compat_thread_join(runner->thread);
	}
}

#endif
