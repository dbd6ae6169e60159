/* SPDX-License-Identifier: BSD-3-Clause */
#include "offload.h"

#include <rte_tcp.h>

#include "base/checksum.h"

#define VERIFIED (RTE_MBUF_F_RX_IP_CKSUM_GOOD | RTE_MBUF_F_RX_L4_CKSUM_GOOD)
#define TCP_AT                                                                                     \
	(RTE_ETHER_HDR_LEN +                                                                       \
	 (network.ipv6 ? sizeof(struct rte_ipv6_hdr) : sizeof(struct rte_ipv4_hdr)))

void
offload_segment(struct node *node, const struct rte_mbuf *train)
{
	static uint8_t flat[UINT16_MAX];
	const struct train_limits *limits = &node->conf.trains;
	const uint32_t headers = TCP_AT + train->l4_len, size = train->tso_segsz;
	const uint8_t *bytes = train->pkt_len <= limits->len
				       ? rte_pktmbuf_read(train, 0, train->pkt_len, flat)
				       : NULL;

	if (bytes == NULL || (size_t)train->l2_len + train->l3_len != TCP_AT ||
	    (train->ol_flags & (network.ipv6 ? RTE_MBUF_F_TX_IPV6 : RTE_MBUF_F_TX_IPV4)) == 0 ||
	    train->nb_segs > limits->mbufs || train->pkt_len <= headers + size ||
	    headers + size > node->conf.mtu + (unsigned int)RTE_ETHER_HDR_LEN) {
		sim_fail("node %u sent a train of %u bytes in %u mbufs, to be cut at %u",
			 node->index, train->pkt_len, train->nb_segs, size);
		return;
	}
	for (uint32_t at = headers; at < train->pkt_len; at += size) {
		uint32_t len = RTE_MIN(size, train->pkt_len - at), before = at - headers;
		struct frame *frame = frame_create(node, NULL, headers + len);
		struct rte_ipv4_hdr *ip = (void *)(frame->data + RTE_ETHER_HDR_LEN);
		struct rte_tcp_hdr *tcp = (void *)(frame->data + TCP_AT);

		memcpy(frame->data, bytes, headers);
		memcpy(frame->data + headers, bytes + at, len);
		frame_set_ip_len(frame);
		if (!network.ipv6)
			ip->packet_id =
				rte_cpu_to_be_16(rte_be_to_cpu_16(ip->packet_id) + before / size);
		tcp->sent_seq = rte_cpu_to_be_32(rte_be_to_cpu_32(tcp->sent_seq) + before);
		if (at + len < train->pkt_len)
			tcp->tcp_flags &= ~RTE_TCP_PSH_FLAG;
		frame_seal(frame);
		network_send(frame);
	}
}

static struct rte_ipv4_hdr *
ip_of(const struct rte_mbuf *frame)
{
	return rte_pktmbuf_mtod_offset(frame, struct rte_ipv4_hdr *, RTE_ETHER_HDR_LEN);
}

static struct rte_ipv6_hdr *
ipv6_of(const struct rte_mbuf *frame)
{
	return (struct rte_ipv6_hdr *)ip_of(frame);
}

static struct rte_tcp_hdr *
tcp_of(const struct rte_mbuf *frame)
{
	return rte_pktmbuf_mtod_offset(frame, struct rte_tcp_hdr *, TCP_AT);
}

static uint32_t
headers_len(const struct rte_mbuf *frame)
{
	return TCP_AT + (tcp_of(frame)->data_off >> 4) * 4;
}

static bool
is_intact_tcp(const struct rte_mbuf *frame)
{
	const struct rte_ether_hdr *ether = rte_pktmbuf_mtod(frame, const struct rte_ether_hdr *);
	const struct rte_ipv4_hdr *ip = ip_of(frame);

	if (frame->pkt_len < TCP_AT + sizeof(struct rte_tcp_hdr))
		return false;
	if (network.ipv6)
		return ether->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV6) &&
		       ipv6_of(frame)->proto == IPPROTO_TCP &&
		       rte_be_to_cpu_16(ipv6_of(frame)->payload_len) == frame->pkt_len - TCP_AT &&
		       rte_ipv6_udptcp_cksum_verify(ipv6_of(frame), tcp_of(frame)) == 0;
	return ether->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4) &&
	       ip->version_ihl == RTE_IPV4_VHL_DEF && ip->next_proto_id == IPPROTO_TCP &&
	       !is_fragment(ip) && checksum_add(ip, sizeof(*ip)) == UINT16_MAX &&
	       rte_be_to_cpu_16(ip->total_length) == frame->pkt_len - RTE_ETHER_HDR_LEN &&
	       checksum_fold(rte_ipv4_phdr_cksum(ip, 0) +
			     checksum_add(ip + 1, frame->pkt_len - TCP_AT)) == UINT16_MAX;
}

static bool
same_ip_headers(const struct rte_mbuf *a, const struct rte_mbuf *b)
{
	if (network.ipv6)
		return ipv6_of(a)->vtc_flow == ipv6_of(b)->vtc_flow &&
		       ipv6_equal(&ipv6_of(a)->src_addr, &ipv6_of(b)->src_addr) &&
		       ipv6_equal(&ipv6_of(a)->dst_addr, &ipv6_of(b)->dst_addr);
	return ip_of(a)->src_addr == ip_of(b)->src_addr &&
	       ip_of(a)->dst_addr == ip_of(b)->dst_addr &&
	       ip_of(a)->type_of_service == ip_of(b)->type_of_service;
}

/* Both have data, and their headers differ only as those in a train do. */
static bool
follows(const struct rte_mbuf *last, const struct rte_mbuf *frame)
{
	const struct rte_tcp_hdr *a = tcp_of(last), *b = tcp_of(frame);
	const uint32_t headers = headers_len(last);

	return headers >= TCP_AT + sizeof(*a) && headers == headers_len(frame) &&
	       last->pkt_len > headers && frame->pkt_len > headers &&
	       last->pkt_len + frame->pkt_len - headers <= UINT16_MAX &&
	       same_ip_headers(last, frame) && a->src_port == b->src_port &&
	       a->dst_port == b->dst_port && a->recv_ack == b->recv_ack && a->rx_win == b->rx_win &&
	       a->tcp_flags == RTE_TCP_ACK_FLAG &&
	       (b->tcp_flags & ~RTE_TCP_PSH_FLAG) == RTE_TCP_ACK_FLAG &&
	       rte_be_to_cpu_32(b->sent_seq) - rte_be_to_cpu_32(a->sent_seq) ==
		       last->pkt_len - headers &&
	       memcmp(a + 1, b + 1, headers - TCP_AT - sizeof(*a)) == 0;
}

bool
offload_coalesce(struct rte_mbuf *last, struct rte_mbuf *frame)
{
	if (!is_intact_tcp(frame))
		return false;
	frame->ol_flags |= VERIFIED;
	if (last == NULL || (last->ol_flags & VERIFIED) == 0 || !follows(last, frame))
		return false;
	tcp_of(last)->tcp_flags = tcp_of(frame)->tcp_flags;
	rte_pktmbuf_adj(frame, headers_len(frame));
	rte_pktmbuf_chain(last, frame);
	if (network.ipv6)
		ipv6_of(last)->payload_len = rte_cpu_to_be_16(last->pkt_len - TCP_AT);
	else
		ip_of(last)->total_length = rte_cpu_to_be_16(last->pkt_len - RTE_ETHER_HDR_LEN);
	last->ol_flags |= RTE_MBUF_F_RX_LRO;
	return true;
}
