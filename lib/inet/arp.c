/* SPDX-License-Identifier: BSD-3-Clause */
#include "inet/arp.h"

#include <rte_arp.h>

#include "inet/headers.h"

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

bool
arp_answer(struct netif *netif, const struct rte_ether_addr *mac, rte_be32_t ip)
{
	return arp_send(netif, RTE_ARP_OP_REPLY, netif->conf.ip, mac, ip);
}
