/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening and closing an endpoint, and asking a node about itself. */
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "call_watch.h"
#include "cells.h"
#include "clock.h"
#include "conf.h"
#include "flush.h"
#include "local.h"
#include "naming.h"
#include "ops.h"
#include "reattach.h"
#include "region.h"
#include "runs.h"
#include "threading.h"

/* Closing waits a little past the timeout, so that it can report a silent peer as such. */
#define CLOSE_MARGIN_MS 1000
/* A node on a NIC can take many seconds to start. */
#define START_PATIENCE_MS 30000u
#define START_PAUSE_MS 20

static LIST_HEAD(, rte_umsg_ep) endpoints;
static pthread_mutex_t endpoints_lock = PTHREAD_MUTEX_INITIALIZER;
static int atfork_error;

static void
lock_endpoints(void)
{
	pthread_mutex_lock(&endpoints_lock);
}

static void
unlock_endpoints(void)
{
	pthread_mutex_unlock(&endpoints_lock);
}

static void
close_descriptors(struct rte_umsg_ep *ep)
{
	int *const fds[] = {&ep->poll_fd,     &ep->self_fd,   &ep->timer_fd,  &ep->threads.nudge_fd,
			    &ep->doorbell_fd, &ep->wakeup_fd, &ep->control_fd};

	for (size_t i = 0; i < sizeof(fds) / sizeof(fds[0]); i++) {
		if (*fds[i] >= 0)
			close(*fds[i]);
		*fds[i] = -1;
	}
	if (ep->reattach != NULL && ep->reattach->calling_fd >= 0) {
		close(ep->reattach->calling_fd);
		ep->reattach->calling_fd = -1;
	}
}

/* A child shares the rings but not their positions, and its socket would keep the port open. */
static void
disown_endpoints(void)
{
	struct rte_umsg_ep *ep;
	int saved_errno = errno;

	LIST_FOREACH(ep, &endpoints, link) {
		ep->guard.flags = GUARD_FORKED;
		ep->threads.interrupting = 0;
		close_descriptors(ep);
	}
	unlock_endpoints();
	errno = saved_errno;
}

static void
watch_forks(void)
{
	atfork_error = -pthread_atfork(lock_endpoints, unlock_endpoints, disown_endpoints);
}

static void
ep_free(struct rte_umsg_ep *ep)
{
	lock_endpoints();
	LIST_REMOVE(ep, link);
	unlock_endpoints();
	ep_outlast_interrupts(ep);
	close_descriptors(ep);
	for (unsigned int i = 0; i < CHANNEL_REGIONS; i++) {
		if (ep->regions[i].base != NULL)
			munmap(ep->regions[i].base, ep->regions[i].size);
		heap_destroy(&ep->regions[i].overflow);
	}
	if (ep->rings != NULL)
		munmap(ep->rings, ep->rings_size);
	if (ep->reattach != NULL)
		ep_reattach_free(ep);
	peers_destroy(&ep->peers);
	heap_destroy(&ep->run_heap);
	heap_destroy(&ep->heap);
	free(ep->calls.table);
	free(ep->saved_events);
	free(ep->cells);
	free(ep->runs);
	free(ep->op_ipv6);
	free(ep->ops);
	free(ep);
}

static int
make_tables(struct rte_umsg_ep *ep, const struct channel_params *params)
{
	ep->ops = calloc(params->depth, sizeof(*ep->ops));
	ep->op_ipv6 = calloc(params->depth, sizeof(*ep->op_ipv6));
	ep->runs = calloc(channel_runs(params->depth), sizeof(*ep->runs));
	ep->cells = malloc((EP_CELLS + 1) * sizeof(*ep->cells));
	if (ep->ops == NULL || ep->op_ipv6 == NULL || ep->runs == NULL || ep->cells == NULL ||
	    heap_init(&ep->run_heap, channel_run_heap_size(params->depth)) < 0 ||
	    heap_init(&ep->heap, params->send_heap) < 0 ||
	    calls_init(&ep->calls, params->depth) < 0)
		return -ENOMEM;
	return peers_init(&ep->peers, params->depth);
}

static int
map_channel(struct rte_umsg_ep *ep, const struct channel_params *params,
	    const struct control_fds *fds)
{
	if (channel_on_demand(params)) {
		ep->rings_size = channel_rings_size(params);
		ep->rings = map_from_node(fds->fd[CONTROL_FD_RINGS], ep->rings_size);
		if (ep->rings == NULL) {
			close(fds->fd[CONTROL_FD_MEMORY]);
			return -ENOMEM;
		}
	}
	return ep_map(ep, 0, fds->fd[CONTROL_FD_MEMORY], channel_size(params));
}

