/* SPDX-License-Identifier: BSD-3-Clause */
/* fi_domain(3), fi_fabric(3), and the provider's entry point. */
#include <stdlib.h>
#include <string.h>

#include "fabric/av.h"
#include "fabric/calls.h"
#include "fabric/clock.h"
#include "fabric/domain.h"
#include "fabric/info.h"
#include "fabric/provider.h"
#include "fabric/sleep.h"

/* Domains */

static int
domain_close(struct fid *fid)
{
	struct domain *domain = container_of(fid, struct domain, fid.fid);

	if (domain->users > 0)
		return -FI_EBUSY;
	progress_thread_stop(domain);
	domain->fabric->users--;
	free(domain->sends.ops);
	free(domain->receives.ops);
	free(domain);
	return 0;
}

/* Registration is synchronous, and nothing else has an event to report. */
static int
domain_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	return other->fclass == FI_CLASS_EQ && flags == 0 ? 0 : -FI_ENOSYS;
}

static int
domain_control(struct fid *fid, int command, void *argument)
{
	const struct fi_mr_map_raw *raw = argument;

	if (command != FI_MAP_RAW_MR)
		return command == FI_UNMAP_KEY ? 0 : -FI_ENOSYS;
	if (raw->key_size != sizeof(*raw->key))
		return -FI_EINVAL;
	memcpy(raw->key, raw->raw_key, sizeof(*raw->key));
	return 0;
}

static struct fi_ops domain_fid_ops = FID_OPS(domain_close, domain_bind, domain_control);

static struct fi_ops_domain domain_ops = {
	.size = offsetof(struct fi_ops_domain, query_collective),
	.av_open = av_open,
	.cq_open = cq_open,
	.endpoint = endpoint_open,
	.scalable_ep = UNSUPPORTED,
	.cntr_open = counter_open,
	.poll_open = UNSUPPORTED,
	.stx_ctx = UNSUPPORTED,
	.srx_ctx = UNSUPPORTED,
	.query_atomic = atomic_query,
};

static int
domain_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **fid, void *context)
{
	struct domain *domain;
	int status = 0;

	if (info == NULL || info->domain_attr == NULL || !info_supported(info))
		return -FI_EINVAL;
	domain = calloc(1, sizeof(*domain));
	if (domain == NULL)
		return -FI_ENOMEM;
	domain->fid = (struct fid_domain){
		{FI_CLASS_DOMAIN, context, &domain_fid_ops}, &domain_ops, &region_calls};
	domain->fabric = container_of(fabric, struct fabric, fid);
	domain->fabric->users++;
	domain->locking = info->domain_attr->threading != FI_THREAD_DOMAIN;
	domain->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	/* So that a peer cannot take this process's messages for those of an earlier one. */
	domain->next_id = clock_ns(CLOCK_REALTIME);
	domain->family = info_family(info) == 6 ? 6 : 4;
	domain->virtual_addresses = info->domain_attr->mr_mode & (MR_MODE_BASIC | FI_MR_VIRT_ADDR);
	domain->picks_keys = info->domain_attr->mr_mode & (MR_MODE_BASIC | FI_MR_PROV_KEY);
	if (!op_pool_init(&domain->sends) || !op_pool_init(&domain->receives))
		status = -FI_ENOMEM;
	else if (info->domain_attr->data_progress == FI_PROGRESS_AUTO || parameters.auto_progress)
		status = progress_thread_start(domain);
	if (status < 0) {
		domain_close(&domain->fid.fid);
		return status;
	}
	*fid = &domain->fid;
	return 0;
}

/* Fabrics */

static int
fabric_close(struct fid *fid)
{
	struct fabric *fabric = container_of(fid, struct fabric, fid.fid);

	if (fabric->users > 0)
		return -FI_EBUSY;
	free(fabric);
	return 0;
}

static int
fabric_trywait(struct fid_fabric *fabric, struct fid **fids, int count)
{
	int status = 0;

	for (int i = 0; i < count && status == 0; i++) {
		if (fids[i]->fclass == FI_CLASS_CQ)
			status = cq_trywait(fids[i]);
		else if (fids[i]->fclass == FI_CLASS_CNTR)
			status = counter_trywait(fids[i]);
		else
			status = fids[i]->fclass == FI_CLASS_EQ ? eq_trywait(fids[i]) : -FI_EINVAL;
	}
	return status;
}

static struct fi_ops fabric_fid_ops = FID_OPS(fabric_close, UNSUPPORTED, UNSUPPORTED);

static struct fi_ops_fabric fabric_ops = {
	.size = sizeof(fabric_ops),
	.domain = domain_open,
	.passive_ep = UNSUPPORTED,
	.eq_open = eq_open,
	.wait_open = UNSUPPORTED,
	.trywait = fabric_trywait,
};

static int
fabric_open(struct fi_fabric_attr *attr, struct fid_fabric **fid, void *context)
{
	struct fabric *fabric = calloc(1, sizeof(*fabric));

	if (fabric == NULL)
		return -FI_ENOMEM;
	fabric->fid = (struct fid_fabric){
		{FI_CLASS_FABRIC, context, &fabric_fid_ops}, &fabric_ops, attr->api_version};
	*fid = &fabric->fid;
	return 0;
}

FI_EXT_INI;

FI_EXT_INI
{
	parameters_read();
	umsg_provider.getinfo = info_get;
	umsg_provider.fabric = fabric_open;
	return &umsg_provider;
}
