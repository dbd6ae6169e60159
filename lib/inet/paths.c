/* SPDX-License-Identifier: BSD-3-Clause */
#include "inet/paths.h"

#include "inet/state.h"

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

bool
path_needs_fragments(const struct netif *netif, const struct host *host)
{
	const struct path *path = lowered_path(netif, host);

	return path != NULL && path->mtu < NETIF_MTU_MIN;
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
