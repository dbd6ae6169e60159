/* SPDX-License-Identifier: BSD-3-Clause */
#include "instance.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include <rte_service.h>

#include "control/takeover.h"
#include "daemon.h"
#include "node/pause.h"
#include "node/service.h"
#include "node/worker_setup.h"
#include "sharing.h"

static int
meet_kernel(struct instance *instance, struct takeover *takeover, struct fault *fault)
{
	struct node *node = &instance->node;
	int error = 0;

	if (port_interface(&node->port) != 0)
		error = overhearing_start(&instance->overhearing, node, fault);
	else if (node->settings.share)
		error = kernel_tap_start(&instance->tap, node,
					 takeover != NULL ? &takeover->tap : NULL, fault);
	return error == 0 && node->settings.share ? control_share(instance->control, fault) : error;
}

/* `takeover` is NULL unless the node is a successor. */
static int
bring_up(struct instance *instance, struct takeover *takeover, struct fault *fault)
{
	struct node *node = &instance->node;
	const struct settings *settings = &node->settings;
	const struct port_conf conf = {
		.device = &settings->device,
		.engines = settings->engines,
		.mtu = settings->mtu,
		.ip = settings->ip,
		.ipv6 = settings->ip6.address.family != 0,
		.ip6 = settings->ip6.address,
		.socket_buffer = settings->socket_buffer,
		.vlan = settings->vlan,
		.tcp_offload = settings->tcp_offload,
		.share = settings->share,
		.in_place = settings->pinned_memory != 0,
		.interrupts = node->serviced && !settings->poll,
		.legacy = takeover != NULL ? &takeover->port : NULL,
		.pause = workers_pause,
		.resume = workers_resume,
		.arg = node,
	};
	/* The name comes first, so that a second start leaves the first one's port alone. */
	int error = control_create(&instance->control, node, fault);

	if (error == 0)
		error = locksmith_start(&node->locksmith, settings, fault);
	if (error == 0 && takeover != NULL)
		error = takeover_begin(takeover, node, fault);
	if (error == 0)
		error = port_open(&node->port, &conf, fault);
	if (error < 0)
		return error;
	if (node->port.datagrams)
		settings_take_addresses(&node->settings, &node->port);
	if (conf.ipv6 && node->port.mtu < IPV6_MTU_MIN)
		return FAULT(fault, -EINVAL, "mtu %u is too small for IPv6: give %d or more",
			     node->port.mtu, IPV6_MTU_MIN);
	if (settings->peer.family != 0)
		port_steer(&node->port, LINK_PORT, true);
	node->pins.port = &node->port;
	node->pins.bytes_max = (uint64_t)settings->pinned_memory << 20;
	FOREACH_WORKER(worker, node) {
		if (worker_start(worker) < 0)
			return FAULT(fault, -ENOMEM,
				     "no memory for an engine: lower the peer and TCP limits");
	}
	if (queues_init(&instance->queues, node) < 0)
		return FAULT(fault, -ENOMEM, "no memory for the ethdev's queues");
	error = meet_kernel(instance, takeover, fault);
	if (error < 0)
		return error;
	if (node->serviced && services_start(node) < 0)
		return FAULT(fault, -ENOSPC, "cannot register a service for each engine");
	if (control_start(instance->control) < 0)
		return FAULT(fault, -EAGAIN, "cannot start the control thread");
	return 0;
}

static void
take_over(struct instance *instance, struct fault *fault)
{
	struct node *node = &instance->node;
	struct takeover takeover;

	workers_freeze(node);
	if (bring_up(instance, &takeover, fault) == 0 &&
	    takeover_finish(&takeover, instance->control, fault) == 0)
		return;
	UMSG_LOG(ERR, "cannot take over from node %s: %s", node->settings.name, fault->text);
	node->daemon->quit(EXIT_FAILURE);
}

int
instance_start(struct instance *instance, struct fault *fault)
{
	struct node *node = &instance->node;
	int error = 0;

	node->workers = aligned_alloc(alignof(struct worker),
				      node->settings.engines * sizeof(struct worker));
	if (node->workers == NULL)
		return FAULT(fault, -ENOMEM, "out of memory");
	node->clock_factor = (SECOND << CLOCK_SHIFT) / rte_get_tsc_hz();
	node->serviced = rte_service_lcore_count() > 0;
	node->done_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	pthread_mutex_init(&node->lock, NULL);
	FOREACH_WORKER(worker, node) {
		if (worker_init(worker, node) < 0 || node->done_fd < 0)
			error = FAULT(fault, -EMFILE, OUT_OF_DESCRIPTORS);
	}
	node->given = node->settings;
	if (error == 0 && node->daemon != NULL && node->daemon->takeover)
		take_over(instance, fault);
	else if (error == 0)
		error = bring_up(instance, NULL, fault);
	if (error < 0)
		instance_stop(instance, false);
	return error;
}

void
instance_stop(struct instance *instance, bool in_bus_scan)
{
	struct node *node = &instance->node;

	control_stop(instance->control);
	services_stop(node);
	workers_close(node);
	locksmith_stop(node->locksmith);
	overhearing_free(instance->overhearing);
	kernel_tap_free(instance->tap);
	queues_free(&instance->queues);
	FOREACH_WORKER(worker, node)
		worker_stop(worker);
	locksmith_free(node->locksmith);
	control_free(instance->control);
	/* A NIC keeps the mbufs that it has sent until it stops. */
	if (node->pins.count > 0)
		node->port.ops->stop(&node->port);
	pins_reap(&node->pins);
	port_close(&node->port, in_bus_scan);
	close(node->done_fd);
	pthread_mutex_destroy(&node->lock);
	workers_free(node);
}
