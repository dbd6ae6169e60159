/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Making sure that the node's address is its own (RFC 5227). It is asked for before it is used, and
 * for as long as another host has it. Once claimed, it is defended and never given up. The waits
 * are a cluster's, far shorter than the RFC's. Every engine keeps the same state, and the first
 * speaks.
 */
#include <rte_arp.h>

#include "inet/internal.h"

#define PROBES 3
#define PROBE_WAIT (10 * MILLISECOND)
#define RETRY_WAIT SECOND
#define DEFENCE_INTERVAL (10 * SECOND)

static void
schedule(struct netif *netif, uint64_t wait)
{
	netif->tables->claim.due = netif->now + wait;
	netif_wake(netif, netif->now + wait);
}

void
claim_begin(struct netif *netif)
{
	if (netif->conf.guest) {
		netif->tables->claim = (struct claim){.due = NEVER, .held = true};
		return;
	}
	netif->tables->claim.held = !netif->conf.probe;
	netif->tables->claim.probes_left = netif->conf.probe ? PROBES : 0;
	schedule(netif, 0);
}

void
claim_announce(struct netif *netif)
{
	if (netif->tables->claim.held && !netif->conf.guest)
		schedule(netif, 0);
}

void
claim_tick(struct netif *netif)
{
	struct claim *claim = &netif->tables->claim;

	if (netif->now < claim->due) {
		netif_wake(netif, claim->due);
		return;
	}
	claim->due = NEVER;
	claim->held = claim->probes_left == 0;
	if (netif->conf.index == 0)
		arp_send(netif, RTE_ARP_OP_REQUEST, claim->held ? netif->conf.ip : 0,
			 &ether_broadcast, netif->conf.ip);
	if (!claim->held) {
		claim->probes_left--;
		schedule(netif, PROBE_WAIT);
	}
}

void
claim_contested(struct netif *netif)
{
	struct claim *claim = &netif->tables->claim;

	netif->tables->count.address_conflicts += netif->conf.index == 0;
	if (!claim->held) {
		claim->probes_left = PROBES;
		/* Two hosts that started together must not ask together again. */
		schedule(netif, RETRY_WAIT + mac_end(&netif->conf.mac) % 997 * MILLISECOND);
	} else if (netif->now >= claim->defend_after) {
		claim->defend_after = netif->now + DEFENCE_INTERVAL;
		schedule(netif, 0);
	}
}
