/* SPDX-License-Identifier: BSD-3-Clause */
#include "worker_setup.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

#include "ring.h"

#define HAND_OVER_SIZE 1024

static void
wake_application(void *arg __rte_unused, void *owner)
{
	const struct attachment *attachment = owner;

	/* A full socket is readable already. */
	send(attachment->wakeup, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void
retired(void *arg, void *owner)
{
	const struct worker *worker = arg;
	struct attachment *attachment = owner;

	node_tell_control(worker->node, &attachment->detach_mail);
}

static void
region_retired(void *arg, void *owner, unsigned int region)
{
	const struct worker *worker = arg;
	struct attachment *attachment = owner;

	node_tell_control(worker->node, &attachment->regions[region].remove_mail);
}

static struct rte_mbuf_ext_shared_info *
pin(void *arg, void *owner, unsigned int index)
{
	const struct worker *worker = arg;
	struct region *region = &((struct attachment *)owner)->regions[index];
	struct rte_mbuf_ext_shared_info *shared = pin_take(&region->pin, worker->now);

	if (unlikely(shared == NULL) && pin_ask(&region->pin, worker->now))
		node_tell_control(worker->node, &region->pin_mail);
	return shared;
}

static bool
hand_over(void *arg, unsigned int engine, struct rte_mbuf *frame)
{
	struct worker *worker = arg;

	worker->handed |= 1u << engine;
	return rte_ring_sp_enqueue(worker->node->workers[engine].handed_by[worker->index], frame) ==
	       0;
}

static bool
pass_up(void *arg, struct rte_mbuf *frame)
{
	struct worker *worker = arg;

	return worker->unclaimed(worker->unclaimed_arg, worker, frame);
}

static bool
unclaimed(void *arg, struct rte_mbuf *frame)
{
	struct worker *worker = arg;

	if (worker->unclaimed == NULL)
		return false;
	if (frame_needs_restoring(worker->node->port.coalesces, frame))
		return netif_restore(engine_netif(worker->engine), frame, pass_up, worker);
	return pass_up(worker, frame);
}

int
worker_init(struct worker *worker, struct node *node)
{
	struct epoll_event event = {.events = EPOLLIN | EPOLLET};

	memset(worker, 0, sizeof(*worker));
	worker->node = node;
	worker->index = worker - node->workers;
	worker->lcore = -1;
	worker->burst = PORT_BURST;
	worker->report_mail.kind = MAIL_REPORT;
	worker->epoll = epoll_create1(EPOLL_CLOEXEC);
	worker->wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	return epoll_ctl(worker->epoll, EPOLL_CTL_ADD, worker->wake_fd, &event) < 0 ? -EMFILE : 0;
}

static struct engine_conf
engine_conf(struct worker *worker)
{
	const struct settings *settings = &worker->node->settings;
	const struct port *port = &worker->node->port;

	return (struct engine_conf){
		.netif.pool = port->pools[worker->index],
		.netif.mac = port->mac,
		.netif.ip = settings->ip,
		.netif.gateway = settings->gateway,
		.netif.ip6 = settings->ip6,
		.netif.gateway6 = settings->gateway6,
		.netif.routes = &settings->routes,
		.netif.prefix_len = settings->prefix_len,
		.netif.short_dscp = settings->dscp,
		.netif.mtu = port->mtu,
		.netif.vlan = settings->vlan,
		.netif.index = worker->index,
		.netif.engines = settings->engines,
		.netif.tx_checksum = port->tx_checksum,
		.netif.offloads_only_ipv4 = port->offloads_only_ipv4,
		.netif.attach_min = settings->pinned_memory != 0 ? port->attach_min : 0,
		.netif.tcp_trains = port->tcp_trains,
		.netif.coalesces = port->coalesces,
		.netif.spreads_by_port = port->hashes_ports && worker->index < port->queues,
		.netif.back_to_back = port->back_to_back,
		.netif.guest = settings->share || port->datagrams, /* until the kernel is asked */
		.netif.datagrams = port->datagrams,
		.netif.fixed_source_port = port->datagrams,
		.netif.grant_max = port->grant_max,
		.netif.seal = locksmith_seal(worker->node->locksmith),
		.netif.probe = !port->back_to_back,
		.limits[ENGINE_NATIVE] = {settings->peers, settings->active_peers},
		.limits[ENGINE_TCP] = {settings->tcp_connections, settings->tcp_active},
		.hooks = {worker, wake_application, retired, region_retired, hand_over, unclaimed,
			  pin},
	};
}

int
worker_start(struct worker *worker)
{
	struct node *node = worker->node;
	unsigned int engines = node->settings.engines;
	struct engine_conf conf = engine_conf(worker);

	worker->has_queue = worker->index < node->port.queues;
	worker->queue = worker->index % node->port.queues;
	if (engines > node->port.queues)
		worker->tx_claimed = &node->workers[worker->queue].queue_claimed;
	for (unsigned int i = 0; engines > 1 && i < engines; i++) {
		worker->handed_by[i] = ring_create(HAND_OVER_SIZE);
		if (worker->handed_by[i] == NULL)
			return -ENOMEM;
	}
	if (getrandom(conf.netif.seed, sizeof(conf.netif.seed), 0) < 0)
		return -errno;
	worker->now = node_clock(node);
	worker->engine = engine_create(&conf, worker->now);
	if (worker->engine == NULL)
		return -ENOMEM;
	for (unsigned int i = 0; i < ENGINE_PROTOS; i++)
		TOUCH_EPHEMERAL(engine_proto(worker->engine, i)->ports);
	worker->wire = &engine_netif(worker->engine)->wire;
	return 0;
}

void
worker_stop(struct worker *worker)
{
	if (worker->engine != NULL)
		engine_destroy(worker->engine);
	for (unsigned int i = 0; i < ENGINES_MAX; i++)
		ring_free(worker->handed_by[i]);
	free(worker->capture);
	close(worker->epoll);
	close(worker->wake_fd);
}

void
workers_free(struct node *node)
{
	static SLIST_HEAD(, worker) kept;

	if (node->workers->lent_inline)
		SLIST_INSERT_HEAD(&kept, node->workers, kept_link);
	else
		free(node->workers);
}
