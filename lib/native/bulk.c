/* SPDX-License-Identifier: BSD-3-Clause */
#include "native/bulk.h"

#include <rte_prefetch.h>

#include "inet/datagrams.h"
#include "native/builder.h"
#include "native/guard.h"
#include "native/receiver.h"

#define BULK_BURST 32u
#define LONG_TRAIN (40u << 10)
#define AMPLE_GRANT (UINT64_C(512) << 10)

/* Copied at one length, whatever the headers are: the payload then overwrites any excess. */
#define MODEL_LEN                                                                                  \
	(sizeof(((struct route *)0)->header) + sizeof(struct frame_head) + sizeof(struct wire_data))

struct model {
	const struct rte_mbuf *frame;
	uint32_t head_len;
	uint32_t sum; /* of its headers, but for the offset */
};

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

static inline uint32_t
pseudo_sum(const struct route *route, const struct frame_head *head)
{
	return route->address_sum + RTE_BE16(IPPROTO_UDP) + head->udp.dgram_len;
}

static uint32_t
header_sum(const struct route *route, const struct frame_head *model, uint32_t head_len)
{
	struct frame_head head = *model;
	struct wire_data data = *(const struct wire_data *)((const uint8_t *)model + head_len);

	head.udp.dgram_cksum = 0;
	data.seq = 0;
	return checksum_add(&head, head_len) + checksum_add(&data, sizeof(data)) +
	       pseudo_sum(route, &head);
}

/* Returns where its UDP header is. */
static inline struct frame_head *
copy_model(const struct route *route, struct rte_mbuf *frame, const struct rte_mbuf *model)
{
	memcpy(rte_pktmbuf_mtod(frame, void *), rte_pktmbuf_mtod(model, const void *), MODEL_LEN);
	frame->ol_flags = model->ol_flags;
	frame->tx_offload = model->tx_offload;
	frame->pkt_len = model->pkt_len;
	frame->data_len = model->data_len;
	return (struct frame_head *)ip_payload(frame, route);
}

static inline void
set_checksum(struct frame_head *head, uint32_t sum)
{
	const uint16_t checksum = ~checksum_fold(sum);

	head->udp.dgram_cksum = checksum != 0 ? checksum : UINT16_MAX;
}

static inline void
fill_frame(const struct netif *netif, const struct route *route, struct rte_mbuf *frame,
	   const struct model *model, uint64_t seq, const uint8_t *bytes, uint32_t len)
{
	struct frame_head *head = copy_model(route, frame, model->frame);
	struct wire_data *data = (struct wire_data *)((uint8_t *)head + model->head_len);
	rte_be64_t wire_seq = rte_cpu_to_be_64(seq);

	data->seq = wire_seq;
	if (netif->conf.datagrams) {
		frame_borrow(frame, bytes, len);
		return;
	}

	uint32_t sum = model->sum + checksum_copy(data + 1, bytes, len);

	if (!route->offload)
		set_checksum(
			head,
			sum + checksum_fold((wire_seq + (wire_seq << 32 | wire_seq >> 32)) >> 32));
	ip_renumber(netif, route, head);
}

/* Each has as many bytes as the flow's last. The model's offset and stamp are encrypted by now. */
static __rte_noinline void
fill_sealed_frames(struct native *native, struct flow *flow, struct rte_mbuf **frames,
		   unsigned int count, const struct rte_mbuf *model, const uint8_t *bytes)
{
	const struct route *route = &flow->route;
	const uint32_t len = flow->tx.last->len;

	for (uint32_t i = 0; i < count; i++, bytes += len) {
		struct frame_head *head = copy_model(route, frames[i], model);
		struct wire_data *data = RTE_PTR_ADD(head + 1, sizeof(struct wire_seal));

		*data = data_header(native, flow, flow->tx.next + i * len);
		memcpy(data + 1, bytes, len);
		/* The cipher leaves memory idle for long enough to fetch the next frame's bytes. */
		for (uint32_t at = 0; at < len; at += RTE_CACHE_LINE_SIZE)
			rte_prefetch0(bytes + len + at);
		session_seal(native->sessions, flow->session, (struct wire_head *)&head->common,
			     (uint8_t *)(data + 1) + len);
		if (!route->offload) {
			head->udp.dgram_cksum = 0;
			set_checksum(
				head,
				pseudo_sum(route, head) +
					checksum_add(head, rte_be_to_cpu_16(head->udp.dgram_len)));
		}
		ip_renumber(native->netif, route, head);
	}
}

