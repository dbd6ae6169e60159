/* SPDX-License-Identifier: BSD-3-Clause */
/* How a call waits, and leaves a notice for the application if it gives up for want of room. */
#ifndef UMSG_UMSG_WAIT_H
#define UMSG_UMSG_WAIT_H

#include "ep.h"

/* Healthy peers give memory back within this time, so a call waits that long to take more. */
#define GROW_AFTER_MS 100

/* A call's patience. The clock is first read when the call has to wait. */
struct ep_wait {
	int timeout_ms;
	uint32_t wake_on;
	uint64_t wants; /* a peer's key, or one of the values below; 0 for a read */
	uint64_t started;
	uint64_t now;        /* as last read */
	uint32_t interrupts; /* that had been reported when it `started` */
	uint8_t steps;       /* of an inline engine */
	bool slept;
	bool past_saved; /* it reads the inbox, and leaves the saved events */
};

#define WANTS_FLUSH 1
#define WANTS_BUFFER 2
#define WANTS_TOKEN 3
#define WANTS_PEER_FLUSH (UINT64_C(1) << 63) /* with the peer's key */

/*
 * Lets things happen after a fruitless try. Returns 0 to try again, -EAGAIN, -EINTR or -EPIPE.
 * Other threads may have used the endpoint meanwhile.
 */
int ep_wait(struct rte_umsg_ep *ep, struct ep_wait *wait);
int ep_wait_end_slowly(struct rte_umsg_ep *ep, const struct ep_wait *wait, int result);

/* Starts a call that may have to wait for completions. */
static inline struct ep_wait
ep_wait_for_space(int timeout_ms, uint64_t wants)
{
	return (struct ep_wait){
		.timeout_ms = timeout_ms, .wake_on = WAKE_ON_COMPLETION, .wants = wants};
}

/* The bit that stands for a call, or 0. */
static inline uint16_t
ep_find_want(const struct rte_umsg_ep *ep, uint64_t wants)
{
	uint16_t used = (ep->wanting | ep->old_notices) & (NOTICE_OTHER_WANTS - 1);

	for (; used != 0; used &= used - 1) {
		if (ep->wants[__builtin_ctz(used)] == wants)
			return used & -used;
	}
	return 0;
}

/* Whether a call that succeeds at once has no notice to answer, and no descriptor to keep true. */
static inline bool
ep_ends_quietly(const struct rte_umsg_ep *ep, uint64_t wants)
{
	return ep->poll_fd < 0 && ep_find_want(ep, wants) == 0;
}

/* Ends a call that may have waited, and returns its result. No reaping may follow its last try. */
static inline int
ep_wait_end(struct rte_umsg_ep *ep, const struct ep_wait *wait, int result)
{
	if (result >= 0 && wait->started == 0 && ep_ends_quietly(ep, wait->wants))
		return result;
	return ep_wait_end_slowly(ep, wait, result);
}

/* The patience of a call that needs send memory. */
struct memory_wait {
	struct ep_wait wait;
	int timeout_ms;
	bool may_grow;
};

static inline struct memory_wait
memory_wait_start(int timeout_ms, uint64_t wants)
{
	int first_ms = (unsigned int)timeout_ms < GROW_AFTER_MS ? timeout_ms : GROW_AFTER_MS;

	/* Field by field: copying a struct that was just written stalls on those stores. */
	return (struct memory_wait){
		.wait = {.timeout_ms = first_ms, .wake_on = WAKE_ON_COMPLETION, .wants = wants},
		.timeout_ms = timeout_ms,
		.may_grow = timeout_ms == 0,
	};
}

/* As ep_wait(). */
static inline int
memory_wait(struct rte_umsg_ep *ep, struct memory_wait *patience)
{
	int result = ep_wait(ep, &patience->wait);

	if (result != -EAGAIN || patience->may_grow)
		return result;
	patience->may_grow = true;
	patience->wait.timeout_ms = patience->timeout_ms;
	return 0;
}

#endif
