/* SPDX-License-Identifier: BSD-3-Clause */
/* Choosing the engine that must see a frame. */
#include "inet/frame.h"
#include "inet/icmp.h"
#include "inet/nd_input.h"
#include "proto/proto.h"

#define NO_PORT (-1)

/* Returns the big-endian number at `offset`, or NO_PORT past the frame's end. */
static int
read_16(const struct rte_mbuf *frame, unsigned int offset)
{
	uint8_t copy[2];
	const uint8_t *bytes = rte_pktmbuf_read(frame, offset, sizeof(copy), copy);

	return bytes == NULL ? NO_PORT : bytes[0] << 8 | bytes[1];
}

static uint8_t
first_byte(const struct rte_mbuf *frame, unsigned int l4)
{
	return read_16(frame, l4 + NATIVE_VERSION_OFFSET) >> 8;
}

/* This node's port in the header at `l4`. A quoted packet is one that the node sent. */
static int
local_port(const struct rte_mbuf *frame, unsigned int l4, uint8_t protocol, bool quoted)
{
	int src_port = read_16(frame, l4 + offsetof(struct rte_udp_hdr, src_port));
	int dst_port = read_16(frame, l4 + offsetof(struct rte_udp_hdr, dst_port));

	if (protocol != IPPROTO_UDP && protocol != IPPROTO_TCP)
		return NO_PORT;
	if (protocol == IPPROTO_TCP || (src_port != NATIVE_UDP_PORT && dst_port != NATIVE_UDP_PORT))
		return quoted ? src_port : dst_port;
	if (quoted)
		return (first_byte(frame, l4) & NATIVE_VERSION_MASK) == 2
			       ? read_16(frame, l4 + NATIVE_SRC_PORT_OFFSET)
			       : src_port;
	if (dst_port == NATIVE_UDP_PORT ||
	    native_is_answer(src_port, dst_port, first_byte(frame, l4)))
		return read_16(frame, l4 + NATIVE_DST_PORT_OFFSET);
	return dst_port;
}

static int
engine_of(const struct netif *netif, int port)
{
	return port == NO_PORT ? netif->conf.index : port % netif->conf.engines;
}

static int
ipv4_quoted_port(const struct rte_mbuf *frame, unsigned int icmp_offset)
{
	unsigned int offset = icmp_offset + sizeof(struct icmphdr);
	struct rte_ipv4_hdr copy;
	const struct rte_ipv4_hdr *ip = rte_pktmbuf_read(frame, offset, sizeof(copy), &copy);

	if (ip == NULL || !icmp_is_error(false, read_16(frame, icmp_offset) >> 8))
		return NO_PORT;
	return local_port(frame, offset + rte_ipv4_hdr_len(ip), ip->next_proto_id, true);
}

static int
ipv4_steer(const struct netif *netif, const struct rte_mbuf *frame, unsigned int l2_len)
{
	const struct netif_conf *conf = &netif->conf;
	struct rte_ipv4_hdr copy;
	const struct rte_ipv4_hdr *ip = rte_pktmbuf_read(frame, l2_len, sizeof(copy), &copy);

	if (ip == NULL)
		return conf->index;
	/* By host and not by packet, so that one sender's packets stay in order. */
	if (ipv4_is_fragment(ip))
		return rte_be_to_cpu_32(ip->src_addr) % conf->engines;
	if (ip->dst_addr != conf->ip && !netif_is_broadcast(netif, ip->dst_addr))
		return conf->index;

	unsigned int l4 = l2_len + rte_ipv4_hdr_len(ip);

	return engine_of(netif, ip->next_proto_id == IPPROTO_ICMP
					? ipv4_quoted_port(frame, l4)
					: local_port(frame, l4, ip->next_proto_id, false));
}

static int
ipv6_quoted_port(const struct rte_mbuf *frame, unsigned int offset)
{
	struct ipv6_chain chain;

	if (frame->data_len < offset + IPV6_HEADER_LEN ||
	    ipv6_walk_first(rte_pktmbuf_mtod_offset(frame, void *, offset),
			    frame->data_len - offset, &chain) != WALK_DONE)
		return NO_PORT;
	return local_port(frame, offset + chain.end, chain.protocol, true);
}

static int
ipv6_steer(const struct netif *netif, const struct rte_mbuf *frame, unsigned int l2_len)
{
	const struct rte_ipv6_hdr *ip = rte_pktmbuf_mtod_offset(frame, void *, l2_len);
	struct ipv6_chain chain;

	if (!ipv6_is_for_node(netif, frame, l2_len) ||
	    ipv6_walk(ip, frame->data_len - l2_len, &chain) != WALK_DONE)
		return netif->conf.index;
	if (chain.protocol == IPPROTO_FRAGMENT)
		return (ipv6_src(ip)[14] << 8 | ipv6_src(ip)[15]) % netif->conf.engines;

	unsigned int l4 = l2_len + chain.end;

	if (chain.protocol != IPPROTO_ICMPV6)
		return engine_of(netif, local_port(frame, l4, chain.protocol, false));

	int type = chain.end < ipv6_len(ip) ? read_16(frame, l4) >> 8 : 0;

	if (nd_takes(type))
		return NETIF_EVERY_ENGINE;
	if (type == MLD_LISTENER_QUERY)
		return 0;
	return engine_of(netif, icmp_is_error(true, type)
					? ipv6_quoted_port(frame, l4 + sizeof(struct icmphdr))
					: NO_PORT);
}

int
netif_steer(const struct netif *netif, const struct rte_mbuf *frame)
{
	unsigned int l2_len;

	if (frame->data_len < RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN)
		return netif->conf.index;

	rte_be16_t type = ether_parse(netif, frame, &l2_len);

	if (likely(type == RTE_BE16(RTE_ETHER_TYPE_IPV4)))
		return ipv4_steer(netif, frame, l2_len);
	if (type == RTE_BE16(RTE_ETHER_TYPE_IPV6))
		return ipv6_steer(netif, frame, l2_len);
	return type == RTE_BE16(RTE_ETHER_TYPE_ARP) ? NETIF_EVERY_ENGINE : netif->conf.index;
}
