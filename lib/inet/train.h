/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A train is many segments of one flow, handed down at once: a transport header, a payload and the
 * size of a segment. A port that can segment takes it as one frame. For any other it is cut here.
 *
 * What differs between segments is the same as under a NIC's offload: the lengths, the checksums,
 * the IP identification, and in TCP the sequence number and PSH.
 */
#ifndef UMSG_INET_TRAIN_H
#define UMSG_INET_TRAIN_H

#include "inet/ip.h"

#define TRAIN_HEADER_MAX 32
/* Intel's NICs segment into no smaller ones. */
#define TRAIN_OFFLOAD_SEGMENT_MIN 256

/* Where a train's payload comes from, in order. It has more than one segment's worth. */
struct train_source {
	/* Copies up to `max` bytes, and fewer only at the end. Gives their partial checksum. */
	uint32_t (*copy)(struct train_source *source, uint8_t *to, uint32_t max, uint32_t *sum);
	/*
	 * Optional; as send_lend(). The port sums the bytes that are lent to a train which it
	 * segments, so their send must not be reported as failed while send_is_lent().
	 */
	struct rte_mbuf *(*lend)(struct train_source *source, uint32_t least, uint32_t most);
	bool ended; /* the last call took all that there was */
};

struct train {
	union {
		struct rte_tcp_hdr
			tcp; /* of the first segment, with no checksum, PSH, FIN or CWR */
		uint8_t bytes[TRAIN_HEADER_MAX];
	} header;
	uint8_t header_len;
	uint8_t tos;
	uint16_t segment_size;
	uint32_t max_len; /* of the payload; more than one segment */
	struct train_source *source;
};

static inline bool
train_is_offloaded(const struct netif *netif, const struct route *route, uint32_t segment_size)
{
	return netif->conf.tcp_trains.len != 0 && !route->local &&
	       segment_size >= TRAIN_OFFLOAD_SEGMENT_MIN && route_suits_offloads(netif, route);
}

/*
 * Queues as much of a TCP train as there is room for. Its last segment has PSH if the source has
 * ended. Returns the bytes of payload, and 0 while the queue is full or the pool empty.
 */
uint32_t train_send(struct netif *netif, const struct route *route, const struct train *train);

#endif
