/* SPDX-License-Identifier: BSD-3-Clause */
/* Which neighbour a host is reached through, by the node's prefixes, routes and gateways. */
#ifndef UMSG_INET_NEXT_HOP_H
#define UMSG_INET_NEXT_HOP_H

#include "inet/hosts.h"

/* Replaces the routes, which may be NULL, and takes the gateways from netif.conf. */
void routes_set(struct netif *netif, const struct route_table *routes);

/* The neighbour through which a host is reached, which may be itself; or 0. */
host_id route_neighbour(const struct netif *netif, host_id host);

/* Whether the node may have to send to this host's own MAC. */
bool route_is_neighbour(const struct netif *netif, host_id host);

#endif
