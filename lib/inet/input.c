/* SPDX-License-Identifier: BSD-3-Clause */
/* Checking a received frame. */
#include <rte_arp.h>

#include "inet/arp_input.h"
#include "inet/doors.h"
#include "inet/frame.h"
#include "inet/icmp.h"
#include "inet/nd_input.h"
#include "inet/neighbours.h"
#include "inet/reassembly.h"
#include "proto/proto.h"

/* Every header that is read in place lies within this many bytes of a frame's start. */
#define HEADERS_MAX 192
#define TCP_HEADER_MAX 60u

static inline bool
header_intact(const struct netif *netif, const struct rte_mbuf *frame,
	      const struct rte_ipv4_hdr *ip)
{
	uint32_t words[5];

	/* The bit is also set in CKSUM_NONE, which vouches for the data. */
	if ((frame->ol_flags & RTE_MBUF_F_RX_IP_CKSUM_GOOD) != 0 || netif->conf.skip_checksums)
		return true;
	if (unlikely(ip->version_ihl != RTE_IPV4_VHL_DEF))
		return checksum_add(ip, rte_ipv4_hdr_len(ip)) == UINT16_MAX;
	memcpy(words, ip, sizeof(words));
	return ((uint64_t)words[0] + words[1] + words[2] + words[3] + words[4]) % UINT16_MAX == 0;
}

/* These two count the reason when they return false. */
static inline bool
check_header(struct netif *netif, const struct rte_mbuf *frame, unsigned int l2_len)
{
	const struct rte_ipv4_hdr *ip = rte_pktmbuf_mtod_offset(frame, void *, l2_len);

	if (unlikely(frame->data_len < l2_len + sizeof(*ip) ||
		     frame->pkt_len < l2_len + rte_be_to_cpu_16(ip->total_length)))
		netif->tables->count.drop_truncated++;
	else if (unlikely(!ipv4_lengths_valid(ip)))
		netif->tables->count.drop_malformed++;
	else if (unlikely(!header_intact(netif, frame, ip)))
		netif->tables->count.drop_ip_checksum++;
	else
		return true;
	return false;
}

static inline bool
check_source(struct netif *netif, const struct rte_mbuf *frame, rte_be32_t src)
{
	if (likely(src != netif->conf.ip && !netif_is_martian(netif, src)) ||
	    frame->port == NETIF_LOOP_PORT)
		return true;
	if (src == netif->conf.ip)
		netif->tables->count.drop_own_address++;
	else
		netif->tables->count.drop_bad_source++;
	return false;
}

static inline enum netif_verdict
udp_check(struct netif *netif, struct rte_mbuf *frame, bool unicast, struct ip_packet *packet)
{
	const struct rte_udp_hdr *udp = (const struct rte_udp_hdr *)packet->l4;

	if (unlikely(packet->l4_len < sizeof(*udp)))
		return netif_drop(frame, &netif->tables->count.drop_malformed);

	unsigned int len = rte_be_to_cpu_16(udp->dgram_len);

	if (unlikely(len < sizeof(*udp) || len > packet->l4_len))
		return netif_drop(frame, &netif->tables->count.drop_malformed);
	packet->l4_len = len;
	/* An IPv4 sender may leave the checksum out, but no sender of the native protocol does. */
	if (unlikely(udp->dgram_cksum == 0) && !netif->conf.skip_checksums) {
		if (packet->ipv6)
			return netif_drop(frame, &netif->tables->count.drop_malformed);
		packet->verified = !native_claims(packet->l4, len);
	}
	return unlikely(!unicast) && native_claims(packet->l4, len) ? NETIF_FOREIGN : NETIF_PACKET;
}

static inline enum netif_verdict
tcp_check(struct netif *netif, struct rte_mbuf *frame, struct ip_packet *packet)
{
	if (unlikely(packet->l4_len < sizeof(struct rte_tcp_hdr)))
		return netif_drop(frame, &netif->tables->count.drop_malformed);
	/* Not every driver sets the flag. A port that joins segments has checked each of them. */
	if (netif->conf.coalesces && packet->verified &&
	    ((frame->ol_flags & RTE_MBUF_F_RX_LRO) != 0 ||
	     RTE_PTR_DIFF(packet->l4, packet->ip) + packet->l4_len > netif->conf.mtu)) {
		packet->coalesced = frame;
		netif->tables->count.frames_coalesced++;
	}
	return NETIF_PACKET;
}

static inline bool
port_vouches(const struct netif *netif, const struct rte_mbuf *frame)
{
	return (frame->ol_flags & RTE_MBUF_F_RX_L4_CKSUM_GOOD) != 0 || netif->conf.skip_checksums;
}

