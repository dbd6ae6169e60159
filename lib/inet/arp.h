/* SPDX-License-Identifier: BSD-3-Clause */
/* Sending ARP (RFC 826). */
#ifndef UMSG_INET_ARP_H
#define UMSG_INET_ARP_H

#include "inet/netif.h"

/* Asks at a MAC, or with NULL everybody, who has `ip`. Returns false if there is no room. */
bool arp_ask(struct netif *netif, rte_be32_t from, const struct rte_ether_addr *mac, rte_be32_t ip);
/* Tells the host at `mac` and `ip` where this node is. Returns the same. */
bool arp_answer(struct netif *netif, const struct rte_ether_addr *mac, rte_be32_t ip);

#endif
