/* SPDX-License-Identifier: BSD-3-Clause */
/* Registering memory, and taking it back from peers. */
#include <stdlib.h>
#include <string.h>

#include "fabric/calls.h"
#include "fabric/counter.h"
#include "fabric/provider.h"
#include "fabric/pull.h"
#include "fabric/region.h"
#include "fabric/send.h"

/* Ends the long reads and writes that are under way, so that the memory is left alone. */
static void
cut_off(struct endpoint *ep, const struct region *region)
{
	struct peer *peer, *next_peer;
	struct op *op, *next;

	TAILQ_FOREACH_SAFE(op, &ep->sends, link, next) {
		if (op->region == region) {
			send_refusal(ep, op->peer, op->id, REFUSED_KEY);
			send_finish(ep, op, -FI_ECANCELED);
		}
	}
	TAILQ_FOREACH_SAFE(peer, &ep->pulling, pulling_link, next_peer) {
		TAILQ_FOREACH_SAFE(op, &peer->transfers, link, next) {
			if (op->region == region) {
				send_refusal(ep, peer, op->remote_id, REFUSED_KEY);
				pull_fail(ep, op, -FI_ECANCELED);
			}
		}
	}
}

static int
region_close(struct fid *fid)
{
	struct region *region = container_of(fid, struct region, fid.fid);
	struct domain *domain = region->domain;
	struct endpoint *ep;

	if (region->rights != 0) {
		domain_lock(domain);
		region_withdraw(region);
		LIST_FOREACH(ep, &domain->endpoints, link)
			cut_off(ep, region);
		domain_unlock(domain);
	}
	if (region->counter != NULL)
		region->counter->users--;
	domain->users--;
	free(region);
	return 0;
}

static int
region_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct region *region = container_of(fid, struct region, fid.fid);
	struct counter *counter = container_of(other, struct counter, fid.fid);

	if (other->fclass == FI_CLASS_EP)
		return 0;
	if (other->fclass != FI_CLASS_CNTR || region->counter != NULL)
		return -FI_EINVAL;
	if (flags != FI_REMOTE_WRITE)
		return -FI_EBADFLAGS;
	if (counter->domain != region->domain)
		return -FI_EDOMAIN;
	domain_lock(region->domain);
	region->counter = counter;
	counter->users++;
	domain_unlock(region->domain);
	return 0;
}

static int
region_control(struct fid *fid, int command, void *argument)
{
	const struct region *region = container_of(fid, struct region, fid.fid);
	struct fi_mr_raw_attr *raw = argument;

	if (command != FI_GET_RAW_MR)
		return command == FI_ENABLE || command == FI_REFRESH ? 0 : -FI_ENOSYS;

	size_t room = *raw->key_size;

	*raw->key_size = sizeof(region->fid.key);
	if (room < sizeof(region->fid.key))
		return -FI_ETOOSMALL;
	*raw->base_addr = region->address;
	memcpy(raw->raw_key, &region->fid.key, sizeof(region->fid.key));
	return 0;
}

static struct fi_ops region_fid_ops = FID_OPS(region_close, region_bind, region_control);

static int
describe(struct region *region, const struct iovec *iov, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (iov[i].iov_len > UINTPTR_MAX - (uintptr_t)iov[i].iov_base ||
		    __builtin_add_overflow(region->len, iov[i].iov_len, &region->len))
			return -FI_EINVAL;
		region->iov[i] = iov[i];
	}
	if (region->domain->virtual_addresses)
		region->address = (uintptr_t)region->iov[0].iov_base;
	return 0;
}

static int
region_regv(struct fid *domain_fid, const struct iovec *iov, size_t count, uint64_t access,
	    uint64_t offset, uint64_t key, uint64_t flags, struct fid_mr **fid, void *context)
{
	struct domain *domain = container_of(domain_fid, struct domain, fid.fid);
	struct region *region;
	int status;

	if (flags & ~FI_RMA_EVENT)
		return -FI_EBADFLAGS;
	if (count > IOV_LIMIT || offset != 0)
		return -FI_EINVAL;
	region = calloc(1, sizeof(*region));
	if (region == NULL)
		return -FI_ENOMEM;
	region->fid = (struct fid_mr){{FI_CLASS_MR, context, &region_fid_ops}, region, key};
	region->domain = domain;
	region->rights = access & REMOTE;
	status = describe(region, iov, count);
	domain_lock(domain);
	if (status == 0 && region->rights != 0)
		status = region_publish(region);
	domain_unlock(domain);
	if (status < 0) {
		free(region);
		return status;
	}
	domain->users++;
	*fid = &region->fid;
	return 0;
}

static int
region_reg(struct fid *domain, const void *buffer, size_t len, uint64_t access, uint64_t offset,
	   uint64_t key, uint64_t flags, struct fid_mr **fid, void *context)
{
	return region_regv(domain, ONE_PIECE(buffer, len), 1, access, offset, key, flags, fid,
			   context);
}

static int
region_regattr(struct fid *domain, const struct fi_mr_attr *attr, uint64_t flags,
	       struct fid_mr **fid)
{
	return region_regv(domain, attr->mr_iov, attr->iov_count, attr->access, attr->offset,
			   attr->requested_key, flags, fid, attr->context);
}

struct fi_ops_mr region_calls = {sizeof(region_calls), region_reg, region_regv, region_regattr};
