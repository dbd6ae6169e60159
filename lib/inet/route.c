/* SPDX-License-Identifier: BSD-3-Clause */
/* The next hop, the path MTU and the headers for each destination. */
#include <errno.h>

#include "inet/doors.h"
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

	/* The link's own MTU may have shrunk since. */
	if (path == NULL || path->mtu >= netif->conf.mtu)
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

	if (host_is_ipv6(netif, dst))
		mtu = RTE_MAX(mtu, IPV6_MTU_MIN);
	else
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

bool
netif_is_local(const struct netif *netif, host_id host)
{
	bool ours = host_is_ipv6(netif, host) ? claim_of_ipv6(netif, host_ipv6(netif, host)) != NULL
					      : host_ipv4(netif, host) == netif->conf.ip;

	return ours && !neighbour_is_fixed(netif, host);
}

static void
write_ipv4(const struct netif *netif, host_id host, const struct rte_ether_addr *mac,
	   struct route *route)
{
	unsigned int l2_len = ether_write(netif, route->header, mac, RTE_ETHER_TYPE_IPV4);
	const struct path *path = lowered_path(netif, host_at(netif, host));
	bool must_fit = path == NULL || path->mtu >= NETIF_MTU_MIN;
	struct rte_ipv4_hdr ip = {
		.version_ihl = RTE_IPV4_VHL_DEF,
		.fragment_offset = must_fit ? RTE_BE16(RTE_IPV4_HDR_DF_FLAG) : 0,
		.time_to_live = IP_HOPS,
		.src_addr = netif->conf.ip,
		.dst_addr = host_ipv4(netif, host),
	};

	memcpy(route->header + l2_len, &ip, sizeof(ip));
	route->header_len = l2_len + sizeof(ip);
	route->ip_len = sizeof(ip);
	route->address_sum = checksum_fold(ipv4_address_sum(ip.src_addr, ip.dst_addr));
}

