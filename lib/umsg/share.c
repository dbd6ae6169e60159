/* SPDX-License-Identifier: BSD-3-Clause */
/* What the library keeps for each peer that it has lately sent to. */
#include "ep.h"

/* A peer's entry is one of so many, from share_index() on. */
#define SHARE_CHOICES 8

static struct ep_share *
choice(struct rte_umsg_ep *ep, uint32_t ip, uint16_t port, unsigned int number)
{
	return &ep->shares[(share_index(ip, port) + number) % EP_SHARES];
}

static struct ep_share *
find_share(struct rte_umsg_ep *ep, uint32_t ip, uint16_t port)
{
	for (unsigned int i = 0; i < SHARE_CHOICES; i++) {
		struct ep_share *share = choice(ep, ip, port, i);

		if (share->ip == ip && share->port == port)
			return share;
	}
	return NULL;
}

static uint64_t
weight(const struct rte_umsg_ep *ep, const struct ep_share *share)
{
	return share->bytes + (uint64_t)share->ops * sizeof(struct command) +
	       (ep->unreported[share - ep->shares] != 0);
}

/* Returns the failure that it replaces. */
static int
set_unreported(struct rte_umsg_ep *ep, const struct ep_share *share, int error)
{
	uint8_t *noted = &ep->unreported[share - ep->shares];
	int old = -*noted;

	ep->unreported_count += (error != 0) - (old != 0);
	*noted = -error;
	return old;
}

struct ep_share *
ep_share_search(struct rte_umsg_ep *ep, uint32_t ip, uint16_t port)
{
	struct ep_share *lightest = find_share(ep, ip, port);

	if (lightest != NULL)
		return lightest;
	for (unsigned int i = 0; i < SHARE_CHOICES; i++) {
		struct ep_share *share = choice(ep, ip, port, i);

		if (lightest == NULL || weight(ep, share) < weight(ep, lightest))
			lightest = share;
	}
	/* In a crowd it inherits what another peer holds, but not what a stopped one does. */
	lightest->ip = ip;
	lightest->port = port;
	set_unreported(ep, lightest, 0);
	return lightest;
}

void
ep_note_unreported(struct rte_umsg_ep *ep, uint32_t ip, uint16_t port, int error)
{
	set_unreported(ep, ep_share_of(ep, ip, port), error);
}

int
ep_take_unreported(struct rte_umsg_ep *ep, uint32_t ip, uint16_t port)
{
	const struct ep_share *share = find_share(ep, ip, port);

	return share != NULL ? set_unreported(ep, share, 0) : 0;
}
