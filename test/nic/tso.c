/* SPDX-License-Identifier: BSD-3-Clause */
/* TCP segmentation, with the strictest limits that any of the drivers has. */
#include <rte_tcp.h>

#include "nic.h"

#define SEGMENT_MIN 256  /* I40E_MIN_TSO_MSS */
#define BUFFER_MAX 16383 /* I40E_MAX_DATA_PER_TXD; ixgbe's driver does not split a longer one */
#define MBUFS_MAX 32     /* BNXT_MAX_TSO_SEGS */

/* Each segment is gathered as a frame is, and its header takes a buffer. */
static void
check_buffers(const struct rte_mbuf *mbuf, size_t headers)
{
	unsigned int buffers = 1;
	size_t at = 0;

	DEMAND(mbuf->nb_segs <= MBUFS_MAX, "a train of %u mbufs", mbuf->nb_segs);
	DEMAND(mbuf->data_len >= headers, "a train's headers in two mbufs");
	for (const struct rte_mbuf *each = mbuf; each != NULL; each = each->next) {
		size_t len = each->data_len - (each == mbuf ? headers : 0);

		DEMAND(each->data_len <= BUFFER_MAX, "a buffer of %u bytes", each->data_len);
		DEMAND(++buffers <= (nic.profile->segments ?: MBUFS_MAX), "a segment in %u buffers",
		       buffers);
		if (at % mbuf->tso_segsz + len >= mbuf->tso_segsz)
			buffers = 2;
		at += len;
	}
}

static void
check(const struct rte_mbuf *mbuf, const struct headers *train)
{
	const struct rte_tcp_hdr *tcp = (const void *)train->l4;

	DEMAND(nic.dev->data->dev_conf.txmode.offloads & RTE_ETH_TX_OFFLOAD_TCP_TSO,
	       "segmentation that was not configured");
	DEMAND(tcp != NULL && train->protocol == IPPROTO_TCP &&
		       train->l4 + train->l4_len == train->bytes + train->len,
	       "a train that is not one whole TCP packet");
	tx_check_ip(mbuf, train);
	DEMAND(train->ip == NULL || (mbuf->ol_flags & RTE_MBUF_F_TX_IP_CKSUM),
	       "a train without TX_IP_CKSUM");
	DEMAND(mbuf->l4_len == (tcp->data_off >> 4) * 4, "a wrong l4_len");
	DEMAND(mbuf->tso_segsz >= SEGMENT_MIN &&
		       train->l4_len > mbuf->l4_len + 0u + mbuf->tso_segsz,
	       "a train of %zu bytes in segments of %u", train->l4_len, mbuf->tso_segsz);
	/* virtio's driver does not agree on ECN with its device. */
	DEMAND(!(tcp->tcp_flags & (RTE_TCP_SYN_FLAG | RTE_TCP_RST_FLAG | RTE_TCP_CWR_FLAG)),
	       "a train with SYN, RST or CWR");
	DEMAND((train->ip == NULL || train->ip->hdr_checksum == 0) &&
		       tcp->cksum == frame_pseudo_sum(train, RTE_MBUF_F_TX_TCP_SEG),
	       "a train's checksums are not as ethdev wants them");
	check_buffers(mbuf, mbuf->l2_len + mbuf->l3_len + mbuf->l4_len);
}

void
tso_send(const struct rte_mbuf *mbuf, const uint8_t *bytes)
{
	const struct headers train = frame_parse(bytes, mbuf->pkt_len);
	const size_t headers = mbuf->l2_len + mbuf->l3_len + mbuf->l4_len;
	uint8_t segment[FRAME_MAX];
	struct rte_ipv4_hdr *ip = (void *)(segment + mbuf->l2_len);
	struct rte_ipv6_hdr *ipv6 = (void *)(segment + mbuf->l2_len);
	struct rte_tcp_hdr *tcp = RTE_PTR_ADD(ip, mbuf->l3_len);

	check(mbuf, &train);
	DEMAND(headers + mbuf->tso_segsz <= FRAME_MAX, "segments of %u bytes", mbuf->tso_segsz);
	for (size_t at = headers, index = 0; at < train.len; at += mbuf->tso_segsz, index++) {
		size_t len = RTE_MIN(train.len - at, (size_t)mbuf->tso_segsz);

		memcpy(segment, bytes, headers);
		memcpy(segment + headers, bytes + at, len);
		tcp->sent_seq = rte_cpu_to_be_32(rte_be_to_cpu_32(tcp->sent_seq) + at - headers);
		if (at + len < train.len)
			tcp->tcp_flags &= ~(RTE_TCP_PSH_FLAG | RTE_TCP_FIN_FLAG);
		tcp->cksum = 0;
		if (train.ipv6 != NULL) {
			ipv6->payload_len = rte_cpu_to_be_16(mbuf->l4_len + len);
			tcp->cksum = rte_ipv6_udptcp_cksum(ipv6, tcp);
		} else {
			ip->total_length = rte_cpu_to_be_16(headers - mbuf->l2_len + len);
			ip->packet_id = rte_cpu_to_be_16(rte_be_to_cpu_16(ip->packet_id) + index);
			ip->hdr_checksum = rte_ipv4_cksum(ip);
			tcp->cksum = rte_ipv4_udptcp_cksum(ip, tcp);
		}
		tx_emit(segment, headers + len);
		nic.count.offloaded++;
	}
	nic.count.segmented++;
}
