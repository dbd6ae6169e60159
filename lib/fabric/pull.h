/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Bringing in a long message, write or read. The engine can place bytes only in shared memory, so
 * they come through a few pieces of that, each emptied while the next ones fill.
 */
#ifndef UMSG_FABRIC_PULL_H
#define UMSG_FABRIC_PULL_H

#include "fabric/peer.h"

/* Takes the memory for an endpoint's pieces from `umsg`, which is to be its own. */
int pull_open(struct endpoint *ep, struct rte_umsg_ep *umsg);
void pull_start(struct endpoint *ep, struct op *op, uint64_t remote_id);
void pull_more(struct endpoint *ep);
void pull_token_ended(struct endpoint *ep, const struct rte_umsg_event *event);
struct op *pull_find(const struct peer *peer, uint64_t remote_id);
void pull_fail(struct endpoint *ep, struct op *op, int status);

#endif
