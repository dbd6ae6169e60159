/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Multicast listener discovery (RFC 3810). A switch that snoops on it passes solicitations only to
 * hosts that report their groups. The node's are all-nodes, which is never reported, and the
 * solicited-node group of each address. The first engine speaks.
 */
#ifndef UMSG_INET_MLD_H
#define UMSG_INET_MLD_H

#include "inet/ipv6.h"

extern const uint8_t ipv6_all_nodes[IPV6_ADDRESS_LEN];

struct ip_address mld_solicited_group(const uint8_t *address);
bool mld_is_member(const struct netif *netif, const uint8_t *group);
/* Tells switches and routers that the node has joined its groups. */
void mld_join(struct netif *netif);
void mld_tick(struct netif *netif);
enum netif_verdict mld_input(struct netif *netif, struct rte_mbuf *frame,
			     const struct ipv6_chain *chain, const struct ip_packet *packet);

#endif
