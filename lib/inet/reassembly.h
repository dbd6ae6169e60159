/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Reassembly, without copying. A packet is a sorted list of disjoint pieces, each in the mbuf that
 * it came in. IPv4's overlaps are trimmed if their bytes agree. If not, the identification has been
 * used again or someone is lying, and the packet starts afresh from the newcomer. In IPv6, any
 * overlap but a repeat ends the packet (RFC 8200, 4.5).
 *
 * When the table is full, the packet that has gone longest without progress is dropped; but while
 * one source holds over a quarter of the table, the victim is one of its own.
 */
#ifndef UMSG_INET_REASSEMBLY_H
#define UMSG_INET_REASSEMBLY_H

#include "inet/state.h"

int reassembly_create(struct netif *netif);
void reassembly_destroy(struct reassembly *table);
void reassembly_tick(struct netif *netif);

/*
 * Takes a fragment with checked headers; `chain` is NULL for IPv4. Returns the whole packet's
 * frame, or NULL.
 */
struct rte_mbuf *reassembly_input(struct netif *netif, struct rte_mbuf *frame, unsigned int l2_len,
				  const struct ipv6_chain *chain);

#endif
