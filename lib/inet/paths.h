/* SPDX-License-Identifier: BSD-3-Clause */
/* The MTUs that netif_lower_mtu() has lowered. */
#ifndef UMSG_INET_PATHS_H
#define UMSG_INET_PATHS_H

#include "inet/hosts.h"

/* `host` may be NULL. Lowers `*expires` to when the answer will change. */
uint16_t path_mtu(const struct netif *netif, const struct host *host, uint64_t *expires);

/* Whether the path is narrower than NETIF_MTU_MIN, so that its routers must fragment. */
bool path_needs_fragments(const struct netif *netif, const struct host *host);

#endif
