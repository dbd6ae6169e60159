/* SPDX-License-Identifier: BSD-3-Clause */
#include "inet/claim.h"

#include "inet/arp.h"
#include "inet/mld.h"
#include "inet/nd.h"

#define PROBES 3
#define PROBE_WAIT (10 * MILLISECOND)
#define RETRY_WAIT SECOND
#define DEFENCE_INTERVAL (10 * SECOND)

static void
schedule(struct netif *netif, struct claim *claim, uint64_t wait)
{
	claim->due = netif->now + wait;
	netif_wake(netif, claim->due);
}

struct ip_address
netif_link_local(const struct netif *netif)
{
	const struct ip_address *address = &claim_towards(netif, ipv6_all_nodes)->address;

	return ipv6_is_link_local(address->bytes) ? *address : (struct ip_address){0};
}

/* Made from the MAC (RFC 4291, appendix A), and kept if that changes. A guest has the kernel's. */
static struct ip_address
choose_link_local(const struct netif *netif)
{
	const struct ip_address *given = &netif->conf.ip6.address;
	const struct ip_address *old = &netif->tables->claims[CLAIM_LINK_LOCAL].address;
	const uint8_t *mac = netif->conf.mac.addr_bytes;

	if (given->family == 0 || ipv6_is_link_local(given->bytes) || netif->conf.guest)
		return (struct ip_address){0};
	if (old->family != 0)
		return *old;
	return (struct ip_address){.bytes = {0xfe, 0x80, [8] = mac[0] ^ RTE_ETHER_LOCAL_ADMIN_ADDR,
					     mac[1], mac[2], 0xff, 0xfe, mac[3], mac[4], mac[5]},
				   .family = 6};
}

void
claims_begin(struct netif *netif, bool anew)
{
	const struct netif_conf *conf = &netif->conf;
	struct claim *const claims = netif->tables->claims;
	const struct ip_address addresses[CLAIMS] = {
		[CLAIM_IPV4] = {.v4 = conf->ip, .family = conf->ip != 0 ? 4 : 0},
		[CLAIM_IPV6] = conf->ip6.address,
		[CLAIM_LINK_LOCAL] = choose_link_local(netif),
	};

	for (struct claim *claim = claims; claim < claims + CLAIMS; claim++) {
		const struct ip_address *address = &addresses[claim - claims];
		const bool same = ip_address_equal(address, &claim->address);

		if (!anew && same)
			continue;
		claim->optimistic = same && (claim->held || claim->optimistic);
		claim->address = *address;
		claim->held = address->family != 0 && (conf->guest || !conf->probe);
		claim->probes_left = claim->held ? 0 : PROBES;
		claim->due = NEVER;
		if (address->family != 0 && !conf->guest)
			schedule(netif, claim, 0);
	}
}

void
claims_announce(struct netif *netif)
{
	struct claim *const claims = netif->tables->claims;

	for (struct claim *claim = claims; claim < claims + CLAIMS; claim++) {
		if (claim->held && !netif->conf.guest)
			schedule(netif, claim, 0);
	}
}

static void
speak(struct netif *netif, const struct claim *claim)
{
	const struct ip_address *address = &claim->address;

	if (address->family == 4)
		arp_ask(netif, claim->held ? address->v4 : 0, NULL, address->v4);
	else if (claim->held)
		nd_announce(netif, address->bytes);
	else
		nd_ask(netif, NULL, NULL, address->bytes);
}

void
claims_tick(struct netif *netif)
{
	struct claim *const claims = netif->tables->claims;
	bool joins = false;

	for (struct claim *claim = claims; claim < claims + CLAIMS; claim++) {
		if (netif->now < claim->due)
			continue;
		claim->held = claim->probes_left == 0;
		/* Before the first probe, and again when the report can name its sender. */
		joins |=
			claim->address.family == 6 && (claim->held || claim->probes_left == PROBES);
	}
	if (joins && netif->conf.index == 0)
		mld_join(netif);
	for (struct claim *claim = claims; claim < claims + CLAIMS; claim++) {
		if (netif->now < claim->due) {
			netif_wake(netif, claim->due);
			continue;
		}
		claim->due = NEVER;
		if (netif->conf.index == 0)
			speak(netif, claim);
		if (!claim->held) {
			claim->probes_left--;
			schedule(netif, claim, PROBE_WAIT);
		}
	}
}

void
claim_contested(struct netif *netif, struct claim *claim)
{
	netif->tables->count.address_conflicts += netif->conf.index == 0;
	if (!claim->held) {
		claim->optimistic = false;
		claim->probes_left = PROBES;
		/* Two hosts that started together must not ask together again. */
		schedule(netif, claim, RETRY_WAIT + mac_end(&netif->conf.mac) % 997 * MILLISECOND);
	} else if (netif->now >= claim->defend_after) {
		claim->defend_after = netif->now + DEFENCE_INTERVAL;
		schedule(netif, claim, 0);
	}
}
