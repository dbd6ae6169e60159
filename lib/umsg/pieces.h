/* SPDX-License-Identifier: BSD-3-Clause */
/* Posting a message whose bytes are not in its command: copied, in place, or some of each. */
#ifndef UMSG_UMSG_PIECES_H
#define UMSG_UMSG_PIECES_H

#include "ep.h"

/* `tag` is all zeros unless it is part of a call. Returns 0 or -EAGAIN. */
int post_pieces(struct rte_umsg_ep *ep, struct ep_peer *peer, const struct rte_umsg_op *op,
		size_t len, struct call_tag tag);

#endif
