/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef UMSG_TEST_CHECKSUMS_H
#define UMSG_TEST_CHECKSUMS_H

#include <rte_icmp.h>
#include <rte_ip.h>
#include <rte_tcp.h>
#include <rte_udp.h>

/*
 * Sets the checksums of an IPv4 packet of `len` bytes, and of its UDP, TCP or ICMP payload, as far
 * as its lengths make sense.
 */
static inline void
set_ipv4_checksums(struct rte_ipv4_hdr *ip, size_t len)
{
	if (len < sizeof(*ip) || rte_ipv4_hdr_len(ip) < sizeof(*ip) || rte_ipv4_hdr_len(ip) > len)
		return;
	ip->hdr_checksum = 0;
	ip->hdr_checksum = rte_ipv4_cksum(ip);

	size_t total = rte_be_to_cpu_16(ip->total_length);
	size_t l4_len = total - rte_ipv4_hdr_len(ip);
	void *l4 = (uint8_t *)ip + rte_ipv4_hdr_len(ip);
	struct rte_udp_hdr *udp = l4;
	struct rte_tcp_hdr *tcp = l4;
	struct rte_icmp_hdr *icmp = l4;

	if (total > len || total < rte_ipv4_hdr_len(ip))
		return;
	if (ip->next_proto_id == IPPROTO_UDP && l4_len >= sizeof(*udp)) {
		udp->dgram_cksum = 0;
		udp->dgram_cksum = rte_ipv4_udptcp_cksum(ip, udp);
	} else if (ip->next_proto_id == IPPROTO_TCP && l4_len >= sizeof(*tcp)) {
		tcp->cksum = 0;
		tcp->cksum = rte_ipv4_udptcp_cksum(ip, tcp);
	} else if (ip->next_proto_id == IPPROTO_ICMP && l4_len >= sizeof(*icmp)) {
		icmp->icmp_cksum = 0;
		icmp->icmp_cksum = ~rte_raw_cksum(icmp, l4_len);
	}
}

/* The same for IPv6, unless there are extension headers. */
static inline void
set_ipv6_checksum(struct rte_ipv6_hdr *ip, size_t len)
{
	size_t at = ip->proto == IPPROTO_UDP   ? offsetof(struct rte_udp_hdr, dgram_cksum)
		    : ip->proto == IPPROTO_TCP ? offsetof(struct rte_tcp_hdr, cksum)
					       : offsetof(struct rte_icmp_hdr, icmp_cksum);
	size_t l4_len = rte_be_to_cpu_16(ip->payload_len);
	unaligned_uint16_t *field = RTE_PTR_ADD(ip + 1, at);

	if (sizeof(*ip) + l4_len > len || l4_len < at + sizeof(*field) ||
	    (ip->proto != IPPROTO_UDP && ip->proto != IPPROTO_TCP && ip->proto != IPPROTO_ICMPV6))
		return;
	*field = 0;
	*field = rte_ipv6_udptcp_cksum(ip, ip + 1);
}

#endif
