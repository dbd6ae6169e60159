/* SPDX-License-Identifier: BSD-3-Clause */
/* The parts of one net_umsg device, and the order in which they start and stop. */
#ifndef UMSG_DRIVER_INSTANCE_H
#define UMSG_DRIVER_INSTANCE_H

#include "queues.h"

struct instance {
	struct node node;
	struct control *control;
	struct queues queues;
	struct overhearing *overhearing;
	struct kernel_tap *tap;
};

/* It is all zeros but for the node's settings. Returns 0 or a negative errno. */
int instance_start(struct instance *instance, struct fault *fault);

/* `in_bus_scan` is as for port_close(). */
void instance_stop(struct instance *instance, bool in_bus_scan);

#endif
