/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads a capture of any supported link type as untagged Ethernet frames. */
#ifndef UMSG_REPLAY_CAPTURE_H
#define UMSG_REPLAY_CAPTURE_H

#include <stdbool.h>
#include <stdint.h>

#include <net/ethernet.h>
#include <netinet/in.h>
#include <netinet/ip.h>

#include "inet/ipv6.h"
#include "link.h"

struct record {
	uint64_t number; /* from 1 */
	uint64_t time;   /* nanoseconds since 1970; never less than the one before */
	struct tags tags;
	struct ip_address src;
	struct ip_address dst;
	unsigned int ip_len;     /* of the packet, as its header says */
	unsigned int header_len; /* of IP's headers */
	uint8_t protocol;        /* of what follows them */
	bool opaque;             /* a later fragment, or one with bad extension headers */
	bool cut;                /* by the snap length; zeros stand for the rest */
	bool offloaded;          /* a segment whose length and checksums were left to a NIC */
	bool continued;          /* a further piece of the frame before */
	unsigned int len;        /* from `ether` on */
	uint16_t padding;        /* aligns `ip` */
	struct ether_header ether;
	union {
		struct iphdr ip;
		struct rte_ipv6_hdr ipv6;
		uint8_t payload[IPV6_HEADER_LEN + IP_MAXPACKET];
	};
};

struct capture {
	struct pcap *pcap;
	const char *name;
	const struct link_type *link;
	uint64_t start;  /* the time of the first record */
	uint64_t cut;    /* records */
	uint64_t others; /* records that are neither IP nor ARP */
	bool damaged;    /* reading ended in an error */
	struct link_frame frame;
	unsigned int split_at; /* where the next piece of `frame` starts, or 0 */
	struct record record;
};

/* "-" is stdin. Exits with a message on failure. */
void capture_open(struct capture *capture, const char *path);

/*
 * Returns the next IP or ARP record, valid until the next call, or NULL. A TCP segment that is
 * too long for an IP packet comes as several.
 */
const struct record *capture_next(struct capture *capture);

/* Warns of what was wrong with the file. Returns whether it was read to its end. */
bool capture_close(struct capture *capture);

static inline bool
record_is_ip(const struct record *record)
{
	return record->ether.ether_type != htons(ETHERTYPE_ARP);
}

#endif
