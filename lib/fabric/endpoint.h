/* SPDX-License-Identifier: BSD-3-Clause */
/* An endpoint. One umsg endpoint backs each. */
#ifndef UMSG_FABRIC_ENDPOINT_H
#define UMSG_FABRIC_ENDPOINT_H

#include <rte_umsg.h>

#include "fabric/domain.h"
#include "fabric/wire.h"

#define PEER_BUCKETS_LOG2 12
#define INJECT_MAX WIRE_ACCESS_MAX /* so that an injected write leaves in one message */
#define QUEUE_DEPTH 4096
#define PIECES 64
/* Bytes of unexpected messages at which their senders are throttled. */
#define BUFFERED_LIMIT ((size_t)64 << 20)

TAILQ_HEAD(unexpected_list, unexpected);

struct match_queue {
	struct op_list posted;
	struct unexpected_list unexpected;
};

/* A buffer in shared memory, through which part of a long message comes in. */
struct piece {
	SLIST_ENTRY(piece) link;
	char *buffer;
	struct peer *peer;
	struct op *op; /* NULL once the receive has failed */
	size_t offset;
	size_t len;
	struct rte_umsg_token token;
};

/* What an endpoint keeps for sending, and again for receiving. */
struct direction {
	struct cq *cq;
	uint64_t op_flags;
	uint64_t forced_flags; /* FI_COMPLETION, unless completions are selective */
};

struct endpoint {
	struct fid_ep fid;
	struct domain *domain;
	struct rte_umsg_ep *umsg;
	struct rte_umsg_addr local;
	struct av *av;
	bool enabled;
	int error; /* why it has stopped working, or 0 */
	uint64_t caps;
	uint64_t order; /* FI_ORDER_* */
	size_t multi_recv_min;
	struct direction tx;
	struct direction rx;
	struct counter *counters[ROLE_COUNT];
	LIST_ENTRY(endpoint) link;

	struct op_list sends;
	size_t sends_since_drain;
	bool pushed_back; /* the last operation got -FI_EAGAIN */
	size_t copied;    /* bytes of injected messages that wait to be pulled */
	LIST_HEAD(, peer) backlogged;

	struct match_queue queues[2]; /* untagged, tagged */
	struct unexpected_list claimed;
	size_t buffered; /* bytes in unexpected messages and backlogs */
	SLIST_HEAD(, peer) throttled;

	TAILQ_HEAD(, peer) pulling; /* peers that have transfers */
	SLIST_HEAD(, piece) free_pieces;
	unsigned int pieces_out;
	bool pull_again; /* a token could not be posted */
	struct piece pieces[PIECES];

	uint64_t next_probe_ms;
	uint32_t probe_round;
	SLIST_HEAD(, peer) failed;
	unsigned int peer_count;
	SLIST_HEAD(, peer) peers[1u << PEER_BUCKETS_LOG2];
};

/* Ends the endpoint's service; progress() then fails all its operations. */
void endpoint_failed(struct endpoint *ep, int status);

static inline struct endpoint *
endpoint_of(struct fid_ep *fid)
{
	return container_of(fid, struct endpoint, fid);
}

/* The flags of a call that takes none. */
static inline uint64_t
usual_flags(const struct direction *direction)
{
	return direction->op_flags | direction->forced_flags;
}

/* Returns 0 if the endpoint is ready for operations in this direction. */
static inline int
endpoint_check(const struct endpoint *ep, const struct direction *direction)
{
	if (!ep->enabled)
		return -FI_EOPBADSTATE;
	return direction->cq != NULL ? 0 : -FI_ENOCQ;
}

#endif
