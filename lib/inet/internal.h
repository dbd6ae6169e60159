/* SPDX-License-Identifier: BSD-3-Clause */
/* What the files behind netif.h share. */
#ifndef UMSG_INET_INTERNAL_H
#define UMSG_INET_INTERNAL_H

#include <netinet/ip_icmp.h>

#include "inet/hosts.h"
#include "inet/ipv6.h"

#define IPV4_FRAGMENT_BITS (RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK)
#define IPV4_HEADER_MAX 60
/* How soon to look again when the frame queue is full. */
#define QUEUE_FULL_WAIT (10 * MICROSECOND)
#define PATHS_KEPT 4096

#define INET_COUNTERS(X)                                                                           \
	X(arp_requests_sent)                                                                       \
	X(arp_replies_sent)                                                                        \
	X(arp_failures)                                                                            \
	X(no_route)                                                                                \
	X(arp_evictions)                                                                           \
	X(nd_solicitations_sent)                                                                   \
	X(nd_advertisements_sent)                                                                  \
	X(nd_failures)                                                                             \
	X(nd_evictions)                                                                            \
	X(mld_reports_sent)                                                                        \
	X(wrong_vlan)                                                                              \
	X(address_conflicts)                                                                       \
	X(mac_changes)                                                                             \
	X(echoes_answered)                                                                         \
	X(icmp_errors_sent)                                                                        \
	X(icmp_errors_received)                                                                    \
	X(rejected_by_router)                                                                      \
	X(icmp_errors_withheld)                                                                    \
	X(path_mtus_lowered)                                                                       \
	X(frames_attached)                                                                         \
	X(trains_offloaded)                                                                        \
	X(frames_coalesced)                                                                        \
	X(packets_fragmented)                                                                      \
	X(fragments_sent)                                                                          \
	X(fragments_received)                                                                      \
	X(packets_reassembled)                                                                     \
	X(drop_malformed)                                                                          \
	X(drop_truncated)                                                                          \
	X(drop_ip_checksum)                                                                        \
	X(drop_icmp_checksum)                                                                      \
	X(drop_own_address)                                                                        \
	X(drop_bad_source)                                                                         \
	X(drop_wrong_scope)                                                                        \
	X(drop_address_unclaimed)                                                                  \
	X(drop_extension_header)                                                                   \
	X(drop_no_buffer)                                                                          \
	X(drop_hosts_full)                                                                         \
	X(drop_too_big)                                                                            \
	X(drop_fragment_duplicate)                                                                 \
	X(drop_fragment_conflict)                                                                  \
	X(drop_fragment_expired)                                                                   \
	X(drop_fragment_evicted)                                                                   \
	X(drop_fragment_limit)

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

static inline bool
ipv4_lengths_valid(const struct rte_ipv4_hdr *ip)
{
	return ip->version_ihl >> 4 == IPVERSION && ip->version_ihl >= RTE_IPV4_VHL_DEF &&
	       rte_be_to_cpu_16(ip->total_length) >= rte_ipv4_hdr_len(ip);
}

static inline bool
ipv4_congested(const struct rte_ipv4_hdr *ip)
{
	return (ip->type_of_service & RTE_IPV4_HDR_ECN_MASK) == RTE_IPV4_HDR_ECN_CE;
}

static inline void
ipv4_set_checksum(struct rte_ipv4_hdr *ip)
{
	ip->hdr_checksum = 0;
	ip->hdr_checksum = ~checksum_add(ip, rte_ipv4_hdr_len(ip));
}

/* ether.c */

extern const struct rte_ether_addr ether_broadcast;

/* Writes an Ethernet header, tagged if the node has a VLAN, and returns its length. */
unsigned int ether_write(const struct netif *netif, uint8_t *to, const struct rte_ether_addr *dst,
			 uint16_t type);

/* arp.c */

