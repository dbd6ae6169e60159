/* SPDX-License-Identifier: BSD-3-Clause */
#include "fabric/completion.h"

#include "fabric/counter.h"
#include "fabric/cq.h"
#include "fabric/region.h"

void
op_free(struct domain *domain, struct op *op)
{
	struct op_pool *pool =
		op->flags & (OUTGOING | FI_REMOTE_READ) ? &domain->sends : &domain->receives;

	TAILQ_INSERT_HEAD(&pool->free, op, link);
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

void
op_finish(struct endpoint *ep, struct op *op, int status)
{
	struct op *buffer = op->buffer;

	op->id = 0;
	if (op->flags & (FI_READ | FI_WRITE))
		peer_count_access(op->peer, op, -1);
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
