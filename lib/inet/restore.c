/* SPDX-License-Identifier: BSD-3-Clause */
#include "inet/restore.h"

#include <rte_net.h>

#include "inet/fragment.h"
#include "inet/ipv4.h"
#include "inet/state.h"

/* Offsets in a frame that holds a whole TCP or UDP packet. */
struct layers {
	uint32_t ip, l4, payload, end;
	bool ipv4, tcp;
};

static bool
find_layers(const struct rte_mbuf *frame, struct layers *layers)
{
	struct rte_net_hdr_lens lens = {0};
	uint32_t type = rte_net_get_ptype(
		frame, &lens, RTE_PTYPE_L2_MASK | RTE_PTYPE_L3_MASK | RTE_PTYPE_L4_MASK);

	*layers = (struct layers){
		.ip = lens.l2_len,
		.l4 = lens.l2_len + lens.l3_len,
		.payload = lens.l2_len + lens.l3_len + lens.l4_len,
		.ipv4 = RTE_ETH_IS_IPV4_HDR(type) != 0,
		.tcp = (type & RTE_PTYPE_L4_MASK) == RTE_PTYPE_L4_TCP,
	};
	if ((layers->tcp ? lens.l4_len < sizeof(struct rte_tcp_hdr)
			 : (type & RTE_PTYPE_L4_MASK) != RTE_PTYPE_L4_UDP) ||
	    layers->payload > frame->data_len)
		return false;

	const struct rte_ipv4_hdr *ipv4 = rte_pktmbuf_mtod_offset(frame, void *, layers->ip);
	const struct rte_ipv6_hdr *ipv6 = (const void *)ipv4;

	if (layers->ipv4 && ipv4_lengths_valid(ipv4))
		layers->end = layers->ip + rte_be_to_cpu_16(ipv4->total_length);
	else if ((type & RTE_PTYPE_L3_MASK) == RTE_PTYPE_L3_IPV6)
		layers->end = layers->l4 + rte_be_to_cpu_16(ipv6->payload_len);
	return layers->payload <= layers->end && layers->end <= frame->pkt_len;
}

/* Gives the packet in `bytes` a payload of `len`, and its checksums. */
static void
seal(uint8_t *bytes, const struct layers *layers, uint32_t len)
{
	struct rte_ipv4_hdr *ipv4 = (void *)(bytes + layers->ip);
	struct rte_ipv6_hdr *ipv6 = (void *)ipv4;
	uint8_t *l4 = bytes + layers->l4;
	uint8_t *field = l4 + (layers->tcp ? offsetof(struct rte_tcp_hdr, cksum)
					   : offsetof(struct rte_udp_hdr, dgram_cksum));
	uint32_t l4_len = layers->payload - layers->l4 + len;
	uint16_t checksum;

	if (layers->ipv4) {
		ipv4->total_length = rte_cpu_to_be_16(layers->l4 - layers->ip + l4_len);
		ipv4_set_checksum(ipv4);
		checksum = rte_ipv4_phdr_cksum(ipv4, 0);
	} else {
		ipv6->payload_len = rte_cpu_to_be_16(l4_len);
		checksum = rte_ipv6_phdr_cksum(ipv6, 0);
	}
	memcpy(field, &checksum, sizeof(checksum));
	checksum = ~checksum_add(l4, l4_len);
	if (checksum == 0 && !layers->tcp)
		checksum = UINT16_MAX;
	memcpy(field, &checksum, sizeof(checksum));
}

void
frame_finish_checksums(const struct rte_mbuf *frame, uint8_t *copy)
{
	struct layers layers;

	if (find_layers(frame, &layers))
		seal(copy, &layers, layers.end - layers.payload);
}

/* Returns the segment that starts `offset` bytes into the payload, or NULL for want of an mbuf. */
static struct rte_mbuf *
cut_segment(struct netif *netif, const struct rte_mbuf *frame, const struct layers *layers,
	    uint32_t offset, uint32_t size)
{
	struct rte_mbuf *segment = rte_pktmbuf_alloc(netif->conf.pool);
	uint32_t left = layers->end - layers->payload - offset;
	uint32_t len = RTE_MIN(left, size);
	uint8_t *bytes = segment != NULL
				 ? (uint8_t *)rte_pktmbuf_append(segment, layers->payload + len)
				 : NULL;

	if (bytes == NULL) {
		netif_drop(segment, &netif->tables->count.drop_no_buffer);
		return NULL;
	}

	struct rte_ipv4_hdr *ip = (void *)(bytes + layers->ip);
	struct rte_tcp_hdr *tcp = (void *)(bytes + layers->l4);

	memcpy(bytes, rte_pktmbuf_mtod(frame, const void *), layers->payload);
	chain_sum(frame, layers->payload + offset, bytes + layers->payload, len);
	if (layers->ipv4)
		ip->packet_id = rte_cpu_to_be_16(rte_be_to_cpu_16(ip->packet_id) + offset / size);
	tcp->sent_seq = rte_cpu_to_be_32(rte_be_to_cpu_32(tcp->sent_seq) + offset);
	if (offset > 0)
		tcp->tcp_flags &= ~RTE_TCP_CWR_FLAG;
	if (len < left)
		tcp->tcp_flags &= ~(RTE_TCP_PSH_FLAG | RTE_TCP_FIN_FLAG);
	seal(bytes, layers, len);
	return segment;
}

/* The sender's, where the port tells it. */
static uint32_t
segment_size(const struct netif *netif, const struct rte_mbuf *frame, const struct layers *layers)
{
	uint32_t most = netif->conf.mtu - (layers->payload - layers->ip);
	uint32_t told = (frame->ol_flags & RTE_MBUF_F_RX_LRO) != 0 ? frame->tso_segsz : 0;

	return told != 0 && told < most ? told : most;
}

bool
netif_restore(struct netif *netif, struct rte_mbuf *frame,
	      bool (*take)(void *arg, struct rte_mbuf *frame), void *arg)
{
	struct layers layers;

	if (!find_layers(frame, &layers))
		return take(arg, frame);

	uint32_t len = layers.end - layers.payload;
	uint32_t size = segment_size(netif, frame, &layers);

	if (layers.end <= frame->data_len && (!layers.tcp || len <= size)) {
		seal(rte_pktmbuf_mtod(frame, uint8_t *), &layers, len);
		return take(arg, frame);
	}
	if (!layers.tcp)
		return take(arg, frame);
	for (uint32_t offset = 0; offset < len; offset += size) {
		struct rte_mbuf *segment = cut_segment(netif, frame, &layers, offset, size);

		if (segment != NULL && !take(arg, segment)) {
			rte_pktmbuf_free(segment);
			if (offset == 0)
				return false;
		}
	}
	rte_pktmbuf_free(frame);
	return true;
}
