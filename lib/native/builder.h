/* SPDX-License-Identifier: BSD-3-Clause */
/* Writing a frame's parts one after another, and summing them on the way. */
#ifndef UMSG_NATIVE_BUILDER_H
#define UMSG_NATIVE_BUILDER_H

#include "native/session.h"

struct builder {
	struct netif *netif;
	const struct route *route;
	struct session *session; /* that is to seal it, or NULL */
	struct rte_mbuf *mbuf;
	struct rte_udp_hdr *udp;
	uint8_t *at;
	uint8_t *summed; /* `sum` covers the frame up to here */
	uint32_t sum;
	bool spoiled; /* a run had nonsense in it */
};

/* What every frame starts with. Version 1 ends before the extension. */
struct frame_head {
	struct rte_udp_hdr udp;
	struct wire_common common;
	struct wire_extension extension;
} __rte_packed;

static inline uint32_t
frame_head_len(uint8_t version)
{
	return version == 1 ? offsetof(struct frame_head, extension) : sizeof(struct frame_head);
}

/* Only for what a node with a key, too, says in the clear. */
static __rte_always_inline bool
begin_plain_frame(struct native *native, struct builder *frame, const struct route *route,
		  struct udp_path path, uint16_t port, uint16_t peer_port)
{
	frame->mbuf = ip_frame(native->netif, route);
	if (unlikely(frame->mbuf == NULL))
		return false;

	struct frame_head *head = (struct frame_head *)ip_payload(frame->mbuf, route);

	frame->udp = (struct rte_udp_hdr *)head;
	frame->summed = (uint8_t *)head;
	frame->at = frame->summed + frame_head_len(path.version);
	frame->sum = 0;
	frame->spoiled = false;
	frame->session = NULL;
	frame->netif = native->netif;
	frame->route = route;
	head->udp = (struct rte_udp_hdr){.src_port = path.local, .dst_port = path.remote};
	head->common =
		(struct wire_common){.version = path.version, .port = rte_cpu_to_be_16(peer_port)};
	if (likely(path.version != 1))
		head->extension = (struct wire_extension){
			.source_port = rte_cpu_to_be_16(port),
			.origin = {.address_sum = route->address_sum, .node = native->node},
		};
	return true;
}

/* Fails, too, if the node has a key and `session` cannot seal the frame. That may be NULL. */
static __rte_always_inline bool
begin_frame(struct native *native, struct builder *frame, const struct route *route,
	    struct udp_path path, uint16_t port, uint16_t peer_port, struct session *session)
{
	const bool guarded = native->sessions != NULL && !route->local;
	const bool sealed = guarded && session != NULL && path.version != 1;

	if (sealed ? session_is_spent(session) : guarded && !native->sessions->seal->allow_plain)
		return false;
	if (!begin_plain_frame(native, frame, route, path, port, peer_port))
		return false;
	if (sealed) {
		((struct frame_head *)frame->udp)->common.version |= WIRE_KIND_SEALED;
		frame->session = session;
		frame->at += sizeof(struct wire_seal);
	}
	return true;
}

static __rte_always_inline bool
begin_flow_frame(struct native *native, struct builder *frame, const struct flow *flow,
		 struct udp_path path)
{
	return begin_frame(native, frame, &flow->route, path, flow->port, flow->pair->peer_port,
			   flow_session(flow));
}

static inline void *
append(struct builder *frame, size_t size)
{
	frame->at += size;
	return frame->at - size;
}

static inline uint32_t
frame_len(const struct builder *frame)
{
	return frame->at - (uint8_t *)frame->udp;
}

static inline struct wire_data
data_header(const struct native *native, const struct flow *flow, uint64_t seq)
{
	return (struct wire_data){
		.stream = flow->pair->tx_stream,
		.seq = rte_cpu_to_be_64(seq),
		.stamp = rte_cpu_to_be_32(wire_stamp(native->netif->now)),
	};
}

/* These three return the flags for what they added, which may be nothing. */

static inline uint8_t
append_open(const struct native *native, const struct sender *tx, struct builder *frame)
{
	uint64_t now = native->netif->now;

	if (likely(!tx->open))
		return 0;
	*(struct wire_open *)append(frame, sizeof(struct wire_open)) = (struct wire_open){
		.cookie = tx->cookie,
		.age_us = wire_microseconds(now - RTE_MIN(tx->head->stamp, now)),
	};
	return WIRE_F_OPEN;
}

static inline uint8_t
append_data_header(struct native *native, const struct flow *flow, struct builder *frame,
		   uint64_t seq)
{
	*(struct wire_data *)append(frame, sizeof(struct wire_data)) =
		data_header(native, flow, seq);
	return WIRE_F_DATA | append_open(native, &flow->tx, frame);
}

static inline uint8_t
append_probe(struct native *native, const struct flow *flow, struct builder *frame)
{
	return append_data_header(native, flow, frame, flow->tx.next) | WIRE_F_URGENT |
	       (flow->tx.cursor != NULL ? WIRE_F_MORE : 0);
}

/* The flags and the length are not known when the first bytes are summed, so they go in last. */
static inline void
sum_so_far(struct builder *frame)
{
	uint32_t sum = checksum_add(frame->summed, frame->at - frame->summed);

	frame->sum += checksum_at(sum, frame->summed - (uint8_t *)frame->udp);
	frame->summed = frame->at;
}

/* Returns its sum, if that is needed. */
static __rte_noinline __rte_unused uint32_t
seal_frame(const struct native *native, struct builder *frame, uint8_t flags)
{
	struct frame_head *head = (struct frame_head *)frame->udp;
	const uint8_t *tag = append(frame, TAG_LEN);
	const uint16_t len = frame_len(frame);

	head->udp.dgram_len = rte_cpu_to_be_16(len);
	head->common.flags = flags;
	head->extension.len = rte_cpu_to_be_16(len - sizeof(head->udp));
	session_seal(native->sessions, frame->session, (struct wire_head *)&head->common, tag);
	return frame->route->offload ? 0 : checksum_add(head, len);
}

/* Returns its sum. */
static __rte_always_inline uint32_t
finish_plain_frame(const struct native *native, struct builder *frame, uint8_t flags)
{
	struct frame_head *head = (struct frame_head *)frame->udp;
	uint16_t len = frame_len(frame);

	if (!frame->route->offload && frame->summed != frame->at)
		sum_so_far(frame);
	if (likely(head->common.version != 1)) {
		head->extension.len = rte_cpu_to_be_16(len - sizeof(head->udp));
		frame->sum += head->extension.len;
	} else if (!native->netif->conf.only_version_1) {
		flags |= WIRE_F_OFFER;
	}
	head->common.flags = flags;
	head->udp.dgram_len = rte_cpu_to_be_16(len);
	return frame->sum + rte_cpu_to_be_16(len) + rte_cpu_to_be_16(flags);
}

static __rte_always_inline void
end_frame(struct native *native, struct builder *frame, const struct route *route, uint8_t flags,
	  uint8_t dscp)
{
	uint8_t tos = dscp << IP_DSCP_SHIFT | ((flags & WIRE_F_DATA) != 0 ? IP_ECN_CAPABLE : 0);
	uint32_t sum = frame->session != NULL ? seal_frame(native, frame, flags)
					      : finish_plain_frame(native, frame, flags);

	ip_output(native->netif, route, frame->mbuf, IPPROTO_UDP, tos, frame_len(frame), sum);
	if (native->netif->conf.back_to_back)
		frame_pad(frame->mbuf);
	native->count.frames_sent++;
}

#endif
