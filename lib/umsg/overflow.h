/* SPDX-License-Identifier: BSD-3-Clause */
/* Send memory beyond the channel's. overflow.c says how it grows and shrinks. */
#ifndef UMSG_UMSG_OVERFLOW_H
#define UMSG_UMSG_OVERFLOW_H

#include "ep.h"

/* Returns a buffer outside the send heap, or HEAP_NONE. */
uint64_t ep_overflow_alloc(struct rte_umsg_ep *ep, size_t len, bool may_grow);
void ep_overflow_tend(struct rte_umsg_ep *ep, uint64_t now);
/* Carries on with ep->node_request. Returns false if the node still owes a reply. */
bool ep_overflow_settle(struct rte_umsg_ep *ep, int timeout_ms);
/* The node has died, and no send is under way. */
void ep_overflow_drop(struct rte_umsg_ep *ep);

#endif
