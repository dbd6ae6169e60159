/* SPDX-License-Identifier: BSD-3-Clause */
#include "inet/headers.h"

#include "inet/ipv6.h"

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

void
route_write_ipv4(const struct netif *netif, const struct rte_ether_addr *mac, rte_be32_t dst,
		 bool must_fit, struct route *route)
{
	unsigned int l2_len = ether_write(netif, route->header, mac, RTE_ETHER_TYPE_IPV4);
	struct rte_ipv4_hdr ip = {
		.version_ihl = RTE_IPV4_VHL_DEF,
		.fragment_offset = must_fit ? RTE_BE16(RTE_IPV4_HDR_DF_FLAG) : 0,
		.time_to_live = IP_HOPS,
		.src_addr = netif->conf.ip,
		.dst_addr = dst,
	};

	memcpy(route->header + l2_len, &ip, sizeof(ip));
	route->header_len = l2_len + sizeof(ip);
	route->ip_len = sizeof(ip);
	route->address_sum = checksum_fold(ipv4_address_sum(ip.src_addr, ip.dst_addr));
}

void
route_write_ipv6(const struct netif *netif, const struct rte_ether_addr *mac, const uint8_t *src,
		 const uint8_t *dst, uint8_t hops, struct route *route)
{
	unsigned int l2_len = ether_write(netif, route->header, mac, RTE_ETHER_TYPE_IPV6);
	struct rte_ipv6_hdr ip = {.vtc_flow = RTE_BE32(IPV6_VERSION_BITS), .hop_limits = hops};

	memcpy(&ip.src_addr, src, IPV6_ADDRESS_LEN);
	memcpy(&ip.dst_addr, dst, IPV6_ADDRESS_LEN);
	memcpy(route->header + l2_len, &ip, sizeof(ip));
	route->header_len = l2_len + sizeof(ip);
	route->ip_len = sizeof(ip);
	route->address_sum = checksum_fold(ipv6_address_sum(&ip));
}

/* RFC 2464, 7 */
struct rte_ether_addr
ipv6_group_mac(const uint8_t *group)
{
	return (struct rte_ether_addr){{0x33, 0x33, group[12], group[13], group[14], group[15]}};
}

void
route_on_link(const struct netif *netif, const struct rte_ether_addr *mac, const uint8_t *src,
	      const uint8_t *dst, uint8_t hops, struct route *route)
{
	const struct rte_ether_addr to = mac != NULL ? *mac : ipv6_group_mac(dst);

	*route = (struct route){.mtu = IPV6_MTU_MIN};
	route_write_ipv6(netif, &to, src, dst, hops, route);
}
