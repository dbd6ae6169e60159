/* SPDX-License-Identifier: BSD-3-Clause */
#include "fabric/admit.h"

#include "fabric/progress.h"

/* A program that only sends must still hear of THROTTLE. A send counts once more for each KiB. */
#define SENDS_PER_DRAIN 2048

/* All else is served in the order sent, but a long read or write takes its time. */
static bool
would_overtake(const struct endpoint *ep, const struct peer *peer, uint64_t flags)
{
	const uint64_t rma = flags & FI_RMA ? UINT64_MAX : 0;
	uint64_t orders = 0;

	if (flags & FI_SEND)
		orders = (peer->long_reads > 0 ? FI_ORDER_SAR : 0) |
			 (peer->long_writes > 0 ? FI_ORDER_SAW : 0);
	if (flags & FI_READ)
		orders |= (peer->long_reads > 0 ? FI_ORDER_RAR | (rma & FI_ORDER_RMA_RAR) : 0) |
			  (peer->long_writes > 0 ? FI_ORDER_RAW | (rma & FI_ORDER_RMA_RAW) : 0);
	if (flags & (FI_WRITE | FI_ATOMIC))
		orders |= (peer->long_reads > 0 ? FI_ORDER_WAR | (rma & FI_ORDER_RMA_WAR) : 0) |
			  (peer->long_writes > 0 ? FI_ORDER_WAW | (rma & FI_ORDER_RMA_WAW) : 0);
	return (ep->order & orders) != 0;
}

static bool
must_wait(const struct endpoint *ep, const struct peer *peer, uint64_t flags)
{
	/* New operations must not starve what the peer is waiting for. */
	return !STAILQ_EMPTY(&peer->backlog) ||
	       (peer->is_self && flags & FI_SEND && peer->accesses > 0) ||
	       (flags & FI_READ && peer->results_due > RESULTS_DUE_MAX) ||
	       ((peer->long_reads | peer->long_writes) != 0 && would_overtake(ep, peer, flags));
}

int
admit(struct endpoint *ep, fi_addr_t to, size_t len, uint64_t flags, struct peer **found)
{
	int status = peer_at(ep, to, found);

	if (status < 0)
		return status;
	if (flags & FI_INJECT && len > INJECT_MAX)
		return -FI_EMSGSIZE;

	struct peer *peer = *found;

	ep->sends_since_drain += 1 + (len >> 10);
	/* A probe may have failed long ago, which says nothing about this operation. */
	if (ep->sends_since_drain >= SENDS_PER_DRAIN || ep->pushed_back || peer->probes > 0 ||
	    must_wait(ep, peer, flags)) {
		ep->sends_since_drain = 0;
		progress_drain(ep);
		progress(ep);
	}
	if (ep->error < 0)
		return ep->error;
	if (peer->unreported < 0) {
		status = peer->unreported;
		peer->unreported = 0;
		return status;
	}
	peer->started = true;
	return must_wait(ep, peer, flags) ? -FI_EAGAIN : 0;
}
