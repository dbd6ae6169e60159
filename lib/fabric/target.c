/* SPDX-License-Identifier: BSD-3-Clause */
#include "fabric/target.h"

#include "fabric/arithmetic.h"
#include "fabric/completion.h"
#include "fabric/counter.h"
#include "fabric/pull.h"
#include "fabric/region.h"
#include "fabric/send.h"

/* The part of a region that a request names. */
struct extent {
	struct region *region;
	unsigned int count;
	struct iovec iov[IOV_LIMIT];
};

/* The functions that return an int give 0, or an enum wire_refusal. */

static int
find_extent(struct endpoint *ep, const struct wire *header, uint64_t kind, uint64_t rights,
	    struct extent *extent)
{
	struct region *region = region_find(ep->domain, header->key);

	if (region == NULL)
		return REFUSED_KEY;
	if ((region->rights & ep->caps & rights) != rights || !(ep->caps & kind))
		return REFUSED_RIGHTS;
	if (header->address < region->address || header->len > region->len ||
	    header->address - region->address > region->len - header->len)
		return REFUSED_RANGE;
	extent->region = region;
	extent->count =
		iov_slice(region->iov, header->address - region->address, header->len, extent->iov);
	return 0;
}

static struct op *
start_access(struct endpoint *ep, struct peer *peer, const struct wire *header,
	     const struct extent *extent, uint64_t flags)
{
	const struct fi_msg_tagged msg = {.msg_iov = extent->iov, .iov_count = extent->count};
	struct op *op =
		op_start(flags & FI_REMOTE_READ ? &ep->domain->sends : &ep->domain->receives, &msg,
			 header->len, flags);

	if (op != NULL) {
		op->region = extent->region;
		op_describe(ep, op, peer, header);
	}
	return op;
}

static int
serve_write(struct endpoint *ep, struct peer *peer, const struct wire *header, const char *bytes,
	    size_t len)
{
	struct extent extent;
	int refusal = find_extent(ep, header, FI_RMA, FI_REMOTE_WRITE, &extent);

	if (refusal != 0)
		return refusal;
	if (header->kind == WIRE_WRITE && len != header->len)
		return REFUSED_RANGE;

	struct op *op = start_access(ep, peer, header, &extent, FI_RMA | FI_REMOTE_WRITE);

	if (op == NULL)
		return REFUSED_BUSY;
	if (header->kind == WIRE_LONG_WRITE) {
		pull_start(ep, op, header->id);
		return 0;
	}
	iov_fill(op->iov, 0, bytes, len);
	op_finish(ep, op, 0);
	send_control(ep, peer, (struct wire){.kind = WIRE_DONE, .id = header->id});
	return 0;
}

static int
serve_read(struct endpoint *ep, struct peer *peer, const struct wire *header)
{
	struct extent extent;
	int refusal = find_extent(ep, header, FI_RMA, FI_REMOTE_READ, &extent);

	if (refusal != 0)
		return refusal;
	if (header->len <= WIRE_ACCESS_MAX) {
		send_result(ep, peer, header->id, extent.iov, extent.count);
		count_access(ep, extent.region, FI_REMOTE_READ);
		return 0;
	}

	struct op *op = start_access(ep, peer, header, &extent, FI_RMA | FI_REMOTE_READ);

	if (op == NULL)
		return REFUSED_BUSY;
	op->flags &= ~FI_REMOTE_CQ_DATA;
	send_await(ep, peer, op, AWAITS_PULLS);
	send_control(ep, peer,
		     (struct wire){.kind = WIRE_OFFER, .id = op->id, .read_id = header->id});
	return 0;
}

/* Checks an atomic that came with `len` bytes. */
static int
find_values(struct endpoint *ep, const struct wire *header, size_t len, struct extent *extent)
{
	const bool reads_only = header->operation == FI_ATOMIC_READ;
	const bool compares = header->operation >= FI_CSWAP && header->operation <= FI_MSWAP;
	const enum atomic_kind fetching = compares ? ATOMIC_COMPARE : ATOMIC_FETCH;
	const size_t size = atomic_size(header->fetches ? fetching : ATOMIC_PLAIN, header->datatype,
					header->operation);

	if (size == 0 || header->len > WIRE_ACCESS_MAX ||
	    len != header->len * (!reads_only + compares))
		return REFUSED_ATOMIC;

	int refusal = find_extent(ep, header, FI_ATOMIC,
				  (header->fetches ? FI_REMOTE_READ : 0) |
					  (reads_only ? 0 : FI_REMOTE_WRITE),
				  extent);

	for (unsigned int i = 0; refusal == 0 && i < extent->count; i++)
		if (extent->iov[i].iov_len % size != 0)
			refusal = REFUSED_ATOMIC;
	return refusal;
}

static int
serve_atomic(struct endpoint *ep, struct peer *peer, const struct wire *header, const char *bytes,
	     size_t len)
{
	char before[WIRE_ACCESS_MAX];
	struct extent extent;
	struct op *event = NULL;
	int refusal = find_values(ep, header, len, &extent);

	if (refusal != 0)
		return refusal;
	if (!header->fetches) {
		event = start_access(ep, peer, header, &extent, FI_ATOMIC | FI_REMOTE_WRITE);
		if (event == NULL)
			return REFUSED_BUSY;
	}
	for (size_t i = 0, at = 0; i < extent.count; at += extent.iov[i++].iov_len)
		atomic_apply(header->datatype, header->operation, extent.iov[i].iov_base,
			     extent.iov[i].iov_len, bytes + at, bytes + header->len + at,
			     before + at);
	if (event != NULL) {
		op_finish(ep, event, 0);
		send_control(ep, peer, (struct wire){.kind = WIRE_DONE, .id = header->id});
		return 0;
	}
	count_access(ep, extent.region, FI_REMOTE_READ);
	if (header->operation != FI_ATOMIC_READ)
		counter_add(extent.region->counter, 0);
	send_result(ep, peer, header->id, ONE_PIECE(before, header->len), 1);
	return 0;
}

void
target_serve(struct endpoint *ep, struct peer *peer, const struct wire *header, const char *bytes,
	     size_t len)
{
	int refusal;

	/* Only a peer that does not hold back gets this far. */
	if (peer->results_kept > 2 * RESULTS_DUE_MAX)
		refusal = REFUSED_BUSY;
	else if (header->kind == WIRE_READ)
		refusal = serve_read(ep, peer, header);
	else if (header->kind == WIRE_ATOMIC)
		refusal = serve_atomic(ep, peer, header, bytes, len);
	else
		refusal = serve_write(ep, peer, header, bytes, len);
	if (refusal != 0)
		send_refusal(ep, peer, header->id, refusal);
}
