/* SPDX-License-Identifier: BSD-3-Clause */
/* Captured frames as DPDK's mbufs. Both functions exit with a message when they fail. */
#ifndef UMSG_REPLAY_MBUFS_H
#define UMSG_REPLAY_MBUFS_H

#include "capture.h"
#include "inet/netif.h"

/* Starts EAL, so it can be called only once. */
struct rte_mempool *mbufs_create_pool(void);

/* The frame as this interface would have received it. */
struct rte_mbuf *mbuf_from_record(const struct netif *netif, const struct record *record);

#endif
