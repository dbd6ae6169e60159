/* SPDX-License-Identifier: BSD-3-Clause */
/* What the provider tells fi_getinfo() that it can do. */
#include <limits.h>
#include <string.h>

#include "fabric/provider.h"

#define KINDS (FI_MSG | FI_TAGGED)
#define REACH (FI_LOCAL_COMM | FI_REMOTE_COMM)
#define TX_CAPS (KINDS | FI_SEND)
#define RX_CAPS (KINDS | FI_RECV | FI_DIRECTED_RECV | FI_SOURCE)
#define CAPS (TX_CAPS | RX_CAPS | REACH)

static struct fi_tx_attr tx_offer = {
	.caps = TX_CAPS,
	.msg_order = FI_ORDER_SAS,
	.inject_size = WIRE_EAGER_MAX,
	.size = OPS_MAX,
	.iov_limit = IOV_LIMIT,
};

static struct fi_rx_attr rx_offer = {
	.caps = RX_CAPS,
	.msg_order = FI_ORDER_SAS,
	.total_buffered_recv = BUFFERED_LIMIT,
	.size = OPS_MAX,
	.iov_limit = IOV_LIMIT,
};

static struct fi_ep_attr ep_offer = {
	.type = FI_EP_RDM,
	.protocol = FI_PROV_SPECIFIC | 0x756d7367, /* "umsg" */
	.protocol_version = WIRE_VERSION,
	.max_msg_size = SSIZE_MAX,
	.mem_tag_format = UINT64_C(0xaaaaaaaaaaaaaaaa), /* 64 fields of one bit */
	.tx_ctx_cnt = 1,
	.rx_ctx_cnt = 1,
};

static struct fi_domain_attr domain_offer = {
	.name = PROVIDER_NAME,
	.threading = FI_THREAD_SAFE,
	.control_progress = FI_PROGRESS_AUTO,
	.data_progress = FI_PROGRESS_MANUAL,
	.resource_mgmt = FI_RM_ENABLED,
	.av_type = FI_AV_TABLE,
	.mr_key_size = sizeof(uint64_t),
	.cq_data_size = sizeof(uint64_t),
	.cq_cnt = 2 * ENDPOINTS_MAX,
	.ep_cnt = ENDPOINTS_MAX,
	.tx_ctx_cnt = ENDPOINTS_MAX,
	.rx_ctx_cnt = ENDPOINTS_MAX,
	.max_ep_tx_ctx = 1,
	.max_ep_rx_ctx = 1,
	.mr_iov_limit = IOV_LIMIT,
	.caps = REACH,
};

static struct fi_fabric_attr fabric_offer = {.name = PROVIDER_NAME};

static const struct fi_info offer = {
	.caps = CAPS,
	.addr_format = FI_SOCKADDR_IN,
	.tx_attr = &tx_offer,
	.rx_attr = &rx_offer,
	.ep_attr = &ep_offer,
	.domain_attr = &domain_offer,
	.fabric_attr = &fabric_offer,
};

static bool
holds(bool condition, const char *text)
{
	if (!condition)
		FI_INFO(&umsg_provider, FI_LOG_CORE, "the hints do not meet: %s\n", text);
	return condition;
}

#define NEED(condition) holds(condition, #condition)

static bool
within(uint64_t asked, uint64_t offered)
{
	return (asked & ~offered) == 0;
}

static bool
tx_supported(const struct fi_tx_attr *tx)
{
	return NEED(within(tx->caps, CAPS)) && NEED(within(tx->op_flags, SEND_OP_FLAGS)) &&
	       NEED(within(tx->msg_order, FI_ORDER_SAS)) && NEED(tx->comp_order == FI_ORDER_NONE) &&
	       NEED(tx->inject_size <= WIRE_EAGER_MAX) && NEED(tx->size <= OPS_MAX) &&
	       NEED(tx->iov_limit <= IOV_LIMIT) && NEED(tx->rma_iov_limit == 0);
}

static bool
rx_supported(const struct fi_rx_attr *rx)
{
	return NEED(within(rx->caps, CAPS)) && NEED(within(rx->op_flags, RECEIVE_OP_FLAGS)) &&
	       NEED(within(rx->msg_order, FI_ORDER_SAS)) && NEED(rx->comp_order == FI_ORDER_NONE) &&
	       NEED(rx->size <= OPS_MAX) && NEED(rx->iov_limit <= IOV_LIMIT);
}

static bool
ep_supported(const struct fi_ep_attr *ep)
{
	return NEED(ep->type == FI_EP_UNSPEC || ep->type == FI_EP_RDM) &&
	       NEED(ep->protocol == FI_PROTO_UNSPEC || ep->protocol == ep_offer.protocol) &&
	       NEED(ep->protocol_version <= WIRE_VERSION) && NEED(ep->max_msg_size <= SSIZE_MAX) &&
	       NEED(ep->tx_ctx_cnt <= 1) && NEED(ep->rx_ctx_cnt <= 1) &&
	       NEED(ep->auth_key_size == 0);
}

static bool
domain_supported(const struct fi_domain_attr *domain)
{
	return NEED(domain->name == NULL || strcmp(domain->name, PROVIDER_NAME) == 0) &&
	       NEED(domain->data_progress != FI_PROGRESS_AUTO) &&
	       NEED(domain->cq_data_size <= sizeof(uint64_t)) &&
	       NEED(domain->ep_cnt <= ENDPOINTS_MAX) && NEED(domain->max_ep_tx_ctx <= 1) &&
	       NEED(domain->max_ep_rx_ctx <= 1) && NEED(domain->max_ep_stx_ctx == 0) &&
	       NEED(domain->max_ep_srx_ctx == 0) && NEED(domain->cntr_cnt == 0) &&
	       NEED(within(domain->caps, REACH)) && NEED(domain->auth_key_size == 0);
}

