/* SPDX-License-Identifier: BSD-3-Clause */
/* An engine's mbufs, laid out as its port needs them. */
#ifndef UMSG_DRIVER_POOL_H
#define UMSG_DRIVER_POOL_H

#include <stddef.h>

/* `driver` is the port's DPDK driver. Returns NULL when DPDK is out of memory. */
struct rte_mempool *pool_create(const char *driver, unsigned int mtu, int socket);

/* The most memory that a pool takes, whatever the port. */
size_t pool_memory(unsigned int mtu);

#endif
