/* SPDX-License-Identifier: BSD-3-Clause */
#include "node.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include <rte_ethdev.h>
#include <rte_service.h>

#include "control_thread.h"
#include "face.h"
#include "service.h"
#include "worker.h"

#define PAUSE_RETRY_US 20

void
node_pause(struct node *node)
{
	pthread_mutex_lock(&node->lock);
	__atomic_store_n(&node->paused, true, __ATOMIC_RELAXED);
	FOREACH_WORKER(worker, node) {
		while (!try_claim(&worker->claimed)) {
			worker_wake(worker);
			usleep(PAUSE_RETRY_US);
		}
	}
}

void
node_resume(struct node *node)
{
	FOREACH_WORKER(worker, node)
		worker_release(worker);
	__atomic_store_n(&node->paused, false, __ATOMIC_RELAXED);
	pthread_mutex_unlock(&node->lock);
}

static void
pause_for_lower(void *node, bool paused)
{
	if (paused)
		node_pause(node);
	else
		node_resume(node);
}

void
node_return(struct node *node, struct mail *mail)
{
	mailbox_post(&node->done, mail);
	eventfd_write(node->done_fd, 1);
}

struct rte_eth_link
node_link(struct node *node)
{
	struct rte_eth_link link;

	pthread_mutex_lock(&node->lock);
	if (rte_eth_link_get_nowait(node->lower.port, &link) < 0)
		link = (struct rte_eth_link){0};
	pthread_mutex_unlock(&node->lock);
	return link;
}

int
node_set_mac(struct node *node, const struct rte_ether_addr *mac)
{
	struct rte_ether_addr copy = *mac;

	if (rte_is_same_ether_addr(mac, &node->lower.mac))
		return 0;
	node_pause(node);

	int error = rte_eth_dev_default_mac_addr_set(node->lower.port, &copy);

	/* A port that takes every frame need not know. */
	if (error == -ENOTSUP && rte_eth_promiscuous_get(node->lower.port) == 1)
		error = 0;
	if (error == 0) {
		node->lower.mac = copy;
		FOREACH_WORKER(worker, node)
			netif_set_mac(engine_netif(worker->engine), &copy);
	}
	node_resume(node);
	return error;
}

int
node_set_promiscuous(struct node *node, bool on)
{
	int error = 0;

	/* The link has no filter, and the lower port's traffic is not its own. */
	if (node->face->link != NULL)
		return 0;
	pthread_mutex_lock(&node->lock);
	if (on)
		error = rte_eth_promiscuous_enable(node->lower.port);
	else
		rte_eth_promiscuous_disable(node->lower.port); /* else the face filters */
	pthread_mutex_unlock(&node->lock);
	if (error == 0)
		__atomic_store_n(&node->face->promiscuous, on, __ATOMIC_RELAXED);
	return error;
}

uint64_t
node_rx_missed(struct node *node)
{
	struct rte_eth_stats stats;

	pthread_mutex_lock(&node->lock);

	int error = rte_eth_stats_get(node->lower.port, &stats);

	pthread_mutex_unlock(&node->lock);
	return error == 0 ? stats.imissed + stats.rx_nombuf : 0;
}

static int
bring_up(struct node *node, struct fault *fault)
{
	const struct settings *settings = &node->settings;
	const struct lower_conf conf = {
		.device = &settings->device,
		.engines = settings->engines,
		.mtu = settings->mtu,
		.ip = settings->ip,
		.interrupts = node->serviced && !settings->poll,
		.pause = pause_for_lower,
		.arg = node,
	};
	/* The name comes first, so that a second start leaves the first one's port alone. */
	int error = control_create(node, fault);

	if (error == 0)
		error = lower_open(&node->lower, &conf, fault);
	if (error < 0)
		return error;
	FOREACH_WORKER(worker, node) {
		if (worker_start(worker) < 0)
			return FAULT(fault, -ENOMEM,
				     "no memory for an engine: lower the peer and TCP limits");
	}
	if (face_create(node) < 0)
		return FAULT(fault, -ENOMEM, "no memory for the ethdev's queues");
	if (node->serviced && services_start(node) < 0)
		return FAULT(fault, -ENOSPC, "cannot register a service for each engine");
	if (control_start(node->control) < 0)
		return FAULT(fault, -EAGAIN, "cannot start the control thread");
	return 0;
}

int
node_create(struct node **out, const struct settings *settings, struct fault *fault)
{
	struct node *node = calloc(1, sizeof(*node));
	struct worker *workers =
		aligned_alloc(alignof(struct worker), settings->engines * sizeof(*workers));
	int error = 0;

	if (node == NULL || workers == NULL) {
		free(node);
		free(workers);
		return FAULT(fault, -ENOMEM, "out of memory");
	}
	node->settings = *settings;
	node->workers = workers;
	node->clock_factor = (SECOND << CLOCK_SHIFT) / rte_get_tsc_hz();
	node->serviced = rte_service_lcore_count() > 0;
	node->done_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	pthread_mutex_init(&node->lock, NULL);
	FOREACH_WORKER(worker, node) {
		if (worker_init(worker, node) < 0 || node->done_fd < 0)
			error = FAULT(fault, -EMFILE, "out of descriptors: raise `ulimit -n`");
	}
	if (error == 0)
		error = bring_up(node, fault);
	if (error < 0)
		node_destroy(node, false);
	else
		*out = node;
	return error;
}

void
node_destroy(struct node *node, bool walking)
{
	control_stop(node->control);
	services_stop(node);
	face_free(node->face);
	FOREACH_WORKER(worker, node)
		worker_stop(worker);
	control_free(node->control);
	/* A NIC keeps the mbufs that it has sent until it stops. */
	if (node->pins.count > 0)
		rte_eth_dev_stop(node->lower.port);
	pins_reap(node);
	lower_close(&node->lower, walking);
	FOREACH_WORKER(worker, node)
		worker_free(worker);
	close(node->done_fd);
	pthread_mutex_destroy(&node->lock);
	free(node->workers);
	free(node);
}
