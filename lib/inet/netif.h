/* SPDX-License-Identifier: BSD-3-Clause */
/* One engine's network interface: everything between Ethernet frames and IP packets. */
#ifndef UMSG_INET_NETIF_H
#define UMSG_INET_NETIF_H

#include <stdbool.h>

#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_mbuf.h>

#include "base/clock.h"
#include "base/counters.h"
#include "base/table.h"
#include "inet/routes.h"
#include "inet/train_limits.h"
#include "proto/socket.h"

#define FRAME_QUEUE_SIZE 256
/* An IPv4 path that is narrower still gets packets of this length, for routers to fragment. */
#define NETIF_MTU_MIN 552
#define PATH_MTU_KEPT (600 * SECOND) /* RFC 1191, 6.3 */
/* Most mbufs that reassembly holds, for whoever sizes the pool. */
#define NETIF_HELD_MAX 2048
/* Hosts enough for the neighbours, the paths, the ports and the protocols' default limits. */
#define NETIF_HOSTS (1u << 21)
/* The `port` of an mbuf from netif.loop. No other may have a source that is not on the wire. */
#define NETIF_LOOP_PORT (RTE_MBUF_PORT_INVALID - 1)

struct frame_queue {
	unsigned int count;
	struct rte_mbuf *frames[FRAME_QUEUE_SIZE];
};

struct netif_conf {
	struct rte_mempool *pool; /* each mbuf holds a whole frame of the MTU */
	uint64_t seed[2];         /* secret, and new at every start */
	struct rte_ether_addr mac;
	uint32_t hosts;       /* 0: NETIF_HOSTS */
	rte_be32_t ip;        /* 0: none yet, so nobody can be reached */
	rte_be32_t gateway;   /* 0: none */
	struct ip_prefix ip6; /* family 0: none, and no link-local address either */
	struct ip_address gateway6;
	const struct route_table *routes; /* besides the subnet and the gateway; copied, or NULL */
	uint8_t prefix_len;
	uint8_t short_dscp; /* of the native protocol's short messages and acknowledgements */
	uint16_t mtu;
	uint16_t vlan;    /* 0: untagged */
	uint16_t index;   /* of this engine; engine 0 answers neighbours */
	uint16_t engines; /* on this node; 0 means 1 */
	/* Bytes from which the port is better given external mbufs; 0: never. */
	uint16_t attach_min;
	struct train_limits tcp_trains;
	bool coalesces;      /* the port may join TCP segments into one long frame */
	bool back_to_back;   /* the wire is memory shared with one other host: it has no switch */
	bool probe;          /* asks whether another host has the address, before it uses it */
	bool guest;          /* the kernel has the address too, and answers its ARP and pings */
	bool tx_checksum;    /* the port finishes IPv4, UDP and TCP checksums */
	bool datagrams;      /* the port is a UDP socket: see datagrams.h. It needs `guest` */
	uint32_t grant_max;  /* bytes that can wait at the port; 0: enough */
	bool skip_checksums; /* take every received checksum as good */
	/* The port neither segments IPv6 nor finishes its checksums. */
	bool offloads_only_ipv4;
	/* For the native protocol: */
	const struct seal *seal; /* NULL: the node has no key */
	bool fixed_source_port;  /* it sends only from NATIVE_UDP_PORT, so not in version 1 */
	bool spreads_by_port;    /* a packet's UDP ports decide whether it comes to this engine */
	bool only_version_1;     /* to stand in for a node of release 0.1.0 */
};

struct netif {
	uint64_t now;
	uint64_t due;         /* when netif_tick() is next needed */
	uint32_t route_epoch; /* never 0; changes when any cached route may be wrong */
	host_id last_host;    /* of the latest packet */
	/* Short messages are arriving among bulk: till then, give a step few frames. */
	uint64_t small_bursts_until;
	struct table hosts;
	struct slab ipv6_hosts; /* the addresses of those that are IPv6 */
	uint32_t hosts_named;   /* ever */
	/* Since when the port has been asked to let go of sent frames. Its driver clears this. */
	uint64_t recall_since;
	uint64_t doors; /* a bit for each that a peer has ever asked at */
	bool link_down;
	bool astray; /* with spreads_by_port: the frames being taken came to another engine */
	uint16_t packet_id_step; /* keeps each engine to identifications of its own */
	struct netif_conf conf;
	struct frame_queue wire;       /* for the port */
	struct frame_queue loop;       /* for this node */
	struct frame_queue unresolved; /* waiting for a neighbour's MAC */
	struct counters counters;
	struct netif_tables *tables;
};

/* A received UDP or TCP packet, or the one that an ICMP error quotes. It lasts for one call. */
struct ip_packet {
	const struct rte_ether_hdr *ether; /* these two stay in the frame, chained or not */
	const void *ip;
	const uint8_t *l4;
	/* Only of TCP: the frame, if the port has joined it. The bytes may go on in its chain. */
	const struct rte_mbuf *coalesced;
	uint32_t l4_len;
	uint32_t address_sum; /* of the two IP addresses, in 32 bits with the carries added */
	host_id host;         /* at the other end; hold it to keep it past the next packet */
	uint8_t protocol;
	bool ipv6;
	bool congested;   /* ECN says Congestion Experienced */
	bool verified;    /* the transport checksum needs no checking */
	bool reassembled; /* just now, so it may be another engine's */
	/* Of an ICMP error, which quotes at least 8 bytes at `l4`: */
	int error;    /* -ECONNREFUSED, -EHOSTUNREACH, or -EMSGSIZE with `mtu` */
	uint16_t mtu; /* 0 from routers older than RFC 1191 */
};

