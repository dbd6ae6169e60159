/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading and checking the IPv4 header (RFC 791). */
#ifndef UMSG_INET_IPV4_H
#define UMSG_INET_IPV4_H

#include "inet/ip.h"

#define IPV4_FRAGMENT_BITS (RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK)
#define IPV4_HEADER_MAX 60

static inline bool
ipv4_is_fragment(const struct rte_ipv4_hdr *ip)
{
	return (ip->fragment_offset & RTE_BE16(IPV4_FRAGMENT_BITS)) != 0;
}

static inline bool
ipv4_lengths_valid(const struct rte_ipv4_hdr *ip)
{
	return ip->version_ihl >> 4 == IPVERSION && ip->version_ihl >= RTE_IPV4_VHL_DEF &&
	       rte_be_to_cpu_16(ip->total_length) >= rte_ipv4_hdr_len(ip);
}

static inline bool
ipv4_congested(const struct rte_ipv4_hdr *ip)
{
	return (ip->type_of_service & RTE_IPV4_HDR_ECN_MASK) == RTE_IPV4_HDR_ECN_CE;
}

static inline void
ipv4_set_checksum(struct rte_ipv4_hdr *ip)
{
	ip->hdr_checksum = 0;
	ip->hdr_checksum = ~checksum_add(ip, rte_ipv4_hdr_len(ip));
}

#endif
