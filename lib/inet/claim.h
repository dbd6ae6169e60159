/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Making sure that the node's addresses are its own (RFC 5227, and RFC 4862, 5.4). Each is asked
 * for before it is used, and for as long as another host has it. Once claimed, it is defended and
 * never given up. The waits are a cluster's, far shorter than the RFCs'. Every engine keeps the
 * same state, and the first speaks.
 */
#ifndef UMSG_INET_CLAIM_H
#define UMSG_INET_CLAIM_H

#include "inet/state.h"

/*
 * Probes for the addresses in netif.conf if conf.probe is set, and announces them: all if `anew`,
 * else those that have changed.
 */
void claims_begin(struct netif *netif, bool anew);
void claims_announce(struct netif *netif);
void claims_tick(struct netif *netif);
/* Another host has the address, or is asking for it as this node is. */
void claim_contested(struct netif *netif, struct claim *claim);

#endif