static int
attach(struct rte_umsg_ep *ep, const char *node, const struct rte_umsg_conf *conf,
       const struct channel_params *asked)
{
	struct control_message message = {.kind = CONTROL_ATTACH,
					  .ip = ep->local.family == 4 ? addr_ipv4(&ep->local) : 0,
					  .offer = {CHANNEL_VERSION,
						    (conf->send_memory | conf->recv_memory) == 0,
						    (conf->flags & RTE_UMSG_F_IPV4_ONLY) == 0,
						    (conf->flags & RTE_UMSG_F_NO_CALLS) == 0,
						    (conf->flags & RTE_UMSG_F_SHARE_PORT) != 0,
						    (conf->flags & RTE_UMSG_F_HOST_DOWN) != 0},
					  .params = *asked};
	const struct control_message request = message;
	const struct rte_umsg_addr local = ep->local;
	const struct channel_params *params = &message.params;
	struct control_fds fds;
	int error = make_tables(ep, asked);

	if (error < 0)
		return error;
	ep->control_fd = control_connect(node);
	if (ep->control_fd < 0)
		return ep->control_fd;
	error = control_call(ep->control_fd, &message, &fds, CONTROL_FD_RINGS);
	if (error < 0)
		return error;
	ep->doorbell_fd = fds.fd[CONTROL_FD_DOORBELL];
	ep->wakeup_fd = fds.fd[CONTROL_FD_WAKEUP];
	error = map_channel(ep, params, &fds);
	if (error == 0 && request.offer.worker && (params->flags & CHANNEL_F_WORKER) == 0)
		error = -EOPNOTSUPP;
	if (error == 0 && (conf->flags & RTE_UMSG_F_REATTACH) != 0)
		error = ep_reattach_init(ep, node, &local, &request, params);
	if (error < 0)
		return error;
	ep_use_channel(ep, params);
	ep_ops_init(ep);
	return ep_learn_addresses(ep, &local, message.ip, params->port);
}

static int
open_once(const char *node, const char *local, const struct rte_umsg_conf *conf,
	  struct rte_umsg_ep **ep)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct channel_params params;
	struct rte_umsg_addr addr;
	int error = rte_umsg_addr_parse(local != NULL ? local : "0", &addr);

	if (error < 0)
		return error;
	if (ep_choose_params(conf, &addr, &params) != NULL)
		return -EINVAL;
	pthread_once(&once, watch_forks);
	if (atfork_error < 0)
		return atfork_error;

	struct rte_umsg_ep *opened = malloc(sizeof(*opened));

	if (opened == NULL)
		return -ENOMEM;
	*opened = (struct rte_umsg_ep){
		.local = addr,
		.transport = addr.transport,
		.max_message = params.max_message,
		.timeout_ms = params.timeout_ms,
		.step = conf->step,
		.step_arg = conf->step_arg,
		.pipelining = (conf->flags & RTE_UMSG_F_NO_PIPELINING) == 0 &&
			      addr.transport != RTE_UMSG_UDP,
		.overflow_allowed = conf->send_memory == 0,
		.control_fd = -1,
		.doorbell_fd = -1,
		.wakeup_fd = -1,
		.poll_fd = -1,
		.self_fd = -1,
		.timer_fd = -1,
		.threads = {.nudge_fd = -1,
			    .shared = (conf->flags & RTE_UMSG_F_THREAD_SAFE) != 0,
			    .turnstile = PTHREAD_MUTEX_INITIALIZER},
		.recv_memory = params.recv_heap,
	};
	guard_init(&opened->guard, opened->threads.shared);
	lock_endpoints();
	LIST_INSERT_HEAD(&endpoints, opened, link);
	unlock_endpoints();
	error = attach(opened, node, conf, &params);
	if (error < 0)
		ep_free(opened);
	else
		*ep = opened;
	return error;
}

int
rte_umsg_open(const char *node, const char *local, const struct rte_umsg_conf *conf,
	      struct rte_umsg_ep **ep)
{
	static const struct rte_umsg_conf defaults;

	if (ep == NULL)
		return -EINVAL;
	*ep = NULL;
	if (conf == NULL || (conf->flags & RTE_UMSG_F_REATTACH) == 0)
		return open_once(node, local, conf != NULL ? conf : &defaults, ep);

	const uint64_t deadline =
		read_clock(CLOCK_MONOTONIC) + MAX(conf->timeout_ms, START_PATIENCE_MS) * NS_PER_MS;
	int error;

	while (node_may_be_starting(error = open_once(node, local, conf, ep)) &&
	       read_clock(CLOCK_MONOTONIC) < deadline)
		poll(NULL, 0, START_PAUSE_MS);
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
	int result = ep_enter(ep);

	if (result == -EUSERS)
		return result;
	if (result == 0 && ep->threads.away > 0)
		return ep_leave(ep, -EUSERS);
	if (result == 0) {
		/* A half-written message is never confirmed. Those before it still go out. */
		result = ep->tickets > 0 ? -ECANCELED
					 : ep_flush_for_close(ep, limit_ms < INT_MAX ? (int)limit_ms
										     : INT_MAX);
		if (!ep->between_nodes)
			detach(ep);
		else if (result == -EAGAIN) /* no node will go on sending */
			result = -EPIPE;
	}
	ep_free(ep);
	return result;
}

int
rte_umsg_stat(const char *node, char **json)
{
	return json != NULL ? control_stat(node, json) : -EINVAL;
}
