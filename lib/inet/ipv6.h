/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading the IPv6 header and the extension headers behind it (RFC 8200). */
#ifndef UMSG_INET_IPV6_H
#define UMSG_INET_IPV6_H

#include <netinet/icmp6.h>
#include <netinet/ip6.h>

#include "inet/ip.h"

#define IPV6_HEADER_LEN ((uint32_t)sizeof(struct rte_ipv6_hdr))
#define IPV6_FRAGMENT_LEN ((uint32_t)sizeof(struct ip6_frag))
/* RFC 7112: the first fragment lacks some of the packet's headers. */
#define ICMP6_PARAMPROB_INCOMPLETE 3

/* Where a packet's extension headers end. Offsets are from the start of its IPv6 header. */
struct ipv6_chain {
	uint32_t end;      /* the header of `protocol` starts here */
	uint32_t named_at; /* the byte that has `protocol` */
	uint8_t protocol;
	bool fragmented; /* a fragment header was passed */
	bool router_alert;
	/* For ICMPv6's "parameter problem": */
	uint8_t code;
	uint32_t pointer;
};

enum ipv6_walk {
	WALK_DONE,
	WALK_CUT,     /* a header goes on past the bytes given */
	WALK_DISCARD, /* in silence */
	WALK_PROBLEM, /* discard it, and tell its sender */
};

/*
 * Passes the extension headers in a packet's first `len` bytes, which are at least its IPv6 header.
 * It stops at the fragment header of part of a packet, which it has checked.
 */
enum ipv6_walk ipv6_walk(const struct rte_ipv6_hdr *ip, uint32_t len, struct ipv6_chain *chain);

/* The same, but it goes on into a first fragment. */
enum ipv6_walk ipv6_walk_first(const struct rte_ipv6_hdr *ip, uint32_t len,
			       struct ipv6_chain *chain);

/* The addresses' type differs between releases of DPDK. */
static inline const uint8_t *
ipv6_src(const struct rte_ipv6_hdr *ip)
{
	return (const uint8_t *)&ip->src_addr;
}

static inline const uint8_t *
ipv6_dst(const struct rte_ipv6_hdr *ip)
{
	return (const uint8_t *)&ip->dst_addr;
}

static inline uint32_t
ipv6_len(const struct rte_ipv6_hdr *ip)
{
	return IPV6_HEADER_LEN + rte_be_to_cpu_16(ip->payload_len);
}

static inline uint32_t
ipv6_address_sum(const struct rte_ipv6_hdr *ip)
{
	uint32_t words[2 * IPV6_ADDRESS_LEN / sizeof(uint32_t)];
	uint64_t sum = 0;

	memcpy(words, (const uint8_t *)ip + offsetof(struct rte_ipv6_hdr, src_addr), sizeof(words));
	for (size_t i = 0; i < RTE_DIM(words); i++)
		sum += words[i];
	return ipv4_address_sum(sum, sum >> 32);
}

static inline bool
ipv6_congested(const struct rte_ipv6_hdr *ip)
{
	return (ip->vtc_flow & RTE_BE32(RTE_IPV6_HDR_ECN_MASK)) == RTE_BE32(RTE_IPV6_HDR_ECN_CE);
}

/* At `chain->end`, where `protocol` is IPPROTO_FRAGMENT. */
static inline struct ip6_frag
ipv6_fragment_header(const struct rte_ipv6_hdr *ip, const struct ipv6_chain *chain)
{
	struct ip6_frag header;

	memcpy(&header, (const uint8_t *)ip + chain->end, sizeof(header));
	return header;
}

static inline uint32_t
ipv6_fragment_offset(struct ip6_frag header)
{
	return rte_be_to_cpu_16(header.ip6f_offlg & IP6F_OFF_MASK);
}

static inline bool
ipv6_more_fragments(struct ip6_frag header)
{
	return (header.ip6f_offlg & IP6F_MORE_FRAG) != 0;
}

#endif
