/* SPDX-License-Identifier: BSD-3-Clause */
#include "pulse.h"

#include "daemon.h"
#include "node/worker.h"
#include "watch.h"

/* Looks are counted, not time: the whole process may have been stopped. */
#define STUCK_SECONDS 3
#define STUCK_LOOKS (STUCK_SECONDS * 1000 / WATCH_INTERVAL_MS)

static uint64_t
steps_of(const struct worker *worker)
{
	return __atomic_load_n(&worker->stats.steps, __ATOMIC_RELAXED);
}

void
pulse_take(struct pulse *pulse, const struct node *node, struct problems *problems)
{
	struct fault stuck;

	FOREACH_WORKER(worker, node) {
		if (steps_of(worker) != pulse->steps[worker->index])
			continue;
		snprintf(stuck.text, sizeof(stuck.text),
			 "engine %u has taken no step for %d s: see whether something else has its "
			 "CPU, or else restart the node",
			 worker->index, STUCK_SECONDS);
		if (++pulse->looks >= STUCK_LOOKS)
			problem_set(problems, PROBLEM_STUCK, stuck.text);
		return;
	}
	FOREACH_WORKER(worker, node)
		pulse->steps[worker->index] = steps_of(worker);
	pulse->looks = 0;
	problem_set(problems, PROBLEM_STUCK, NULL);
	if (node->daemon != NULL)
		__atomic_fetch_add(&node->daemon->pulse, 1, __ATOMIC_RELAXED);
}
