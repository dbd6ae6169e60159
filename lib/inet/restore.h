/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Undoing a port's offloads, for readers that expect frames as they are on a wire: the node's
 * ethdev, and captures.
 */
#ifndef UMSG_INET_RESTORE_H
#define UMSG_INET_RESTORE_H

#include "inet/netif.h"

/* Whether a received frame may be coalesced, or intact without a right checksum in it. */
static inline bool
frame_needs_restoring(bool port_coalesces, const struct rte_mbuf *frame)
{
	uint64_t verdict = frame->ol_flags & RTE_MBUF_F_RX_L4_CKSUM_MASK;

	return verdict == RTE_MBUF_F_RX_L4_CKSUM_NONE ||
	       (verdict == RTE_MBUF_F_RX_L4_CKSUM_GOOD && port_coalesces);
}

/* Writes the IP checksum, and that of TCP or UDP, into a flat copy of a whole frame. */
void frame_finish_checksums(const struct rte_mbuf *frame, uint8_t *copy);

/*
 * Offers `take` the frames that a received one stands for. If it refuses the first, this returns
 * false and the frame is still the caller's.
 */
bool netif_restore(struct netif *netif, struct rte_mbuf *frame,
		   bool (*take)(void *arg, struct rte_mbuf *frame), void *arg);

#endif
