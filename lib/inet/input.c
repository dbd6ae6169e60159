/* SPDX-License-Identifier: BSD-3-Clause */
/* Checking a received frame, and choosing the engine that must see it. */
#include <rte_arp.h>

#include "inet/internal.h"
#include "proto/proto.h"

#define VLAN_ID_MASK 0x0fff
/* Every header that is read in place lies within this many bytes of a frame's start. */
#define HEADERS_MAX 192

/* Returns the frame's type, or 0 if it is not on the node's VLAN. */
static inline rte_be16_t
ether_parse(const struct netif *netif, const struct rte_mbuf *frame, unsigned int *l2_len)
{
	const struct rte_ether_hdr *ether = rte_pktmbuf_mtod(frame, const struct rte_ether_hdr *);
	const struct rte_vlan_hdr *tag = (const struct rte_vlan_hdr *)(ether + 1);
	rte_be16_t type = ether->ether_type;
	uint16_t tci = 0;

	*l2_len = sizeof(*ether);
	if (unlikely(frame->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED)) {
		tci = frame->vlan_tci;
	} else if (unlikely(type == RTE_BE16(RTE_ETHER_TYPE_VLAN))) {
		tci = rte_be_to_cpu_16(tag->vlan_tci);
		type = tag->eth_proto;
		*l2_len += sizeof(*tag);
	}
	return (tci & VLAN_ID_MASK) == netif->conf.vlan ? type : 0;
}

static inline bool
is_fragment(const struct rte_ipv4_hdr *ip)
{
	return (ip->fragment_offset & RTE_BE16(IPV4_FRAGMENT_BITS)) != 0;
}

static inline bool
is_our_mac(const struct netif *netif, const struct rte_ether_addr *mac)
{
	return memcmp(mac, &netif->conf.mac, sizeof(*mac)) == 0 || rte_is_multicast_ether_addr(mac);
}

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
udp_check(struct netif *netif, struct rte_mbuf *frame, struct ipv4_packet *packet)
{
	const struct rte_udp_hdr *udp = (const struct rte_udp_hdr *)packet->l4;

	if (unlikely(packet->l4_len < sizeof(*udp)))
		return netif_drop(frame, &netif->tables->count.drop_malformed);

	unsigned int len = rte_be_to_cpu_16(udp->dgram_len);
	bool native = udp->dst_port == RTE_BE16(NATIVE_UDP_PORT);

	if (unlikely(len < sizeof(*udp) || len > packet->l4_len))
		return netif_drop(frame, &netif->tables->count.drop_malformed);
	packet->l4_len = len;
	/* A sender may leave the checksum out, but no sender of the native protocol does. */
	if (unlikely(udp->dgram_cksum == 0))
		packet->verified = !native || netif->conf.skip_checksums;
	return unlikely(packet->dst != netif->conf.ip) && native ? NETIF_FOREIGN : NETIF_PACKET;
}

static inline enum netif_verdict
tcp_check(struct netif *netif, struct rte_mbuf *frame, struct ipv4_packet *packet)
{
	if (unlikely(packet->l4_len < sizeof(struct rte_tcp_hdr)))
		return netif_drop(frame, &netif->tables->count.drop_malformed);
	/* Not every driver sets the flag. A port that joins segments has checked each of them. */
	if (netif->conf.coalesces && packet->verified &&
	    ((frame->ol_flags & RTE_MBUF_F_RX_LRO) != 0 ||
	     packet->l4_len + sizeof(struct rte_ipv4_hdr) > netif->conf.mtu)) {
		packet->coalesced = frame;
		netif->tables->count.frames_coalesced++;
	}
	return NETIF_PACKET;
}

/* Takes a whole packet with a checked header. */
static __rte_always_inline enum netif_verdict
packet_input(struct netif *netif, struct rte_mbuf *frame, unsigned int l2_len,
	     struct ipv4_packet *packet)
{
	const struct rte_ether_hdr *ether = rte_pktmbuf_mtod(frame, const struct rte_ether_hdr *);
	const struct rte_ipv4_hdr *ip = rte_pktmbuf_mtod_offset(frame, void *, l2_len);
	bool unicast = ip->dst_addr == netif->conf.ip;

	*packet = (struct ipv4_packet){
		.ether = ether,
		.ip = ip,
		.l4 = (const uint8_t *)ip + rte_ipv4_hdr_len(ip),
		.l4_len = rte_be_to_cpu_16(ip->total_length) - rte_ipv4_hdr_len(ip),
		.src = ip->src_addr,
		.dst = ip->dst_addr,
		.protocol = ip->next_proto_id,
		.congested = ipv4_congested(ip),
		.verified = (frame->ol_flags & RTE_MBUF_F_RX_L4_CKSUM_GOOD) != 0 ||
			    netif->conf.skip_checksums,
	};
	if (unlikely(!unicast) &&
	    (packet->protocol != IPPROTO_UDP || !netif_is_broadcast(netif, packet->dst)))
		return NETIF_FOREIGN;
	if (unlikely(!is_our_mac(netif, &ether->dst_addr)))
		return NETIF_FOREIGN;
	if (unlikely(!check_source(netif, frame, packet->src)))
		return netif_take(frame);
	if (unlikely(!host_switch(netif, &netif->last_host, packet->src)))
		return netif_drop(frame, &netif->tables->count.drop_hosts_full);
	packet->host = netif->last_host;
	if (unlikely(netif->now < netif->tables->unreachable_until ||
		     host_at(netif, packet->host)->last_mac != mac_end(&ether->src_addr)))
		arp_heard(netif, packet->host, &ether->src_addr);
	if (likely(packet->protocol == IPPROTO_UDP))
		return udp_check(netif, frame, packet);
	if (packet->protocol == IPPROTO_TCP)
		return tcp_check(netif, frame, packet);
	return packet->protocol == IPPROTO_ICMP ? icmp_input(netif, frame, packet) : NETIF_FOREIGN;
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
fragment_input(struct netif *netif, struct rte_mbuf **frame, unsigned int l2_len,
	       struct ipv4_packet *packet)
{
	const struct rte_ipv4_hdr *ip = rte_pktmbuf_mtod_offset(*frame, void *, l2_len);

