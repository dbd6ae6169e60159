/* SPDX-License-Identifier: BSD-3-Clause */
/* Sending neighbour solicitations and advertisements (RFC 4861). */
#ifndef UMSG_INET_ND_H
#define UMSG_INET_ND_H

#include "inet/ipv6.h"

/* A message that arrives with this many hops left has passed no router. */
#define ND_HOPS 255

/* Of either kind, with the one option that the node writes. */
struct nd_message {
	struct icmp6_hdr icmp;
	uint8_t target[IPV6_ADDRESS_LEN];
	struct nd_opt_hdr option;
	struct rte_ether_addr mac;
};
#define ND_FIXED_LEN offsetof(struct nd_message, option)

/* As arp_ask(). `from` is NULL for duplicate address detection. */
bool nd_ask(struct netif *netif, const uint8_t *from, const struct rte_ether_addr *mac,
	    const uint8_t *target);
/* Tells the host that asked, or with `mac` NULL a group, where one of this node's addresses is. */
void nd_advertise(struct netif *netif, const uint8_t *address, const struct rte_ether_addr *mac,
		  const uint8_t *dst);
/* The same for all nodes. */
void nd_announce(struct netif *netif, const uint8_t *address);

#endif
