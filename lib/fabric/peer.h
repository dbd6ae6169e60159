/* SPDX-License-Identifier: BSD-3-Clause */
/* What an endpoint knows of each other endpoint that it has dealt with. */
#ifndef UMSG_FABRIC_PEER_H
#define UMSG_FABRIC_PEER_H

#include "fabric/endpoint.h"

/* A target keeps a copy of each result that it has no room to send, so initiators hold back. */
#define RESULTS_DUE_MAX ((size_t)2 << 20)

struct peer {
	struct rte_umsg_addr addr;
	int unreported; /* the failure of an inject, for the next send to return */
	int failure;    /* about to be given to all that waits on this peer */
	bool is_self;
	bool started;      /* it has been known to run, or sent to */
	bool throttles_us; /* it sent THROTTLE */
	bool throttled;    /* we did */
	uint32_t epoch;    /* failures so far: a late one must not hit operations begun since */
	uint8_t pieces;
	uint8_t probes;       /* unconfirmed */
	uint32_t probe_round; /* the round to which probed_kinds belongs */
	uint32_t probed_kinds;
	uint32_t accesses;                /* of ours, unfinished */
	uint32_t long_reads, long_writes; /* among those */
	size_t results_due;               /* bytes */
	size_t results_kept;              /* bytes, in its backlog */
	struct op_list transfers;         /* that pull from it */
	STAILQ_HEAD(, deferred) backlog;
	LIST_ENTRY(peer) backlogged_link;
	SLIST_ENTRY(peer) bucket_link;
	SLIST_ENTRY(peer) failed_link;
	SLIST_ENTRY(peer) throttled_link;
	TAILQ_ENTRY(peer) pulling_link;
};

/* Finds or adds a peer. Returns NULL when out of memory or there are too many. */
struct peer *peer_get(struct endpoint *ep, const struct rte_umsg_addr *addr);
/* Returns 0, -FI_EINVAL (not in the address vector) or -FI_ENOMEM. */
int peer_at(struct endpoint *ep, fi_addr_t fi_addr, struct peer **peer);
/* Notes a failure for the next liveness_sweep(). */
void peer_failed(struct endpoint *ep, struct peer *peer, int status);
void peers_close(struct endpoint *ep);

/* Counts a read, a write or an atomic of ours as begun, with 1, or as ended, with -1. */
static inline void
peer_count_access(struct peer *peer, const struct op *op, int change)
{
	peer->accesses += change;
	if (op->len > WIRE_ACCESS_MAX)
		*(op->flags & FI_READ ? &peer->long_reads : &peer->long_writes) += change;
	else if (op->flags & FI_READ)
		peer->results_due += change * (ssize_t)op->len;
}

#endif
