/* SPDX-License-Identifier: BSD-3-Clause */
/* The life of an operation, and access to its buffer. */
#include <string.h>
#include <sys/eventfd.h>

#include "fabric/provider.h"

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
	op->flags = flags & (FI_SEND | FI_RECV | FI_MSG | FI_TAGGED | FI_COMPLETION);
	op->tag = msg->tag;
	op->ignore = msg->ignore;
	op->data = 0;
	op->len = len;
	op->overflow = 0;
	op->source = FI_ADDR_NOTAVAIL;
	op->iov_count = msg->iov_count;
	for (size_t i = 0; i < msg->iov_count; i++)
		op->iov[i] = msg->msg_iov[i];
	return op;
}

void
op_free(struct domain *domain, struct op *op)
{
	struct op_pool *pool = op->flags & FI_SEND ? &domain->sends : &domain->receives;

	TAILQ_INSERT_HEAD(&pool->free, op, link);
}

void
op_finish(struct endpoint *ep, struct op *op, int status)
{
	struct cq *cq = op->flags & FI_SEND ? ep->tx.cq : ep->rx.cq;

	op->id = 0;
	if (status < 0)
		op->len = op->overflow = 0;
	op->error = op->overflow > 0 ? FI_ETRUNC : -status;
	if (cq == NULL || (!(op->flags & FI_COMPLETION) && op->error == 0)) {
		op_free(ep->domain, op);
		return;
	}
	if (cq->sleepers > 0 && TAILQ_EMPTY(&cq->done))
		eventfd_write(cq->wakeup, 1);
	TAILQ_INSERT_TAIL(&cq->done, op, link);
}

unsigned int
op_slice(const struct op *op, size_t offset, size_t len, struct iovec *slice)
{
	unsigned int count = 0;

	for (const struct iovec *iov = op->iov; len > 0; iov++) {
		size_t part;

		if (offset >= iov->iov_len) {
			offset -= iov->iov_len;
			continue;
		}
		part = iov->iov_len - offset < len ? iov->iov_len - offset : len;
		slice[count++] = (struct iovec){(char *)iov->iov_base + offset, part};
		len -= part;
		offset = 0;
	}
	return count;
}

void
op_fill(const struct op *op, size_t offset, const char *bytes, size_t len)
{
	struct iovec slice[IOV_LIMIT];
	unsigned int count = op_slice(op, offset, len, slice);

	for (unsigned int i = 0; i < count; i++) {
		memcpy(slice[i].iov_base, bytes, slice[i].iov_len);
		bytes += slice[i].iov_len;
	}
}
