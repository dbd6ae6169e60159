/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A NIC as a port. It is an ethdev that can be reset or removed under the node, and is then out of
 * service: a port without a link, whose operations leave the device to the keeper.
 *
 * Locks are taken in this order: `repair`, the node's pause, `lock`.
 */
#ifndef UMSG_DRIVER_NIC_H
#define UMSG_DRIVER_NIC_H

#include <net/if.h>
#include <pthread.h>
#include <stdalign.h>

#include "dma.h"
#include "eth.h"
#include "rules.h"

struct nic_queue {
	/* Bursts that had frames, for the keeper to tell a dead NIC by. */
	alignas(RTE_CACHE_LINE_SIZE) uint64_t offers;
	uint64_t arrivals;
	int epoll; /* holds the interrupt's descriptor, which is new after each start */
};

struct nic {
	struct nic_queue queues[ENGINES_MAX];
	const char *out_of_service; /* what befell it, or NULL. Changes in a pause, under `lock` */
	struct port *port;
	struct port_conf conf;
	const struct quirks *quirks;
	struct eth_traits traits;
	char args[DEVICE_TEXT_MAX]; /* that it was probed with */

	/* Held by whoever restarts or stops the device. */
	pthread_mutex_t repair;
	bool stopped;  /* for good */
	bool isolated; /* the kernel keeps an interface on it, with these: */
	char interface[IF_NAMESIZE];
	unsigned int interface_mtu;
	struct keeper *keeper;
	bool hoarding; /* it has kept sent frames against a recall; set by any engine */

	/* Held around the other calls on the device. */
	pthread_mutex_t lock;
	struct fault obstacle; /* to its return, if it has been tried */
	struct port_news news; /* of its return */
	bool promiscuous;
	uint64_t missed, missed_offset; /* the device's count starts again with the device */
	struct dma dma;
	struct rules rules;
};

extern const struct port_ops nic_ops;

int nic_inspect(struct port *port, struct port_news *news);

/* No burst runs between these. */
void nic_pause(const struct nic *nic);
void nic_resume(const struct nic *nic);

#endif
