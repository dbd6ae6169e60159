/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The MACs of hosts on the link, which ARP and neighbour discovery ask for. A MAC is used for
 * LIFETIME after it was last confirmed, and from REFRESH_AFTER on, using it also asks for it again,
 * so steady traffic never waits. A round of questions that nobody answers fails only a neighbour
 * with no MAC: how long to bear a silent peer is up to protocols.
 */
#ifndef UMSG_INET_NEIGHBOURS_H
#define UMSG_INET_NEIGHBOURS_H

#include "inet/state.h"

int neighbours_create(struct netif *netif);
void neighbours_destroy(struct neighbours *table);
void neighbours_tick(struct netif *netif);

/* Returns 0, with when to call again in `*expires`; or -EAGAIN or -EHOSTUNREACH. */
int neighbour_resolve(struct netif *netif, host_id host, struct rte_ether_addr *mac,
		      uint64_t *expires);
void neighbour_doubt(struct netif *netif, host_id host);
bool neighbour_is_fixed(const struct netif *netif, host_id host);

struct known_mac {
	host_id host;
	struct rte_ether_addr mac;
	uint64_t since;
};

/* For a handover. The first gives the next from `*position`, which starts at 0, or false. */
bool neighbours_next_known(const struct netif *netif, uint32_t *position, struct known_mac *known);
void neighbour_restore(struct netif *netif, const struct known_mac *known);

/* NULL unless it is known. `host` may be 0, here and in the next. */
const struct rte_ether_addr *neighbour_mac(const struct netif *netif, host_id host);

/*
 * A host has told its MAC. One that is not in the table is added only if it `asks` for this node,
 * and so is about to send something that needs an answer. Returns whether it was being asked.
 */
bool neighbour_told(struct netif *netif, host_id host, const struct rte_ether_addr *mac, bool asks);

/* An IP packet came from the host, through `mac`. */
void neighbour_heard(struct netif *netif, host_id host, const struct rte_ether_addr *mac);

/* Every engine sees a neighbour's message, and the node's ethdev should see it once. */
static inline enum netif_verdict
neighbour_verdict(const struct netif *netif, struct rte_mbuf *frame, bool ours_alone)
{
	return !ours_alone && netif->conf.index == 0 ? NETIF_FOREIGN : netif_take(frame);
}

#endif
