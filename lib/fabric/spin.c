/* SPDX-License-Identifier: BSD-3-Clause */
#include "fabric/spin.h"

#include <sched.h>

#include "fabric/clock.h"
#include "fabric/progress.h"

/* Empty polls between yields, on a core that others want and on one that they do not. */
#define PATIENCE_SHARED 4
#define PATIENCE_ALONE 1024
/* A yield that takes longer than this ran another thread. */
#define LONE_YIELD_NS 1500
/* The scheduler turns some yields down even on a shared core, so a few prove nothing. */
#define LONE_YIELDS 16
/* A yield that takes this long ran a thread that does not yield. After two, so many naps follow. */
#define HOGGED_YIELD_NS 1000000
#define HOGGED_NAPS 256
#define HOGGED_NAP_NS 20000

bool
progress_domain(struct domain *domain)
{
	struct endpoint *ep;

	domain->idle_polls++;
	LIST_FOREACH(ep, &domain->endpoints, link)
		if (ep->enabled && progress(ep))
			domain->idle_polls = 0;
	if (domain->idle_polls <
	    (domain->lone_yields < LONE_YIELDS ? PATIENCE_SHARED : PATIENCE_ALONE))
		return false;
	domain->idle_polls = 1;
	return true;
}

/*
 * Programs spin on an empty queue. Where the engine or the peer needs this core to fill it, each
 * message would cost a time slice; where neither does, a yield only adds to the latency. Beside a
 * thread that computes, each yield gives a whole slice away, and a sleeper is let back in sooner.
 */
void
yield_core(struct domain *domain)
{
	const uint64_t start = clock_ns(CLOCK_MONOTONIC);

	if (domain->naps > 0) {
		domain->naps--;
		nanosleep(&(struct timespec){.tv_nsec = HOGGED_NAP_NS}, NULL);
		return;
	}
	sched_yield();

	const uint64_t took = clock_ns(CLOCK_MONOTONIC) - start;

	if (took > HOGGED_YIELD_NS && domain->hogged)
		domain->naps = HOGGED_NAPS;
	domain->hogged = took > HOGGED_YIELD_NS;
	if (took > LONE_YIELD_NS)
		domain->lone_yields = 0;
	else if (domain->lone_yields < LONE_YIELDS)
		domain->lone_yields++;
}
