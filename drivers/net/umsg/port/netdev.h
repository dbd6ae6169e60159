/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The interface that the kernel keeps on a bifurcated NIC.
 *
 * No flow rule can tell the node's ARP from the kernel's, and a rule takes a frame away from the
 * kernel. So the kernel gets all of ARP, and the node reads a copy from a packet socket.
 */
#ifndef UMSG_DRIVER_NETDEV_H
#define UMSG_DRIVER_NETDEV_H

#include <net/if.h>

#include "port.h"

struct netdev {
	char name[IF_NAMESIZE];
	unsigned int mtu;
	int arp; /* the socket, or -1 */
};

/* Returns 0 or a negative errno, as when the kernel has the node's address there. */
int netdev_open(struct netdev *netdev, unsigned int index, const struct port_conf *conf,
		struct fault *fault);
void netdev_close(struct netdev *netdev);

/* Takes one frame from the socket. Returns NULL if there is none, or no mbuf for it. */
struct rte_mbuf *netdev_read_arp(const struct netdev *netdev, struct rte_mempool *pool,
				 uint16_t vlan);

#endif
