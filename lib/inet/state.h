/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The state behind netif.h. A module includes only those that come after it here:
 *
 *   the engine's calls    setup, input, steer, handover, udp, train, restore, attach
 *   receiving             frame, arp_input, nd_input, reassembly
 *   finding the way       route, neighbours, claim, next_hop
 *   the node's messages   arp, nd, mld, icmp
 *   parts                 fragment, paths, doors, headers
 */
#ifndef UMSG_INET_STATE_H
#define UMSG_INET_STATE_H

#include "inet/counters.h"
#include "inet/hosts.h"
#include "inet/ipv6.h"

/* How soon to look again when the frame queue is full. */
#define QUEUE_FULL_WAIT (10 * MICROSECOND)
#define PATHS_KEPT 4096

/* An MTU that has been lowered. */
struct path {
	host_id host;
	uint16_t mtu; /* just below NETIF_MTU_MIN for any of IPv4 that is less */
	uint64_t expires;
};

enum claim_kind {
	CLAIM_IPV4,
	CLAIM_IPV6,
	CLAIM_LINK_LOCAL, /* unless that is what CLAIM_IPV6 is */
	CLAIMS,
};

/* One of the node's addresses. */
struct claim {
	struct ip_address address; /* family 0: none */
	uint64_t due;
	uint64_t defend_after;
	uint8_t probes_left;
	bool held;
	bool optimistic; /* it was held before these probes, so it still receives (RFC 4429) */
};

struct netif_tables {
	struct {
		INET_COUNTERS(COUNTER_FIELD)
	} count;
	rte_be32_t netmask;
	rte_be32_t broadcast;       /* of the subnet */
	uint64_t unreachable_until; /* no neighbour is remembered as silent after this */
	uint64_t paths_until;       /* no lowered MTU lasts beyond this */
	uint64_t icmp_spent_until;  /* the allowance of errors is used up to this time */
	uint64_t randoms;
	uint64_t hash_key;    /* odd */
	uint32_t train_mbufs; /* no fewer than those of the trains in netif.wire */
	struct claim claims[CLAIMS];
	uint64_t mld_due;
	uint64_t mld_v1_until; /* a querier on the link knows only version 1 */
	struct neighbours *neighbours;
	struct reassembly *reassembly;
	host_id gateway, gateway6;
	host_id last_door; /* of the latest packet that had one */
	uint32_t next_path;
	struct path paths[PATHS_KEPT];
	struct route_table routes;
	host_id routers[ROUTES_MAX]; /* each route's `via` */
};

static inline enum netif_verdict
netif_take(struct rte_mbuf *frame)
{
	rte_pktmbuf_free(frame);
	return NETIF_TAKEN;
}

static inline enum netif_verdict
netif_drop(struct rte_mbuf *frame, uint64_t *reason)
{
	++*reason;
	return netif_take(frame);
}

static inline void
netif_wake(struct netif *netif, uint64_t due)
{
	netif->due = RTE_MIN(netif->due, due);
}

static inline void
netif_routes_changed(struct netif *netif)
{
	if (++netif->route_epoch == 0)
		netif->route_epoch = 1;
	if (netif->unresolved.count > 0)
		netif_wake(netif, netif->now);
}

static inline bool
netif_on_link(const struct netif *netif, rte_be32_t ip)
{
	return ((ip ^ netif->conf.ip) & netif->tables->netmask) == 0;
}

static inline bool
netif_is_broadcast(const struct netif *netif, rte_be32_t ip)
{
	return ip == RTE_IPV4_BROADCAST || ip == netif->tables->broadcast;
}

/* Whether no host on a wire can have this address. */
static inline bool
netif_is_martian(const struct netif *netif, rte_be32_t ip)
{
	uint8_t first = rte_be_to_cpu_32(ip) >> 24;

	return first >= 224 || first == IN_LOOPBACKNET || ip == netif->tables->broadcast;
}

/* NULL unless the address is the node's. */
static inline struct claim *
claim_of_ipv6(const struct netif *netif, const uint8_t *address)
{
	for (unsigned int kind = CLAIM_IPV6; kind < CLAIMS; kind++) {
		struct claim *claim = &netif->tables->claims[kind];

		if (claim->address.family == 6 && ipv6_equal(claim->address.bytes, address))
			return claim;
	}
	return NULL;
}

/* The address from which the node sends to an IPv6 one. Its groups are all the link's. */
static inline const struct claim *
claim_towards(const struct netif *netif, const uint8_t *dst)
{
	const struct claim *claims = netif->tables->claims;
	bool link = (ipv6_is_link_local(dst) || ipv6_is_multicast(dst)) &&
		    claims[CLAIM_LINK_LOCAL].address.family != 0;

	return &claims[link ? CLAIM_LINK_LOCAL : CLAIM_IPV6];
}

#endif
