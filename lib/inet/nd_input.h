/* SPDX-License-Identifier: BSD-3-Clause */
/* Receiving neighbour solicitations and advertisements (RFC 4861), but not those of routers. */
#ifndef UMSG_INET_ND_INPUT_H
#define UMSG_INET_ND_INPUT_H

#include "inet/ipv6.h"

enum netif_verdict nd_input(struct netif *netif, struct rte_mbuf *frame,
			    const struct ipv6_chain *chain, const struct ip_packet *packet);

static inline bool
nd_takes(int icmp_type)
{
	return icmp_type == ND_NEIGHBOR_SOLICIT || icmp_type == ND_NEIGHBOR_ADVERT;
}

#endif
