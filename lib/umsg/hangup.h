/* SPDX-License-Identifier: BSD-3-Clause */
/* Whether the node is still there. */
#ifndef UMSG_UMSG_HANGUP_H
#define UMSG_UMSG_HANGUP_H

#include "ep.h"

/* Whether the other end of a socket closes within that time. */
bool hangs_up(int fd, int timeout_ms);
/* Whether the endpoint is to reattach, and its node has hung up on its requests. */
bool ep_node_is_stopping(const struct rte_umsg_ep *ep);

/* Whether the endpoint is known to be served no more, by this node or by a later one. */
static inline bool
ep_gone(const struct rte_umsg_ep *ep)
{
	return ep->gone || (__atomic_load_n(&ep->channel.header->expelled, __ATOMIC_RELAXED) != 0 &&
			    !ep_node_is_stopping(ep));
}

#endif
