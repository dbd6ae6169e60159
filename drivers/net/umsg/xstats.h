/* SPDX-License-Identifier: BSD-3-Clause */
/* The engines' counters as extended statistics, named GROUP_NAME and summed. */
#ifndef UMSG_DRIVER_XSTATS_H
#define UMSG_DRIVER_XSTATS_H

#include <rte_ethdev.h>

#include "node.h"

#define XSTATS_MAX 256

/* The values at the last reset. */
struct xstats_base {
	uint64_t values[XSTATS_MAX];
};

/* Fills in up to `max` of whichever array is not NULL. Returns how many there are. */
int xstats_read(const struct node *node, const struct xstats_base *base,
		struct rte_eth_xstat_name *names, struct rte_eth_xstat *values, unsigned int max);

void xstats_rebase(const struct node *node, struct xstats_base *base);

#endif
