/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Waits that something other than the engine ends: rte_umsg_interrupt(), or another thread's call.
 *
 * With RTE_UMSG_F_THREAD_SAFE the guard is a lock, which a thread gives up while it waits. The
 * first to sleep *watches* the descriptors for all. Later ones sleep until its round ends, and then
 * each looks for itself. What the engine does not announce is told to the watcher by a *nudge*.
 */
#ifndef UMSG_UMSG_SLEEPERS_H
#define UMSG_UMSG_SLEEPERS_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

struct threads {
	/* Any thread or signal handler uses these three, with no lock. */
	uint32_t interrupts;
	uint32_t interrupting; /* calls under way, which the endpoint must outlast */
	int nudge_fd;          /* -1 before the first sleep */

	uint32_t interrupts_told;
	uint32_t away;    /* threads that have given up the lock in a wait */
	uint32_t round;   /* a futex */
	uint32_t wake_on; /* what this round's sleepers want */
	bool shared;
	bool watching;
	bool watching_control;
	bool room_wanted; /* by one of the sleepers */
	bool nudged;
	pthread_mutex_t turnstile;
};

#endif
