/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The lossless link of peer=: each frame is one native message between the two nodes' LINK_PORTs.
 *
 * The native protocol reports what it cannot deliver, as when the peer has not started or a cable
 * is out, and cannot always say whether it arrived. So each message starts with the frame's number:
 * the sender goes back to its first failure, and the receiver takes only the number that is next.
 *
 * From its first pool on, it is its worker's feeder. Calls are for the holder of that worker's
 * claim.
 */
#ifndef UMSG_DRIVER_LINK_H
#define UMSG_DRIVER_LINK_H

#include "node/worker.h"

#define ETHDEV_MTU_MAX UINT16_MAX
#define ETHDEV_FRAME_MAX (ETHDEV_MTU_MAX + RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN)

/* It sends what is put on `down`, and puts what arrives on `up`. NULL means out of memory. */
struct link *link_create(struct worker *worker, struct rte_ring *down, struct rte_ring *up);
void link_free(struct link *link);

/* Frames arrive in mbufs from `pool`, and wait while it is NULL. It keeps none of an old pool's. */
void link_set_pool(struct link *link, uint16_t port_id, struct rte_mempool *pool);

/* Frames not yet confirmed. Any thread may ask. */
unsigned int link_backlog(const struct link *link);

#endif
