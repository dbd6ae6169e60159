/* SPDX-License-Identifier: BSD-3-Clause */
/* What the fast tier's sends have in common: checking an operation, and noting it. */
#ifndef UMSG_UMSG_POSTING_H
#define UMSG_UMSG_POSTING_H

#include "buffers.h"
#include "naming.h"
#include "rings.h"

static inline bool
has_call_fields(const struct rte_umsg_op *op)
{
	return ((op->flags & RTE_UMSG_OP_CALL) | op->reserved[0] | op->reserved[1]) != 0;
}

/* Returns the message's length, or a negative errno. */
static inline int64_t
check_op(const struct rte_umsg_ep *ep, const struct rte_umsg_op *op)
{
	const uint32_t flags =
		RTE_UMSG_OP_QUIET | RTE_UMSG_OP_IN_PLACE | RTE_UMSG_OP_FREE | RTE_UMSG_OP_CALL;
	const int error = ep_check_peer(ep, op->to);
	uint64_t len = 0;

	if (error < 0)
		return error;
	if ((op->flags & ~flags) != 0 || (op->iov == NULL && op->iovcnt > 0))
		return -EINVAL;
	for (uint32_t i = 0; i < op->iovcnt; i++) {
		if (op->iov[i].iov_len > ep->max_message - len)
			return -EMSGSIZE;
		if (op->iov[i].iov_base == NULL && op->iov[i].iov_len > 0)
			return -EINVAL;
		len += op->iov[i].iov_len;
	}
	if (op->placed > (op->token.key != 0 ? len : 0))
		return -EINVAL;
	if (op->token.key != 0 && ep->local.transport != RTE_UMSG_NATIVE)
		return -EOPNOTSUPP;
	if ((op->flags & RTE_UMSG_OP_FREE) != 0 &&
	    (op->iovcnt == 0 || ep_buffer_at(ep, op->iov[op->iovcnt - 1].iov_base) == HEAP_NONE))
		return -EINVAL;
	return (int64_t)len;
}

static inline enum ep_op_state
state_for(const struct rte_umsg_op *op)
{
	return (op->flags & (RTE_UMSG_OP_QUIET | RTE_UMSG_OP_CALL)) != 0 ? EP_OP_QUIET
									 : EP_OP_POSTED;
}

static inline void
describe(struct rte_umsg_ep *ep, struct ep_op *taken, const struct rte_umsg_op *op)
{
	taken->state = state_for(op);
	taken->cookie = op->cookie;
	ep_command(ep)->flags |= taken->state == EP_OP_POSTED ? COMMAND_F_EVENT : 0;
	if ((op->flags & RTE_UMSG_OP_FREE) != 0)
		taken->buffers[1] = ep_buffer_at(ep, op->iov[op->iovcnt - 1].iov_base);
}

#endif
