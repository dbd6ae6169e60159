/* SPDX-License-Identifier: BSD-3-Clause */
/* Writing a frame's parts one after another, and summing them on the way. */
#ifndef UMSG_NATIVE_BUILDER_H
#define UMSG_NATIVE_BUILDER_H

#include "native/state.h"

struct builder {
	struct netif *netif;
	const struct route *route;
	struct rte_mbuf *mbuf;
	struct wire_common *common;
	uint8_t *at;
	uint8_t *summed; /* `sum` covers the frame up to here */
	uint32_t sum;
	bool spoiled; /* a run had nonsense in it */
};

static inline bool
begin_frame(struct native *native, struct builder *frame, const struct route *route, uint16_t port,
	    uint16_t peer_port)
{
	frame->mbuf = ip_frame(native->netif, route);
	if (unlikely(frame->mbuf == NULL))
		return false;
	frame->summed = ip_payload(frame->mbuf, route);
	frame->common = (struct wire_common *)frame->summed;
	frame->at = frame->summed + sizeof(*frame->common);
	frame->sum = 0;
	frame->spoiled = false;
	frame->netif = native->netif;
	frame->route = route;
	*frame->common = (struct wire_common){
		.udp = {.src_port = rte_cpu_to_be_16(port), .dst_port = RTE_BE16(NATIVE_UDP_PORT)},
		.version = WIRE_VERSION,
		.port = rte_cpu_to_be_16(peer_port),
	};
	return true;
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
	return frame->at - (uint8_t *)frame->common;
}

/* The flags and the length are not known when the first bytes are summed, so they go in last. */
static inline void
sum_so_far(struct builder *frame)
{
	uint32_t sum = checksum_add(frame->summed, frame->at - frame->summed);

	frame->sum += checksum_at(sum, frame->summed - (uint8_t *)frame->common);
	frame->summed = frame->at;
}

static inline void
end_frame(struct native *native, struct builder *frame, const struct route *route, uint8_t flags,
	  uint8_t dscp)
{
	uint16_t len = frame_len(frame);
	uint8_t tos = dscp << IP_DSCP_SHIFT | ((flags & WIRE_F_DATA) != 0 ? IP_ECN_CAPABLE : 0);

	if (!route->offload && frame->summed != frame->at)
		sum_so_far(frame);
	frame->common->flags = flags;
	frame->common->udp.dgram_len = rte_cpu_to_be_16(len);
	frame->sum += rte_cpu_to_be_16(len) + rte_cpu_to_be_16(flags);
	ip_output(native->netif, route, frame->mbuf, IPPROTO_UDP, tos, len, frame->sum);
	native->count.frames_sent++;
}

#endif
