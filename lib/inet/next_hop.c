/* SPDX-License-Identifier: BSD-3-Clause */
#include "inet/next_hop.h"

#include "inet/state.h"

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
