/* SPDX-License-Identifier: BSD-3-Clause */
/* The port under a node: found or plugged, owned, configured and started. */
#ifndef UMSG_DRIVER_LOWER_H
#define UMSG_DRIVER_LOWER_H

#include <rte_ether.h>

#include "settings.h"

/* Frames to ask of the port at a time. */
#define LOWER_BURST 64

struct lower_conf {
	const struct device *device;
	unsigned int engines; /* each gets a pool, and a queue pair while they last */
	unsigned int mtu;     /* 0: an interface's own, else 1500 */
	uint32_t ip;          /* if not 0, memif's MAC is made from it and survives a restart */
	bool interrupts;      /* wanted, where the port has them */
	/*
	 * Called on EAL's interrupt thread when a memif peer has gone: no burst may run from
	 * pause(arg, true) to pause(arg, false). Without it, stop bursting before the peer goes.
	 */
	void (*pause)(void *arg, bool paused);
	void *arg;
};

struct lower {
	uint16_t port;
	uint16_t queues;
	uint16_t mtu;
	uint16_t attach_min; /* bytes from which an external mbuf beats a copy; 0: never */
	struct rte_device *dma_device; /* NULL if the port reads memory with the CPU */
	bool tx_checksum;
	bool interrupts;
	struct rte_ether_addr mac;
	struct rte_mempool *pools[ENGINES_MAX];
	struct rte_device *plugged; /* NULL if the port was already probed */
	/* Private: */
	char name[DEVICE_NAME_MAX];
	uint64_t owner;
	struct relay *relay;
};

/* Returns 0 or a negative errno. */
int lower_open(struct lower *lower, const struct lower_conf *conf, struct fault *fault);

/*
 * Stops the port and frees the pools. A port that was adopted is given back. One that was plugged
 * is closed, and removed unless `walking`, which says that the vdev bus may be walking its list.
 */
void lower_close(struct lower *lower, bool walking);

#endif
