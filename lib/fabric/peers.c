/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The table of peers, and finding out that one has died. umsg says so only when a send fails, so
 * a peer on which an operation waits is sent a probe now and then.
 */
#include <stdlib.h>
#include <string.h>

#include "fabric/provider.h"

struct peer *
peer_get(struct endpoint *ep, const struct rte_umsg_addr *addr)
{
	struct peer *peer;
	uint32_t ip, bucket;

	memcpy(&ip, addr->ip, sizeof(ip));
	bucket = (((uint64_t)ip << 16 | addr->port) * UINT64_C(0x9e3779b97f4a7c15)) >>
		 (64 - PEER_BUCKETS_LOG2);
	SLIST_FOREACH(peer, &ep->peers[bucket], bucket_link)
		if (memcmp(&peer->addr, addr, sizeof(*addr)) == 0)
			return peer;
	peer = ep->peer_count < PEERS_MAX ? calloc(1, sizeof(*peer)) : NULL;
	if (peer == NULL)
		return NULL;
	peer->addr = *addr;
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
	*peer = peer_get(ep, addr);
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

/* Sends at most one probe of a kind in a round, and none while earlier ones are unconfirmed. */
static bool
probe(struct endpoint *ep, struct peer *peer, enum wire_kind kind, uint64_t id)
{
	if (peer->probe_round != ep->probe_round) {
		peer->probe_round = ep->probe_round;
		peer->probed_kinds = peer->probes > 0 ? UINT32_MAX : 0;
	}
	if (peer->probed_kinds & 1u << kind)
		return false;
	peer->probed_kinds |= 1u << kind | 1u << WIRE_PROBE;
	peer->probes++;
	send_control(ep, peer, (struct wire){.kind = kind, .id = id});
	return true;
}

void
peers_probe(struct endpoint *ep)
{
	struct op *op, *next;
	struct peer *peer;

	ep->probe_round++;
	TAILQ_FOREACH_SAFE(op, &ep->sends, link, next) {
		if (op->id != 0 && probe(ep, op->peer, WIRE_CHECK_RECEIVE, op->id)) {
			/* The next round asks about another. */
			TAILQ_REMOVE(&ep->sends, op, link);
			TAILQ_INSERT_TAIL(&ep->sends, op, link);
		}
	}
	TAILQ_FOREACH(peer, &ep->pulling, pulling_link)
		probe(ep, peer, WIRE_CHECK_SEND, TAILQ_FIRST(&peer->transfers)->id);
	for (int tagged = 0; tagged < 2; tagged++)
		TAILQ_FOREACH(op, &ep->queues[tagged].posted, link)
			if (op->peer != NULL)
				probe(ep, op->peer, WIRE_PROBE, 0);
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

static int
failure_of(const struct endpoint *ep, const struct peer *peer)
{
	return ep->error < 0 || peer == NULL ? ep->error : peer->failure;
}

static void
sweep_posted(struct endpoint *ep, struct op_list *posted)
{
	struct op *op, *next;

	TAILQ_FOREACH_SAFE(op, posted, link, next) {
		if (failure_of(ep, op->peer) < 0) {
			TAILQ_REMOVE(posted, op, link);
			op_finish(ep, op, failure_of(ep, op->peer));
		}
	}
}

void
peers_sweep(struct endpoint *ep)
{
	struct peer *peer, *next_peer;
	struct op *op, *next;

	/* An eager send has an event of its own coming, as long as the endpoint works. */
	TAILQ_FOREACH_SAFE(op, &ep->sends, link, next)
		if (failure_of(ep, op->id != 0 ? op->peer : NULL) < 0)
			send_finish(ep, op, failure_of(ep, op->peer));
	TAILQ_FOREACH_SAFE(peer, &ep->pulling, pulling_link, next_peer)
		while (failure_of(ep, peer) < 0 && !TAILQ_EMPTY(&peer->transfers))
			pull_fail(ep, TAILQ_FIRST(&peer->transfers), failure_of(ep, peer));
	sweep_posted(ep, &ep->queues[0].posted);
	sweep_posted(ep, &ep->queues[1].posted);

	/* A peer may come back at the same address, so later operations start afresh. */
	SLIST_FOREACH(peer, &ep->failed, failed_link) {
		peer->failure = 0;
		peer->epoch++;
	}
	SLIST_INIT(&ep->failed);
}
