/* SPDX-License-Identifier: BSD-3-Clause */
#include "inet/handover.h"

#include "inet/doors.h"
#include "inet/neighbours.h"
#include "inet/next_hop.h"

enum {
	TAG_SEED = 1,
	TAG_CLAIM,
	TAG_NEIGHBOUR,
	TAG_PATH,
};

void
host_save(struct saver *saver, const struct netif *netif, host_id id)
{
	const struct host *host = host_at(netif, id);
	const struct ip_address address = host_address(netif, id);
	const struct rte_ether_addr door = door_next_hop(netif, id);

	save_address(saver, &address);
	save_number(saver, netif->conf.datagrams ? door_of(&door) : 0);
	save_bytes(saver, &host->last_mac, sizeof(host->last_mac));
	if (address.family == 4)
		save_number(saver, host->packet_id);
}

host_id
host_load(struct loader *loader, struct netif *netif)
{
	const struct ip_address address = load_address(loader);
	const unsigned int door = load_number(loader, netif->conf.datagrams ? DOORS - 1 : 0);
	uint32_t last_mac;

	load_bytes(loader, &last_mac, sizeof(last_mac));

	const uint16_t packet_id = address.family == 4 ? load_u16(loader) : 0;

	if (!load_check(loader, address.family != 0, "a host has no address"))
		return 0;

	const host_id usual = host_of(netif, &address);
	const host_id id = usual != 0 ? door_get(netif, usual, door) : 0;

	host_release(netif, usual);
	if (!load_check(loader, id != 0, "it has more hosts than the limits on peers allow"))
		return 0;
	host_at(netif, id)->last_mac = last_mac;
	if (address.family == 4)
		host_at(netif, id)->packet_id = packet_id;
	return id;
}

static void
save_claim(struct saver *saver, const struct claim *claim, enum claim_kind kind)
{
	size_t section = save_begin(saver, TAG_CLAIM);

	save_number(saver, kind);
	save_address(saver, &claim->address);
	save_end(saver, section);
}

static void
save_neighbour(struct saver *saver, const struct netif *netif, const struct known_mac *known)
{
	size_t section = save_begin(saver, TAG_NEIGHBOUR);

	host_save(saver, netif, known->host);
	save_bytes(saver, &known->mac, sizeof(known->mac));
	save_number(saver, known->since);
	save_end(saver, section);
}

static void
save_path(struct saver *saver, const struct netif *netif, const struct path *path)
{
	size_t section = save_begin(saver, TAG_PATH);

	host_save(saver, netif, path->host);
	save_number(saver, path->mtu);
	save_number(saver, path->expires - netif->now);
	save_end(saver, section);
}

void
netif_save(struct saver *saver, const struct netif *netif)
{
	const struct netif_tables *tables = netif->tables;
	size_t section = save_begin(saver, TAG_SEED);
	struct known_mac known;

	save_number(saver, netif->conf.seed[0]);
	save_number(saver, netif->conf.seed[1]);
	save_number(saver, tables->randoms);
	save_end(saver, section);
	for (unsigned int kind = 0; kind < CLAIMS; kind++) {
		if (tables->claims[kind].held)
			save_claim(saver, &tables->claims[kind], kind);
	}
	for (uint32_t position = 0; neighbours_next_known(netif, &position, &known);)
		save_neighbour(saver, netif, &known);
	for (const struct path *path = tables->paths; path < tables->paths + PATHS_KEPT; path++) {
		if (path->host != 0 && path->expires > netif->now)
			save_path(saver, netif, path);
	}
}

/* TCP's timestamps and cookies depend on IPv6 hosts' keys. The routers get theirs again. */
static void
load_seed(struct loader *loader, struct netif *netif)
{
	const struct route_table routes = netif->tables->routes;

	netif->conf.seed[0] = load_u64(loader);
	netif->conf.seed[1] = load_u64(loader);
	netif->tables->randoms = load_u64(loader);
	routes_set(netif, &routes);
}

/* The address is announced, and not asked for again. */
static void
load_claim(struct loader *loader, struct netif *netif)
{
	const enum claim_kind kind = load_number(loader, CLAIMS - 1);
	const struct ip_address address = load_address(loader);
	struct claim *claim = &netif->tables->claims[kind];

	/* It was made from a MAC that may have changed since. */
	if (kind == CLAIM_LINK_LOCAL && claim->address.family == 6 &&
	    ipv6_is_link_local(address.bytes) && address.family == 6)
		claim->address = address;
	if (address.family != 0 && ip_address_equal(&address, &claim->address)) {
		claim->held = true;
		claim->probes_left = 0;
	}
}

static void
load_neighbour(struct loader *loader, struct netif *netif)
{
	struct known_mac known = {.host = host_load(loader, netif)};

	load_bytes(loader, &known.mac, sizeof(known.mac));
	known.since = load_past(loader);
	if (load_ok(loader))
		neighbour_restore(netif, &known);
	host_release(netif, known.host);
}

static void
load_path(struct loader *loader, struct netif *netif)
{
	const host_id host = host_load(loader, netif);
	const uint16_t mtu = load_u16(loader);
	const uint64_t left = load_u64(loader);

	if (load_ok(loader))
		netif_lower_mtu(netif, host, mtu, RTE_MIN(left, PATH_MTU_KEPT));
	host_release(netif, host);
}

void
netif_load(struct loader *loader, struct netif *netif)
{
	struct loader seed = load_section(loader, TAG_SEED);

	load_known(loader, TAG_PATH);
	load_seed(&seed, netif);
	LOAD_EACH(section, loader, TAG_CLAIM)
		load_claim(&section, netif);
	LOAD_EACH(section, loader, TAG_NEIGHBOUR)
		load_neighbour(&section, netif);
	LOAD_EACH(section, loader, TAG_PATH)
		load_path(&section, netif);
	netif->tables->count.path_mtus_lowered = 0;
}
