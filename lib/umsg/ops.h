/* SPDX-License-Identifier: BSD-3-Clause */
/* How operations end: completions, and the events that they leave. */
#ifndef UMSG_UMSG_OPS_H
#define UMSG_UMSG_OPS_H

#include "op_table.h"
#include "rings.h"

void ep_ops_init(struct rte_umsg_ep *ep);
void ep_read_completions(struct rte_umsg_ep *ep);
/* Ends every send and token. No engine may be reading the channel. */
void ep_fail_all(struct rte_umsg_ep *ep, uint8_t error);
/* Takes the oldest event that a completion left. There must be one. */
void ep_take_ended(struct rte_umsg_ep *ep, struct rte_umsg_event *event);

static inline void
ep_reap(struct rte_umsg_ep *ep)
{
	if (ep_has_completions(ep))
		ep_read_completions(ep);
}

#endif
