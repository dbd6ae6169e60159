/* SPDX-License-Identifier: BSD-3-Clause */
/* Entering and leaving an endpoint, and sleeping among threads as sleepers.h describes. */
#ifndef UMSG_UMSG_THREADING_H
#define UMSG_UMSG_THREADING_H

#include <poll.h>

#include "ep.h"

/* Returns the descriptor that a sleeper must watch, or -1 if the process has none to spare. */
int ep_nudge_fd(struct rte_umsg_ep *ep);
void ep_clear_nudge(struct rte_umsg_ep *ep);
/* Has the sleeping threads, if there are any, look again. */
void ep_nudge(struct rte_umsg_ep *ep);
/* As ep_enter(), where the guard is not clear. */
int ep_enter_carefully(struct rte_umsg_ep *ep);
/* Lets another thread have the endpoint for a call. */
void ep_give_way(struct rte_umsg_ep *ep);
/* Sleeps without the lock. The second of `fds` is the control socket's. */
void ep_sleep_among_threads(struct rte_umsg_ep *ep, struct pollfd *fds, nfds_t count,
			    const struct timespec *limit);
/* Returns once no rte_umsg_interrupt() is using the endpoint. */
void ep_outlast_interrupts(const struct rte_umsg_ep *ep);

/* Every call on an endpoint begins here. If this returns 0, the call ends in ep_leave(). */
static inline int
ep_enter(struct rte_umsg_ep *ep)
{
	if (ep == NULL)
		return -EINVAL;
	return guard_clear(&ep->guard) ? guard_enter(&ep->guard) : ep_enter_carefully(ep);
}

static inline int
ep_leave(struct rte_umsg_ep *ep, int result)
{
	return guard_leave(&ep->guard, result);
}

/* For the calls that return nothing. */
static inline bool
ep_enter_silently(struct rte_umsg_ep *ep)
{
	return guard_clear(&ep->guard) || ep->threads.shared ? ep_enter(ep) == 0
							     : guard_enter_silently(&ep->guard);
}

#endif
