/* SPDX-License-Identifier: BSD-3-Clause */
#include <assert.h>

#include "channel/control.h"
#include "conf.h"

#define DEFAULT_MAX_MESSAGE (16u << 20)
#define DEFAULT_DEPTH 4096
#define DEFAULT_TIMEOUT_MS 5000
#define SPARE_MEMORY (2u << 20)
#define UDP_MESSAGE_MAX 65507

static_assert((int)RTE_UMSG_NATIVE == CHANNEL_NATIVE && (int)RTE_UMSG_TCP == CHANNEL_TCP &&
		      (int)RTE_UMSG_STREAM == CHANNEL_STREAM && (int)RTE_UMSG_UDP == CHANNEL_UDP,
	      "transports agree");
static_assert(RTE_UMSG_HEADERS_ON_REQUEST == CHANNEL_HEADERS_MAX, "header policies agree");

static uint64_t
heap_size(uint64_t chosen, uint32_t max_message)
{
	uint64_t size = chosen != 0 ? chosen : 2 * (uint64_t)max_message + SPARE_MEMORY;

	return (size + HEAP_PAGE - 1) / HEAP_PAGE * HEAP_PAGE;
}

static const char *
check_fields(const struct rte_umsg_conf *conf)
{
	static const struct rte_umsg_conf zeros;
	const uint32_t flags = RTE_UMSG_F_PEER_EVENTS | RTE_UMSG_F_PARTIAL |
			       RTE_UMSG_F_NO_PIPELINING | RTE_UMSG_F_RESET_UNCLOSED |
			       RTE_UMSG_F_IPV4_ONLY | RTE_UMSG_F_REATTACH | RTE_UMSG_F_NO_CALLS |
			       RTE_UMSG_F_THREAD_SAFE | RTE_UMSG_F_SHARE_PORT |
			       RTE_UMSG_F_HOST_DOWN;

	if ((conf->flags & ~flags) != 0)
		return "flags has a bit that this library does not know";
	if ((conf->flags & RTE_UMSG_F_REATTACH) != 0 && conf->step != NULL)
		return "flags has RTE_UMSG_F_REATTACH, which an inline endpoint cannot have";
	if (conf->headers > CHANNEL_HEADERS_MAX)
		return "headers is not an rte_umsg_headers";
	if (conf->queue_depth > CHANNEL_DEPTH_MAX)
		return "queue_depth is over 32768";
	if (conf->send_memory > CHANNEL_HEAP_MAX)
		return "send_memory is over 16 GiB";
	if (conf->recv_memory > CHANNEL_HEAP_MAX)
		return "recv_memory is over 16 GiB";
	if (memcmp(conf->reserved, zeros.reserved, sizeof(zeros.reserved)) != 0)
		return "reserved is not 0: start from a zeroed struct";
	return NULL;
}

static void
choose_params(const struct rte_umsg_conf *conf, const struct rte_umsg_addr *local,
	      struct channel_params *params)
{
	uint32_t depth = conf->queue_depth != 0 ? conf->queue_depth : DEFAULT_DEPTH;
	uint32_t max_message = conf->max_message != 0 ? conf->max_message : DEFAULT_MAX_MESSAGE;

	if (local->transport == RTE_UMSG_UDP && max_message > UDP_MESSAGE_MAX)
		max_message = UDP_MESSAGE_MAX;
	*params = (struct channel_params){
		.send_heap = heap_size(conf->send_memory, max_message),
		.recv_heap = heap_size(conf->recv_memory, max_message),
		.depth = CHANNEL_DEPTH_MIN,
		.max_message = max_message,
		.timeout_ms = conf->timeout_ms != 0 ? conf->timeout_ms : DEFAULT_TIMEOUT_MS,
		.keepalive_ms = conf->keepalive_ms,
		.port = local->port,
		.transport = local->transport,
		.headers = conf->headers,
	};
	while (params->depth < depth)
		params->depth *= 2;
	if ((conf->flags & RTE_UMSG_F_PEER_EVENTS) != 0)
		params->flags |= CHANNEL_F_PEER_EVENTS;
	if ((conf->flags & RTE_UMSG_F_PARTIAL) != 0)
		params->flags |= CHANNEL_F_PARTIAL;
	if ((conf->flags & RTE_UMSG_F_RESET_UNCLOSED) != 0)
		params->flags |= CHANNEL_F_RESET_UNCLOSED;
	if (conf->step != NULL)
		params->flags |= CHANNEL_F_INLINE;
}

const char *
ep_choose_params(const struct rte_umsg_conf *conf, const struct rte_umsg_addr *local,
		 struct channel_params *params)
{
	const char *problem = check_fields(conf);

	if (problem != NULL)
		return problem;
	choose_params(conf, local, params);
	if (params->max_message > CHANNEL_MESSAGE_MAX)
		return "max_message is over 1 GiB";
	if (params->send_heap < params->max_message)
		return "send_memory is less than max_message, whose default is 16 MiB";
	if (params->recv_heap < params->max_message)
		return "recv_memory is less than max_message, whose default is 16 MiB";
	return NULL;
}

const char *
rte_umsg_open_check(const char *node, const char *local, const struct rte_umsg_conf *conf)
{
	struct channel_params params;
	struct rte_umsg_addr addr;

	if (!control_name_valid(control_node_name(node)))
		return "node, or $UMSG_NODE, is not a name: 1 to 31 letters, digits, '_', '-' and "
		       "'.', but not '.' first";
	if (rte_umsg_addr_parse(local != NULL ? local : "0", &addr) < 0)
		return "local is not [TRANSPORT://][A.B.C.D:]PORT, or the same with [IPV6]:";
	return conf != NULL ? ep_choose_params(conf, &addr, &params) : NULL;
}