/* Takes a packet for this node, of either family, whose sender is netif->last_host. */
static __rte_always_inline enum netif_verdict
transport_input(struct netif *netif, struct rte_mbuf *frame, bool unicast, struct ip_packet *packet)
{
	const struct rte_ether_addr *mac = &packet->ether->src_addr;

	packet->host = netif->last_host;
	if (unlikely(netif->now < netif->tables->unreachable_until ||
		     host_at(netif, packet->host)->last_mac != mac_end(mac))) {
		if (!netif->conf.datagrams)
			neighbour_heard(netif, packet->host, mac);
		else if (!door_enter(netif, packet))
			return netif_drop(frame, &netif->tables->count.drop_hosts_full);
	}
	if (likely(packet->protocol == IPPROTO_UDP))
		return udp_check(netif, frame, unicast, packet);
	if (packet->protocol == IPPROTO_TCP)
		return tcp_check(netif, frame, packet);
	return packet->protocol == icmp_protocol(packet->ipv6) ? icmp_input(netif, frame, packet)
							       : NETIF_FOREIGN;
}

/* Takes a whole packet with a checked header. */
static __rte_always_inline enum netif_verdict
ipv4_packet_input(struct netif *netif, struct rte_mbuf *frame, unsigned int l2_len,
		  struct ip_packet *packet)
{
	const struct rte_ether_hdr *ether = rte_pktmbuf_mtod(frame, const struct rte_ether_hdr *);
	const struct rte_ipv4_hdr *ip = rte_pktmbuf_mtod_offset(frame, void *, l2_len);
	const rte_be32_t src = ip->src_addr, dst = ip->dst_addr;
	bool unicast = dst == netif->conf.ip;

	*packet = (struct ip_packet){
		.ether = ether,
		.ip = ip,
		.l4 = (const uint8_t *)ip + rte_ipv4_hdr_len(ip),
		.l4_len = rte_be_to_cpu_16(ip->total_length) - rte_ipv4_hdr_len(ip),
		.address_sum = ipv4_address_sum(src, dst),
		.protocol = ip->next_proto_id,
		.congested = ipv4_congested(ip),
		.verified = port_vouches(netif, frame),
	};
	if (unlikely(!unicast) &&
	    (packet->protocol != IPPROTO_UDP || !netif_is_broadcast(netif, dst)))
		return NETIF_FOREIGN;
	if (unlikely(!is_our_mac(netif, &ether->dst_addr)) ||
	    (unlikely(netif->conf.ip == 0) && frame->port != NETIF_LOOP_PORT))
		return NETIF_FOREIGN;
	if (unlikely(!check_source(netif, frame, src)))
		return netif_take(frame);
	if (unlikely(!host_switch(netif, &netif->last_host, src)))
		return netif_drop(frame, &netif->tables->count.drop_hosts_full);
	return transport_input(netif, frame, unicast, packet);
}

/* Replaces a chain whose headers may be split. Returns false, having dropped it, if it cannot. */
static bool
join_headers(struct netif *netif, struct rte_mbuf **frame)
{
	if ((*frame)->data_len >= HEADERS_MAX)
		return true;

	struct rte_mbuf *copy = rte_pktmbuf_copy(*frame, netif->conf.pool, 0, UINT32_MAX);

	rte_pktmbuf_free(*frame);
	*frame = copy;
	netif->tables->count.drop_no_buffer += copy == NULL;
	return copy != NULL;
}

/* Packets for other hosts are reassembled too, for the node's ethdev. */
static __rte_noinline enum netif_verdict
ipv4_fragment_input(struct netif *netif, struct rte_mbuf **frame, unsigned int l2_len,
		    struct ip_packet *packet)
{
	const struct rte_ipv4_hdr *ip = rte_pktmbuf_mtod_offset(*frame, void *, l2_len);

	if (ip->dst_addr == netif->conf.ip && !check_source(netif, *frame, ip->src_addr))
		return netif_take(*frame);
	*frame = reassembly_input(netif, *frame, l2_len, NULL);
	if (*frame == NULL || !join_headers(netif, frame))
		return NETIF_TAKEN;
	ether_parse(netif, *frame, &l2_len);

	enum netif_verdict verdict = ipv4_packet_input(netif, *frame, l2_len, packet);

	packet->reassembled = true;
	return verdict;
}

/* `to` is NULL for a group. Counts the reason when it returns false. */
static inline bool
ipv6_check_ends(struct netif *netif, const struct rte_mbuf *frame, const struct rte_ipv6_hdr *ip,
		const struct claim *to)
{
	if (frame->port == NETIF_LOOP_PORT)
		return true;
	if (unlikely(claim_of_ipv6(netif, ipv6_src(ip)) != NULL))
		netif->tables->count.drop_own_address++;
	else if (unlikely(ipv6_is_martian(ipv6_src(ip))))
		netif->tables->count.drop_bad_source++;
	else if (unlikely(to != NULL && !to->held && !to->optimistic)) /* RFC 4862, 5.4 */
		netif->tables->count.drop_address_unclaimed++;
	else
		return true;
	return false;
}