enum netif_verdict {
	NETIF_TAKEN,      /* answered, dropped or held; the mbuf is no longer the caller's */
	NETIF_PACKET,     /* `packet` is UDP or TCP for this node */
	NETIF_ICMP_ERROR, /* `packet` is the start of one that this node sent */
	NETIF_FOREIGN,    /* not for us, or not only: for the node's ethdev */
};

/* How to reach one address, with its headers built. All zeros is a stale route. */
struct route {
	uint8_t header[RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN + sizeof(struct rte_ipv6_hdr)];
	uint8_t header_len;
	uint8_t ip_len;  /* the part of it that is IP's */
	bool local;      /* to this node, through netif.loop */
	bool unresolved; /* through netif.unresolved */
	bool offload;    /* the transport checksum need not be computed */
	uint16_t mtu;
	uint32_t address_sum; /* partial checksum of the two IP addresses */
	uint32_t epoch;
	uint16_t *packet_id; /* the host's, so a route is used only while its host is held */
	uint64_t expires;
};

/* Returns 0 or -ENOMEM. */
int netif_init(struct netif *netif, const struct netif_conf *conf, uint64_t now);
void netif_free(struct netif *netif);
void netif_set_mac(struct netif *netif, const struct rte_ether_addr *mac);

/*
 * Takes the addresses, prefixes, gateways, routes, guest and mtu from `conf`, between two steps.
 * The pool's mbufs must hold a frame of that MTU.
 */
void netif_readdress(struct netif *netif, const struct netif_conf *conf);

/* While the link is down no neighbour is given up. When it comes up, addresses are claimed. */
void netif_set_link(struct netif *netif, bool up);

/* The node's link-local address; family 0 if it has none. */
struct ip_address netif_link_local(const struct netif *netif);

/* Runs the timers of neighbours, claims and reassembly. */
void netif_tick(struct netif *netif);

#define NETIF_EVERY_ENGINE (-1)
/*
 * Which engine must see a frame: the local port modulo the number of engines for UDP, TCP and
 * ICMP errors, one engine for all fragments of a packet, every engine for ARP and neighbour
 * discovery, else this one.
 */
int netif_steer(const struct netif *netif, const struct rte_mbuf *frame);

/*
 * Takes in a frame, flat or chained. A last fragment is replaced by the whole packet, as a frame
 * in a chain; the caller steers that again. Unless TAKEN, `*frame` is still the caller's.
 */
enum netif_verdict netif_input(struct netif *netif, struct rte_mbuf **frame,
			       struct ip_packet *packet);

/* Counts an ICMP error as about a packet of the node's own, and not of the kernel's. */
void netif_note_error(struct netif *netif, const struct ip_packet *quoted);

/* Tells the sender of a UDP packet that nobody has its port, at a limited rate. */
void netif_refuse(struct netif *netif, const struct ip_packet *packet);

/*
 * Queues a frame from the node's ethdev, flat or chained, fragmenting a large IPv4 packet. Returns
 * 0, -EAGAIN (no room; the frame is still the caller's) or -EMSGSIZE (dropped and freed).
 */
int netif_forward(struct netif *netif, struct rte_mbuf *frame);

/*
 * Fills in a route. Returns 0, -EAGAIN while the neighbour is being asked, or -EHOSTUNREACH.
 * When it answers, or is given up, route_epoch changes.
 */
int netif_route(struct netif *netif, host_id dst, struct route *route);

/* The same for a frame that nobody will send again. That frame waits for the neighbour. */
int netif_route_once(struct netif *netif, host_id dst, struct route *route);

/* The way back to a packet's sender, through the MAC that it came from. */
void route_back(struct netif *netif, const struct ip_packet *packet, struct route *route);

/* Whether a host is this node. No packet from the wire can claim to be from it. */
bool netif_is_local(const struct netif *netif, host_id host);

/* A protocol has heard nothing from `dst` for a while: ask again for the next hop's MAC. */
void netif_doubt(struct netif *netif, host_id dst);

/* Has packets for a host, whatever its address, go straight to a MAC, with no asking. */
void netif_set_neighbour(struct netif *netif, host_id host, const struct rte_ether_addr *mac);

/* A protocol has found the path narrower than it thought. Routes to `dst` shrink, for a time. */
void netif_lower_mtu(struct netif *netif, host_id dst, uint16_t mtu, uint64_t duration);

/* The next number of a sequence that outsiders cannot predict and the seed replays. */
uint64_t netif_random(struct netif *netif);

static inline bool
route_is_ipv6(const struct route *route)
{
	return route->ip_len == sizeof(struct rte_ipv6_hdr);
}

/* Whether the port's offloads, if it has any, take the route's family. */
static inline bool
route_suits_offloads(const struct netif *netif, const struct route *route)
{
	return !(netif->conf.offloads_only_ipv4 && route_is_ipv6(route));
}

/* The longest transport header and payload that fit the path. */
static inline uint32_t
route_room(const struct route *route)
{
	return route->mtu - route->ip_len;
}

static inline bool
route_fresh(const struct netif *netif, const struct route *route)
{
	return route->epoch == netif->route_epoch && netif->now < route->expires;
}

#endif
