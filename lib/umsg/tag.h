/* SPDX-License-Identifier: BSD-3-Clause */
/* What marks a message as a request, a reply or a probe. */
#ifndef UMSG_UMSG_TAG_H
#define UMSG_UMSG_TAG_H

#include "cells.h"
#include "op_table.h"
#include "rings.h"

/* Tags the command that admit() has started. One that is `inline` has the id beside its bytes. */
static inline void
tag_command(struct rte_umsg_ep *ep, struct ep_op *op, struct call_tag tag, bool is_inline)
{
	struct command *command = ep_command(ep);

	command->flags |= tag.part << COMMAND_PART_SHIFT;
	if (is_inline) {
		command->kind = COMMAND_SEND_TAGGED;
		command->tagged.id = tag.id;
	} else {
		command->pieces.address[COMMAND_TOKEN_PIECE] = tag.id;
	}
	if (tag.part != CHANNEL_REPLY) {
		op->state = tag.part == CHANNEL_REQUEST ? EP_OP_REQUEST : EP_OP_PROBE;
		op->cookie = tag.id;
	}
}

/* Returns 0, -EINVAL if the request has been released, or -EOPNOTSUPP. */
static inline int
check_request(const struct rte_umsg_ep *ep, const struct rte_umsg_msg *request)
{
	if (request->data == NULL ||
	    (request->reserved & MSG_CELL_MASK) >= ep->cells_used * sizeof(*ep->cells))
		return -EINVAL;
	return ep->takes_calls ? 0 : -EOPNOTSUPP;
}

static inline struct call_tag
reply_tag(const struct rte_umsg_ep *ep, const struct rte_umsg_msg *request)
{
	return (struct call_tag){ep_cell_of(ep, request)->request.id, CHANNEL_REPLY};
}

#endif
