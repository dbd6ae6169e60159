/* SPDX-License-Identifier: BSD-3-Clause */
#include "readdress.h"

#include "node/worker.h"

void
node_readdress(struct node *node, const struct route_table *routes, bool guest)
{
	const struct attachment *attachment;

	FOREACH_WORKER(worker, node) {
		struct netif *netif = engine_netif(worker->engine);
		struct netif_conf conf = netif->conf;

		conf.ip = node->settings.ip;
		conf.prefix_len = node->settings.prefix_len;
		conf.ip6 = node->settings.ip6;
		conf.routes = routes;
		conf.guest = guest;
		conf.mtu = node->port.mtu;
		netif_readdress(netif, &conf);
	}
	TAILQ_FOREACH(attachment, &node->attachments, link) {
		if (attachment->endpoint != NULL)
			endpoint_tell_addresses(attachment->endpoint, node->settings.ip,
						&node->settings.ip6.address);
	}
}
