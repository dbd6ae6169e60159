/* SPDX-License-Identifier: BSD-3-Clause */
#include "fabric/info.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include "fabric/address.h"
#include "fabric/endpoint.h"
#include "fabric/node.h"
#include "fabric/provider.h"
#include "fabric/region.h"

#define MESSAGES (FI_MSG | FI_TAGGED)
#define ACCESSES (FI_RMA | FI_ATOMIC)
#define REACH (FI_LOCAL_COMM | FI_REMOTE_COMM)
#define TX_CAPS (MESSAGES | ACCESSES | OUTGOING)
#define RX_CAPS                                                                                    \
	(MESSAGES | ACCESSES | FI_RECV | REMOTE | FI_DIRECTED_RECV | FI_SOURCE | FI_MULTI_RECV |   \
	 FI_RMA_EVENT)
#define CAPS (TX_CAPS | RX_CAPS | REACH)

#define FREE_ORDERS                                                                                \
	(FI_ORDER_SAS | FI_ORDER_RAS | FI_ORDER_WAS | FI_ORDER_ATOMIC_RAR | FI_ORDER_ATOMIC_RAW |  \
	 FI_ORDER_ATOMIC_WAR | FI_ORDER_ATOMIC_WAW)
/* The others make operations wait for long reads and writes, so they are kept only if asked for. */
#define ORDERS                                                                                     \
	(FREE_ORDERS | FI_ORDER_RAR | FI_ORDER_RAW | FI_ORDER_WAR | FI_ORDER_WAW | FI_ORDER_SAR |  \
	 FI_ORDER_SAW | FI_ORDER_RMA_RAR | FI_ORDER_RMA_RAW | FI_ORDER_RMA_WAR | FI_ORDER_RMA_WAW)

static struct fi_tx_attr tx_offer = {
	.caps = TX_CAPS,
	.msg_order = FREE_ORDERS,
	.inject_size = INJECT_MAX,
	.size = OPS_MAX,
	.iov_limit = IOV_LIMIT,
	.rma_iov_limit = 1,
};

static struct fi_rx_attr rx_offer = {
	.caps = RX_CAPS,
	.msg_order = FREE_ORDERS,
	.total_buffered_recv = BUFFERED_LIMIT,
	.size = OPS_MAX,
	.iov_limit = IOV_LIMIT,
};

static struct fi_ep_attr ep_offer = {
	.type = FI_EP_RDM,
	.protocol = PROVIDER_SPECIFIC | 0x756d7367, /* "umsg" */
	.protocol_version = WIRE_VERSION,
	.max_msg_size = SSIZE_MAX,
	.max_order_raw_size = SSIZE_MAX,
	.max_order_war_size = SSIZE_MAX,
	.max_order_waw_size = SSIZE_MAX,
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
	.av_type = FI_AV_UNSPEC, /* either */
	.mr_key_size = sizeof(uint64_t),
	.cq_data_size = sizeof(uint64_t),
	.cq_cnt = 2 * ENDPOINTS_MAX,
	.ep_cnt = ENDPOINTS_MAX,
	.tx_ctx_cnt = ENDPOINTS_MAX,
	.rx_ctx_cnt = ENDPOINTS_MAX,
	.max_ep_tx_ctx = 1,
	.max_ep_rx_ctx = 1,
	.cntr_cnt = ROLE_COUNT * ENDPOINTS_MAX,
	.mr_iov_limit = IOV_LIMIT,
	.mr_cnt = REGIONS_MAX,
	.caps = REACH,
};

static struct fi_fabric_attr fabric_offer = {.name = PROVIDER_NAME};

static const struct fi_info offer = {
	.caps = CAPS,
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
	       NEED(within(tx->msg_order, ORDERS)) && NEED(tx->comp_order == 0) &&
	       NEED(tx->inject_size <= INJECT_MAX) && NEED(tx->size <= OPS_MAX) &&
	       NEED(tx->iov_limit <= IOV_LIMIT) && NEED(tx->rma_iov_limit <= 1);
}

static bool
rx_supported(const struct fi_rx_attr *rx)
{
	return NEED(within(rx->caps, CAPS)) && NEED(within(rx->op_flags, RECEIVE_OP_FLAGS)) &&
	       NEED(within(rx->msg_order, ORDERS)) && NEED(rx->comp_order == 0) &&
	       NEED(rx->size <= OPS_MAX) && NEED(rx->iov_limit <= IOV_LIMIT);
}

