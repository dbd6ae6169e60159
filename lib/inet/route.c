/* SPDX-License-Identifier: BSD-3-Clause */
/* The next hop, the path MTU and the headers for each destination. */
#include <errno.h>

#include "inet/internal.h"

#define PATH_LIFETIME (600 * SECOND) /* RFC 1191, 6.3 */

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

/* Returns the entry for `dst`, or else the one to replace. */
static struct path *
path_slot(struct netif *netif, rte_be32_t dst)
{
	struct path *set = netif->tables->paths[netif_hash(netif, dst) % PATH_SETS];
	struct path *oldest = set;

	for (struct path *path = set; path < set + PATH_WAYS; path++) {
		if (path->dst == dst)
			return path;
		if (path->expires < oldest->expires)
			oldest = path;
	}
	return oldest;
}

uint16_t
path_mtu(struct netif *netif, rte_be32_t dst, uint64_t *expires)
{
	if (netif->now >= netif->tables->paths_until)
		return netif->conf.mtu;

	const struct path *path = path_slot(netif, dst);

	if (path->dst != dst || netif->now >= path->expires)
		return netif->conf.mtu;
	*expires = RTE_MIN(*expires, path->expires);
	return RTE_MIN(path->mtu, netif->conf.mtu);
}

void
netif_lower_mtu(struct netif *netif, rte_be32_t dst, uint16_t mtu)
{
	struct netif_tables *tables = netif->tables;
	uint64_t expires = NEVER;

	mtu = RTE_MAX(mtu, NETIF_MTU_MIN);
	if (mtu >= path_mtu(netif, dst, &expires))
		return;
	tables->paths_until = netif->now + PATH_LIFETIME;
	*path_slot(netif, dst) = (struct path){dst, mtu, tables->paths_until};
	tables->count.path_mtus_lowered++;
	netif_routes_changed(netif);
}

/* In a replay, what the host says to itself is already in the capture. */
static bool
is_local(const struct netif *netif, rte_be32_t dst)
{
	return dst == netif->conf.ip && !netif->conf.replay;
}

static void
route_fill(struct netif *netif, rte_be32_t dst, const struct rte_ether_addr *mac, uint64_t expires,
	   struct route *route)
{
	unsigned int l2_len = ether_write(netif, route->header, mac, RTE_ETHER_TYPE_IPV4);
	struct rte_ipv4_hdr ip = {
		.version_ihl = RTE_IPV4_VHL_DEF,
		.fragment_offset = RTE_BE16(RTE_IPV4_HDR_DF_FLAG),
		.time_to_live = IPV4_TTL,
		.src_addr = netif->conf.ip,
		.dst_addr = dst,
	};

	memcpy(route->header + l2_len, &ip, sizeof(ip));
	route->header_len = l2_len + sizeof(ip);
	route->local = is_local(netif, dst);
	route->offload = route->local || netif->conf.tx_checksum;
	route->mtu = path_mtu(netif, dst, &expires);
	route->address_sum = checksum_fold(checksum_fold(netif->conf.ip) + checksum_fold(dst));
	route->epoch = netif->route_epoch;
	route->expires = expires;
}

void
route_back(struct netif *netif, const struct ipv4_packet *packet, struct route *route)
{
	route_fill(netif, packet->src, &packet->ether->src_addr, netif->now, route);
}

/* Returns 0 if there is none. */
static rte_be32_t
next_hop(const struct netif *netif, rte_be32_t dst)
{
	if (netif->conf.replay)
		return dst;
	if (dst == 0 || netif_is_martian(netif, dst))
		return 0;
	return netif_on_link(netif, dst) ? dst : netif->conf.gateway;
}

int
netif_route(struct netif *netif, rte_be32_t dst, struct route *route)
{
	struct rte_ether_addr mac = netif->conf.mac;
	uint64_t expires = NEVER;

	if (netif_is_broadcast(netif, dst)) {
		mac = ether_broadcast;
	} else if (!is_local(netif, dst)) {
		rte_be32_t hop = next_hop(netif, dst);
		int error = hop == 0 ? -EHOSTUNREACH : arp_resolve(netif, hop, &mac, &expires);

		if (error != 0) {
			route->epoch = 0;
			return error;
		}
	}
	route_fill(netif, dst, &mac, expires, route);
	return 0;
}

void
netif_doubt(struct netif *netif, rte_be32_t dst)
{
	if (!netif->conf.replay)
		arp_doubt(netif, next_hop(netif, dst));
}