	if (ip->dst_addr == netif->conf.ip && !check_source(netif, *frame, ip->src_addr))
		return netif_take(*frame);
	*frame = reassembly_input(netif, *frame, l2_len);
	if (*frame == NULL || !join_headers(netif, frame))
		return NETIF_TAKEN;
	ether_parse(netif, *frame, &l2_len);

	enum netif_verdict verdict = packet_input(netif, *frame, l2_len, packet);

	packet->reassembled = true;
	return verdict;
}

/* Counts what would have been this node's, had it come on its VLAN. */
static __rte_noinline enum netif_verdict
foreign_input(struct netif *netif, const struct rte_mbuf *frame, rte_be16_t type,
	      unsigned int l2_len)
{
	rte_be16_t inner;
	unsigned int offset = l2_len;

	memcpy(&inner, rte_pktmbuf_mtod_offset(frame, void *, l2_len - sizeof(inner)),
	       sizeof(inner));
	if (type != 0)
		return NETIF_FOREIGN;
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

enum netif_verdict
netif_input(struct netif *netif, struct rte_mbuf **frame, struct ipv4_packet *packet)
{
	unsigned int l2_len;

	if (unlikely((*frame)->nb_segs > 1) && !join_headers(netif, frame))
		return NETIF_TAKEN;
	if (unlikely((*frame)->data_len < RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN))
		return netif_drop(*frame, &netif->tables->count.drop_truncated);

	rte_be16_t type = ether_parse(netif, *frame, &l2_len);

	if (unlikely(type != RTE_BE16(RTE_ETHER_TYPE_IPV4)))
		return type == RTE_BE16(RTE_ETHER_TYPE_ARP)
			       ? arp_input(netif, *frame, l2_len)
			       : foreign_input(netif, *frame, type, l2_len);
	if (unlikely(!check_header(netif, *frame, l2_len)))
		return netif_take(*frame);
	if (unlikely(is_fragment(rte_pktmbuf_mtod_offset(*frame, void *, l2_len))))
		return fragment_input(netif, frame, l2_len, packet);
	return packet_input(netif, *frame, l2_len, packet);
}

/* Returns the big-endian number at `offset`, or -1 past the frame's end. */
static int
read_16(const struct rte_mbuf *frame, unsigned int offset)
{
	uint8_t copy[2];
	const uint8_t *bytes = rte_pktmbuf_read(frame, offset, sizeof(copy), copy);

	return bytes == NULL ? -1 : bytes[0] << 8 | bytes[1];
}

/* This node's port in the packet at `offset`, or -1. A quoted packet is one that the node sent. */
static int
local_port(const struct rte_mbuf *frame, unsigned int offset, const struct rte_ipv4_hdr *ip,
	   bool quoted)
{
	unsigned int l4 = offset + rte_ipv4_hdr_len(ip);
	int dst_port = read_16(frame, l4 + offsetof(struct rte_udp_hdr, dst_port));

	if (ip->next_proto_id == IPPROTO_UDP && dst_port == NATIVE_UDP_PORT && !quoted)
		return read_16(frame, l4 + NATIVE_DST_PORT_OFFSET);
	if (ip->next_proto_id == IPPROTO_UDP || ip->next_proto_id == IPPROTO_TCP)
		return quoted ? read_16(frame, l4) : dst_port;
	return -1;
}

static int
quoted_port(const struct rte_mbuf *frame, unsigned int icmp_offset)
{
	unsigned int offset = icmp_offset + sizeof(struct icmphdr);
	struct rte_ipv4_hdr copy;
	const struct rte_ipv4_hdr *ip = rte_pktmbuf_read(frame, offset, sizeof(copy), &copy);

	if (ip == NULL || !icmp_is_error(read_16(frame, icmp_offset) >> 8))
		return -1;
	return local_port(frame, offset, ip, true);
}

int
netif_steer(const struct netif *netif, const struct rte_mbuf *frame)
{
	const struct netif_conf *conf = &netif->conf;
	struct rte_ipv4_hdr copy;
	unsigned int l2_len;

	if (frame->data_len < RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN)
		return conf->index;

	rte_be16_t type = ether_parse(netif, frame, &l2_len);
	const struct rte_ipv4_hdr *ip = rte_pktmbuf_read(frame, l2_len, sizeof(copy), &copy);

	if (type == RTE_BE16(RTE_ETHER_TYPE_ARP))
		return NETIF_EVERY_ENGINE;
	if (type != RTE_BE16(RTE_ETHER_TYPE_IPV4) || ip == NULL)
		return conf->index;
	/* By host and not by packet, so that one sender's packets stay in order. */
	if (is_fragment(ip))
		return rte_be_to_cpu_32(ip->src_addr) % conf->engines;
	if (ip->dst_addr != conf->ip && !netif_is_broadcast(netif, ip->dst_addr))
		return conf->index;

	int port = ip->next_proto_id == IPPROTO_ICMP
			   ? quoted_port(frame, l2_len + rte_ipv4_hdr_len(ip))
			   : local_port(frame, l2_len, ip, false);

	return port < 0 ? conf->index : port % conf->engines;
}
