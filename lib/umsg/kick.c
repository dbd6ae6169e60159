/* SPDX-License-Identifier: BSD-3-Clause */
#include <sys/eventfd.h>
#include <sys/param.h>

#include "clock.h"
#include "kick.h"

/* A sender is in a hurry while it takes less than this of its own for each message. */
#define HURRY_NS 1000u
/* No message waits for much longer than this for the step, while the hurry lasts. */
#define BATCH_NS 50000
/* A short burst gains nothing by waiting, and its sender may not call again soon. */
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
	const uint64_t took =
		batch->stepped_at != 0 ? read_clock(CLOCK_MONOTONIC) - batch->stepped_at : 0;

	batch->slack = MIN(batch->slack + (int64_t)((uint64_t)batch->messages * HURRY_NS - took),
			   BATCH_NS);
	batch->streak = MIN(batch->streak + batch->bytes, STREAK_MIN);
	if (batch->slack < 0) {
		batch->slack = BATCH_NS;
		batch->streak = 0;
	}
	if (batch->streak < STREAK_MIN)
		batch->allowed = 0;
	else if (took < BATCH_NS / 2)
		batch->allowed = 2 * batch->messages;
	else
		batch->allowed = batch->messages * (uint64_t)BATCH_NS / took;
	/* A batch has acknowledgements waiting, and may have no window without them. */
	ep->step(ep->step_arg, batch->allowed != 0);
	batch->stepped_at = read_clock(CLOCK_MONOTONIC);
	batch->tick = ep->tick;
	batch->messages = batch->bytes = 0;
}
