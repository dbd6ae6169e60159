/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The table of hosts, where the protocols' ids become addresses. An entry lasts while somebody
 * holds a reference to it, so a packet that nothing comes of leaves nothing behind.
 */
#ifndef UMSG_INET_HOSTS_H
#define UMSG_INET_HOSTS_H

#include "inet/netif.h"

#define HOST_KEY_IPV6 (UINT64_C(1) << 63)

struct host {
	/* Its key: the IPv4 address, or HOST_KEY_IPV6 and a secret hash. */
	struct table_entry entry;
	uint32_t references;
	uint32_t neighbour : 18; /* position among the neighbours, from 1; 0: none */
	uint32_t path : 14;      /* position among the lowered MTUs, from 1; 0: none */
	uint32_t last_mac;       /* the end of the one that its packets have been coming from */
	union {
		/* IPv4. A count for each host tells nobody about the traffic with others. */
		uint16_t packet_id;
		uint32_t ipv6_index; /* of its address in netif.ipv6_hosts */
	};
};

/* For host.last_mac. */
static inline uint32_t
mac_end(const struct rte_ether_addr *mac)
{
	uint32_t end;

	memcpy(&end, mac->addr_bytes + 2, sizeof(end));
	return end;
}

/* Adds an entry that nobody holds yet, or returns 0 if there is no room. IPv4 has no `ipv6`. */
host_id host_add(struct netif *netif, uint64_t key, const void *ipv6);

/* These return a new reference, or 0 while the table is full. The last also for no address. */
host_id host_get(struct netif *netif, rte_be32_t address);
host_id host_get_ipv6(struct netif *netif, const void *address);
host_id host_of(struct netif *netif, const struct ip_address *address);

/* The key that an IPv6 host has or would have. Outsiders cannot find two with the same. */
uint64_t host_key_ipv6(const struct netif *netif, const void *address);

/* Does nothing with 0. */
void host_release(struct netif *netif, host_id id);

static inline struct host *
host_at(const struct netif *netif, host_id id)
{
	return (struct host *)netif->hosts.records.objects + (id - 1);
}

static inline host_id
host_hold(struct netif *netif, host_id id)
{
	host_at(netif, id)->references++;
	return id;
}

static inline bool
host_is_ipv6(const struct netif *netif, host_id id)
{
	return (host_at(netif, id)->entry.key & HOST_KEY_IPV6) != 0;
}

/* Each of these two is for a host of its family. */
static inline rte_be32_t
host_ipv4(const struct netif *netif, host_id id)
{
	return host_at(netif, id)->entry.key;
}

static inline uint8_t *
host_ipv6(const struct netif *netif, host_id id)
{
	return (uint8_t *)netif->ipv6_hosts.objects +
	       (size_t)host_at(netif, id)->ipv6_index * IPV6_ADDRESS_LEN;
}

static inline struct ip_address
host_address(const struct netif *netif, host_id id)
{
	return host_is_ipv6(netif, id) ? ip_address_v6(host_ipv6(netif, id))
				       : ip_address_v4(host_ipv4(netif, id));
}

/* The IP header of every packet to the host. */
static inline uint32_t
host_ip_len(const struct netif *netif, host_id id)
{
	return host_is_ipv6(netif, id) ? sizeof(struct rte_ipv6_hdr) : sizeof(struct rte_ipv4_hdr);
}

/* No route to the host is narrower. */
static inline uint16_t
host_mtu_min(const struct netif *netif, host_id id)
{
	return host_is_ipv6(netif, id) ? IPV6_MTU_MIN : NETIF_MTU_MIN;
}

/* These have the reference `*id` name another address, or return false and leave it 0. */
static inline bool
host_switch(struct netif *netif, host_id *id, rte_be32_t address)
{
	if (likely(*id != 0 && host_at(netif, *id)->entry.key == address))
		return true;
	host_release(netif, *id);
	*id = host_get(netif, address);
	return *id != 0;
}

static inline bool
host_switch_ipv6(struct netif *netif, host_id *id, const void *address)
{
	if (likely(*id != 0 && host_is_ipv6(netif, *id) &&
		   ipv6_equal(host_ipv6(netif, *id), address)))
		return true;
	host_release(netif, *id);
	*id = host_get_ipv6(netif, address);
	return *id != 0;
}

/* Whether a socket, which may be NULL, is there for a host. If not, its port is closed to it. */
static inline bool
socket_hears(const struct socket *socket, const struct netif *netif, host_id id)
{
	return socket != NULL && !(unlikely(host_is_ipv6(netif, id)) && socket->ipv4_only);
}

/* For hashes and cookies: a word that stays the same for a key whose host gets another id. */
static inline uint64_t
key_fingerprint(const struct netif *netif, uint64_t key)
{
	uint64_t host = host_at(netif, key_peer(key).host)->entry.key;

	return (host << 32 | host >> 32) ^ (uint32_t)key;
}

#endif