static bool
ep_supported(const struct fi_ep_attr *ep)
{
	return NEED(ep->type == FI_EP_UNSPEC || ep->type == FI_EP_RDM) &&
	       NEED(ep->protocol == FI_PROTO_UNSPEC || ep->protocol == ep_offer.protocol) &&
	       NEED(ep->protocol_version <= WIRE_VERSION) && NEED(ep->max_msg_size <= SSIZE_MAX) &&
	       NEED(ep->max_order_raw_size <= SSIZE_MAX) &&
	       NEED(ep->max_order_war_size <= SSIZE_MAX) &&
	       NEED(ep->max_order_waw_size <= SSIZE_MAX) && NEED(ep->tx_ctx_cnt <= 1) &&
	       NEED(ep->rx_ctx_cnt <= 1) && NEED(ep->auth_key_size == 0);
}

static bool
domain_supported(const struct fi_domain_attr *domain)
{
	return NEED(domain->name == NULL || strcmp(domain->name, PROVIDER_NAME) == 0) &&
	       NEED(domain->mr_iov_limit <= IOV_LIMIT) && NEED(domain->mr_cnt <= REGIONS_MAX) &&
	       NEED(domain->cq_data_size <= sizeof(uint64_t)) &&
	       NEED(domain->ep_cnt <= ENDPOINTS_MAX) && NEED(domain->max_ep_tx_ctx <= 1) &&
	       NEED(domain->max_ep_rx_ctx <= 1) && NEED(domain->max_ep_stx_ctx == 0) &&
	       NEED(domain->max_ep_srx_ctx == 0) && NEED(within(domain->caps, REACH)) &&
	       NEED(domain->auth_key_size == 0);
}

uint8_t
info_family(const struct fi_info *info)
{
	struct rte_umsg_addr addr;

	if (info->addr_format == FI_SOCKADDR_IN || info->addr_format == FI_SOCKADDR_IN6)
		return info->addr_format == FI_SOCKADDR_IN ? 4 : 6;
	if (address_import(info->src_addr, info->src_addrlen, &addr) ||
	    address_import(info->dest_addr, info->dest_addrlen, &addr))
		return addr.family;
	return 0;
}

static bool
address_supported(const void *name, size_t size, uint8_t family)
{
	struct rte_umsg_addr addr;

	return name == NULL || NEED(address_import(name, size, &addr) && addr.family == family);
}

bool
info_supported(const struct fi_info *hints)
{
	const char *fabric = hints->fabric_attr != NULL ? hints->fabric_attr->name : NULL;
	uint32_t format = hints->addr_format;

	/* Programs written for the first versions of libfabric ask for completion data here. */
	return NEED(within(hints->caps, CAPS | FI_REMOTE_CQ_DATA)) &&
	       NEED(format == FI_FORMAT_UNSPEC || format == FI_SOCKADDR ||
		    format == FI_SOCKADDR_IN || format == FI_SOCKADDR_IN6) &&
	       NEED(fabric == NULL || strcmp(fabric, PROVIDER_NAME) == 0) &&
	       address_supported(hints->src_addr, hints->src_addrlen, info_family(hints)) &&
	       address_supported(hints->dest_addr, hints->dest_addrlen, info_family(hints)) &&
	       (hints->tx_attr == NULL || tx_supported(hints->tx_attr)) &&
	       (hints->rx_attr == NULL || rx_supported(hints->rx_attr)) &&
	       (hints->ep_attr == NULL || ep_supported(hints->ep_attr)) &&
	       (hints->domain_attr == NULL || domain_supported(hints->domain_attr));
}

/* A capability that changes how calls behave, such as FI_DIRECTED_RECV, is on only if asked for. */
uint64_t
info_caps(uint64_t asked)
{
	if ((asked & (MESSAGES | ACCESSES)) == 0)
		asked |= asked & ROLES & ~(FI_SEND | FI_RECV) ? MESSAGES | ACCESSES : MESSAGES;
	if (asked & MESSAGES && (asked & (FI_SEND | FI_RECV)) == 0)
		asked |= FI_SEND | FI_RECV;
	if (asked & ACCESSES && (asked & (FI_READ | FI_WRITE | REMOTE)) == 0)
		asked |= FI_READ | FI_WRITE | REMOTE;
	return asked | REACH;
}