/* Takes a whole packet. `in_place` of its bytes are in the frame's first mbuf. */
static inline enum netif_verdict
ipv6_packet_input(struct netif *netif, struct rte_mbuf *frame, const struct rte_ipv6_hdr *ip,
		  uint32_t in_place, const struct ipv6_chain *chain, struct ip_packet *packet)
{
	const struct claim *to = claim_of_ipv6(netif, ipv6_dst(ip));
	const uint8_t protocol = chain->protocol;

	*packet = (struct ip_packet){
		.ether = rte_pktmbuf_mtod(frame, const struct rte_ether_hdr *),
		.ip = ip,
		.l4 = (const uint8_t *)ip + chain->end,
		.l4_len = ipv6_len(ip) - chain->end,
		.address_sum = ipv6_address_sum(ip),
		.protocol = protocol,
		.ipv6 = true,
		.congested = ipv6_congested(ip),
		.verified = port_vouches(netif, frame),
	};
	if (unlikely(in_place - chain->end < RTE_MIN(packet->l4_len, TCP_HEADER_MAX)))
		return netif_drop(frame, &netif->tables->count.drop_extension_header);
	if (unlikely(protocol == IPPROTO_ICMPV6) && packet->l4_len > 0) {
		if (nd_takes(packet->l4[0]))
			return nd_input(netif, frame, chain, packet);
		if (packet->l4[0] == MLD_LISTENER_QUERY)
			return mld_input(netif, frame, chain, packet);
	}
	if (unlikely(to == NULL) &&
	    (protocol == IPPROTO_TCP || !ipv6_equal(ipv6_dst(ip), ipv6_all_nodes)))
		return NETIF_FOREIGN;
	if (unlikely(!ipv6_check_ends(netif, frame, ip, to)))
		return netif_take(frame);
	/* Protocols know a peer by its address alone, so their answer would come from another. */
	if (unlikely(to != claim_towards(netif, ipv6_src(ip))) && to != NULL &&
	    frame->port != NETIF_LOOP_PORT && (protocol == IPPROTO_UDP || protocol == IPPROTO_TCP))
		return netif->conf.guest
			       ? NETIF_FOREIGN
			       : netif_drop(frame, &netif->tables->count.drop_wrong_scope);
	if (unlikely(!host_switch_ipv6(netif, &netif->last_host, ipv6_src(ip))))
		return netif_drop(frame, &netif->tables->count.drop_hosts_full);
	return transport_input(netif, frame, to != NULL, packet);
}

/* As ipv6_walk(), and a first fragment must have all of its packet's headers (RFC 7112). */
static enum ipv6_walk
ipv6_check_chain(const struct rte_ipv6_hdr *ip, uint32_t in_place, struct ipv6_chain *chain)
{
	enum ipv6_walk result = ipv6_walk(ip, in_place, chain);
	struct ipv6_chain rest;

	if (result != WALK_DONE || chain->protocol != IPPROTO_FRAGMENT ||
	    ipv6_fragment_offset(ipv6_fragment_header(ip, chain)) != 0)
		return result;
	result = ipv6_walk_first(ip, in_place, &rest);
	if (result == WALK_CUT ||
	    (result == WALK_DONE && in_place - rest.end < sizeof(struct rte_udp_hdr))) {
		rest = (struct ipv6_chain){.code = ICMP6_PARAMPROB_INCOMPLETE};
		result = WALK_PROBLEM;
	}
	if (result != WALK_DONE)
		*chain = rest;
	return result;
}

static enum netif_verdict
ipv6_reject(struct netif *netif, struct rte_mbuf *frame, const struct rte_ipv6_hdr *ip,
	    enum ipv6_walk result, const struct ipv6_chain *chain)
{
	if (netif->conf.guest)
		return NETIF_FOREIGN;
	if (result == WALK_PROBLEM)
		icmp_complain_ipv6(netif, frame, ip, ICMP6_PARAM_PROB, chain->code, chain->pointer);
	return netif_drop(frame, &netif->tables->count.drop_extension_header);
}

static __rte_noinline enum netif_verdict
ipv6_input(struct netif *netif, struct rte_mbuf **frame, unsigned int l2_len,
	   struct ip_packet *packet)
{
	const struct rte_ipv6_hdr *ip = rte_pktmbuf_mtod_offset(*frame, void *, l2_len);

	if (unlikely(!ipv6_is_for_node(netif, *frame, l2_len)))
		return NETIF_FOREIGN;
	if (unlikely((*frame)->pkt_len < l2_len + ipv6_len(ip)))
		return netif_drop(*frame, &netif->tables->count.drop_truncated);
	if (unlikely(*(const uint8_t *)ip >> 4 != 6))
		return netif_drop(*frame, &netif->tables->count.drop_malformed);

