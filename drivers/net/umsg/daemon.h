/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What umsgd tells the driver: that the process is the node and nothing else. Only such a node can
 * be handed over, since its process must then end. This is no public interface.
 */
#ifndef UMSG_DRIVER_DAEMON_H
#define UMSG_DRIVER_DAEMON_H

#include <stdbool.h>
#include <stdint.h>

struct umsg_daemon {
	bool seals_memory; /* as other programs do, which keeps a successor from mapping it */
	bool takeover;     /* the node is to replace the running one of its name */
	/* It has done so. The old one exits only after this has returned. */
	void (*took_over)(void);
	/* Ends the process with no clean-up, for the port and the endpoints are another node's. */
	void (*quit)(int status);
	/* Set by the driver: it rises while the control thread and every engine are running. */
	uint64_t pulse;
};

/* Call it once, after EAL has started and before the device is probed. It handles SIGBUS. */
void rte_pmd_umsg_internal_daemon(struct umsg_daemon *daemon);

#endif
