/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening, binding and closing endpoints. */
#include <rdma/fi_cm.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fabric/address.h"
#include "fabric/av.h"
#include "fabric/calls.h"
#include "fabric/clock.h"
#include "fabric/counter.h"
#include "fabric/cq.h"
#include "fabric/info.h"
#include "fabric/liveness.h"
#include "fabric/match.h"
#include "fabric/node.h"
#include "fabric/progress.h"
#include "fabric/provider.h"
#include "fabric/pull.h"
#include "fabric/send.h"

#define LINGER_MS 5000
#define MULTI_RECV_MIN 64

static const struct rte_umsg_conf umsg_conf = {
	.max_message = sizeof(struct wire) + WIRE_PIECE_MAX,
	.send_memory = 4 << 20,
	.recv_memory = 3 << 20,
	.queue_depth = QUEUE_DEPTH,
};

static int
bind_cq(struct endpoint *ep, struct cq *cq, uint64_t flags)
{
	struct direction *directions[] = {flags & FI_TRANSMIT ? &ep->tx : NULL,
					  flags & FI_RECV ? &ep->rx : NULL};

	if (flags & ~(FI_TRANSMIT | FI_RECV | FI_SELECTIVE_COMPLETION) ||
	    !(flags & (FI_TRANSMIT | FI_RECV)))
		return -FI_EBADFLAGS;
	if (cq->domain != ep->domain)
		return -FI_EDOMAIN;
	if ((flags & FI_TRANSMIT && ep->tx.cq != NULL) || (flags & FI_RECV && ep->rx.cq != NULL))
		return -FI_EINVAL;
	for (int i = 0; i < 2; i++) {
		if (directions[i] == NULL)
			continue;
		directions[i]->cq = cq;
		directions[i]->forced_flags = flags & FI_SELECTIVE_COMPLETION ? 0 : FI_COMPLETION;
		cq->users++;
	}
	return 0;
}

static int
bind_counter(struct endpoint *ep, struct counter *counter, uint64_t flags)
{
	if (flags & ~ROLES)
		return -FI_EBADFLAGS;
	if (counter->domain != ep->domain)
		return -FI_EDOMAIN;
	for (uint64_t left = flags; left != 0; left &= left - 1)
		if (ep->counters[role_index(left)] != NULL)
			return -FI_EINVAL;
	for (uint64_t left = flags; left != 0; left &= left - 1) {
		ep->counters[role_index(left)] = counter;
		counter->users++;
	}
	return 0;
}

static int
bind_av(struct endpoint *ep, struct av *av)
{
	if (av->domain != ep->domain)
		return -FI_EDOMAIN;
	if (ep->av != NULL)
		return -FI_EINVAL;
	ep->av = av;
	av->users++;
	return 0;
}

static int
endpoint_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct endpoint *ep = container_of(fid, struct endpoint, fid.fid);

	if (ep->enabled)
		return -FI_EOPBADSTATE;
	switch (other->fclass) {
	case FI_CLASS_CQ:
		return bind_cq(ep, container_of(other, struct cq, fid.fid), flags);
	case FI_CLASS_CNTR:
		return bind_counter(ep, container_of(other, struct counter, fid.fid), flags);
	case FI_CLASS_AV:
		return bind_av(ep, container_of(other, struct av, fid.fid));
	case FI_CLASS_EQ:
		return 0;
	default:
		return -FI_EINVAL;
	}
}

static int
enable(struct endpoint *ep)
{
	if (ep->av == NULL)
		return -FI_ENOAV;
	/* One is enough: a call in the other direction is refused. */
	if (ep->caps & (OUTGOING | FI_RECV) && ep->tx.cq == NULL && ep->rx.cq == NULL)
		return -FI_ENOCQ;
	ep->enabled = true;
	wait_wake(&ep->domain->thread_wait);
	return 0;
}

static int
access_op_flags(struct endpoint *ep, int command, uint64_t *flags)
{
	uint64_t side = *flags & (FI_TRANSMIT | FI_RECV);
	struct direction *direction = side == FI_TRANSMIT ? &ep->tx : &ep->rx;

	if (side != FI_TRANSMIT && side != FI_RECV)
		return -FI_EINVAL;
	if (command == FI_GETOPSFLAG)
		*flags = direction->op_flags;
	else if (*flags & ~side & ~(side == FI_TRANSMIT ? SEND_OP_FLAGS : RECEIVE_OP_FLAGS))
		return -FI_EBADFLAGS;
	else
		direction->op_flags = *flags & ~side;
	return 0;
}

