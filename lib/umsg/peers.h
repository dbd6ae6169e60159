/* SPDX-License-Identifier: BSD-3-Clause */
/* What the library keeps for each peer that it sends to: what the peer holds, and how it failed. */
#ifndef UMSG_UMSG_PEERS_H
#define UMSG_UMSG_PEERS_H

#include <netinet/in.h>
#include <sys/queue.h>

#include "channel/channel.h"
#include "rte_umsg.h"

/* The calls that have yet to report a peer's failure. */
#define UNTOLD_SEND (1u << 0)
#define UNTOLD_FLUSH (1u << 1)
#define UNTOLD_CLOSE (1u << 2)
#define UNTOLD_BY_NAME (1u << 3) /* rte_umsg_failures() and rte_umsg_flush_peer() */
#define UNTOLD_EVENT (1u << 4)   /* rte_umsg_poll(), or else close */
#define UNTOLD_ALL (2 * UNTOLD_EVENT - 1)

/* A key is the port, above an IPv4 address; or with this bit, above a hash of an IPv6 one. */
#define PEER_KEY_IPV6 (UINT64_C(1) << 48)

/* One with no `ops`, `calls` or anything `untold` may go to another peer at any peers_get(). */
struct ep_peer {
	uint64_t key;
	struct ep_peer *next;   /* in its bucket */
	uint64_t bytes;         /* copied, and unconfirmed */
	struct ep_run *run;     /* that takes its next message, if that fits */
	uint64_t first_call_id; /* 0 until it is called; see call_table.h */
	uint32_t ops;
	uint16_t short_ones; /* messages in a row that would suit a run, before those in `run` */
	uint16_t calls;
	uint16_t probe; /* the operation of its latest */
	uint8_t untold;
	uint8_t error;       /* the latest, as a positive errno */
	uint8_t first_error; /* since UNTOLD_FLUSH was set */
	TAILQ_ENTRY(ep_peer) failed_link;
};

struct peers {
	struct ep_peer **buckets;
	struct ep_peer *entries;
	uint64_t hash_key;
	uint32_t bucket_shift;
	uint32_t node_ip;
	uint32_t untold_send;  /* peers with that bit */
	uint32_t untold_flush; /* the same */
	uint32_t failed_count;
	uint32_t depth;
	uint32_t reuse_next;
	int forgotten; /* a failure that left the list before flush had reported it */
	TAILQ_HEAD(, ep_peer) failed; /* those with anything untold, oldest first */
	struct channel_ipv6 *ipv6;    /* beside the entries; untouched for IPv4 */
	struct channel_ipv6 node_ipv6;
	bool node_has_only_ipv6;
};

/* Room for `depth` peers of each kind: sent to, called and failed. Returns 0 or -ENOMEM. */
int peers_init(struct peers *peers, uint32_t depth);
void peers_destroy(struct peers *peers);
struct ep_peer *peers_add(struct peers *peers, uint64_t key);

/* The halves of the inline functions below that are for IPv6. */
uint64_t peer_key_ipv6(const struct peers *peers, const struct rte_umsg_addr *addr);
struct ep_peer *peers_find_ipv6(const struct peers *peers, const struct rte_umsg_addr *addr);
struct ep_peer *peers_get_ipv6(struct peers *peers, const struct rte_umsg_addr *addr);

/* As the peer's messages would give it, but for the transport. */
struct rte_umsg_addr peer_address(const struct peers *peers, const struct ep_peer *peer);

void peers_note_failure(struct peers *peers, struct ep_peer *peer, uint8_t error, uint8_t untold);
/* Notes that the calls in `told` need not report the peer's failure. */
void peers_mark_told(struct peers *peers, struct ep_peer *peer, uint8_t told);
/* Each returns the negative errno that its call reports, or 0. */
int peers_tell_flush(struct peers *peers);
int peers_tell_close(const struct peers *peers);

static inline uint32_t
addr_ipv4(const struct rte_umsg_addr *addr)
{
	uint32_t ip;

	memcpy(&ip, addr->ip, sizeof(ip));
	return ip;
}

/*
 * One key however the address is spelt: no host, and 127.0.0.0/8, mean this node. Returns false for
 * an IPv6 peer.
 */
static inline bool
peer_key_ipv4(const struct peers *peers, const struct rte_umsg_addr *addr, uint64_t *key)
{
	uint32_t ip = addr_ipv4(addr);

	if (__builtin_expect(addr->family != 4, 0))
		return false;
	if (ip == 0 || ntohl(ip) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET) {
		if (peers->node_has_only_ipv6)
			return false;
		ip = peers->node_ip;
	}
	*key = (uint64_t)addr->port << 32 | ip;
	return true;
}

/* Two IPv6 peers may share one, though seldom. */
static inline uint64_t
peer_key(const struct peers *peers, const struct rte_umsg_addr *addr)
{
	uint64_t key;

	return peer_key_ipv4(peers, addr, &key) ? key : peer_key_ipv6(peers, addr);
}

static inline void
peer_count_short_ones(struct ep_peer *peer, uint32_t count)
{
	count += peer->short_ones;
	peer->short_ones = count < UINT16_MAX ? count : UINT16_MAX;
}

static inline struct ep_peer **
peers_bucket(const struct peers *peers, uint64_t key)
{
	return &peers->buckets[key * peers->hash_key >> peers->bucket_shift];
}

static inline struct ep_peer *
peers_search(struct ep_peer *peer, uint64_t key)
{
	while (peer != NULL && peer->key != key)
		peer = peer->next;
	return peer;
}

static inline struct ep_peer *
peers_find(const struct peers *peers, const struct rte_umsg_addr *addr)
{
	uint64_t key;

	return peer_key_ipv4(peers, addr, &key) ? peers_search(*peers_bucket(peers, key), key)
						: peers_find_ipv6(peers, addr);
}

static inline struct ep_peer *
peers_get(struct peers *peers, const struct rte_umsg_addr *addr)
{
	uint64_t key;

	if (!peer_key_ipv4(peers, addr, &key))
		return peers_get_ipv6(peers, addr);

	struct ep_peer *peer = peers_search(*peers_bucket(peers, key), key);

	return peer != NULL ? peer : peers_add(peers, key);
}

#endif
