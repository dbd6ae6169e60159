/* SPDX-License-Identifier: BSD-3-Clause */
#include "inet/hosts.h"

#include "base/siphash.h"

static inline host_id
id_of(const struct netif *netif, const struct host *host)
{
	return host - host_at(netif, 1) + 1;
}

static inline host_id
hold(struct netif *netif, const struct host *host)
{
	return host != NULL ? host_hold(netif, id_of(netif, host)) : 0;
}

host_id
host_add(struct netif *netif, uint64_t key, const void *ipv6)
{
	struct slab *addresses = &netif->ipv6_hosts;

	if (slab_full(&netif->hosts.records) || (ipv6 != NULL && slab_full(addresses)))
		return 0;

	struct host *host = table_add(&netif->hosts, key);

	if (ipv6 != NULL) {
		void *copy = memcpy(slab_take(addresses), ipv6, IPV6_ADDRESS_LEN);

		host->ipv6_index = RTE_PTR_DIFF(copy, addresses->objects) / IPV6_ADDRESS_LEN;
	}
	return id_of(netif, host);
}

host_id
host_get(struct netif *netif, rte_be32_t address)
{
	struct host *host = table_find(&netif->hosts, address);

	if (host == NULL && !slab_full(&netif->hosts.records)) {
		/* One step can forget a host and name it again, so the time is not enough. */
		uint64_t moment = netif->now + netif->hosts_named++;
		uint16_t start = (moment ^ address) * netif->hosts.secret >> 48;

		host = table_add(&netif->hosts, address);
		host->packet_id = start * netif->packet_id_step + netif->conf.index;
	}
	return hold(netif, host);
}

uint64_t
host_key_ipv6(const struct netif *netif, const void *address)
{
	/* The third word keeps these apart from netif_random()'s. */
	uint64_t words[3] = {0};

	memcpy(words, address, IPV6_ADDRESS_LEN);
	return siphash(netif->conf.seed, words, RTE_DIM(words)) | HOST_KEY_IPV6;
}

host_id
host_get_ipv6(struct netif *netif, const void *address)
{
	struct table *hosts = &netif->hosts;
	uint64_t key = host_key_ipv6(netif, address);

	for (const struct host *host = table_find(hosts, key); host != NULL;
	     host = table_search(hosts, host->entry.next, key)) {
		if (ipv6_equal(host_ipv6(netif, id_of(netif, host)), address))
			return hold(netif, host);
	}

	host_id id = host_add(netif, key, address);

	return id != 0 ? host_hold(netif, id) : 0;
}

host_id
host_of(struct netif *netif, const struct ip_address *address)
{
	if (address->family == 6)
		return host_get_ipv6(netif, address->bytes);
	return address->family == 4 ? host_get(netif, address->v4) : 0;
}

void
host_release(struct netif *netif, host_id id)
{
	if (id == 0 || --host_at(netif, id)->references != 0)
		return;
	if (host_is_ipv6(netif, id))
		slab_give(&netif->ipv6_hosts, host_ipv6(netif, id));
	table_remove(&netif->hosts, host_at(netif, id));
}