static int
endpoint_control(struct fid *fid, int command, void *argument)
{
	struct endpoint *ep = container_of(fid, struct endpoint, fid.fid);
	int status = -FI_ENOSYS;

	domain_lock(ep->domain);
	if (command == FI_ENABLE)
		status = enable(ep);
	else if (command == FI_GETOPSFLAG || command == FI_SETOPSFLAG)
		status = access_op_flags(ep, command, argument);
	domain_unlock(ep->domain);
	return status;
}

/* Whether something that the application takes for sent has yet to leave. */
static bool
owes_peers(const struct endpoint *ep)
{
	const struct op *op;

	TAILQ_FOREACH(op, &ep->sends, link)
		if (op->copy != NULL)
			return true;
	return !LIST_EMPTY(&ep->backlogged);
}

/* With no queues and no counters, unfinished operations end without a trace. */
static void
unbind(struct endpoint *ep)
{
	if (ep->tx.cq != NULL)
		ep->tx.cq->users--;
	if (ep->rx.cq != NULL)
		ep->rx.cq->users--;
	ep->tx.cq = ep->rx.cq = NULL;
	for (unsigned int i = 0; i < ROLE_COUNT; i++) {
		if (ep->counters[i] != NULL)
			ep->counters[i]->users--;
		ep->counters[i] = NULL;
	}
}

static int
endpoint_close(struct fid *fid)
{
	struct endpoint *ep = container_of(fid, struct endpoint, fid.fid);
	struct domain *domain = ep->domain;
	uint64_t deadline = coarse_ms() + LINGER_MS;

	domain_lock(domain);
	ep->enabled = false;
	unbind(ep);
	while (owes_peers(ep) && coarse_ms() < deadline) {
		if (progress(ep))
			continue;
		domain_unlock(domain);
		usleep(100);
		domain_lock(domain);
	}
	ep->error = -FI_ECANCELED;
	liveness_sweep(ep);
	send_backlogs(ep);
	LIST_REMOVE(ep, link);
	domain->endpoint_count--;
	domain_unlock(domain);

	match_close(ep);
	peers_close(ep);
	rte_umsg_close(ep->umsg);
	if (ep->av != NULL)
		ep->av->users--;
	domain->users--;
	free(ep);
	return 0;
}

static ssize_t
endpoint_cancel(fid_t fid, void *context)
{
	struct endpoint *ep = container_of(fid, struct endpoint, fid.fid);

	domain_lock(ep->domain);
	match_cancel(ep, context);
	domain_unlock(ep->domain);
	return 0;
}

static int
endpoint_getopt(fid_t fid, int level, int name, void *value, size_t *size)
{
	const struct endpoint *ep = container_of(fid, struct endpoint, fid.fid);
	const size_t room = *size;

	if (level != FI_OPT_ENDPOINT || name != FI_OPT_MIN_MULTI_RECV)
		return -FI_ENOPROTOOPT;
	*size = sizeof(ep->multi_recv_min);
	if (room < *size)
		return -FI_ETOOSMALL;
	memcpy(value, &ep->multi_recv_min, *size);
	return 0;
}

static int
endpoint_setopt(fid_t fid, int level, int name, const void *value, size_t size)
{
	struct endpoint *ep = container_of(fid, struct endpoint, fid.fid);

	if (level != FI_OPT_ENDPOINT || name != FI_OPT_MIN_MULTI_RECV)
		return -FI_ENOPROTOOPT;
	if (size != sizeof(ep->multi_recv_min))
		return -FI_EINVAL;
	domain_lock(ep->domain);
	memcpy(&ep->multi_recv_min, value, size);
	domain_unlock(ep->domain);
	return 0;
}

