/* SPDX-License-Identifier: BSD-3-Clause */
/* The application's descriptor, from rte_umsg_fd(). */
#ifndef UMSG_UMSG_DESCRIPTOR_H
#define UMSG_UMSG_DESCRIPTOR_H

#include "ep.h"

/* Makes it readable exactly if there is something to see. */
void ep_refresh_fd(struct rte_umsg_ep *ep);
/* The same after a call that gives -EAGAIN, when there is a descriptor. */
void ep_rearm_fd(struct rte_umsg_ep *ep, bool reading);
/* Lets it wake for the deadlines of calls. Returns 0 or a negative errno. */
int ep_add_timer(struct rte_umsg_ep *ep);
void ep_set_timer(struct rte_umsg_ep *ep);

/* What it is to wake for. */
static inline uint32_t
fd_wakes_on(const struct rte_umsg_ep *ep)
{
	return WAKE_ON_INBOX | WAKE_ON_EVENT | (ep->wanting != 0 ? WAKE_ON_COMPLETION : 0);
}

#endif
