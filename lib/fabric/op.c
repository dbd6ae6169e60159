/* SPDX-License-Identifier: BSD-3-Clause */
/* The life of an operation, and access to its buffer. */
#include <limits.h>
#include <sys/eventfd.h>

#include "fabric/provider.h"

#define KEPT_FLAGS                                                                                 \
	(ROLES | FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC | FI_MULTI_RECV | FI_COMPLETION | FI_PEEK)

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

void
op_free(struct domain *domain, struct op *op)
{
	struct op_pool *pool =
		op->flags & (OUTGOING | FI_REMOTE_READ) ? &domain->sends : &domain->receives;

	TAILQ_INSERT_HEAD(&pool->free, op, link);
}

void
wait_wake(struct wait *wait)
{
	if (wait->sleepers > 0 || wait->armed)
		eventfd_write(wait->wakeup, 1);
	wait->armed = false;
}

void
counter_add(struct counter *counter, int error)
{
	if (counter == NULL)
		return;
	counter->value += error == 0;
	counter->errors += error != 0;
	counter->changed = true;
	wait_wake(&counter->wait);
}

void
count_access(struct endpoint *ep, const struct region *region, uint64_t role)
{
	counter_add(ep->counters[role_index(role)], 0);
	if (role == FI_REMOTE_WRITE)
		counter_add(region->counter, 0);
}

static void
report(struct endpoint *ep, struct op *op, bool wanted)
{
	struct cq *cq = op->flags & OUTGOING ? ep->tx.cq : ep->rx.cq;

	if (cq == NULL || !wanted) {
		op_free(ep->domain, op);
		return;
	}
	if (TAILQ_EMPTY(&cq->done))
		wait_wake(&cq->wait);
	TAILQ_INSERT_TAIL(&cq->done, op, link);
}

/* An FI_MULTI_RECV buffer goes back in an entry of its own, after those of all its messages. */
static void
release_if_ended(struct endpoint *ep, struct op *buffer)
{
	if (!buffer->ended || buffer->parts > 0)
		return;
	if (buffer->error == 0)
		buffer->flags = FI_MULTI_RECV;
	buffer->len = 0;
	report(ep, buffer, true);
}

static void
leave_peer(const struct op *op)
{
	op->peer->accesses--;
	if (op->len > WIRE_ACCESS_MAX)
		--*(op->flags & FI_READ ? &op->peer->long_reads : &op->peer->long_writes);
	else if (op->flags & FI_READ)
		op->peer->results_due -= op->len;
}

void
op_finish(struct endpoint *ep, struct op *op, int status)
{
	struct op *buffer = op->buffer;

	op->id = 0;
	if (op->flags & (FI_READ | FI_WRITE))
		leave_peer(op);
	if (status < 0)
		op->len = op->overflow = 0;
	op->error = op->overflow > 0 ? FI_ETRUNC : -status;
	if (op->flags & FI_MULTI_RECV) {
		op->ended = true;
		release_if_ended(ep, op);
	} else if (op->flags & REMOTE) {
		if (status == 0)
			count_access(ep, op->region, op->flags & REMOTE);
		report(ep, op, status == 0 && op->flags & FI_REMOTE_CQ_DATA);
	} else {
		if (!(op->flags & FI_PEEK))
			counter_add(ep->counters[role_index(op->flags)], op->error);
		report(ep, op, op->flags & (FI_COMPLETION | FI_PEEK) || op->error != 0);
	}
	if (buffer != NULL) {
		buffer->parts--;
		release_if_ended(ep, buffer);
	}
}

unsigned int
iov_slice(const struct iovec *iov, size_t offset, size_t len, struct iovec *slice)
{
	unsigned int count = 0;

	for (; len > 0; iov++) {
		size_t part;

		if (offset >= iov->iov_len) {
			offset -= iov->iov_len;
			continue;
		}
		part = iov->iov_len - offset < len ? iov->iov_len - offset : len;
		/* A region can start at NULL, to cover all memory. */
		slice[count++] = (struct iovec){(void *)((uintptr_t)iov->iov_base + offset), part};
		len -= part;
		offset = 0;
	}
	return count;
}

void
iov_fill(const struct iovec *iov, size_t offset, const char *bytes, size_t len)
{
	struct iovec slice[IOV_LIMIT];
	unsigned int count = iov_slice(iov, offset, len, slice);

	for (unsigned int i = 0; i < count; i++) {
		memcpy(slice[i].iov_base, bytes, slice[i].iov_len);
		bytes += slice[i].iov_len;
	}
}

void
iov_gather(char *bytes, const struct iovec *iov, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		if (iov[i].iov_len > 0)
			bytes = mempcpy(bytes, iov[i].iov_base, iov[i].iov_len);
}

int
iov_measure(const struct iovec *iov, size_t count, size_t *len)
{
	*len = 0;
	if (count > IOV_LIMIT)
		return -FI_EINVAL;
	for (size_t i = 0; i < count; i++)
		if (__builtin_add_overflow(*len, iov[i].iov_len, len) || *len > SSIZE_MAX)
			return -FI_EMSGSIZE;
	return 0;
}