static void
follow_domain_hints(struct fi_domain_attr *domain, const struct fi_domain_attr *hints)
{
	if (hints->threading != FI_THREAD_UNSPEC)
		domain->threading = hints->threading;
	if (hints->control_progress != FI_PROGRESS_UNSPEC)
		domain->control_progress = hints->control_progress;
	if (hints->data_progress == FI_PROGRESS_AUTO)
		domain->data_progress = FI_PROGRESS_AUTO;
	domain->av_type = hints->av_type;
	if (hints->mr_mode == MR_MODE_BASIC || hints->mr_mode == MR_MODE_SCALABLE)
		domain->mr_mode = hints->mr_mode;
}

static void
follow_hints(struct fi_info *info, const struct fi_info *hints)
{
	uint64_t order = FREE_ORDERS;

	info->caps =
		info_caps(hints->caps != 0 ? hints->caps : MESSAGES | ACCESSES | FI_MULTI_RECV);
	info->tx_attr->caps &= info->caps;
	info->rx_attr->caps &= info->caps;
	if (hints->tx_attr != NULL) {
		info->tx_attr->op_flags = hints->tx_attr->op_flags;
		order |= hints->tx_attr->msg_order;
	}
	if (hints->rx_attr != NULL) {
		info->rx_attr->op_flags = hints->rx_attr->op_flags;
		order |= hints->rx_attr->msg_order;
	}
	info->tx_attr->msg_order = info->rx_attr->msg_order = order;
	if (hints->ep_attr != NULL && hints->ep_attr->mem_tag_format != 0)
		info->ep_attr->mem_tag_format = hints->ep_attr->mem_tag_format;
	if (hints->domain_attr != NULL)
		follow_domain_hints(info->domain_attr, hints->domain_attr);
}

/* Checks that the node runs and that `source` is on it, and fills in the node's IP. */
static int
locate_source(struct rte_umsg_addr *source, uint8_t family)
{
	const struct rte_umsg_conf smallest = {.max_message = 1, .queue_depth = 64};
	struct rte_umsg_addr local = *source;
	struct rte_umsg_ep *umsg;

	local.port = 0;
	local.family = family;

	int status = node_attach(&local, smallest, &umsg);

	if (status < 0)
		return status;
	rte_umsg_local(umsg, &local);
	rte_umsg_close(umsg);
	local.port = source->port;
	*source = local;
	return 0;
}

/* Leaves the destination with no family if there is none. */
static int
find_addresses(const char *node, const char *service, uint64_t flags, const struct fi_info *hints,
	       struct rte_umsg_addr *source, struct rte_umsg_addr *destination)
{
	struct rte_umsg_addr *named = flags & FI_SOURCE || node == NULL ? source : destination;
	uint8_t family = hints != NULL ? info_family(hints) : 0;
	int status;

	if (hints != NULL) {
		address_import(hints->src_addr, hints->src_addrlen, source);
		address_import(hints->dest_addr, hints->dest_addrlen, destination);
	}
	if (node != NULL || service != NULL) {
		if (address_resolve(node, service, flags, family, named) < 0)
			return -ENXIO;
		if (node != NULL)
			family = named->family;
	}
	status = locate_source(source, family != 0 ? family : 4);
	return status == -EAFNOSUPPORT && family == 0 ? locate_source(source, 6) : status;
}

int
info_get(uint32_t version, const char *node, const char *service, uint64_t flags,
	 const struct fi_info *hints, struct fi_info **info)
{
	struct rte_umsg_addr source = {0}, destination = {0};
	struct fi_info answer = offer;
	union name names[2];
	int status;

	if (hints != NULL && !info_supported(hints))
		return -FI_ENODATA;
	status = find_addresses(node, service, flags, hints, &source, &destination);
	if (status < 0) {
		FI_WARN(&umsg_provider, FI_LOG_CORE, "%s\n", rte_umsg_strerror(status));
		return -FI_ENODATA;
	}
	answer.addr_format = source.family == 6 ? FI_SOCKADDR_IN6 : FI_SOCKADDR_IN;
	answer.src_addr = &names[0];
	answer.src_addrlen = sizeof(names[0]);
	address_export(&source, answer.src_addr, &answer.src_addrlen);
	if (destination.family != 0) {
		answer.dest_addr = &names[1];
		answer.dest_addrlen = sizeof(names[1]);
		address_export(&destination, answer.dest_addr, &answer.dest_addrlen);
	}
	*info = fi_dupinfo(&answer);
	if (*info == NULL)
		return -FI_ENOMEM;
	if (FI_VERSION_LT(version, FI_VERSION(1, 5)))
		(*info)->domain_attr->mr_mode = MR_MODE_SCALABLE;
	if (hints != NULL)
		follow_hints(*info, hints);
	return 0;
}
