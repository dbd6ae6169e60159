/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening and closing an endpoint, and asking a node about itself. */
#include <assert.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "channel/control.h"
#include "ep.h"

#define DEFAULT_MAX_MESSAGE (16u << 20)
#define DEFAULT_DEPTH 4096
#define DEFAULT_TIMEOUT_MS 5000
#define SPARE_MEMORY (2u << 20)
#define UDP_MESSAGE_MAX 65507
/* Closing waits a little past the timeout, so that it can report a silent peer as such. */
#define CLOSE_MARGIN_MS 1000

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

static bool
conf_understood(const struct rte_umsg_conf *conf)
{
	static const struct rte_umsg_conf zeros;
	const uint32_t flags = RTE_UMSG_F_PEER_EVENTS | RTE_UMSG_F_PARTIAL |
			       RTE_UMSG_F_NO_PIPELINING | RTE_UMSG_F_RESET_UNCLOSED;

	return (conf->flags & ~flags) == 0 && conf->headers <= CHANNEL_HEADERS_MAX &&
	       conf->queue_depth <= CHANNEL_DEPTH_MAX &&
	       memcmp(conf->reserved, zeros.reserved, sizeof(zeros.reserved)) == 0;
}

static int
choose_params(const struct rte_umsg_conf *conf, const struct rte_umsg_addr *local,
	      struct channel_params *params)
{
	uint32_t depth = conf->queue_depth != 0 ? conf->queue_depth : DEFAULT_DEPTH;
	uint32_t max_message = conf->max_message != 0 ? conf->max_message : DEFAULT_MAX_MESSAGE;

	if (!conf_understood(conf))
		return -EINVAL;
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
	return channel_params_valid(params) ? 0 : -EINVAL;
}

static void
ep_free(struct rte_umsg_ep *ep)
{
	const int fds[] = {ep->poll_fd, ep->self_fd, ep->doorbell_fd, ep->wakeup_fd,
			   ep->control_fd};

	for (size_t i = 0; i < sizeof(fds) / sizeof(fds[0]); i++) {
		if (fds[i] >= 0)
			close(fds[i]);
	}
	for (unsigned int i = 0; i < CHANNEL_REGIONS; i++) {
		if (ep->regions[i].base != NULL)
			munmap(ep->regions[i].base, ep->regions[i].size);
	}
	heap_destroy(&ep->heap);
	free(ep->cells);
	free(ep->ops);
	free(ep);
}

static int
attach(struct rte_umsg_ep *ep, const char *node, const struct channel_params *params)
{
	struct control_message message = {
		.kind = CONTROL_ATTACH, .ip = addr_ipv4(&ep->local), .params = *params};
	struct control_fds fds;

	ep->ops = calloc(params->depth, sizeof(*ep->ops));
	ep->cells = malloc(EP_CELLS * sizeof(*ep->cells));
	if (ep->ops == NULL || ep->cells == NULL || heap_init(&ep->heap, params->send_heap) < 0)
		return -ENOMEM;
	ep->control_fd = control_connect(node);
	if (ep->control_fd < 0)
		return ep->control_fd;

	int error = control_call(ep->control_fd, &message, &fds, CONTROL_FDS_MAX);

	if (error < 0)
		return error;
	ep->doorbell_fd = fds.fd[CONTROL_FD_DOORBELL];
	ep->wakeup_fd = fds.fd[CONTROL_FD_WAKEUP];
	ep_peer_addr(ep, message.ip, message.params.port, &ep->local);
	error = ep_map(ep, 0, fds.fd[CONTROL_FD_MEMORY], channel_size(params));
	if (error < 0)
		return error;
	channel_init(&ep->channel, params, ep->regions[0].base);
	ep_ops_init(ep);
	return 0;
}

int
rte_umsg_open(const char *node, const char *local, const struct rte_umsg_conf *conf,
	      struct rte_umsg_ep **ep)
{
	static const struct rte_umsg_conf defaults;
	struct channel_params params;
	struct rte_umsg_addr addr;

	if (ep == NULL)
		return -EINVAL;
	*ep = NULL;
	if (conf == NULL)
		conf = &defaults;

	int error = rte_umsg_addr_parse(local != NULL ? local : "0", &addr);

	if (error == 0)
		error = choose_params(conf, &addr, &params);
	if (error != 0)
		return error;

	struct rte_umsg_ep *opened = malloc(sizeof(*opened));

	if (opened == NULL)
		return -ENOMEM;
	*opened = (struct rte_umsg_ep){
		.local = addr,
		.max_message = params.max_message,
		.timeout_ms = params.timeout_ms,
		.step = conf->step,
		.step_arg = conf->step_arg,
		.pipelining = (conf->flags & RTE_UMSG_F_NO_PIPELINING) == 0 &&
			      addr.transport != RTE_UMSG_UDP,
		.control_fd = -1,
		.doorbell_fd = -1,
		.wakeup_fd = -1,
		.poll_fd = -1,
		.self_fd = -1,
	};
	error = attach(opened, node, &params);
	if (error < 0)
		ep_free(opened);
	else
		*ep = opened;
	return error;
}

/* The node hangs up once it has told the engine, and from then on the port refuses messages. */
static void
detach(const struct rte_umsg_ep *ep)
{
	shutdown(ep->control_fd, SHUT_WR);
	poll(&(struct pollfd){.fd = ep->control_fd, .events = POLLRDHUP}, 1, CLOSE_MARGIN_MS);
}

int
rte_umsg_close(struct rte_umsg_ep *ep)
{
	if (ep == NULL)
		return 0;

	uint64_t limit_ms = (uint64_t)ep->timeout_ms + CLOSE_MARGIN_MS;
	/* A half-written message can never be confirmed. The engine still sends those before it. */
	int result = ep->tickets > 0
			     ? -ECANCELED
			     : rte_umsg_flush(ep, limit_ms < INT_MAX ? (int)limit_ms : INT_MAX);

	detach(ep);
	ep_free(ep);
	return result;
}

int
rte_umsg_local(const struct rte_umsg_ep *ep, struct rte_umsg_addr *addr)
{
	if (ep == NULL || addr == NULL)
		return -EINVAL;
	*addr = ep->local;
	return 0;
}

int
rte_umsg_stat(const char *node, char **json)
{
	return json != NULL ? control_stat(node, json) : -EINVAL;
}
