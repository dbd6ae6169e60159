/* SPDX-License-Identifier: BSD-3-Clause */
#include "fabric/peer.h"

#include <stdlib.h>
#include <string.h>

#include "fabric/address.h"
#include "fabric/av.h"
#include "fabric/hash.h"
#include "fabric/provider.h"

#define PEERS_MAX (1u << 20)

struct peer *
peer_get(struct endpoint *ep, const struct rte_umsg_addr *addr)
{
	const uint32_t bucket = hash_address(addr) >> (64 - PEER_BUCKETS_LOG2);
	struct peer *peer;

	SLIST_FOREACH(peer, &ep->peers[bucket], bucket_link)
		if (memcmp(&peer->addr, addr, sizeof(*addr)) == 0)
			return peer;
	peer = ep->peer_count < PEERS_MAX ? calloc(1, sizeof(*peer)) : NULL;
	if (peer == NULL)
		return NULL;
	peer->addr = *addr;
	peer->is_self = memcmp(addr, &ep->local, sizeof(*addr)) == 0;
	TAILQ_INIT(&peer->transfers);
	STAILQ_INIT(&peer->backlog);
	SLIST_INSERT_HEAD(&ep->peers[bucket], peer, bucket_link);
	ep->peer_count++;
	return peer;
}

int
peer_at(struct endpoint *ep, fi_addr_t fi_addr, struct peer **peer)
{
	const struct rte_umsg_addr *addr = av_entry(ep->av, fi_addr);

	if (addr == NULL)
		return -FI_EINVAL;

	struct rte_umsg_addr sender = address_as_sender(&ep->local, addr);

	*peer = peer_get(ep, &sender);
	return *peer != NULL ? 0 : -FI_ENOMEM;
}

void
peers_close(struct endpoint *ep)
{
	struct peer *peer, *next;

	for (size_t i = 0; i < 1u << PEER_BUCKETS_LOG2; i++)
		SLIST_FOREACH_SAFE(peer, &ep->peers[i], bucket_link, next)
			free(peer);
}

void
peer_failed(struct endpoint *ep, struct peer *peer, int status)
{
	char name[RTE_UMSG_ADDR_STRLEN];

	if (peer->failure < 0)
		return;
	peer->failure = status;
	peer->throttles_us = false;
	SLIST_INSERT_HEAD(&ep->failed, peer, failed_link);
	rte_umsg_addr_format(&peer->addr, name, sizeof(name));
	FI_WARN(&umsg_provider, FI_LOG_EP_DATA, "%s: %s\n", name, rte_umsg_strerror(status));
}
