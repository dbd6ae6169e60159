/* SPDX-License-Identifier: BSD-3-Clause */
#include "inet/hosts.h"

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
	return host != NULL ? host_hold(netif, host - host_at(netif, 1) + 1) : 0;
}

void
host_release(struct netif *netif, host_id id)
{
	if (id != 0 && --host_at(netif, id)->references == 0)
		table_remove(&netif->hosts, host_at(netif, id));
}