static inline void
add_segment(struct native *native, struct sender *tx, uint32_t len)
{
	struct segment *segment = slab_take(&native->segments);

	*segment = (struct segment){
		.send = tx->cursor, .seq = tx->next, .stamp = tx->last->stamp, .len = len};
	sender_add_segment(tx, segment);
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

	struct model model = {.frame = wire->frames[wire->count - 1]};
	const struct frame_head *head =
		rte_pktmbuf_mtod_offset(model.frame, const void *, route.header_len);
	uint32_t offset = tx->next - send->seq - record_header_len(send);
	uint32_t len = tx->last->len;

	if (model.frame->nb_segs > 1 ||
	    (head->common.flags & ~WIRE_F_OFFER) != (WIRE_F_DATA | WIRE_F_MORE))
		return 0;

	const bool sealed = (head->common.version & WIRE_KIND_SEALED) != 0;
	const bool trains = native->netif->conf.datagrams;
	uint32_t count = RTE_MIN(plain_frames(tx, offset, len, burst_end),
				 RTE_MIN(max, trains ? DATAGRAM_TRAIN_FRAMES : BULK_BURST));

	count = RTE_MIN(count,
			RTE_MIN(FRAME_QUEUE_SIZE - wire->count, shared_segments_left(native)));
	if (sealed && !session_can_seal(flow->session, count))
		return 0;

	const uint8_t *bytes = count > 0 ? send_bytes(send, offset, count * len) : NULL;
	struct rte_mbuf **frames = &wire->frames[wire->count];

	if (bytes == NULL || rte_pktmbuf_alloc_bulk(native->netif->conf.pool, frames, count) < 0)
		return 0;

	if (sealed) {
		fill_sealed_frames(native, flow, frames, count, model.frame, bytes);
		for (uint32_t i = 0; i < count; i++)
			add_segment(native, tx, len);
	} else {
		model.head_len = frame_head_len(head->common.version);
		model.sum = header_sum(&route, head, model.head_len);
		for (uint32_t i = 0; i < count; i++) {
			fill_frame(native->netif, &route, frames[i], &model, tx->next,
				   bytes + i * len, len);
			add_segment(native, tx, len);
		}
	}
	wire->count += count;
	if (trains && !sealed)
		send->socket->attached_bytes += count * len;
	else
		send->socket->copied_bytes += count * len;
	native->count.frames_sent += count;
	return count;
}

/* A frame of version 2 that has stream bytes and nothing else. */
struct plain_head {
	struct wire_common common;
	struct wire_extension extension;
	struct wire_data data;
} __rte_packed;

static inline bool
repeats(const struct plain_head *model, const struct plain_head *head, uint64_t seq)
{
	return memcmp(model, head, offsetof(struct plain_head, data)) == 0 &&
	       head->data.stream == model->data.stream && head->data.stamp == model->data.stamp &&
	       head->data.seq == rte_cpu_to_be_64(seq);
}

/*
 * Through a socket an acknowledgement costs both ends a good part of a train. So a sender of long
 * ones, with a grant for many, gets one for every four.
 */
static inline void
count_unacknowledged(const struct native *native, struct receiver *rx, uint32_t len)
{
	if (len < LONG_TRAIN || native->netif->conf.grant_max < native->bulk_flows * AMPLE_GRANT) {
		rx->unacknowledged += len;
		return;
	}
	rx->unacknowledged += len / 8;
	if (rx->ack_due != NEVER)
		rx->ack_due = native->netif->now + 2 * ACK_DELAY;
}

/* Where the bytes of frames that repeat this one go, and how many may; or NULL. */
static inline uint8_t *
place_after(const struct flow *flow, const struct wire_frame *frame, uint32_t *room)
{
	if (frame->common->flags != (WIRE_F_DATA | WIRE_F_MORE) || flow->rx.held.first != NULL ||
	    receiver_blocked(&flow->rx) || frame->len == 0)
		return NULL;
	return receiver_place(flow, frame->data->stream, room);
}

static inline void
count_taken(const struct native *native, struct receiver *rx, uint32_t count, uint32_t len,
	    bool marked)
{
	rx->filled += count * len;
	count_unacknowledged(native, rx, count * len);
	rx->marks = RTE_MIN(rx->marks + marked * count, (uint32_t)UINT8_MAX);
}

void
bulk_take(struct native *native, struct flow *flow, struct wire_frame *frame, bool marked)
{
	const struct plain_head *model = (const struct plain_head *)frame->common;
	const uint32_t size = sizeof(*model) + frame->len;
	uint32_t count = 0, room;
	uint8_t *place = place_after(flow, frame, &room);

	if (place == NULL)
		return;
	for (; frame->len < room && (uint32_t)frame->rest > size; count++) {
		if (!repeats(model, (const void *)(frame->bytes + frame->len),
			     flow->pair->delivered))
			break;
		frame->bytes += size;
		frame->rest -= size;
		memcpy(place, frame->bytes, frame->len);
		place += frame->len;
		room -= frame->len;
		flow->pair->delivered += frame->len;
	}
	count_taken(native, &flow->rx, count, frame->len, marked);
	native->count.frames_received += count;
}

bool
bulk_take_sealed(struct native *native, struct flow *flow, struct arrived *arrived,
		 struct wire_frame *frame)
{
	const uint32_t len = frame->len;
	uint32_t count = 0, room;
	uint8_t *place = place_after(flow, frame, &room);
	bool left = false;

	if (place == NULL)
		return false;

	const struct plain_head model = *(const struct plain_head *)frame->common;

	for (;
	     len < room && guard_next_alike(native, arrived) && guard_take(native, arrived, frame);
	     count++) {
		left = !repeats(&model, (const void *)frame->common, flow->pair->delivered);
		if (left)
			break;
		memcpy(place, frame->bytes, len);
		place += len;
		room -= len;
		flow->pair->delivered += len;
	}
	count_taken(native, &flow->rx, count, len, arrived->packet->congested);
	return left;
}
