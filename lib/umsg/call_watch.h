/* SPDX-License-Identifier: BSD-3-Clause */
/* How calls end without a reply. call_table.h says how their servers are watched. */
#ifndef UMSG_UMSG_CALL_WATCH_H
#define UMSG_UMSG_CALL_WATCH_H

#include "op_table.h"

/* Returns 0 or -ENOMEM. */
int calls_init(struct calls *calls, uint32_t depth);
/* The node has died, and its inbox is about to be saved. */
void calls_lose_node(struct calls *calls);
/* Ends the calls that have failed or run out of time, and probes the servers of the others. */
void ep_tend_calls(struct rte_umsg_ep *ep);
/* A request or a probe has ended with an errno, which may be COMPLETION_NEW_STREAM. */
void ep_note_call_error(struct rte_umsg_ep *ep, const struct ep_op *op, uint8_t error);

/* A post may have been waiting for its place. */
static inline void
ep_free_call(struct rte_umsg_ep *ep, struct call *call)
{
	calls_free(&ep->calls, call);
	ep->notices |= ep->wanting;
}

#endif