static void
write_ipv6(const struct netif *netif, const struct rte_ether_addr *mac, const uint8_t *src,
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
static struct rte_ether_addr
group_mac(const uint8_t *group)
{
	return (struct rte_ether_addr){{0x33, 0x33, group[12], group[13], group[14], group[15]}};
}

void
route_on_link(const struct netif *netif, const struct rte_ether_addr *mac, const uint8_t *src,
	      const uint8_t *dst, uint8_t hops, struct route *route)
{
	const struct rte_ether_addr to = mac != NULL ? *mac : group_mac(dst);

	*route = (struct route){.mtu = IPV6_MTU_MIN};
	write_ipv6(netif, &to, src, dst, hops, route);
}

static void
route_fill(struct netif *netif, host_id host, const struct rte_ether_addr *mac, uint64_t expires,
	   struct route *route)
{
	if (host_is_ipv6(netif, host))
		write_ipv6(netif, mac, claim_towards(netif, host_ipv6(netif, host))->address.bytes,
			   host_ipv6(netif, host), IP_HOPS, route);
	else
		write_ipv4(netif, host, mac, route);
	route->local = netif_is_local(netif, host);
	route->unresolved = false;
	route->offload =
		route->local || (netif->conf.tx_checksum && route_suits_offloads(netif, route));
	route->packet_id = host_is_ipv6(netif, host) ? NULL : &host_at(netif, host)->packet_id;
	route->mtu = path_mtu(netif, host_at(netif, host), &expires);
	route->epoch = netif->route_epoch;
	route->expires = expires;
}

void
route_back(struct netif *netif, const struct ip_packet *packet, struct route *route)
{
	const struct rte_ether_addr *mac = &packet->ether->src_addr;

	route_fill(netif, packet->host, mac, netif->now, route);
	if (packet->ipv6 && !ipv6_is_multicast(ipv6_dst(packet->ip)))
		write_ipv6(netif, mac, ipv6_dst(packet->ip), ipv6_src(packet->ip), IP_HOPS, route);
}

void
routes_set(struct netif *netif, const struct route_table *routes)
{
	struct netif_tables *tables = netif->tables;

	for (uint32_t i = 0; i < tables->routes.count; i++)
		host_release(netif, tables->routers[i]);
	host_release(netif, tables->gateway);
	host_release(netif, tables->gateway6);
	tables->gateway = netif->conf.gateway != 0 ? host_get(netif, netif->conf.gateway) : 0;
	tables->gateway6 = host_of(netif, &netif->conf.gateway6);
	if (routes != NULL)
		tables->routes = *routes;
	else
		tables->routes.count = 0;
	for (uint32_t i = 0; i < tables->routes.count; i++)
		tables->routers[i] = host_of(netif, &tables->routes.entries[i].via);
}

host_id
route_neighbour(const struct netif *netif, host_id host)
{
	const struct netif_tables *tables = netif->tables;
	const struct netif_conf *conf = &netif->conf;
	const struct ip_address dst = host_address(netif, host);
	const struct route_entry *entry = route_table_find(&tables->routes, &dst);
	const bool ipv6 = dst.family == 6;

	if (ipv6 && ipv6_is_link_local(dst.bytes))
		return host;
	if ((ipv6 ? ip_prefix_has(&conf->ip6, &dst) : netif_on_link(netif, dst.v4)) &&
	    (entry == NULL || entry->to.len <= (ipv6 ? conf->ip6.len : conf->prefix_len)))
		return host;
	if (entry == NULL)
		return ipv6 ? tables->gateway6 : tables->gateway;
	return entry->via.family == 0 ? host : tables->routers[entry - tables->routes.entries];
}

bool
route_is_neighbour(const struct netif *netif, host_id host)
{
	const struct netif_tables *tables = netif->tables;
	bool found = host == tables->gateway || host == tables->gateway6 ||
		     route_neighbour(netif, host) == host;

	for (uint32_t i = 0; !found && i < tables->routes.count; i++)
		found = host == tables->routers[i];
	return found;
}

/* Whether the host can exist, and the node has an address that it could answer. */
static bool
is_addressable(const struct netif *netif, host_id host)
{
	const struct ip_address *ours = &netif->conf.ip6.address;
	const struct ip_address dst = host_address(netif, host);

	if (dst.family == 4)
		return dst.v4 != 0 && netif->conf.ip != 0 && !netif_is_martian(netif, dst.v4);
	return ours->family != 0 && !ipv6_is_martian(dst.bytes) &&
	       (!ipv6_is_link_local(ours->bytes) || ipv6_is_link_local(dst.bytes));
}

/* Returns 0 if there is none. */
static host_id
next_hop(const struct netif *netif, host_id host)
{
	if (neighbour_is_fixed(netif, host))
		return host;
	return is_addressable(netif, host) ? route_neighbour(netif, host) : 0;
}

static bool
is_everybody(const struct netif *netif, host_id host)
{
	if (!host_is_ipv6(netif, host))
		return netif_is_broadcast(netif, host_ipv4(netif, host));
	return netif->conf.ip6.address.family != 0 &&
	       ipv6_equal(host_ipv6(netif, host), ipv6_all_nodes);
}

int
netif_route(struct netif *netif, host_id dst, struct route *route)
{
	struct rte_ether_addr mac = netif->conf.mac;
	uint64_t expires = NEVER;

	if (is_everybody(netif, dst)) {
		mac = host_is_ipv6(netif, dst) ? group_mac(ipv6_all_nodes) : ether_broadcast;
	} else if (netif->conf.datagrams && is_addressable(netif, dst) &&
		   !netif_is_local(netif, dst)) {
		mac = door_next_hop(netif, dst);
	} else if (!netif_is_local(netif, dst)) {
		host_id hop = next_hop(netif, dst);
		int error =
			hop == 0 ? -EHOSTUNREACH : neighbour_resolve(netif, hop, &mac, &expires);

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
	host_id host = ip->version_ihl >> 4 == IPVERSION
			       ? host_get(netif, ip->dst_addr)
			       : host_get_ipv6(netif, ipv6_dst((const void *)ip));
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
	neighbour_doubt(netif, next_hop(netif, dst));
}
