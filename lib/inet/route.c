/* SPDX-License-Identifier: BSD-3-Clause */
/* Making routes from the next hop, its MAC and the path's MTU. */
#include "inet/route.h"

#include <errno.h>

#include "inet/doors.h"
#include "inet/headers.h"
#include "inet/mld.h"
#include "inet/neighbours.h"
#include "inet/next_hop.h"
#include "inet/paths.h"
#include "inet/state.h"

bool
netif_is_local(const struct netif *netif, host_id host)
{
	bool ours = host_is_ipv6(netif, host) ? claim_of_ipv6(netif, host_ipv6(netif, host)) != NULL
					      : host_ipv4(netif, host) == netif->conf.ip;

	return ours && !neighbour_is_fixed(netif, host);
}

static void
route_fill(struct netif *netif, host_id host, const struct rte_ether_addr *mac, uint64_t expires,
	   struct route *route)
{
	if (host_is_ipv6(netif, host))
		route_write_ipv6(netif, mac,
				 claim_towards(netif, host_ipv6(netif, host))->address.bytes,
				 host_ipv6(netif, host), IP_HOPS, route);
	else
		route_write_ipv4(netif, mac, host_ipv4(netif, host),
				 !path_needs_fragments(netif, host_at(netif, host)), route);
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
		route_write_ipv6(netif, mac, ipv6_dst(packet->ip), ipv6_src(packet->ip), IP_HOPS,
				 route);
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
		mac = host_is_ipv6(netif, dst) ? ipv6_group_mac(ipv6_all_nodes) : ether_broadcast;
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
