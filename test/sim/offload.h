/* SPDX-License-Identifier: BSD-3-Clause */
/* A port that segments and coalesces TCP. It shares no code with the product's own cutting. */
#ifndef UMSG_SIM_OFFLOAD_H
#define UMSG_SIM_OFFLOAD_H

#include "node.h"

/* Puts a train's segments on the node's uplink. */
void offload_segment(struct node *node, const struct rte_mbuf *train);

/*
 * Checks a frame that has been received, and chains it to `last` if it follows that in a TCP
 * stream. `last` may be NULL. Returns whether it has taken the frame.
 */
bool offload_coalesce(struct rte_mbuf *last, struct rte_mbuf *frame);

#endif
