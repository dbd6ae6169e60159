/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * ICMP (RFC 792) and ICMPv6 (RFC 4443): echo, errors about our packets, and errors about those of
 * others. The two have the same header, with other numbers in it.
 */
#ifndef UMSG_INET_ICMP_H
#define UMSG_INET_ICMP_H

#include <netinet/ip_icmp.h>

#include "inet/ipv6.h"

static inline uint8_t
icmp_protocol(bool ipv6)
{
	return ipv6 ? IPPROTO_ICMPV6 : IPPROTO_ICMP;
}

static inline bool
icmp_is_error(bool ipv6, int type)
{
	return ipv6 ? type >= ICMP6_DST_UNREACH && type <= ICMP6_PARAM_PROB
		    : type == ICMP_DEST_UNREACH || type == ICMP_TIME_EXCEEDED;
}

enum netif_verdict icmp_input(struct netif *netif, struct rte_mbuf *frame,
			      struct ip_packet *packet);
bool icmp_intact(const struct netif *netif, const struct rte_mbuf *frame,
		 const struct ip_packet *packet);

/* What the checksum field of a message of `len` bytes holds before the message is summed. */
uint16_t icmp_pseudo_sum(const struct route *route, uint16_t len);

/* Sends an error about a packet that has a checked IPv6 header, unless the rules forbid it. */
void icmp_complain_ipv6(struct netif *netif, const struct rte_mbuf *frame,
			const struct rte_ipv6_hdr *ip, uint8_t type, uint8_t code,
			uint32_t pointer);

#endif
