/* SPDX-License-Identifier: BSD-3-Clause */
/* Writing Ethernet headers, and the IP headers that a route keeps ready. */
#ifndef UMSG_INET_HEADERS_H
#define UMSG_INET_HEADERS_H

#include "inet/netif.h"

extern const struct rte_ether_addr ether_broadcast;

/* Writes an Ethernet header, tagged if the node has a VLAN, and returns its length. */
unsigned int ether_write(const struct netif *netif, uint8_t *to, const struct rte_ether_addr *dst,
			 uint16_t type);

struct rte_ether_addr ipv6_group_mac(const uint8_t *group);

/* These two fill in a route's header, its lengths and its address_sum. `must_fit` sets DF. */
void route_write_ipv4(const struct netif *netif, const struct rte_ether_addr *mac, rte_be32_t dst,
		      bool must_fit, struct route *route);
void route_write_ipv6(const struct netif *netif, const struct rte_ether_addr *mac,
		      const uint8_t *src, const uint8_t *dst, uint8_t hops, struct route *route);

/* A route for the link's own messages. With `mac` NULL, `dst` is a group. */
void route_on_link(const struct netif *netif, const struct rte_ether_addr *mac, const uint8_t *src,
		   const uint8_t *dst, uint8_t hops, struct route *route);

#endif
