/* SPDX-License-Identifier: BSD-3-Clause */
/* From rte_eth_tx_burst() to the wire. Without a link, frames are lost and the ring fills. */
#include <rte_jhash.h>
#include <rte_net.h>

#include "nic.h"

#define FRAME_MIN 17 /* I40E_TX_MIN_PKT_LEN, the strictest */
#define PRINT_LEN 34
#define FREE_BATCH 32
#define MODELLED_FLAGS                                                                             \
	(RTE_MBUF_F_TX_TCP_SEG | RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IPV6 |                         \
	 RTE_MBUF_F_TX_IP_CKSUM | RTE_MBUF_F_TX_L4_MASK)

static bool
holds(const struct mapping *mapping, const struct rte_mbuf *segment)
{
	const char *data = rte_pktmbuf_mtod(segment, const char *);

	return data >= mapping->base && data + segment->data_len <= mapping->base + mapping->len;
}

static void
check_external(const struct rte_mbuf *segment)
{
	bool mapped = false;

	for (unsigned int i = 0; i < MAPPINGS_MAX; i++)
		mapped |= holds(&nic.mappings[i], segment);
	DEMAND(mapped, "a frame in memory that is not mapped for DMA");
	DEMAND(rte_mbuf_iova_get(segment) == (uintptr_t)segment->buf_addr, "a wrong bus address");
	nic.count.external++;
}

static bool
is_train(const struct rte_mbuf *frame)
{
	return (frame->ol_flags & RTE_MBUF_F_TX_TCP_SEG) != 0;
}

static unsigned int
segments_max(const struct rte_mbuf *frame)
{
	return (is_train(frame) ? nic.profile->tso_segments : 0) ?: nic.profile->segments ?: UINT16_MAX;
}

static void
gather(const struct rte_mbuf *frame, uint8_t *bytes, uint64_t offloads)
{
	unsigned int segments = 0, len = 0;

	DEMAND(frame->pkt_len >= FRAME_MIN &&
		       frame->pkt_len <= (is_train(frame) ? TRAIN_MAX : FRAME_MAX),
	       "a frame of %u bytes", frame->pkt_len);
	for (const struct rte_mbuf *segment = frame; segment != NULL; segment = segment->next) {
		DEMAND(rte_mbuf_refcnt_read(segment) > 0, "a segment that nobody holds");
		DEMAND(segment->data_len > 0, "an empty segment");
		DEMAND(len + segment->data_len <= frame->pkt_len, "segments longer than pkt_len");
		if (RTE_MBUF_HAS_EXTBUF(segment))
			check_external(segment);
		memcpy(bytes + len, rte_pktmbuf_mtod(segment, void *), segment->data_len);
		len += segment->data_len;
		segments++;
	}
	DEMAND(len == frame->pkt_len && segments == frame->nb_segs, "a wrong pkt_len or nb_segs");
	DEMAND(segments == 1 || (offloads & RTE_ETH_TX_OFFLOAD_MULTI_SEGS),
	       "a chained mbuf without MULTI_SEGS");
	DEMAND(segments <= segments_max(frame), "%u segments", segments);
}

static void
finish_l4(const struct rte_mbuf *mbuf, const struct headers *frame, uint64_t offloads)
{
	bool udp = (mbuf->ol_flags & RTE_MBUF_F_TX_L4_MASK) == RTE_MBUF_F_TX_UDP_CKSUM;

	DEMAND(offloads & (udp ? RTE_ETH_TX_OFFLOAD_UDP_CKSUM : RTE_ETH_TX_OFFLOAD_TCP_CKSUM),
	       "a transport checksum that was not configured");
	DEMAND(frame->l4 != NULL && frame->protocol == (udp ? IPPROTO_UDP : IPPROTO_TCP),
	       "a transport checksum for a fragment or another protocol");

	unaligned_uint16_t *field =
		RTE_PTR_ADD(frame->l4, udp ? offsetof(struct rte_udp_hdr, dgram_cksum)
					   : offsetof(struct rte_tcp_hdr, cksum));

	if (nic.profile->needs_seed)
		DEMAND(*field == frame_pseudo_sum(frame, 0), "no pseudo-header sum");
	else
		*field = 0;

	uint16_t sum = ~frame_l4_sum(frame, !nic.profile->needs_seed);

	*field = sum == 0 && udp ? UINT16_MAX : sum;
}

