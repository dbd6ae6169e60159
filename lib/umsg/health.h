/* SPDX-License-Identifier: BSD-3-Clause */
/* Hearing from the node: its wake-ups, and its death. channel.h says why none is lost. */
#ifndef UMSG_UMSG_HEALTH_H
#define UMSG_UMSG_HEALTH_H

#include <poll.h>

#include "clock.h"
#include "hangup.h"

#define HEALTH_PERIOD_NS (100 * NS_PER_MS)

/* The one place where a thread can be cancelled. Returns whether a descriptor is ready. */
bool ep_watch(struct rte_umsg_ep *ep, struct pollfd *fds, nfds_t count,
	      const struct timespec *limit);
void ep_check_health_now(struct rte_umsg_ep *ep);
/* Reads what the node has sent to wake the endpoint, and acts on it if it has hung up. */
void ep_drain_wakeups(struct rte_umsg_ep *ep);

static inline void
ep_ask_for_wakeup(struct rte_umsg_ep *ep, uint32_t wake_on)
{
	ep->sleep_number += WAKE_NUMBER_STEP;
	__atomic_store_n(&ep->channel.header->app_asleep,
			 ep->sleep_number | wake_on | ep->threads.wake_on, __ATOMIC_RELAXED);
	channel_fence();
}

/* Notices a dead node now and then, with no system call in between. Returns 0 or -EPIPE. */
static inline int
ep_check_health_by_tick(struct rte_umsg_ep *ep)
{
	if (ep->tick >= ep->next_health_check)
		ep_check_health_now(ep);
	return ep_gone(ep) ? -EPIPE : 0;
}

static inline int
ep_check_health(struct rte_umsg_ep *ep)
{
	ep_read_tick(ep);
	return ep_check_health_by_tick(ep);
}

#endif
