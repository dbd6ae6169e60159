/* SPDX-License-Identifier: BSD-3-Clause */
/* Coalescing: a segment is added to the one before it, until the application has taken that. */
#include <rte_tcp.h>

#include "nic.h"

static size_t
header_len(const struct rte_tcp_hdr *tcp)
{
	return (size_t)(tcp->data_off >> 4) * 4;
}

/* Nothing may differ but the place in the stream, and PSH ends a run. */
static bool
continues(const struct rte_mbuf *last, const struct headers *frame, size_t headers)
{
	const uint8_t *bytes = rte_pktmbuf_mtod(last, const uint8_t *);
	const size_t l2_len = (const uint8_t *)frame->ip - frame->bytes;
	const struct rte_ipv4_hdr *ip = (const void *)(bytes + l2_len);
	const struct rte_tcp_hdr *tcp = (const void *)(ip + 1), *next = (const void *)frame->l4;

	return last->data_len > headers && (last->ol_flags & RTE_MBUF_F_RX_L4_CKSUM_GOOD) &&
	       memcmp(bytes, frame->bytes, l2_len + offsetof(struct rte_ipv4_hdr, total_length)) ==
		       0 &&
	       ip->version_ihl == RTE_IPV4_VHL_DEF && ip->next_proto_id == IPPROTO_TCP &&
	       l2_len + rte_be_to_cpu_16(ip->total_length) == last->pkt_len &&
	       ip->src_addr == frame->ip->src_addr && ip->dst_addr == frame->ip->dst_addr &&
	       tcp->src_port == next->src_port && tcp->dst_port == next->dst_port &&
	       tcp->recv_ack == next->recv_ack && tcp->data_off == next->data_off &&
	       tcp->rx_win == next->rx_win && tcp->tcp_flags == RTE_TCP_ACK_FLAG &&
	       (next->tcp_flags & ~RTE_TCP_PSH_FLAG) == RTE_TCP_ACK_FLAG &&
	       memcmp(tcp + 1, next + 1, header_len(next) - sizeof(*next)) == 0 &&
	       rte_be_to_cpu_32(next->sent_seq) - rte_be_to_cpu_32(tcp->sent_seq) ==
		       last->pkt_len - headers;
}

/* A segment is no longer than an mbuf, so one more is enough. */
static bool
append(struct rte_mbuf *last, const uint8_t *data, size_t len)
{
	size_t part = RTE_MIN(len, (size_t)rte_pktmbuf_tailroom(rte_pktmbuf_lastseg(last)));
	struct rte_mbuf *more = part < len ? rte_pktmbuf_alloc(last->pool) : NULL;

	if (part < len && more == NULL)
		return false;
	rte_memcpy(rte_pktmbuf_append(last, part), data, part);
	if (more != NULL) {
		rte_memcpy(rte_pktmbuf_append(more, len - part), data + part, len - part);
		rte_pktmbuf_chain(last, more);
	}
	return true;
}

bool
lro_join(struct queue *queue, const struct headers *frame)
{
	const struct rte_eth_rxmode *mode = &nic.dev->data->dev_conf.rxmode;
	const struct rte_tcp_hdr *tcp = (const void *)frame->l4;

	if (!(mode->offloads & RTE_ETH_RX_OFFLOAD_TCP_LRO) || queue->head == queue->tail ||
	    header_len(tcp) < sizeof(*tcp) || header_len(tcp) >= frame->l4_len)
		return false;
	DEMAND(mode->offloads & RTE_ETH_RX_OFFLOAD_SCATTER, "LRO without SCATTER");

	struct rte_mbuf *last = queue->slots[(queue->tail - 1) % queue->size];
	const size_t l4_offset = frame->l4 - frame->bytes, headers = l4_offset + header_len(tcp);
	const size_t len = frame->l4_len - header_len(tcp), first_len = last->pkt_len - headers;
	const size_t most =
		nic.profile->max_lro_pkt_size != 0 ? mode->max_lro_pkt_size : UINT16_MAX;

	if (!continues(last, frame, headers) || last->pkt_len + len > most ||
	    !append(last, frame->bytes + headers, len))
		return false;

	struct rte_tcp_hdr *joined = rte_pktmbuf_mtod_offset(last, void *, l4_offset);
	struct rte_ipv4_hdr *ip = (struct rte_ipv4_hdr *)joined - 1;

	ip->total_length = rte_cpu_to_be_16(rte_be_to_cpu_16(ip->total_length) + len);
	ip->hdr_checksum = 0;
	ip->hdr_checksum = rte_ipv4_cksum(ip);
	/* The TCP checksum stays that of the first segment. */
	joined->tcp_flags = tcp->tcp_flags;
	if (!nic.profile->hides_lro && !(last->ol_flags & RTE_MBUF_F_RX_LRO)) {
		last->ol_flags |= RTE_MBUF_F_RX_LRO;
		last->tso_segsz = first_len;
	}
	return true;
}
