/* SPDX-License-Identifier: BSD-3-Clause */
/* Ending an operation: its entry in a queue, and its count. */
#ifndef UMSG_FABRIC_COMPLETION_H
#define UMSG_FABRIC_COMPLETION_H

#include "fabric/av.h"
#include "fabric/peer.h"

/* Ends an operation that is on no list, with 0 or a negative errno. */
void op_finish(struct endpoint *ep, struct op *op, int status);
void op_free(struct domain *domain, struct op *op);
/* Counts a peer's access, of one role, that has succeeded. */
void count_access(struct endpoint *ep, const struct region *region, uint64_t role);

/* Gives an operation what its completion says about the peer and its header. */
static inline void
op_describe(struct endpoint *ep, struct op *op, struct peer *peer, const struct wire *header)
{
	op->peer = peer;
	if (header->has_data) {
		op->flags |= FI_REMOTE_CQ_DATA;
		op->data = (uint64_t)header->data_high << 32 | header->data_low;
	}
	if (ep->caps & FI_SOURCE)
		op->source = av_find(ep->av, &ep->local, &peer->addr);
}

#endif
