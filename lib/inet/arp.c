/* SPDX-License-Identifier: BSD-3-Clause */
/* ARP (RFC 826). */
#include <rte_arp.h>

#include "inet/internal.h"

static bool
arp_send(struct netif *netif, uint16_t opcode, rte_be32_t from, const struct rte_ether_addr *mac,
	 rte_be32_t ip)
{
	if (netif->wire.count == FRAME_QUEUE_SIZE)
		return false;

	struct rte_mbuf *frame = rte_pktmbuf_alloc(netif->conf.pool);

	if (frame == NULL)
		return false;

	uint8_t *bytes =
		(uint8_t *)rte_pktmbuf_append(frame, RTE_ETHER_MIN_LEN - RTE_ETHER_CRC_LEN);
	struct rte_arp_hdr arp = {
		.arp_hardware = RTE_BE16(RTE_ARP_HRD_ETHER),
		.arp_protocol = RTE_BE16(RTE_ETHER_TYPE_IPV4),
		.arp_hlen = RTE_ETHER_ADDR_LEN,
		.arp_plen = sizeof(ip),
		.arp_opcode = rte_cpu_to_be_16(opcode),
		.arp_data = {.arp_sha = netif->conf.mac, .arp_sip = from, .arp_tip = ip},
	};

	if (opcode == RTE_ARP_OP_REPLY)
		arp.arp_data.arp_tha = *mac;
	memset(bytes, 0, frame->data_len);
	memcpy(bytes + ether_write(netif, bytes, mac, RTE_ETHER_TYPE_ARP), &arp, sizeof(arp));
	netif->wire.frames[netif->wire.count++] = frame;
	return true;
}

bool
arp_ask(struct netif *netif, rte_be32_t from, const struct rte_ether_addr *mac, rte_be32_t ip)
{
	return arp_send(netif, RTE_ARP_OP_REQUEST, from, mac != NULL ? mac : &ether_broadcast, ip);
}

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
		if (arp_send(netif, RTE_ARP_OP_REPLY, netif->conf.ip, &mac, sender))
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
