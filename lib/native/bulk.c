/* SPDX-License-Identifier: BSD-3-Clause */
#include "native/bulk.h"

#define BULK_BURST 32u

struct bulk_header {
	struct wire_common common;
	struct wire_data data;
} __rte_packed;

/* Copied at one length, whatever the link's header: the payload then overwrites any excess. */
#define MODEL_LEN (sizeof(((struct route *)0)->header) + sizeof(struct bulk_header))

/*
 * How many frames of `len` bytes need no thought. The one that ends the message's ready bytes, or
 * meets the window or the grant, has flags of its own.
 */
static uint32_t
plain_frames(const struct sender *tx, uint32_t offset, uint32_t len, uint64_t burst_end)
{
	int64_t room = (int64_t)tx->cursor->ready - offset;

	room = RTE_MIN(room, (int64_t)tx->congestion.allowance - tx->flying);
	room = RTE_MIN(room, (int64_t)(RTE_MIN(tx->limit, burst_end) - tx->next));
	return room > 0 ? (uint32_t)(room - 1) / len : 0;
}

/* The checksum of the model's headers, but for the offset. */
static uint32_t
header_sum(const struct route *route, struct bulk_header header)
{
	header.common.udp.dgram_cksum = 0;
	header.data.seq = 0;
	return checksum_add(&header, sizeof(header)) + route->address_sum + RTE_BE16(IPPROTO_UDP) +
	       header.common.udp.dgram_len;
}

static inline void
fill_frame(const struct netif *netif, const struct route *route, struct rte_mbuf *frame,
	   const struct rte_mbuf *model, uint64_t seq, const uint8_t *bytes, uint32_t len,
	   uint32_t sum)
{
	struct bulk_header *header = (struct bulk_header *)ip_payload(frame, route);
	rte_be64_t wire_seq = rte_cpu_to_be_64(seq);

	memcpy(rte_pktmbuf_mtod(frame, void *), rte_pktmbuf_mtod(model, const void *), MODEL_LEN);
	header->data.seq = wire_seq;
	frame->ol_flags = model->ol_flags;
	frame->tx_offload = model->tx_offload;
	frame->pkt_len = model->pkt_len;
	frame->data_len = model->data_len;
	sum += checksum_copy(header + 1, bytes, len);
	if (!route->offload) {
		uint16_t checksum = ~checksum_fold(
			sum + checksum_fold((wire_seq + (wire_seq << 32 | wire_seq >> 32)) >> 32));

		header->common.udp.dgram_cksum = checksum != 0 ? checksum : UINT16_MAX;
	}
	ip_renumber(netif, route, header);
}

unsigned int
bulk_repeat(struct native *native, struct flow *flow, unsigned int max, uint64_t burst_end)
{
	struct frame_queue *wire = &native->netif->wire;
	const struct route route = flow->route;
	struct sender *tx = &flow->tx;
	struct send *send = tx->cursor;

	if (route.local || tx->last->send != send || send->is_run)
		return 0;

	const struct rte_mbuf *model = wire->frames[wire->count - 1];
	const struct bulk_header *header =
		rte_pktmbuf_mtod_offset(model, const void *, route.header_len);
	uint32_t offset = tx->next - send->seq - record_header_len(send);
	uint32_t len = tx->last->len;

	if (model->nb_segs > 1 || header->common.flags != (WIRE_F_DATA | WIRE_F_MORE))
		return 0;

	uint32_t count =
		RTE_MIN(plain_frames(tx, offset, len, burst_end), RTE_MIN(max, BULK_BURST));

	count = RTE_MIN(count,
			RTE_MIN(FRAME_QUEUE_SIZE - wire->count, shared_segments_left(native)));

	const uint8_t *bytes = count > 0 ? send_bytes(send, offset, count * len) : NULL;
	struct rte_mbuf **frames = &wire->frames[wire->count];

	if (bytes == NULL || rte_pktmbuf_alloc_bulk(native->netif->conf.pool, frames, count) < 0)
		return 0;

	uint32_t sum = header_sum(&route, *header);

	for (uint32_t i = 0; i < count; i++) {
		struct segment *segment = slab_take(&native->segments);

		fill_frame(native->netif, &route, frames[i], model, tx->next, bytes + i * len, len,
			   sum);
		*segment = (struct segment){
			.send = send, .seq = tx->next, .stamp = tx->last->stamp, .len = len};
		sender_add_segment(tx, segment);
	}
	wire->count += count;
	send->socket->copied_bytes += count * len;
	native->count.frames_sent += count;
	return count;
}
