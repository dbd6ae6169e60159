/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Sending packets of any length (RFC 791, 3.2 and RFC 8200, 4.5): our own, and the IPv4 ones of the
 * node's ethdev.
 */
#ifndef UMSG_INET_FRAGMENT_H
#define UMSG_INET_FRAGMENT_H

#include "inet/netif.h"

/* An IP payload to be sent, of any length. */
struct payload {
	/* Stores `len` bytes from `offset`, and returns their partial checksum. */
	uint32_t (*read)(const struct payload *payload, uint32_t offset, uint8_t *to, uint32_t len);
	const void *source;
	uint32_t source_offset;
	uint32_t len; /* with 0, `read` may be NULL */
	/* Bytes that come before those `len`; an even number. */
	const void *head;
	uint16_t head_len;
	/* Where the checksum of it all goes, or 0. The field starts as the pseudo-header's sum. */
	uint16_t checksum_offset;
};

/*
 * Sums bytes of a chain, and copies them unless `copy` is NULL. DPDK 22.11's rte_raw_cksum_mbuf()
 * is wrong after a segment of odd length.
 */
uint32_t chain_sum(const struct rte_mbuf *segment, uint32_t offset, uint8_t *copy, uint32_t len);

/* For a payload whose source is an mbuf, flat or chained. */
uint32_t payload_read_mbuf(const struct payload *payload, uint32_t offset, uint8_t *to,
			   uint32_t len);

/* Queues all the fragments that a payload needs, without DF, or returns false and queues none. */
bool ip_send(struct netif *netif, const struct route *route, uint8_t protocol,
	     const struct payload *payload);

#endif
