/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Two racks, each with a switch, joined by a trunk that may be routed. Faults strike a frame as it
 * enters its first switch.
 *
 *   node --uplink--> switch ==trunk==> switch --downlink--> node
 */
#ifndef UMSG_SIM_NETWORK_H
#define UMSG_SIM_NETWORK_H

#include "base/address.h"
#include "frame.h"

#define RACKS 2
#define NETWORK_PREFIX_LEN 16
/* What the protocols may assume of a frame's time in the network, less room for queues. */
#define NETWORK_DELAY_MAX (1500 * MILLISECOND)

/* One direction of a cable, with the queue in front of it. */
struct link {
	uint32_t gbps;
	uint32_t buffer;    /* bytes */
	uint32_t ecn_above; /* bytes in the queue; 0: never marks */
	uint64_t delay;
	uint64_t free_at_ps;
	uint64_t drops;
	uint32_t deepest; /* the most bytes that a frame has found ahead of it */
};

struct faults {
	double loss, duplication, reordering, corruption; /* of each frame */
	uint64_t delay_max;                               /* of a reordered frame or a duplicate */
};

struct network {
	struct faults faults;
	/* Optional. Sees each frame, and may change what chance has decided for it. */
	void (*meddle)(const struct frame *frame, struct fate *fate);
	struct link trunks[RACKS]; /* out of each rack */
	uint16_t trunk_mtu;        /* 0: no limit */
	bool routed;               /* each rack is a subnet; set it before adding nodes */
	bool ipv6;                 /* applications use it; set this too before adding nodes */
	bool router_silent;        /* no ICMP about a packet over the trunk's MTU */
	uint64_t longest_delay;    /* that a fault has given a frame so far */
	uint64_t copies;           /* that faults have made */
	uint64_t frames;           /* that have entered a switch */
};

extern struct network network;

/* A port of a 100 Gb/s switch with 1 MB of buffer. */
extern const struct link default_link;

void network_begin(void);
void network_end(void);
bool network_empty(void);

/* Writes the frames of later runs to a file, as they reach a node's port. NULL closes it. */
void network_capture(const char *path);

rte_be32_t network_address(unsigned int rack, unsigned int node);
rte_be32_t network_gateway(unsigned int rack);

/* A host's IPv6 address ends in its IPv4 one, by which the simulator knows it in either family. */
struct ip_address network_ipv6(rte_be32_t ip);
/* The reverse; 0 for any other address. */
rte_be32_t network_ipv4(const void *ipv6);

/* Bytes that are waiting for the link. */
uint32_t link_backlog(const struct link *link);

/* Puts a frame on its sender's uplink. */
void network_send(struct frame *frame);

/* Puts a frame straight on a node's downlink. */
void network_inject(struct frame *frame, struct node *to);

#endif
