/* SPDX-License-Identifier: BSD-3-Clause */
/* A frame on the simulated network: making, reading, changing and tracing one. */
#ifndef UMSG_SIM_FRAME_H
#define UMSG_SIM_FRAME_H

#include <bsd/sys/queue.h>

#include <rte_ip.h>

#include "native/wire.h"
#include "sim.h"

/* Of a frame that is sealed or is a greeting. A refusal is this long. */
#define GUARDED_LEN_MIN (sizeof(struct wire_head) + sizeof(uint64_t))

struct node;

struct frame {
	struct event event;
	LIST_ENTRY(frame) travelling;
	STAILQ_ENTRY(frame) received;
	struct node *from;
	struct node *to;
	uint32_t len;
	uint8_t data[];
};

/* What happens to one frame. */
struct fate {
	bool lost;
	bool corrupted;
	uint64_t delay;
	uint64_t copy_delay; /* 0: no duplicate */
};

/* `data` may be NULL. Free it with free(), unless it is given to the network. */
struct frame *frame_create(struct node *from, const void *data, uint32_t len);

/* NULL unless the frame is IPv4. */
struct rte_ipv4_hdr *frame_ipv4(const struct frame *frame);

bool is_fragment(const struct rte_ipv4_hdr *ip);

/* NULL unless the frame is IPv6. */
struct rte_ipv6_hdr *frame_ipv6(const struct frame *frame);

/* What a frame's IP header says, in either family. */
struct packet {
	rte_be32_t src, dst;
	uint8_t *l4;
	uint32_t l4_len;
	uint8_t protocol; /* IPPROTO_ICMP for all that IPv6 says for itself */
	bool fragment;
	uint16_t id, offset; /* of a fragment */
};

/* Returns false unless the frame is IP, and has the header that follows. */
bool frame_packet(const struct frame *frame, struct packet *packet);

/* Makes the IP header's length that of the frame. */
void frame_set_ip_len(struct frame *frame);

/* Both ports of an unfragmented UDP or TCP packet as one word, as a hash takes them; else 0. */
uint32_t frame_ports(const struct frame *frame);

/* Finds the parts of an intact frame. Returns false unless it is of the native protocol. */
bool frame_native(const struct frame *frame, struct wire_frame *parts);

/* The head of an intact frame that is sealed or is a greeting, or NULL. */
struct wire_head *frame_guarded(const struct frame *frame);

/* Sets the IPv4 checksum, and that of a UDP, TCP or ICMP payload. */
void frame_seal(struct frame *frame);

/*
 * An ICMP "destination unreachable" that quotes `about`, addressed to its sender; or what stands
 * for that in IPv6.
 */
struct frame *frame_icmp_error(const struct frame *about, uint8_t code, uint16_t mtu);

/* Traces an intact frame and its fate. */
void frame_trace(const struct frame *frame, const struct fate *fate);

#endif
