/* SPDX-License-Identifier: BSD-3-Clause */
/* Writing Ethernet headers. */
#include "inet/internal.h"

const struct rte_ether_addr ether_broadcast = {{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}};

unsigned int
ether_write(const struct netif *netif, uint8_t *to, const struct rte_ether_addr *dst, uint16_t type)
{
	struct rte_ether_hdr *ether = (struct rte_ether_hdr *)to;
	struct rte_vlan_hdr *tag = (struct rte_vlan_hdr *)(ether + 1);

	ether->dst_addr = *dst;
	ether->src_addr = netif->conf.mac;
	if (netif->conf.vlan == 0) {
		ether->ether_type = rte_cpu_to_be_16(type);
		return sizeof(*ether);
	}
	ether->ether_type = RTE_BE16(RTE_ETHER_TYPE_VLAN);
	tag->vlan_tci = rte_cpu_to_be_16(netif->conf.vlan);
	tag->eth_proto = rte_cpu_to_be_16(type);
	return sizeof(*ether) + sizeof(*tag);
}
