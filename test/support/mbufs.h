/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef UMSG_TEST_MBUFS_H
#define UMSG_TEST_MBUFS_H

#include <rte_mbuf.h>

/* Starts EAL, once, with no hugepages and no devices. Exits on failure, like the next. */
void test_eal_start(void);

/* A pool for frames of up to `mtu`. It has no cache, so rte_mempool_in_use_count() finds leaks. */
struct rte_mempool *test_pool_create(unsigned int count, unsigned int mtu);

/* For netif_conf.hosts. ASan spends most of a short test on marking a table of the usual size. */
#define TEST_HOSTS 4096

#endif