	for (bool reassembled = false;; reassembled = true) {
		const uint32_t in_place = RTE_MIN((*frame)->data_len - l2_len, ipv6_len(ip));
		struct ipv6_chain chain = {.end = IPV6_HEADER_LEN, .protocol = ip->proto};
		enum ipv6_walk result = likely(ip->proto == IPPROTO_UDP || ip->proto == IPPROTO_TCP)
						? WALK_DONE
						: ipv6_check_chain(ip, in_place, &chain);

		if (unlikely(result != WALK_DONE))
			return ipv6_reject(netif, *frame, ip, result, &chain);
		if (likely(chain.protocol != IPPROTO_FRAGMENT)) {
			chain.fragmented |= reassembled;

			enum netif_verdict verdict =
				ipv6_packet_input(netif, *frame, ip, in_place, &chain, packet);

			packet->reassembled = reassembled;
			return verdict;
		}
		if (reassembled)
			return ipv6_reject(netif, *frame, ip, WALK_DISCARD, &chain);
		if (!ipv6_check_ends(netif, *frame, ip, claim_of_ipv6(netif, ipv6_dst(ip))))
			return netif_take(*frame);
		*frame = reassembly_input(netif, *frame, l2_len, &chain);
		if (*frame == NULL || !join_headers(netif, frame))
			return NETIF_TAKEN;
		ether_parse(netif, *frame, &l2_len);
		ip = rte_pktmbuf_mtod_offset(*frame, void *, l2_len);
	}
}

/* Counts what would have been this node's, had it come on its VLAN. */
static enum netif_verdict
other_vlan_input(struct netif *netif, const struct rte_mbuf *frame, unsigned int l2_len)
{
	const struct rte_ipv6_hdr *ipv6 = rte_pktmbuf_mtod_offset(frame, void *, l2_len);
	rte_be16_t inner;
	unsigned int offset = l2_len;

	memcpy(&inner, rte_pktmbuf_mtod_offset(frame, void *, l2_len - sizeof(inner)),
	       sizeof(inner));
	if (inner == RTE_BE16(RTE_ETHER_TYPE_IPV6))
		netif->tables->count.wrong_vlan += ipv6_is_for_node(netif, frame, l2_len) &&
						   !ipv6_equal(ipv6_dst(ipv6), ipv6_all_nodes);
	if (inner == RTE_BE16(RTE_ETHER_TYPE_IPV4))
		offset += offsetof(struct rte_ipv4_hdr, dst_addr);
	else if (inner == RTE_BE16(RTE_ETHER_TYPE_ARP))
		offset += offsetof(struct rte_arp_hdr, arp_data.arp_tip);
	else
		return NETIF_FOREIGN;
	if (offset + sizeof(netif->conf.ip) <= frame->data_len &&
	    memcmp(rte_pktmbuf_mtod_offset(frame, void *, offset), &netif->conf.ip,
		   sizeof(netif->conf.ip)) == 0)
		netif->tables->count.wrong_vlan++;
	return NETIF_FOREIGN;
}

static __rte_noinline enum netif_verdict
other_input(struct netif *netif, struct rte_mbuf **frame, rte_be16_t type, unsigned int l2_len,
	    struct ip_packet *packet)
{
	if (type == RTE_BE16(RTE_ETHER_TYPE_IPV6))
		return ipv6_input(netif, frame, l2_len, packet);
	if (type == RTE_BE16(RTE_ETHER_TYPE_ARP))
		return arp_input(netif, *frame, l2_len);
	return type == 0 ? other_vlan_input(netif, *frame, l2_len) : NETIF_FOREIGN;
}

enum netif_verdict
netif_input(struct netif *netif, struct rte_mbuf **frame, struct ip_packet *packet)
{
	unsigned int l2_len;

	if (unlikely((*frame)->nb_segs > 1) && !join_headers(netif, frame))
		return NETIF_TAKEN;
	if (unlikely((*frame)->data_len < RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN))
		return netif_drop(*frame, &netif->tables->count.drop_truncated);

	rte_be16_t type = ether_parse(netif, *frame, &l2_len);

	if (unlikely(type != RTE_BE16(RTE_ETHER_TYPE_IPV4)))
		return other_input(netif, frame, type, l2_len, packet);
	if (unlikely(!check_header(netif, *frame, l2_len)))
		return netif_take(*frame);
	if (unlikely(ipv4_is_fragment(rte_pktmbuf_mtod_offset(*frame, void *, l2_len))))
		return ipv4_fragment_input(netif, frame, l2_len, packet);
	return ipv4_packet_input(netif, *frame, l2_len, packet);
}
