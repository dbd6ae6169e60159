/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The entry point, fabrics and domains; and event queues and memory regions, which have no work to
 * do here but which portable programs open regardless.
 */
#include <poll.h>
#include <stdlib.h>

#include "fabric/provider.h"

static int
plain_close(struct fid *fid)
{
	free(fid);
	return 0;
}

static struct fi_ops plain_fid_ops = FID_OPS(plain_close, UNSUPPORTED, UNSUPPORTED);

/* Event queues: every control operation is synchronous, so they stay empty. */

static ssize_t
eq_read(struct fid_eq *eq, uint32_t *event, void *buffer, size_t len, uint64_t flags)
{
	return -FI_EAGAIN;
}

static ssize_t
eq_readerr(struct fid_eq *eq, struct fi_eq_err_entry *entry, uint64_t flags)
{
	return -FI_EAGAIN;
}

static ssize_t
eq_sread(struct fid_eq *eq, uint32_t *event, void *buffer, size_t len, int timeout, uint64_t flags)
{
	poll(NULL, 0, timeout);
	return -FI_EAGAIN;
}

static const char *
eq_strerror(struct fid_eq *eq, int error, const void *data, char *text, size_t size)
{
	return error_text(error, text, size);
}

static struct fi_ops_eq eq_ops = {
	.size = sizeof(eq_ops),
	.read = eq_read,
	.readerr = eq_readerr,
	.write = UNSUPPORTED,
	.sread = eq_sread,
	.strerror = eq_strerror,
};

static int
eq_open(struct fid_fabric *fabric, struct fi_eq_attr *attr, struct fid_eq **eq, void *context)
{
	if (attr->flags & FI_WRITE || attr->wait_obj > FI_WAIT_UNSPEC)
		return -FI_ENOSYS;
	*eq = malloc(sizeof(**eq));
	if (*eq == NULL)
		return -FI_ENOMEM;
	**eq = (struct fid_eq){{FI_CLASS_EQ, context, &plain_fid_ops}, &eq_ops};
	return 0;
}

/* Memory regions: any memory can be sent from and received into. */

static int
mr_regattr(struct fid *domain, const struct fi_mr_attr *attr, uint64_t flags, struct fid_mr **mr)
{
	if (flags != 0)
		return -FI_EBADFLAGS;
	*mr = malloc(sizeof(**mr));
	if (*mr == NULL)
		return -FI_ENOMEM;
	**mr = (struct fid_mr){{FI_CLASS_MR, attr->context, &plain_fid_ops},
			       .key = attr->requested_key};
	return 0;
}

static int
mr_regv(struct fid *domain, const struct iovec *iov, size_t count, uint64_t access, uint64_t offset,
	uint64_t key, uint64_t flags, struct fid_mr **mr, void *context)
{
	struct fi_mr_attr attr = {.requested_key = key, .context = context};

	return mr_regattr(domain, &attr, flags, mr);
}

static int
mr_reg(struct fid *domain, const void *buffer, size_t len, uint64_t access, uint64_t offset,
       uint64_t key, uint64_t flags, struct fid_mr **mr, void *context)
{
	return mr_regv(domain, NULL, 0, access, offset, key, flags, mr, context);
}

static struct fi_ops_mr mr_ops = {sizeof(mr_ops), mr_reg, mr_regv, mr_regattr};

/* Domains */

static int
domain_close(struct fid *fid)
{
	struct domain *domain = container_of(fid, struct domain, fid.fid);

	if (domain->users > 0)
		return -FI_EBUSY;
	domain->fabric->users--;
	free(domain->sends.ops);
	free(domain->receives.ops);
	free(domain);
	return 0;
}

static struct fi_ops domain_fid_ops = FID_OPS(domain_close, UNSUPPORTED, UNSUPPORTED);

static struct fi_ops_domain domain_ops = {
	.size = offsetof(struct fi_ops_domain, query_collective),
	.av_open = av_open,
	.cq_open = cq_open,
	.endpoint = endpoint_open,
	.scalable_ep = UNSUPPORTED,
	.cntr_open = UNSUPPORTED,
	.poll_open = UNSUPPORTED,
	.stx_ctx = UNSUPPORTED,
	.srx_ctx = UNSUPPORTED,
	.query_atomic = UNSUPPORTED,
};

static bool
pool_init(struct op_pool *pool)
{
	TAILQ_INIT(&pool->free);
	pool->ops = calloc(OPS_MAX, sizeof(*pool->ops));
	return pool->ops != NULL;
}

static int
domain_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **fid, void *context)
{
	struct domain *domain;

	if (info == NULL || info->domain_attr == NULL || !info_supported(info))
		return -FI_EINVAL;
	domain = calloc(1, sizeof(*domain));
	if (domain == NULL)
		return -FI_ENOMEM;
	domain->fid = (struct fid_domain){
		{FI_CLASS_DOMAIN, context, &domain_fid_ops}, &domain_ops, &mr_ops};
	domain->fabric = container_of(fabric, struct fabric, fid);
	domain->fabric->users++;
	domain->locking = info->domain_attr->threading != FI_THREAD_DOMAIN;
	domain->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	/* So that a peer cannot take this process's messages for those of an earlier one. */
	domain->next_id = clock_ns(CLOCK_REALTIME);
	if (!pool_init(&domain->sends) || !pool_init(&domain->receives)) {
		domain_close(&domain->fid.fid);
		return -FI_ENOMEM;
	}
	*fid = &domain->fid;
	return 0;
}

/* Fabrics */

static int
fabric_close(struct fid *fid)
{
	return container_of(fid, struct fabric, fid.fid)->users > 0 ? -FI_EBUSY : plain_close(fid);
}

static struct fi_ops fabric_fid_ops = FID_OPS(fabric_close, UNSUPPORTED, UNSUPPORTED);

static struct fi_ops_fabric fabric_ops = {
	.size = sizeof(fabric_ops),
	.domain = domain_open,
	.passive_ep = UNSUPPORTED,
	.eq_open = eq_open,
	.wait_open = UNSUPPORTED,
	.trywait = UNSUPPORTED,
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
	umsg_provider.getinfo = info_get;
	umsg_provider.fabric = fabric_open;
	return &umsg_provider;
}
