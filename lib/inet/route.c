/* SPDX-License-Identifier: BSD-3-Clause */
/* The next hop, the path MTU and the headers for each destination. */
#include <errno.h>

#include "inet/internal.h"

#define PATH_LIFETIME (600 * SECOND) /* RFC 1191, 6.3 */

uint16_t
path_mtu(const struct netif *netif, const struct host *host, uint64_t *expires)
{
	if (host == NULL || netif->now >= host->path_expires)
		return netif->conf.mtu;
	*expires = RTE_MIN(*expires, host->path_expires);
	return RTE_MIN(host->path_mtu, netif->conf.mtu);
}

void
netif_lower_mtu(struct netif *netif, host_id dst, uint16_t mtu)
{
	struct netif_tables *tables = netif->tables;
	struct host *host = host_at(netif, dst);
	uint64_t expires = NEVER;

	mtu = RTE_MAX(mtu, NETIF_MTU_MIN);
	if (mtu >= path_mtu(netif, host, &expires))
		return;
	host->path_mtu = mtu;
	host->path_expires = tables->paths_until = netif->now + PATH_LIFETIME;

	host_id *kept = &tables->paths[tables->next_path++ % PATHS_KEPT];

	host_release(netif, *kept);
	*kept = host_hold(netif, dst);
	tables->count.path_mtus_lowered++;
	netif_routes_changed(netif);
}

static bool
is_local(const struct netif *netif, host_id host)
{
	return host_address(netif, host) == netif->conf.ip && !arp_is_fixed(netif, host);
}

static void
route_fill(struct netif *netif, host_id host, const struct rte_ether_addr *mac, uint64_t expires,
	   struct route *route)
{
	unsigned int l2_len = ether_write(netif, route->header, mac, RTE_ETHER_TYPE_IPV4);
	rte_be32_t dst = host_address(netif, host);
	struct rte_ipv4_hdr ip = {
		.version_ihl = RTE_IPV4_VHL_DEF,
		.fragment_offset = RTE_BE16(RTE_IPV4_HDR_DF_FLAG),
		.time_to_live = IPV4_TTL,
		.src_addr = netif->conf.ip,
		.dst_addr = dst,
	};

	memcpy(route->header + l2_len, &ip, sizeof(ip));
	route->header_len = l2_len + sizeof(ip);
	route->local = is_local(netif, host);
	route->offload = route->local || netif->conf.tx_checksum;
	route->mtu = path_mtu(netif, host_at(netif, host), &expires);
	route->address_sum = checksum_fold(checksum_fold(netif->conf.ip) + checksum_fold(dst));
	route->epoch = netif->route_epoch;
	route->expires = expires;
}

void
route_back(struct netif *netif, const struct ipv4_packet *packet, struct route *route)
{
	route_fill(netif, packet->host, &packet->ether->src_addr, netif->now, route);
}

/* Returns 0 if there is none. */
static host_id
next_hop(const struct netif *netif, host_id host)
{
	rte_be32_t dst = host_address(netif, host);

	if (arp_is_fixed(netif, host))
		return host;
	if (dst == 0 || netif_is_martian(netif, dst))
		return 0;
	return netif_on_link(netif, dst) ? host : netif->tables->gateway;
}

int
netif_route(struct netif *netif, host_id dst, struct route *route)
{
	struct rte_ether_addr mac = netif->conf.mac;
	uint64_t expires = NEVER;

	if (netif_is_broadcast(netif, host_address(netif, dst))) {
		mac = ether_broadcast;
	} else if (!is_local(netif, dst)) {
		host_id hop = next_hop(netif, dst);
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
netif_doubt(struct netif *netif, host_id dst)
{
	arp_doubt(netif, next_hop(netif, dst));
}
