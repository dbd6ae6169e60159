/* SPDX-License-Identifier: BSD-3-Clause */
#include <errno.h>
#include <stdlib.h>

#include "base/siphash.h"
#include "inet/claim.h"
#include "inet/mld.h"
#include "inet/neighbours.h"
#include "inet/next_hop.h"
#include "inet/reassembly.h"
#include "inet/route.h"

static const char *const counter_names[] = {INET_COUNTERS(COUNTER_NAME)};

static void
apply_addresses(struct netif *netif, const struct route_table *routes)
{
	struct netif_conf *conf = &netif->conf;
	struct netif_tables *tables = netif->tables;

	tables->netmask = rte_cpu_to_be_32(~(UINT64_C(0xffffffff) >> conf->prefix_len));
	/* A /31 has no broadcast address (RFC 3021). */
	tables->broadcast =
		conf->prefix_len < 31 ? conf->ip | ~tables->netmask : RTE_IPV4_BROADCAST;
	/* IPv6 cannot run on such a link (RFC 8200, 5). */
	if (conf->mtu < IPV6_MTU_MIN)
		conf->ip6 = (struct ip_prefix){0};
	routes_set(netif, routes);
	conf->routes = &tables->routes;
}

int
netif_init(struct netif *netif, const struct netif_conf *conf, uint64_t now)
{
	struct netif_tables *tables = calloc(1, sizeof(*tables));

	*netif = (struct netif){
		.now = now, .due = NEVER, .route_epoch = 1, .conf = *conf, .tables = tables};
	if (tables == NULL)
		return -ENOMEM;
	if (conf->engines == 0)
		netif->conf.engines = 1;
	netif->counters = COUNTERS_OF(counter_names, tables->count);
	tables->mld_due = NEVER;
	tables->hash_key = netif_random(netif) | 1;
	netif->packet_id_step = rte_align32pow2(netif->conf.engines);

	const uint32_t hosts = conf->hosts != 0 ? conf->hosts : NETIF_HOSTS;
	/* A node that gets IPv6 only later has the usual room for it, whatever its limits. */
	const uint32_t ipv6_hosts =
		conf->ip6.address.family != 0 ? hosts : RTE_MIN(hosts, NETIF_HOSTS);

	if (!table_init(&netif->hosts, hosts, sizeof(struct host), tables->hash_key) ||
	    !slab_init(&netif->ipv6_hosts, ipv6_hosts, IPV6_ADDRESS_LEN) ||
	    neighbours_create(netif) != 0 || reassembly_create(netif) != 0) {
		netif_free(netif);
		return -ENOMEM;
	}
	apply_addresses(netif, conf->routes);
	claims_begin(netif, true);
	return 0;
}

void
netif_readdress(struct netif *netif, const struct netif_conf *conf)
{
	bool anew = conf->guest != netif->conf.guest;

	netif->conf.ip = conf->ip;
	netif->conf.prefix_len = conf->prefix_len;
	netif->conf.gateway = conf->gateway;
	netif->conf.ip6 = conf->ip6;
	netif->conf.gateway6 = conf->gateway6;
	netif->conf.guest = conf->guest;
	netif->conf.mtu = conf->mtu;
	apply_addresses(netif, conf->routes);
	netif_routes_changed(netif);
	claims_begin(netif, anew);
}

static void
empty_queue(struct frame_queue *queue)
{
	rte_pktmbuf_free_bulk(queue->frames, queue->count);
	queue->count = 0;
}

void
netif_free(struct netif *netif)
{
	if (netif->tables == NULL)
		return;
	empty_queue(&netif->wire);
	empty_queue(&netif->loop);
	empty_queue(&netif->unresolved);
	neighbours_destroy(netif->tables->neighbours);
	reassembly_destroy(netif->tables->reassembly);
	table_free(&netif->hosts);
	slab_free(&netif->ipv6_hosts);
	free(netif->tables);
	netif->tables = NULL;
}

void
netif_set_mac(struct netif *netif, const struct rte_ether_addr *mac)
{
	netif->conf.mac = *mac;
	netif_routes_changed(netif);
	claims_announce(netif);
}

void
netif_set_link(struct netif *netif, bool up)
{
	netif->link_down = !up;
	if (up)
		claims_begin(netif, true);
}

void
netif_tick(struct netif *netif)
{
	netif->due = NEVER;
	claims_tick(netif);
	mld_tick(netif);
	neighbours_tick(netif);
	route_resolve_frames(netif);
	reassembly_tick(netif);
}

uint64_t
netif_random(struct netif *netif)
{
	/* The engines of a node may share a seed. */
	uint64_t words[] = {netif->tables->randoms++, UINT64_MAX - netif->conf.index};

	return siphash(netif->conf.seed, words, RTE_DIM(words));
}
