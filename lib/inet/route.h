/* SPDX-License-Identifier: BSD-3-Clause */
/* netif.h has the calls that make a route. */
#ifndef UMSG_INET_ROUTE_H
#define UMSG_INET_ROUTE_H

#include "inet/netif.h"

/* Sends or drops the frames in netif.unresolved whose neighbour has answered or been given up. */
void route_resolve_frames(struct netif *netif);

#endif
