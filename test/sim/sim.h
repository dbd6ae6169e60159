/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The simulated world: a virtual clock, its events and one source of chance. A process holds one
 * world at a time, and the same seed and calls give the same run.
 *
 *   app --- node (engines, port) --- network --- node --- app
 *     `--------------------- ledger ---------------------'
 */
#ifndef UMSG_SIM_SIM_H
#define UMSG_SIM_SIM_H

#include <stdbool.h>
#include <stddef.h>

#include "base/timers.h"

struct event {
	struct timer timer;
	void (*fire)(struct event *event);
};

extern uint64_t sim_now;
extern bool sim_tracing;

void sim_begin(uint64_t seed);

/* Has the event fire no later than `when`. */
void sim_schedule(struct event *event, uint64_t when);
void sim_cancel(struct event *event);
bool sim_pending(const struct event *event);

/* These stop at the first failure. */
void sim_run(uint64_t duration);
bool sim_run_until(bool (*done)(void), uint64_t limit);

/* Runs until every sender has been told the end of every message. It is a hang if one is not. */
void sim_settle(void);

/* Settles, lets the nodes fall idle, checks that nothing is held, and frees the world. */
void sim_end(void);

/* Kills whatever still runs and frees the world, checking only for leaks. */
void sim_free(void);

/* Only a run's first failure is kept. */
__attribute__((format(printf, 1, 2))) void sim_fail(const char *format, ...);
/* NULL if there has been none since sim_begin(). */
const char *sim_failure(void);

/* Prints a line on stderr while sim_tracing is set. */
__attribute__((format(printf, 1, 2))) void sim_trace(const char *format, ...);

/* Zeroed memory. Exits if there is none. */
void *sim_alloc(size_t size);

/* Scrambles a word, using up no chance. */
uint64_t random_mix(uint64_t word);
uint64_t random_word(void);
uint64_t random_below(uint64_t limit);
/* Every order of magnitude from `low` (at least 1) to `high` is equally likely. */
uint64_t random_scale(uint64_t low, uint64_t high);
bool random_chance(double probability);
void random_fill(void *bytes, size_t len);

#endif
