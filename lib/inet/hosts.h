/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The table of hosts, where the protocols' ids become addresses. An entry lasts while somebody
 * holds a reference to it, so a packet that nothing comes of leaves nothing behind.
 */
#ifndef UMSG_INET_HOSTS_H
#define UMSG_INET_HOSTS_H

#include "inet/netif.h"

struct host {
	struct table_entry entry; /* its key is the address */
	uint32_t references;
	uint32_t neighbour; /* position in ARP's table, from 1; 0: none */
	uint16_t path;      /* position among the lowered MTUs, from 1; 0: none */
	uint16_t packet_id; /* a count for each host tells nobody about the traffic with others */
	uint32_t last_mac;  /* the end of the one that its packets have been coming from */
};

/* Returns a new reference, or 0 while the table is full. */
host_id host_get(struct netif *netif, rte_be32_t address);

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

static inline rte_be32_t
host_address(const struct netif *netif, host_id id)
{
	return host_at(netif, id)->entry.key;
}

/* Has the reference `*id` name another address. Returns false, leaving it 0, if it cannot. */
static inline bool
host_switch(struct netif *netif, host_id *id, rte_be32_t address)
{
	if (likely(*id != 0 && host_address(netif, *id) == address))
		return true;
	host_release(netif, *id);
	*id = host_get(netif, address);
	return *id != 0;
}

/* For hashes and cookies: a word that stays the same for a key whose host gets another id. */
static inline uint64_t
key_fingerprint(const struct netif *netif, uint64_t key)
{
	return (uint64_t)host_address(netif, key_peer(key).host) << 32 | (uint32_t)key;
}

#endif
