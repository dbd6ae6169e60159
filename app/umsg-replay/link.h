/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds the packet in a captured frame, behind whatever its link put before it. */
#ifndef UMSG_REPLAY_LINK_H
#define UMSG_REPLAY_LINK_H

#include <stdbool.h>
#include <stdint.h>

#include <net/ethernet.h>

#define VLAN_TAG_LEN 4
#define LINK_TYPES "Ethernet, Linux cooked, NFLOG, PPP, Cisco HDLC, raw IP or BSD loopback"

/* VLAN tags as they stand in a frame, each with its type first. */
struct tags {
	unsigned int len;
	uint8_t bytes[4 * VLAN_TAG_LEN];
};

struct link_frame {
	const uint8_t *bytes;
	unsigned int len;      /* captured */
	unsigned int wire_len; /* no less than `len` */
	uint16_t type;         /* an EtherType in host order, or one of Linux's ETH_P_ numbers */
	uint8_t src[ETHER_ADDR_LEN];
	uint8_t dst[ETHER_ADDR_LEN];
	struct tags tags;
};

/* Returns NULL for a DLT_ number that is not supported. */
const struct link_type *link_find(int dlt);

/*
 * Takes a frame that is zero but for its bytes and lengths, and narrows those to the packet.
 * Returns false if the headers are incomplete.
 */
bool link_strip(const struct link_type *link, struct link_frame *frame);

#endif