/* Gives an endpoint that is not enabled this name, or with NULL any. A failure changes nothing. */
static int
attach(struct endpoint *ep, const void *name, size_t size)
{
	struct rte_umsg_addr addr = {.family = ep->domain->family};
	struct rte_umsg_conf conf = umsg_conf;
	struct rte_umsg_ep *umsg;
	int status;

	if (name != NULL &&
	    (!address_import(name, size, &addr) || addr.family != ep->domain->family))
		return -FI_EINVAL;
	if (ep->umsg != NULL && addr.port == ep->local.port &&
	    (!address_has_host(&addr) || address_is_loopback(&addr) ||
	     memcmp(&addr, &ep->local, sizeof(addr)) == 0))
		return 0;
	conf.flags |= parameters.reattach ? RTE_UMSG_F_REATTACH : 0;
	status = node_attach(&addr, conf, &umsg);
	if (status < 0)
		return status;
	status = pull_open(ep, umsg);
	if (status < 0) {
		rte_umsg_close(umsg);
		return status;
	}
	if (ep->umsg != NULL)
		rte_umsg_close(ep->umsg);
	ep->umsg = umsg;
	return rte_umsg_local(umsg, &ep->local);
}

static int
endpoint_setname(fid_t fid, void *name, size_t size)
{
	struct endpoint *ep = container_of(fid, struct endpoint, fid.fid);

	return ep->enabled ? -FI_EOPBADSTATE : attach(ep, name, size);
}

static int
endpoint_getname(fid_t fid, void *name, size_t *size)
{
	return address_export(&container_of(fid, struct endpoint, fid.fid)->local, name, size);
}

static struct fi_ops endpoint_fid_ops = FID_OPS(endpoint_close, endpoint_bind, endpoint_control);

static struct fi_ops_ep endpoint_ops = {
	.size = sizeof(endpoint_ops),
	.cancel = endpoint_cancel,
	.getopt = endpoint_getopt,
	.setopt = endpoint_setopt,
	.tx_ctx = UNSUPPORTED,
	.rx_ctx = UNSUPPORTED,
	.rx_size_left = UNSUPPORTED,
	.tx_size_left = UNSUPPORTED,
};

#define UNSUPPORTED_3 UNSUPPORTED, UNSUPPORTED, UNSUPPORTED

static struct fi_ops_cm cm_ops = {
	sizeof(cm_ops), endpoint_setname, endpoint_getname,
	UNSUPPORTED_3,  UNSUPPORTED_3,    UNSUPPORTED,
};

static void
endpoint_init(struct endpoint *ep, const struct fi_info *info, void *context)
{
	ep->fid = (struct fid_ep){
		.fid = {FI_CLASS_EP, context, &endpoint_fid_ops},
		.ops = &endpoint_ops,
		.cm = &cm_ops,
		.msg = &msg_calls,
		.rma = &rma_calls,
		.tagged = &tagged_calls,
		.atomic = &atomic_calls,
	};
	ep->caps = info_caps(info->caps);
	ep->order = info->tx_attr != NULL ? info->tx_attr->msg_order : 0;
	ep->multi_recv_min = MULTI_RECV_MIN;
	ep->tx.op_flags = info->tx_attr != NULL ? info->tx_attr->op_flags : 0;
	ep->rx.op_flags = info->rx_attr != NULL ? info->rx_attr->op_flags : 0;
	TAILQ_INIT(&ep->sends);
	for (int tagged = 0; tagged < 2; tagged++) {
		TAILQ_INIT(&ep->queues[tagged].posted);
		TAILQ_INIT(&ep->queues[tagged].unexpected);
	}
	TAILQ_INIT(&ep->claimed);
	TAILQ_INIT(&ep->pulling);
}

int
endpoint_open(struct fid_domain *domain_fid, struct fi_info *info, struct fid_ep **fid,
	      void *context)
{
	struct domain *domain = container_of(domain_fid, struct domain, fid);
	struct endpoint *ep;
	int status;

	if (info == NULL || !info_supported(info))
		return -FI_EINVAL;
	ep = calloc(1, sizeof(*ep));
	if (ep == NULL)
		return -FI_ENOMEM;
	endpoint_init(ep, info, context);
	ep->domain = domain;
	domain_lock(domain);
	status = domain->endpoint_count < ENDPOINTS_MAX
			 ? attach(ep, info->src_addr, info->src_addrlen)
			 : -FI_ENOSPC;
	if (status == 0) {
		LIST_INSERT_HEAD(&domain->endpoints, ep, link);
		domain->endpoint_count++;
		domain->users++;
		*fid = &ep->fid;
	} else {
		FI_WARN(&umsg_provider, FI_LOG_EP_CTRL, "%s\n", rte_umsg_strerror(status));
		free(ep);
	}
	domain_unlock(domain);
	return status;
}
