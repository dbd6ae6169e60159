/* SPDX-License-Identifier: BSD-3-Clause */
#include "fabric/op.h"

#include <stdlib.h>

#define KEPT_FLAGS                                                                                 \
	(ROLES | FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC | FI_MULTI_RECV | FI_COMPLETION | FI_PEEK)

bool
op_pool_init(struct op_pool *pool)
{
	TAILQ_INIT(&pool->free);
	pool->ops = calloc(OPS_MAX, sizeof(*pool->ops));
	return pool->ops != NULL;
}

struct op *
op_start(struct op_pool *pool, const struct fi_msg_tagged *msg, size_t len, uint64_t flags)
{
	struct op *op = TAILQ_FIRST(&pool->free);

	if (op != NULL)
		TAILQ_REMOVE(&pool->free, op, link);
	else if (pool->touched < OPS_MAX)
		op = &pool->ops[pool->touched++];
	else
		return NULL;
	op->context = msg->context;
	op->flags = flags & KEPT_FLAGS;
	op->tag = msg->tag;
	op->ignore = msg->ignore;
	op->data = 0;
	op->len = len;
	op->overflow = 0;
	op->source = FI_ADDR_NOTAVAIL;
	op->region = NULL;
	op->buffer = NULL;
	op->iov_count = msg->iov_count;
	op->iov[0].iov_base = NULL;
	for (size_t i = 0; i < msg->iov_count; i++)
		op->iov[i] = msg->msg_iov[i];
	return op;
}