/* Asks at a MAC, or with NULL everybody, who has `ip`. Returns false if there is no room. */
bool arp_ask(struct netif *netif, rte_be32_t from, const struct rte_ether_addr *mac, rte_be32_t ip);
enum netif_verdict arp_input(struct netif *netif, struct rte_mbuf *frame, unsigned int l2_len);

/* nd.c */

/* As arp_ask(). `from` is NULL for duplicate address detection. */
bool nd_ask(struct netif *netif, const uint8_t *from, const struct rte_ether_addr *mac,
	    const uint8_t *target);
/* Tells all nodes where one of this node's addresses is. */
void nd_announce(struct netif *netif, const uint8_t *address);
enum netif_verdict nd_input(struct netif *netif, struct rte_mbuf *frame,
			    const struct ipv6_chain *chain, const struct ip_packet *packet);

static inline bool
nd_takes(int icmp_type)
{
	return icmp_type == ND_NEIGHBOR_SOLICIT || icmp_type == ND_NEIGHBOR_ADVERT;
}

/* mld.c */

extern const uint8_t ipv6_all_nodes[IPV6_ADDRESS_LEN];

struct ip_address mld_solicited_group(const uint8_t *address);
bool mld_is_member(const struct netif *netif, const uint8_t *group);
/* Tells switches and routers that the node has joined its groups. */
void mld_join(struct netif *netif);
void mld_tick(struct netif *netif);
enum netif_verdict mld_input(struct netif *netif, struct rte_mbuf *frame,
			     const struct ipv6_chain *chain, const struct ip_packet *packet);

/* claim.c */

/*
 * Probes for the addresses in netif.conf if conf.probe is set, and announces them: all if `anew`,
 * else those that have changed.
 */
void claims_begin(struct netif *netif, bool anew);
void claims_announce(struct netif *netif);
void claims_tick(struct netif *netif);
/* Another host has the address, or is asking for it as this node is. */
void claim_contested(struct netif *netif, struct claim *claim);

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

/* route.c */

/* Replaces the routes, which may be NULL, and takes the gateways from netif.conf. */
void routes_set(struct netif *netif, const struct route_table *routes);

/* A route for the link's own messages. With `mac` NULL, `dst` is a group. */
void route_on_link(const struct netif *netif, const struct rte_ether_addr *mac, const uint8_t *src,
		   const uint8_t *dst, uint8_t hops, struct route *route);

/* The neighbour through which a host is reached, which may be itself; or 0. */
host_id route_neighbour(const struct netif *netif, host_id host);

/* Whether the node may have to send to this host's own MAC. */
bool route_is_neighbour(const struct netif *netif, host_id host);

/* `host` may be NULL. Lowers `*expires` to when the answer will change. */
uint16_t path_mtu(const struct netif *netif, const struct host *host, uint64_t *expires);

/* Sends or drops the frames in netif.unresolved whose neighbour has answered or been given up. */
void route_resolve_frames(struct netif *netif);

/* neighbours.c */

int neighbours_create(struct netif *netif);
void neighbours_destroy(struct neighbours *table);
void neighbours_tick(struct netif *netif);

/* Returns 0, with when to call again in `*expires`; or -EAGAIN or -EHOSTUNREACH. */
int neighbour_resolve(struct netif *netif, host_id host, struct rte_ether_addr *mac,
		      uint64_t *expires);
void neighbour_doubt(struct netif *netif, host_id host);
bool neighbour_is_fixed(const struct netif *netif, host_id host);

struct known_mac {
	host_id host;
	struct rte_ether_addr mac;
	uint64_t since;
};

/* For a handover. The first gives the next from `*position`, which starts at 0, or false. */
bool neighbours_next_known(const struct netif *netif, uint32_t *position, struct known_mac *known);
void neighbour_restore(struct netif *netif, const struct known_mac *known);

/* NULL unless it is known. `host` may be 0, here and in the next. */
const struct rte_ether_addr *neighbour_mac(const struct netif *netif, host_id host);

