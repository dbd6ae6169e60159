/* SPDX-License-Identifier: BSD-3-Clause */
/* The regions of memory that an endpoint shares with its node. */
#ifndef UMSG_UMSG_REGION_H
#define UMSG_UMSG_REGION_H

#include "ep.h"

/* Gives the channel's address for bytes in shared memory, or returns false. */
bool ep_locate(const struct rte_umsg_ep *ep, const void *data, size_t len, uint64_t *address);
/* Maps memory from the node and closes its descriptor. Returns NULL and sets errno on failure. */
void *map_from_node(int fd, size_t size);
/* Zeroed memory that is not shared, at an address that suits hugepages; or NULL. */
void *map_private(size_t size);
/* As map_from_node() for a region, and tells the node. Returns 0 or a negative errno. */
int ep_map(struct rte_umsg_ep *ep, unsigned int region, int fd, size_t size);
/* These two talk to the node, if there is one. The first returns the region's index. */
int ep_region_add(struct rte_umsg_ep *ep, size_t len);
int ep_region_remove(struct rte_umsg_ep *ep, unsigned int index);

#endif
