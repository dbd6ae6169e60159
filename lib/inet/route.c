/* SPDX-License-Identifier: BSD-3-Clause */
/* The next hop, the path MTU and the headers for each destination. */
#include <errno.h>

#include "inet/internal.h"

static const struct path *
lowered_path(const struct netif *netif, const struct host *host)
{
	const struct path *path =
		host != NULL && host->path != 0 ? &netif->tables->paths[host->path - 1] : NULL;

	return path != NULL && netif->now < path->expires ? path : NULL;
}

uint16_t
path_mtu(const struct netif *netif, const struct host *host, uint64_t *expires)
{
	const struct path *path = lowered_path(netif, host);

	if (path == NULL)
		return netif->conf.mtu;
	*expires = RTE_MIN(*expires, path->expires);
	return RTE_MAX(path->mtu, NETIF_MTU_MIN);
}

void
netif_lower_mtu(struct netif *netif, host_id dst, uint16_t mtu, uint64_t duration)
{
	struct netif_tables *tables = netif->tables;
	struct host *host = host_at(netif, dst);
	const struct path *known = lowered_path(netif, host);

	mtu = mtu == 0 ? NETIF_MTU_MIN : RTE_MAX(mtu, NETIF_MTU_MIN - 1);
	if (mtu >= (known != NULL ? known->mtu : netif->conf.mtu))
		return;
	if (host->path == 0) {
		const struct path *oldest = &tables->paths[tables->next_path++ % PATHS_KEPT];

		if (oldest->host != 0)
			host_at(netif, oldest->host)->path = 0;
		host_release(netif, oldest->host);
		host_at(netif, host_hold(netif, dst))->path = oldest - tables->paths + 1;
	}
	tables->paths[host->path - 1] = (struct path){dst, mtu, netif->now + duration};
	tables->paths_until = RTE_MAX(tables->paths_until, netif->now + duration);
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
	const struct path *path = lowered_path(netif, host_at(netif, host));
	bool must_fit = path == NULL || path->mtu >= NETIF_MTU_MIN;
	struct rte_ipv4_hdr ip = {
		.version_ihl = RTE_IPV4_VHL_DEF,
		.fragment_offset = must_fit ? RTE_BE16(RTE_IPV4_HDR_DF_FLAG) : 0,
		.time_to_live = IPV4_TTL,
		.src_addr = netif->conf.ip,
		.dst_addr = dst,
	};

	memcpy(route->header + l2_len, &ip, sizeof(ip));
	route->header_len = l2_len + sizeof(ip);
	route->local = is_local(netif, host);
	route->unresolved = false;
	route->packet_id = &host_at(netif, host)->packet_id;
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

void
routes_set(struct netif *netif, const struct route_table *routes, rte_be32_t gateway)
{
	struct netif_tables *tables = netif->tables;

	for (uint32_t i = 0; i < tables->routes.count; i++)
		host_release(netif, tables->routers[i]);
	host_release(netif, tables->gateway);
	tables->gateway = gateway != 0 ? host_get(netif, gateway) : 0;
	if (routes != NULL)
		tables->routes = *routes;
	else
		tables->routes.count = 0;
	for (uint32_t i = 0; i < tables->routes.count; i++) {
		const struct ip_address *via = &tables->routes.entries[i].via;

		tables->routers[i] = via->family == 4 ? host_get(netif, via->v4) : 0;
	}
}

host_id
route_neighbour(const struct netif *netif, host_id host)
{
	const struct netif_tables *tables = netif->tables;
	struct ip_address dst = ip_address_v4(host_address(netif, host));
	const struct route_entry *entry = route_table_find(&tables->routes, &dst);

	if (netif_on_link(netif, dst.v4) &&
	    (entry == NULL || entry->to.len <= netif->conf.prefix_len))
		return host;
	if (entry == NULL)
		return tables->gateway;
	return entry->via.family == 0 ? host : tables->routers[entry - tables->routes.entries];
}

bool
route_is_neighbour(const struct netif *netif, host_id host)
{
	const struct netif_tables *tables = netif->tables;
	bool found = host == tables->gateway || route_neighbour(netif, host) == host;

	for (uint32_t i = 0; !found && i < tables->routes.count; i++)
		found = host == tables->routers[i];
	return found;
}

/* Returns 0 if there is none. */
static host_id
next_hop(const struct netif *netif, host_id host)
{
	rte_be32_t dst = host_address(netif, host);

	if (arp_is_fixed(netif, host))
		return host;
	if (dst == 0 || netif->conf.ip == 0 || netif_is_martian(netif, dst))
		return 0;
	return route_neighbour(netif, host);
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
			netif->tables->count.no_route += hop == 0;
			route->epoch = 0;
			return error;
		}
	}
	route_fill(netif, dst, &mac, expires, route);
	return 0;
}

int
netif_route_once(struct netif *netif, host_id dst, struct route *route)
{
	int error = netif_route(netif, dst, route);

	if (error != -EAGAIN)
		return error;
	route_fill(netif, dst, &ether_broadcast, netif->now, route);
	route->unresolved = true;
	return 0;
}

/* Returns whether the frame has left the queue. */
static bool
resolve_frame(struct netif *netif, struct rte_mbuf *frame)
{
	struct rte_ether_hdr *ether = rte_pktmbuf_mtod(frame, struct rte_ether_hdr *);
	unsigned int l2_len = sizeof(*ether) + (netif->conf.vlan != 0 ? RTE_VLAN_HLEN : 0);
	const struct rte_ipv4_hdr *ip = rte_pktmbuf_mtod_offset(frame, void *, l2_len);
	host_id host = host_get(netif, ip->dst_addr);
	struct route route;
	int error = host != 0 ? netif_route(netif, host, &route) : -ENOBUFS;

	host_release(netif, host);
	if (error == -EAGAIN)
		return false;
	if (error != 0) {
		rte_pktmbuf_free(frame);
	} else if (netif->wire.count < FRAME_QUEUE_SIZE) {
		memcpy(ether, route.header, l2_len);
		netif->wire.frames[netif->wire.count++] = frame;
	} else {
		netif_wake(netif, netif->now + QUEUE_FULL_WAIT);
		return false;
	}
	return true;
}

void
route_resolve_frames(struct netif *netif)
{
	struct frame_queue *queue = &netif->unresolved;
	unsigned int kept = 0;

	for (unsigned int i = 0; i < queue->count; i++) {
		if (!resolve_frame(netif, queue->frames[i]))
			queue->frames[kept++] = queue->frames[i];
	}
	queue->count = kept;
}

void
netif_doubt(struct netif *netif, host_id dst)
{
	arp_doubt(netif, next_hop(netif, dst));
}
