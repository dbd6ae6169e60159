/* SPDX-License-Identifier: BSD-3-Clause */
/* Making the engine look at what has been written: by a doorbell, or inline by stepping it. */
#ifndef UMSG_UMSG_KICK_H
#define UMSG_UMSG_KICK_H

#include <sys/param.h>

#include "ep.h"

/* A peer's first messages go alone and not in a run, which is quicker for each. */
#define RUN_AFTER 2u
/* About what one step puts into frames. */
#define BATCH_BYTES (32u << 10)

/* Makes the engine look at the channel. */
void ep_kick(struct rte_umsg_ep *ep);
void ep_ring_doorbell(struct rte_umsg_ep *ep, uint32_t number);
void ep_step_batch(struct rte_umsg_ep *ep);

static inline void
ep_wake_engine(struct rte_umsg_ep *ep)
{
	uint32_t number = __atomic_load_n(&ep->channel.header->engine_asleep, __ATOMIC_RELAXED);

	if (number != 0 && number != ep->doorbell_answered)
		ep_ring_doorbell(ep, number);
}

/*
 * As ep_kick(), for short messages behind others, since ep_read_tick(). A fence would wait for the
 * cache line that the engine polls, so a list needs only its first: see roster_prepare_sleep().
 */
static inline void
ep_kick_in_stream(struct rte_umsg_ep *ep, uint32_t messages, uint32_t bytes)
{
	struct ep_batch *batch = &ep->batch;

	if (ep->step == NULL) {
		if (!ep->fenced_in_list || ep->list_word == 0)
			channel_fence();
		ep->fenced_in_list = ep->list_word != 0;
		__atomic_signal_fence(__ATOMIC_SEQ_CST);
		ep_wake_engine(ep);
		return;
	}
	batch->messages += messages;
	batch->bytes += bytes;
	if (batch->messages >= batch->allowed || batch->bytes >= BATCH_BYTES ||
	    batch->tick != ep->tick)
		ep_step_batch(ep);
}

/* Chooses between the two kicks. `bytes` are those of all the messages. */
static inline void
ep_kick_for(struct rte_umsg_ep *ep, uint32_t messages, uint64_t bytes)
{
	if ((ep->unconfirmed <= RUN_AFTER && ep->batch.allowed == 0) || !ep->takes_runs) {
		ep_kick(ep);
		return;
	}
	ep_read_tick(ep);
	ep_kick_in_stream(ep, messages, MIN(bytes, BATCH_BYTES));
}

#endif