static bool
address_supported(const struct sockaddr_in *address, size_t size)
{
	return address == NULL || NEED(size >= sizeof(*address) && address->sin_family == AF_INET);
}

bool
info_supported(const struct fi_info *hints)
{
	const char *fabric = hints->fabric_attr != NULL ? hints->fabric_attr->name : NULL;
	uint32_t format = hints->addr_format;

	/* Programs written for the first versions of libfabric ask for completion data here. */
	return NEED(within(hints->caps, CAPS | FI_REMOTE_CQ_DATA)) &&
	       NEED(format == FI_FORMAT_UNSPEC || format == FI_SOCKADDR ||
		    format == FI_SOCKADDR_IN) &&
	       NEED(fabric == NULL || strcmp(fabric, PROVIDER_NAME) == 0) &&
	       address_supported(hints->src_addr, hints->src_addrlen) &&
	       address_supported(hints->dest_addr, hints->dest_addrlen) &&
	       (hints->tx_attr == NULL || tx_supported(hints->tx_attr)) &&
	       (hints->rx_attr == NULL || rx_supported(hints->rx_attr)) &&
	       (hints->ep_attr == NULL || ep_supported(hints->ep_attr)) &&
	       (hints->domain_attr == NULL || domain_supported(hints->domain_attr));
}

/* A capability that changes how calls behave, such as FI_DIRECTED_RECV, is on only if asked for. */
static uint64_t
granted_caps(uint64_t asked)
{
	if (asked == 0)
		return CAPS;
	if ((asked & KINDS) == 0)
		asked |= KINDS;
	if ((asked & (FI_SEND | FI_RECV)) == 0)
		asked |= FI_SEND | FI_RECV;
	return asked | REACH;
}

static void
follow_domain_hints(struct fi_domain_attr *domain, const struct fi_domain_attr *hints)
{
	if (hints->threading != FI_THREAD_UNSPEC)
		domain->threading = hints->threading;
	if (hints->control_progress != FI_PROGRESS_UNSPEC)
		domain->control_progress = hints->control_progress;
	if (hints->av_type != FI_AV_UNSPEC)
		domain->av_type = hints->av_type;
	if (hints->mr_mode == FI_MR_BASIC || hints->mr_mode == FI_MR_SCALABLE)
		domain->mr_mode = hints->mr_mode;
}

static void
follow_hints(struct fi_info *info, const struct fi_info *hints)
{
	info->caps = granted_caps(hints->caps);
	info->tx_attr->caps &= info->caps;
	info->rx_attr->caps &= info->caps;
	if (hints->tx_attr != NULL)
		info->tx_attr->op_flags = hints->tx_attr->op_flags;
	if (hints->rx_attr != NULL)
		info->rx_attr->op_flags = hints->rx_attr->op_flags;
	if (hints->ep_attr != NULL && hints->ep_attr->mem_tag_format != 0)
		info->ep_attr->mem_tag_format = hints->ep_attr->mem_tag_format;
	if (hints->domain_attr != NULL)
		follow_domain_hints(info->domain_attr, hints->domain_attr);
}

/* Checks that the node runs and that `source` is on it, and fills in the node's IP. */
static int
locate_source(struct sockaddr_in *source)
{
	const struct rte_umsg_conf smallest = {
		.flags = RTE_UMSG_F_IPV4_ONLY, .max_message = 1, .queue_depth = 64};
	struct rte_umsg_addr local;
	struct rte_umsg_ep *umsg;
	int status = rte_umsg_open(NULL, NULL, &smallest, &umsg);

	if (status < 0)
		return status;
	rte_umsg_local(umsg, &local);
	rte_umsg_close(umsg);
	if (source->sin_addr.s_addr != INADDR_ANY &&
	    memcmp(&source->sin_addr, local.ip, sizeof(source->sin_addr)) != 0)
		return -EADDRNOTAVAIL;
	memcpy(&source->sin_addr, local.ip, sizeof(source->sin_addr));
	return 0;
}

int
info_get(uint32_t version, const char *node, const char *service, uint64_t flags,
	 const struct fi_info *hints, struct fi_info **info)
{
	struct sockaddr_in source = {.sin_family = AF_INET}, destination = {0};
	struct fi_info answer = offer;
	int status = 0;

	if (hints != NULL && !info_supported(hints))
		return -FI_ENODATA;
	if (hints != NULL && hints->src_addr != NULL)
		memcpy(&source, hints->src_addr, sizeof(source));
	if (hints != NULL && hints->dest_addr != NULL)
		memcpy(&destination, hints->dest_addr, sizeof(destination));
	if (node != NULL || service != NULL)
		status =
			address_resolve(node, service, flags,
					flags & FI_SOURCE || node == NULL ? &source : &destination);
	if (status == 0)
		status = locate_source(&source);
	if (status < 0) {
		FI_WARN(&umsg_provider, FI_LOG_CORE, "%s\n", rte_umsg_strerror(status));
		return -FI_ENODATA;
	}
	answer.src_addr = &source;
	answer.src_addrlen = sizeof(source);
	if (destination.sin_family == AF_INET) {
		answer.dest_addr = &destination;
		answer.dest_addrlen = sizeof(destination);
	}
	*info = fi_dupinfo(&answer);
	if (*info == NULL)
		return -FI_ENOMEM;
	if (FI_VERSION_LT(version, FI_VERSION(1, 5)))
		(*info)->domain_attr->mr_mode = FI_MR_SCALABLE;
	if (hints != NULL)
		follow_hints(*info, hints);
	return 0;
}
