/* SPDX-License-Identifier: BSD-3-Clause */
/* Making the engine look at what has been written: by a doorbell, or inline by stepping it. */
#include <sys/eventfd.h>
#include <sys/param.h>

#include "run.h"

/* A sender is in a hurry while it takes less than this for each message, steps included. */
#define HURRY_NS 1000u
/* No message waits for much longer than this for the step, while the hurry lasts. */
#define BATCH_NS 50000u
/*
 * A peer takes this much without asking. So whoever sends more in one go has always had to call
 * again to be sure that it all leaves.
 */
#define STREAK_MIN (16u << 10)

void
ep_ring_doorbell(struct rte_umsg_ep *ep, uint32_t number)
{
	UNCANCELLABLE;

	ep->doorbell_answered = number;
	eventfd_write(ep->doorbell_fd, 1);
}

void
ep_kick(struct rte_umsg_ep *ep)
{
	if (ep->step != NULL) {
		ep->step(ep->step_arg, 0);
		return;
	}
	channel_fence();
	ep_wake_engine(ep);
}

void
ep_step_batch(struct rte_umsg_ep *ep)
{
	struct ep_batch *batch = &ep->batch;

	/* A long batch has acknowledgements waiting, and may have nothing to send without them. */
	ep->step(ep->step_arg, batch->allowed != 0);

	const uint64_t now = read_clock(CLOCK_MONOTONIC);
	const uint64_t took = now - batch->stepped_at;
	const bool hurried = took < (uint64_t)batch->messages * HURRY_NS + batch->streak / 4;

	batch->streak = hurried ? MIN(batch->streak + batch->bytes, STREAK_MIN) : 0;
	batch->allowed = batch->streak < STREAK_MIN ? 0
			 : took < BATCH_NS / 2      ? 2 * batch->messages
						    : batch->messages * (BATCH_NS / 2) / took;
	batch->stepped_at = now;
	batch->tick = ep->tick;
	batch->messages = batch->bytes = 0;
}
