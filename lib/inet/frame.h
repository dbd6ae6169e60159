/* SPDX-License-Identifier: BSD-3-Clause */
/* The first look at a received frame, which input and steering share. */
#ifndef UMSG_INET_FRAME_H
#define UMSG_INET_FRAME_H

#include "inet/ipv4.h"
#include "inet/mld.h"
#include "inet/state.h"

#define VLAN_ID_MASK 0x0fff

/* Returns the frame's type, or 0 if it is not on the node's VLAN. */
static inline rte_be16_t
ether_parse(const struct netif *netif, const struct rte_mbuf *frame, unsigned int *l2_len)
{
	const struct rte_ether_hdr *ether = rte_pktmbuf_mtod(frame, const struct rte_ether_hdr *);
	const struct rte_vlan_hdr *tag = (const struct rte_vlan_hdr *)(ether + 1);
	rte_be16_t type = ether->ether_type;
	uint16_t tci = 0;

	*l2_len = sizeof(*ether);
	if (unlikely(frame->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED)) {
		tci = frame->vlan_tci;
	} else if (unlikely(type == RTE_BE16(RTE_ETHER_TYPE_VLAN))) {
		tci = rte_be_to_cpu_16(tag->vlan_tci);
		type = tag->eth_proto;
		*l2_len += sizeof(*tag);
	}
	return (tci & VLAN_ID_MASK) == netif->conf.vlan ? type : 0;
}

static inline bool
is_our_mac(const struct netif *netif, const struct rte_ether_addr *mac)
{
	return memcmp(mac, &netif->conf.mac, sizeof(*mac)) == 0 || rte_is_multicast_ether_addr(mac);
}

/* Whether a frame has a whole IPv6 header, to one of the node's addresses or groups. */
static inline bool
ipv6_is_for_node(const struct netif *netif, const struct rte_mbuf *frame, unsigned int l2_len)
{
	const struct rte_ether_hdr *ether = rte_pktmbuf_mtod(frame, const struct rte_ether_hdr *);
	const uint8_t *dst = ipv6_dst(rte_pktmbuf_mtod_offset(frame, void *, l2_len));

	return frame->data_len >= l2_len + IPV6_HEADER_LEN && is_our_mac(netif, &ether->dst_addr) &&
	       (claim_of_ipv6(netif, dst) != NULL || mld_is_member(netif, dst));
}

#endif