/*
 * A host has told its MAC. One that is not in the table is added only if it `asks` for this node,
 * and so is about to send something that needs an answer. Returns whether it was being asked.
 */
bool neighbour_told(struct netif *netif, host_id host, const struct rte_ether_addr *mac, bool asks);

/* An IP packet came from the host, through `mac`. */
void neighbour_heard(struct netif *netif, host_id host, const struct rte_ether_addr *mac);

/* Every engine sees a neighbour's message, and the node's ethdev should see it once. */
static inline enum netif_verdict
neighbour_verdict(const struct netif *netif, struct rte_mbuf *frame, bool ours_alone)
{
	return !ours_alone && netif->conf.index == 0 ? NETIF_FOREIGN : netif_take(frame);
}

static inline uint32_t
mac_end(const struct rte_ether_addr *mac)
{
	uint32_t end;

	memcpy(&end, mac->addr_bytes + 2, sizeof(end));
	return end;
}

/* icmp.c */

static inline uint8_t
icmp_protocol(bool ipv6)
{
	return ipv6 ? IPPROTO_ICMPV6 : IPPROTO_ICMP;
}

static inline bool
icmp_is_error(bool ipv6, int type)
{
	return ipv6 ? type >= ICMP6_DST_UNREACH && type <= ICMP6_PARAM_PROB
		    : type == ICMP_DEST_UNREACH || type == ICMP_TIME_EXCEEDED;
}

enum netif_verdict icmp_input(struct netif *netif, struct rte_mbuf *frame,
			      struct ip_packet *packet);
bool icmp_intact(const struct netif *netif, const struct rte_mbuf *frame,
		 const struct ip_packet *packet);

/* What the checksum field of a message of `len` bytes holds before the message is summed. */
uint16_t icmp_pseudo_sum(const struct route *route, uint16_t len);

/* Sends an error about a packet that has a checked IPv6 header, unless the rules forbid it. */
void icmp_complain_ipv6(struct netif *netif, const struct rte_mbuf *frame,
			const struct rte_ipv6_hdr *ip, uint8_t type, uint8_t code,
			uint32_t pointer);

/* reassembly.c */

int reassembly_create(struct netif *netif);
void reassembly_destroy(struct reassembly *table);
void reassembly_tick(struct netif *netif);

/*
 * Takes a fragment with checked headers; `chain` is NULL for IPv4. Returns the whole packet's
 * frame, or NULL.
 */
struct rte_mbuf *reassembly_input(struct netif *netif, struct rte_mbuf *frame, unsigned int l2_len,
				  const struct ipv6_chain *chain);

/* fragment.c */

/* An IP payload to be sent, of any length. */
struct payload {
	/* Stores `len` bytes from `offset`, and returns their partial checksum. */
	uint32_t (*read)(const struct payload *payload, uint32_t offset, uint8_t *to, uint32_t len);
	const void *source;
	uint32_t source_offset;
	uint32_t len; /* with 0, `read` may be NULL */
	/* Bytes that come before those `len`; an even number. */
	const void *head;
	uint16_t head_len;
	/* Where the checksum of it all goes, or 0. The field starts as the pseudo-header's sum. */
	uint16_t checksum_offset;
};

/*
 * Sums bytes of a chain, and copies them unless `copy` is NULL. DPDK 22.11's rte_raw_cksum_mbuf()
 * is wrong after a segment of odd length.
 */
uint32_t chain_sum(const struct rte_mbuf *segment, uint32_t offset, uint8_t *copy, uint32_t len);

/* For a payload whose source is an mbuf, flat or chained. */
uint32_t payload_read_mbuf(const struct payload *payload, uint32_t offset, uint8_t *to,
			   uint32_t len);

/* Queues all the fragments that a payload needs, without DF, or returns false and queues none. */
bool ip_send(struct netif *netif, const struct route *route, uint8_t protocol,
	     const struct payload *payload);

#endif
