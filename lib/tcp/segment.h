/* SPDX-License-Identifier: BSD-3-Clause */
/* The wire format. */
#ifndef UMSG_TCP_SEGMENT_H
#define UMSG_TCP_SEGMENT_H

#include "base/ranges.h"
#include "inet/ip.h"
#include "proto/socket.h"

#define FIN RTE_TCP_FIN_FLAG
#define SYN RTE_TCP_SYN_FLAG
#define RST RTE_TCP_RST_FLAG
#define PSH RTE_TCP_PSH_FLAG
#define ACK RTE_TCP_ACK_FLAG
#define ECE RTE_TCP_ECE_FLAG
#define CWR RTE_TCP_CWR_FLAG

#define TIMESTAMPS_LEN 12
/* Two NOPs, then the kind and length of timestamps: the layout of RFC 7323, appendix A. */
#define TIMESTAMPS_LEAD 0x0101080a
#define SACK_BLOCKS 4
#define SCALE_MAX 14

struct segment {
	uint64_t key; /* see key_of() */
	const uint8_t *data;
	uint32_t len;
	uint32_t seq;
	uint32_t ack;
	uint32_t ts_value;
	uint32_t ts_echo;
	uint16_t window;
	uint8_t flags;
	uint8_t ecn_flags; /* ECE and CWR */
	union {
		bool marked;   /* by a router, on its way here */
		bool markable; /* on its way out */
	};
	bool timestamps;
	/* Of a SYN: */
	uint16_t mss; /* 0: not given */
	bool scaled;
	uint8_t scale;
	bool sack_permitted;
	uint8_t sacks;
	struct range sack[SACK_BLOCKS];
};

_Static_assert(sizeof(struct segment) <= 80, "GCC clears a larger one with a slow `rep stos`");

/* The key of a packet that this node sent, from its first four bytes. */
static inline uint64_t
key_of_sent(const struct ip_packet *packet)
{
	const struct rte_tcp_hdr *header = (const void *)packet->l4;

	return key_of((struct peer){packet->host, rte_be_to_cpu_16(header->dst_port)},
		      rte_be_to_cpu_16(header->src_port));
}

static inline uint32_t
load_be32(const uint8_t *from)
{
	rte_be32_t value;

	memcpy(&value, from, sizeof(value));
	return rte_be_to_cpu_32(value);
}

static inline uint8_t *
store_be32(uint8_t *to, uint32_t value)
{
	rte_be32_t stored = rte_cpu_to_be_32(value);

	memcpy(to, &stored, sizeof(stored));
	return to + sizeof(stored);
}

/* The sequence number that follows a segment. */
static inline uint32_t
segment_end(const struct segment *segment)
{
	return segment->seq + segment->len + ((segment->flags & SYN) != 0) +
	       ((segment->flags & FIN) != 0);
}

/* Returns false if the header is malformed. The checksum is not looked at. */
bool tcp_segment_parse(struct segment *segment, const struct ip_packet *packet);

/* Where the data of a segment goes, if it has no SYN and no SACK. */
static inline uint8_t *
segment_payload(struct rte_mbuf *frame, const struct route *route, bool timestamps)
{
	return ip_payload(frame, route) + sizeof(struct rte_tcp_hdr) +
	       (timestamps ? TIMESTAMPS_LEN : 0);
}

/* Writes a header with no checksum, and returns its length. */
uint32_t tcp_segment_write(const struct segment *segment, uint8_t *start);

/* Writes the header before segment->len bytes that add up to `sum`, and queues the frame. */
void tcp_segment_send(struct netif *netif, const struct route *route, struct rte_mbuf *frame,
		      const struct segment *segment, uint32_t sum);

#endif
