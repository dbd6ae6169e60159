/* SPDX-License-Identifier: BSD-3-Clause */
/* An engine's mbufs, laid out as its port needs them. */
#ifndef UMSG_DRIVER_POOL_H
#define UMSG_DRIVER_POOL_H

#include "port.h"

/* Gives the port a pool for each engine. `driver` is its DPDK driver. Returns 0 or -ENOMEM. */
int pools_create(struct port *port, unsigned int engines, const char *driver, unsigned int mtu,
		 int socket, struct fault *fault);

/* The most memory that a pool takes, whatever the port. */
size_t pool_memory(unsigned int mtu);

#endif
