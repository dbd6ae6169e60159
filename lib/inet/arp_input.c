/* SPDX-License-Identifier: BSD-3-Clause */
#include "inet/arp_input.h"

#include <rte_arp.h>

#include "inet/arp.h"
#include "inet/claim.h"
#include "inet/neighbours.h"

static bool
is_ipv4_over_ethernet(const struct rte_arp_hdr *arp)
{
	return arp->arp_hardware == RTE_BE16(RTE_ARP_HRD_ETHER) &&
	       arp->arp_protocol == RTE_BE16(RTE_ETHER_TYPE_IPV4) &&
	       arp->arp_hlen == RTE_ETHER_ADDR_LEN && arp->arp_plen == sizeof(rte_be32_t);
}

/* Returns whether the packet was this node's business alone. */
static bool
arp_handle(struct netif *netif, const struct rte_arp_hdr *arp)
{
	struct netif_tables *tables = netif->tables;
	struct claim *claim = &tables->claims[CLAIM_IPV4];
	struct rte_ether_addr mac = arp->arp_data.arp_sha;
	rte_be32_t sender = arp->arp_data.arp_sip;
	bool for_us = arp->arp_data.arp_tip == netif->conf.ip;
	bool asks_us = for_us && arp->arp_opcode == RTE_BE16(RTE_ARP_OP_REQUEST);

	/* A multicast MAC is how some clusters share an address. */
	if (!is_ipv4_over_ethernet(arp) || rte_is_broadcast_ether_addr(&mac) || netif->conf.ip == 0)
		return false;
	if (sender == netif->conf.ip && netif->conf.guest)
		return false;
	if ((sender == netif->conf.ip || (asks_us && sender == 0 && !claim->held)) &&
	    !rte_is_same_ether_addr(&mac, &netif->conf.mac))
		claim_contested(netif, claim);
	if (sender == netif->conf.ip) {
		tables->count.drop_own_address += netif->conf.index == 0;
		return true;
	}

	host_id host = host_get(netif, sender);
	bool answers_us = neighbour_told(netif, host, &mac, asks_us) && for_us;

	host_release(netif, host);
	if (netif->conf.guest)
		return false;
	if (asks_us && netif->conf.index == 0 && claim->held) {
		if (arp_answer(netif, &mac, sender))
			tables->count.arp_replies_sent++;
		else
			tables->count.drop_no_buffer++;
	}
	return asks_us || answers_us;
}

enum netif_verdict
arp_input(struct netif *netif, struct rte_mbuf *frame, unsigned int l2_len)
{
	if (frame->data_len < l2_len + sizeof(struct rte_arp_hdr))
		return netif_drop(frame, &netif->tables->count.drop_truncated);

	bool ours = arp_handle(netif, rte_pktmbuf_mtod_offset(frame, struct rte_arp_hdr *, l2_len));

	return neighbour_verdict(netif, frame, ours);
}