void
tx_check_ip(const struct rte_mbuf *mbuf, const struct headers *frame)
{
	const bool ipv6 = frame->ipv6 != NULL;
	const void *ip = ipv6 ? (const void *)frame->ipv6 : frame->ip;

	DEMAND(ip != NULL && (mbuf->ol_flags & (RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IPV6)) ==
				     (ipv6 ? RTE_MBUF_F_TX_IPV6 : RTE_MBUF_F_TX_IPV4),
	       "a checksum without TX_IPV4 or TX_IPV6, as the frame has it");
	DEMAND(!ipv6 || !(mbuf->ol_flags & RTE_MBUF_F_TX_IP_CKSUM), "TX_IP_CKSUM for IPv6");
	DEMAND(!ipv6 || !nic.profile->offloads_only_ipv4, "an offload for IPv6");
	DEMAND(mbuf->l2_len == RTE_PTR_DIFF(ip, frame->bytes) &&
		       mbuf->l3_len == (ipv6 ? sizeof(*frame->ipv6) : rte_ipv4_hdr_len(frame->ip)),
	       "a wrong l2_len or l3_len");
	nic.count.without_df += nic.profile->prepare == PREPARE_SEED_DF && !ipv6 &&
				(frame->ip->fragment_offset & RTE_BE16(RTE_IPV4_HDR_DF_FLAG)) &&
				!(mbuf->packet_type & RTE_PTYPE_L4_NONFRAG);
}

static void
finish_checksums(const struct rte_mbuf *mbuf, const struct headers *frame, uint64_t offloads)
{
	struct rte_ipv4_hdr *ip = RTE_PTR_ADD(frame->ip, 0);

	tx_check_ip(mbuf, frame);
	if (mbuf->ol_flags & RTE_MBUF_F_TX_L4_MASK)
		finish_l4(mbuf, frame, offloads);
	if (mbuf->ol_flags & RTE_MBUF_F_TX_IP_CKSUM) {
		DEMAND(offloads & RTE_ETH_TX_OFFLOAD_IPV4_CKSUM,
		       "an IPv4 checksum that was not configured");
		DEMAND(ip->hdr_checksum == 0 || !nic.profile->needs_seed,
		       "an IPv4 checksum that is not zero");
		ip->hdr_checksum = 0;
		ip->hdr_checksum = rte_ipv4_cksum(ip);
	}
	nic.count.offloaded++;
}

void
tx_emit(const uint8_t *bytes, size_t len)
{
	size_t tag = frame_parse(bytes, len).vlan >= 0 ? RTE_VLAN_HLEN : 0;
	size_t payload = len - RTE_ETHER_HDR_LEN - tag;

	DEMAND(payload <= nic.mtu, "%zu bytes on a device whose MTU is %u", payload, nic.mtu);
	if (nic.link && nic.health == WELL) {
		card_send(bytes, len);
		nic.count.sent++;
	}
}

static void
send_frame(const struct rte_mbuf *mbuf)
{
	uint64_t offloads = nic.dev->data->dev_conf.txmode.offloads;
	uint8_t bytes[TRAIN_MAX];

	gather(mbuf, bytes, offloads);

	struct headers frame = frame_parse(bytes, mbuf->pkt_len);

	DEMAND(!(mbuf->ol_flags & RTE_MBUF_F_TX_OFFLOAD_MASK & ~MODELLED_FLAGS),
	       "an offload that it does not offer");
	if (is_train(mbuf)) {
		tso_send(mbuf, bytes);
		return;
	}
	if (mbuf->ol_flags & (RTE_MBUF_F_TX_IP_CKSUM | RTE_MBUF_F_TX_L4_MASK))
		finish_checksums(mbuf, &frame, offloads);
	tx_emit(bytes, frame.len);
}

