/* SPDX-License-Identifier: BSD-3-Clause */
#include "peers.h"

#include <errno.h>
#include <stdlib.h>
#include <time.h>

/* So a quarter of the entries are always idle, and the search for one is short. */
#define ENTRIES_PER_OP 4

int
peers_init(struct peers *peers, uint32_t depth)
{
	struct timespec now;

	*peers = (struct peers){
		.buckets = calloc(2 * (size_t)depth, sizeof(struct ep_peer *)),
		.entries = calloc(ENTRIES_PER_OP * (size_t)depth, sizeof(struct ep_peer)),
		.ipv6 = calloc(ENTRIES_PER_OP * (size_t)depth, sizeof(struct channel_ipv6)),
		.bucket_shift = 64 - __builtin_ctz(2 * depth),
		.depth = depth,
	};
	TAILQ_INIT(&peers->failed);
	/* A server's peers choose their addresses, and must not be able to aim at one bucket. */
	clock_gettime(CLOCK_MONOTONIC, &now);
	peers->hash_key = ((uintptr_t)peers ^ now.tv_nsec) * UINT64_C(0x9e3779b97f4a7c15) | 1;
	return peers->buckets != NULL && peers->entries != NULL && peers->ipv6 != NULL ? 0
										       : -ENOMEM;
}

void
peers_destroy(struct peers *peers)
{
	free(peers->buckets);
	free(peers->entries);
	free(peers->ipv6);
}

struct ep_peer *
peers_add(struct peers *peers, uint64_t key)
{
	struct ep_peer *peer, **link;

	do {
		peer = &peers->entries[peers->reuse_next];
		peers->reuse_next = (peers->reuse_next + 1) % (ENTRIES_PER_OP * peers->depth);
	} while (peer->ops != 0 || peer->calls != 0 || peer->untold != 0);
	if (peer->key != 0) {
		for (link = peers_bucket(peers, peer->key); *link != peer; link = &(*link)->next)
			;
		*link = peer->next;
	}
	link = peers_bucket(peers, key);
	*peer = (struct ep_peer){.key = key, .next = *link};
	*link = peer;
	return peer;
}

static const uint8_t *
ipv6_of(const struct peers *peers, const struct rte_umsg_addr *addr)
{
	return addr->family == 4 || channel_ipv6_is_here(addr->ip) ? peers->node_ipv6.bytes
								   : addr->ip;
}

uint64_t
peer_key_ipv6(const struct peers *peers, const struct rte_umsg_addr *addr)
{
	uint64_t halves[2];

	memcpy(halves, ipv6_of(peers, addr), sizeof(halves));

	uint64_t mixed = halves[0] * peers->hash_key;

	mixed = (mixed ^ mixed >> 32 ^ halves[1]) * peers->hash_key;
	return PEER_KEY_IPV6 | (uint64_t)addr->port << 32 | mixed >> 32;
}

struct ep_peer *
peers_find_ipv6(const struct peers *peers, const struct rte_umsg_addr *addr)
{
	const uint64_t key = peer_key_ipv6(peers, addr);
	struct ep_peer *peer = peers_search(*peers_bucket(peers, key), key);

	while (peer != NULL && memcmp(&peers->ipv6[peer - peers->entries], ipv6_of(peers, addr),
				      sizeof(addr->ip)) != 0)
		peer = peers_search(peer->next, key);
	return peer;
}

struct ep_peer *
peers_get_ipv6(struct peers *peers, const struct rte_umsg_addr *addr)
{
	struct ep_peer *peer = peers_find_ipv6(peers, addr);

	if (peer == NULL) {
		peer = peers_add(peers, peer_key_ipv6(peers, addr));
		memcpy(&peers->ipv6[peer - peers->entries], ipv6_of(peers, addr), sizeof(addr->ip));
	}
	return peer;
}

struct rte_umsg_addr
peer_address(const struct peers *peers, const struct ep_peer *peer)
{
	const bool ipv6 = (peer->key & PEER_KEY_IPV6) != 0;
	struct rte_umsg_addr addr = {.port = peer->key >> 32, .family = ipv6 ? 6 : 4};

	if (ipv6)
		memcpy(addr.ip, &peers->ipv6[peer - peers->entries], sizeof(addr.ip));
	else
		memcpy(addr.ip, &(uint32_t){peer->key}, sizeof(uint32_t));
	return addr;
}

static void
set_untold(struct peers *peers, struct ep_peer *peer, uint8_t untold)
{
	if (peer->untold == 0 && untold != 0)
		TAILQ_INSERT_TAIL(&peers->failed, peer, failed_link);
	else if (peer->untold != 0 && untold == 0)
		TAILQ_REMOVE(&peers->failed, peer, failed_link);
	peers->failed_count += (untold != 0) - (peer->untold != 0);
	peers->untold_send += ((untold & UNTOLD_SEND) != 0) - ((peer->untold & UNTOLD_SEND) != 0);
	peers->untold_flush +=
		((untold & UNTOLD_FLUSH) != 0) - ((peer->untold & UNTOLD_FLUSH) != 0);
	peer->untold = untold;
}

void
peers_mark_told(struct peers *peers, struct ep_peer *peer, uint8_t told)
{
	set_untold(peers, peer, peer->untold & ~told);
}

void
peers_note_failure(struct peers *peers, struct ep_peer *peer, uint8_t error, uint8_t untold)
{
	if ((peer->untold & UNTOLD_FLUSH) == 0) {
		set_untold(peers, peer, 0); /* to the end of the list */
		peer->first_error = error;
	}
	peer->error = error;
	set_untold(peers, peer, peer->untold | untold);
	if (peers->failed_count <= peers->depth)
		return;

	struct ep_peer *oldest = TAILQ_FIRST(&peers->failed);

	if ((oldest->untold & UNTOLD_FLUSH) != 0 && peers->forgotten == 0)
		peers->forgotten = -oldest->first_error;
	set_untold(peers, oldest, 0);
}

int
peers_tell_flush(struct peers *peers)
{
	struct ep_peer *next = TAILQ_FIRST(&peers->failed);
	int failure = peers->forgotten;

	peers->forgotten = 0;
	while (peers->untold_flush > 0) {
		struct ep_peer *peer = next;

		next = TAILQ_NEXT(peer, failed_link);
		if (failure == 0 && (peer->untold & UNTOLD_FLUSH) != 0)
			failure = -peer->first_error;
		peers_mark_told(peers, peer, UNTOLD_ALL & ~UNTOLD_BY_NAME);
	}
	return failure;
}

int
peers_tell_close(const struct peers *peers)
{
	const struct ep_peer *peer;

	if (peers->forgotten != 0)
		return peers->forgotten;
	TAILQ_FOREACH(peer, &peers->failed, failed_link)
		if ((peer->untold & (UNTOLD_CLOSE | UNTOLD_EVENT)) != 0)
			return -peer->error;
	return 0;
}
