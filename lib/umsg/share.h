/* SPDX-License-Identifier: BSD-3-Clause */
/* How an endpoint's operations, send memory and calls are shared out among its peers. */
#ifndef UMSG_UMSG_SHARE_H
#define UMSG_UMSG_SHARE_H

#include <stdint.h>

/* Over the second half of a resource, a peer's share of what is left halves so many times. */
#define SHARE_HALVINGS 16

/*
 * How much of a resource one peer may hold: as much as stays free, until half is in use, and then
 * an ever smaller part of that. So a lone peer gets half, and hundreds that stop still leave some.
 */
static inline uint64_t
fair_share(uint64_t free, uint64_t used)
{
	return used <= free ? free : free >> SHARE_HALVINGS * (used - free) / (used + free);
}

#endif