static uint32_t
fingerprint(const struct rte_mbuf *frame)
{
	uint32_t words[PRINT_LEN / 4 + 1] = {0};

	memcpy(words, rte_pktmbuf_mtod(frame, void *), RTE_MIN(frame->data_len, PRINT_LEN));
	return rte_jhash_32b(words, RTE_DIM(words), frame->pkt_len);
}

static void
note_done(struct queue *queue)
{
	if (nic.link && nic.health == WELL)
		queue->done = queue->tail;
}

static void
free_oldest(struct queue *queue)
{
	unsigned int slot = queue->head++ % queue->size;

	DEMAND(queue->prints[slot] == fingerprint(queue->slots[slot]),
	       "a frame was changed or reused while the NIC had it");
	queue->mbufs -= queue->slots[slot]->nb_segs;
	rte_pktmbuf_free(queue->slots[slot]);
	queue->slots[slot] = NULL;
}

static void
free_lazily(struct queue *queue, const struct rte_mbuf *next)
{
	unsigned int lag = RTE_MIN(nic.profile->tx_lag ?: UINT16_MAX, queue->size - 1);

	note_done(queue);
	if (queue->mbufs + next->nb_segs <= lag)
		return;
	for (unsigned int i = 0; i < FREE_BATCH && queue->head != queue->done; i++)
		free_oldest(queue);
}

int
tx_cleanup(void *arg, uint32_t most)
{
	struct queue *queue = arg;
	uint32_t batch = nic.profile->cleanup == CLEANUP_BATCHES ? FREE_BATCH : 1, freed = 0;

	nic_enter_burst(queue);
	note_done(queue);
	for (; (int32_t)(RTE_ALIGN_FLOOR(queue->done, batch) - queue->head) > 0 &&
	       (most == 0 || freed < most);
	     freed++)
		free_oldest(queue);
	nic_leave_burst(queue);
	return freed;
}

uint16_t
tx_burst(void *arg, struct rte_mbuf **frames, uint16_t count)
{
	struct queue *queue = arg;
	uint16_t taken = 0;

	nic_enter_burst(queue);
	for (; taken < count; taken++) {
		free_lazily(queue, frames[taken]);
		if (queue->mbufs + frames[taken]->nb_segs > queue->size)
			break;
		queue->mbufs += frames[taken]->nb_segs;
		send_frame(frames[taken]);
		queue->prints[queue->tail % queue->size] = fingerprint(frames[taken]);
		queue->slots[queue->tail++ % queue->size] = frames[taken];
	}
	nic_leave_burst(queue);
	return taken;
}

uint16_t
tx_prepare(void *queue __rte_unused, struct rte_mbuf **frames, uint16_t count)
{
	for (uint16_t i = 0; i < count; i++) {
		struct rte_mbuf *frame = frames[i];
		const struct rte_ipv4_hdr *ip =
			rte_pktmbuf_mtod_offset(frame, void *, frame->l2_len);

		if (frame->pkt_len < FRAME_MIN || rte_validate_tx_offload(frame) < 0 ||
		    frame->nb_segs > segments_max(frame) ||
		    rte_net_intel_cksum_prepare(frame) < 0) {
			rte_errno = EINVAL;
			return i;
		}
		if (nic.profile->prepare == PREPARE_SEED_DF &&
		    (frame->ol_flags & RTE_MBUF_F_TX_IPV4) &&
		    (ip->fragment_offset & RTE_BE16(RTE_IPV4_HDR_DF_FLAG)))
			frame->packet_type |= RTE_PTYPE_L4_NONFRAG;
	}
	return count;
}

bool
tx_reads(const struct mapping *mapping)
{
	for (const struct queue *queue = nic.tx; queue < nic.tx + QUEUES_MAX; queue++) {
		for (uint32_t i = queue->head; i != queue->tail; i++) {
			for (const struct rte_mbuf *segment = queue->slots[i % queue->size];
			     segment != NULL; segment = segment->next) {
				if (holds(mapping, segment))
					return true;
			}
		}
	}
	return false;
}
