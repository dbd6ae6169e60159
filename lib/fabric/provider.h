/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The libfabric provider's objects. One umsg endpoint backs each libfabric endpoint.
 *
 * libfabric's error numbers are errno's wherever both have one, so umsg's pass straight through.
 */
#ifndef UMSG_FABRIC_PROVIDER_H
#define UMSG_FABRIC_PROVIDER_H

#include <bsd/sys/queue.h>
#include <errno.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stdbool.h>
#include <time.h>

#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_tagged.h>
#include <rdma/providers/fi_log.h>
#include <rdma/providers/fi_prov.h>

#include <rte_umsg.h>

#include "fabric/wire.h"

#define PROVIDER_NAME "umsg"
#define IOV_LIMIT 4
#define ENDPOINTS_MAX 256  /* in a domain */
#define OPS_MAX (1u << 18) /* sends in a domain, and receives */
#define PEERS_MAX (1u << 20)
#define PEER_BUCKETS_LOG2 12
#define QUEUE_DEPTH 4096
#define PIECES 64
#define PROBE_INTERVAL_MS 500
/* Bytes of unexpected messages at which their senders are throttled. */
#define BUFFERED_LIMIT ((size_t)64 << 20)

#define COMPLETION_LEVELS                                                                          \
	(FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE)
#define SEND_OP_FLAGS (FI_COMPLETION | FI_INJECT | COMPLETION_LEVELS)
#define RECEIVE_OP_FLAGS FI_COMPLETION

/* A send or a receive, from the call that starts it until its completion is read. */
struct op {
	TAILQ_ENTRY(op) link;
	struct peer *peer; /* NULL in a receive from anyone */
	void *context;
	uint64_t flags; /* those of its completion, and FI_COMPLETION if success is reported */
	uint64_t tag;
	uint64_t ignore;
	uint64_t data;
	size_t len;      /* of the buffer; once matched, of what goes into it */
	size_t overflow; /* bytes that did not fit */
	fi_addr_t source;
	int error;
	uint32_t epoch; /* its peer's, when it was sent */
	unsigned int iov_count;
	struct iovec iov[IOV_LIMIT];
	/* Announced messages only. */
	uint64_t id;
	size_t pulled;
	size_t arrived;
	void *copy; /* of an injected buffer */
};
TAILQ_HEAD(op_list, op);

struct op_pool {
	struct op *ops;
	uint32_t touched;
	struct op_list free;
};

struct fabric {
	struct fid_fabric fid;
	_Atomic unsigned int users;
};

struct domain {
	struct fid_domain fid;
	struct fabric *fabric;
	_Atomic unsigned int users;
	bool locking;
	pthread_mutex_t lock; /* covers everything opened in the domain */
	LIST_HEAD(, endpoint) endpoints;
	unsigned int endpoint_count;
	struct op_pool sends;
	struct op_pool receives;
	uint64_t next_id;
	unsigned int idle_polls;
	_Atomic unsigned int lone_yields; /* in a row, in which no other thread ran */
};

struct av {
	struct fid_av fid;
	struct domain *domain;
	_Atomic unsigned int users;
	struct rte_umsg_addr *entries; /* an unused one has port 0 */
	size_t count;
	size_t capacity;
	size_t first_unused; /* none below this is unused */
};

struct cq {
	struct fid_cq fid;
	struct domain *domain;
	_Atomic unsigned int users;
	struct op_list done; /* finished operations are the entries, so it cannot overflow */
	size_t entry_size;
	int wakeup; /* an eventfd, or -1 where nobody may wait */
	unsigned int sleepers;
	_Atomic bool signalled;
};

struct peer {
	struct rte_umsg_addr addr;
	int unreported;    /* the failure of a send that had no completion to carry it */
	int failure;       /* about to be given to all that waits on this peer */
	bool throttles_us; /* it sent THROTTLE */
	bool throttled;    /* we did */
	uint32_t epoch;    /* failures so far: a late one must not hit operations begun since */
	uint8_t pieces;
	uint8_t probes;       /* unconfirmed */
	uint32_t probe_round; /* the round to which probed_kinds belongs */
	uint32_t probed_kinds;
	fi_addr_t fi_addr;        /* where the address vector last had it */
	struct op_list transfers; /* receives matched with its announcements */
	STAILQ_HEAD(, deferred) backlog;
	LIST_ENTRY(peer) backlogged_link;
	SLIST_ENTRY(peer) bucket_link;
	SLIST_ENTRY(peer) failed_link;
	SLIST_ENTRY(peer) throttled_link;
	TAILQ_ENTRY(peer) pulling_link;
};

/* A message that no receive has matched: all of an eager one, or an announcement. */
struct unexpected {
	TAILQ_ENTRY(unexpected) link;
	struct peer *peer;
	void *claimant;
	struct wire header;
	char bytes[];
};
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

/* A header that waits for room in its peer's share of the send queue. */
struct deferred {
	STAILQ_ENTRY(deferred) link;
	struct wire header;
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
	struct direction tx;
	struct direction rx;
	LIST_ENTRY(endpoint) link;

	struct op_list sends;
	size_t sends_since_drain;
	size_t copied; /* bytes of injected messages that wait to be pulled */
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

/* The cookie of a umsg message is its struct op, or its peer's epoch above another of these. */
enum cookie_kind {
	COOKIE_OP,
	COOKIE_CONTROL,
	COOKIE_PROBE,
	COOKIE_UNREPORTED,
	COOKIE_KINDS,
};

/* Each file below calls only those before it. domain.c, with the entry point, is the last. */

/* provider.c */
extern struct fi_provider umsg_provider;
/* Ends the endpoint's service; progress() then fails all its operations. */
void endpoint_failed(struct endpoint *ep, int status);
const char *error_text(int error, char *text, size_t size);
/* libfabric calls through its tables unchecked, so this fills the slots that we do not serve. */
long unsupported(void);
#define UNSUPPORTED ((void *)unsupported)
#define FID_OPS(close_fn, bind_fn, control_fn)                                                     \
	{                                                                                          \
		.size = offsetof(struct fi_ops, tostr), .close = (close_fn), .bind = (bind_fn),    \
		.control = (control_fn), .ops_open = UNSUPPORTED,                                  \
	}

/* av.c */
int av_open(struct fid_domain *domain_fid, struct fi_av_attr *attr, struct fid_av **fid,
	    void *context);
/* Where the endpoint's address vector has the peer; FI_ADDR_NOTAVAIL if nowhere. */
fi_addr_t av_find(const struct endpoint *ep, const struct peer *peer);
/* The address that a peer's messages come from: 127.0.0.0/8 stands for this node's. */
struct rte_umsg_addr address_as_sender(const struct endpoint *ep, const struct rte_umsg_addr *addr);
int address_resolve(const char *node, const char *service, uint64_t flags, struct sockaddr_in *in);
bool address_import(const void *name, struct rte_umsg_addr *addr);
/* Copies as much as fits in `*size`, which becomes the whole size. Returns 0 or -FI_ETOOSMALL. */
int address_export(const struct rte_umsg_addr *addr, void *name, size_t *size);

/* info.c */
int info_get(uint32_t version, const char *node, const char *service, uint64_t flags,
	     const struct fi_info *hints, struct fi_info **info);
/* Whether the provider can do all that `hints` asks for. */
bool info_supported(const struct fi_info *hints);

/* op.c */
/* Returns NULL when the pool is empty. */
struct op *op_start(struct op_pool *pool, const struct fi_msg_tagged *msg, size_t len,
		    uint64_t flags);
/* Ends an operation that is on no list, with 0 or a negative errno. */
void op_finish(struct endpoint *ep, struct op *op, int status);
void op_free(struct domain *domain, struct op *op);
/* Describes part of the operation's buffer in up to IOV_LIMIT pieces, and returns how many. */
unsigned int op_slice(const struct op *op, size_t offset, size_t len, struct iovec *slice);
void op_fill(const struct op *op, size_t offset, const char *bytes, size_t len);

/* peers.c */
/* Finds or adds a peer. Returns NULL when out of memory or past PEERS_MAX. */
struct peer *peer_get(struct endpoint *ep, const struct rte_umsg_addr *addr);
/* Returns 0, -FI_EINVAL (not in the address vector) or -FI_ENOMEM. */
int peer_at(struct endpoint *ep, fi_addr_t fi_addr, struct peer **peer);
/* Notes a failure for the next liveness_sweep(). */
void peer_failed(struct endpoint *ep, struct peer *peer, int status);
void peers_close(struct endpoint *ep);

/* send.c */
int send_message(struct endpoint *ep, struct peer *peer, const struct fi_msg_tagged *msg,
		 size_t len, uint64_t flags);
/* The announced send that the peer names, or NULL. */
struct op *send_find(struct endpoint *ep, const struct peer *peer, uint64_t id);
void send_finish(struct endpoint *ep, struct op *op, int status);
/* Sends a header now or later, in order. A PIECE takes its bytes along. */
void send_control(struct endpoint *ep, struct peer *peer, struct wire header);
void send_backlogs(struct endpoint *ep);

/* pull.c */
int pull_open(struct endpoint *ep);
void pull_start(struct endpoint *ep, struct op *op);
void pull_more(struct endpoint *ep);
void pull_token_ended(struct endpoint *ep, const struct rte_umsg_event *event);
struct op *pull_find(const struct peer *peer, uint64_t id);
void pull_fail(struct endpoint *ep, struct op *op, int status);

/* match.c */
int match_receive(struct endpoint *ep, const struct fi_msg_tagged *msg, size_t len, uint64_t flags);
void match_arrival(struct endpoint *ep, struct peer *peer, const struct wire *header,
		   const char *bytes);
void match_cancel(struct endpoint *ep, void *context);
bool match_holds(struct endpoint *ep, const struct peer *peer, uint64_t id);
void match_close(struct endpoint *ep);

/* liveness.c */
/* Fails what waits on a failed peer; or everything, if the endpoint itself has failed. */
void liveness_sweep(struct endpoint *ep);
void liveness_probe(struct endpoint *ep);

/* progress.c */
/* Returns whether anything happened. */
bool progress(struct endpoint *ep);
/* Acts on every event that is queued now, where progress() takes one burst. */
void drain_events(struct endpoint *ep);

/* calls.c */
extern struct fi_ops_msg msg_calls;
extern struct fi_ops_tagged tagged_calls;

/* cq.c */
int cq_open(struct fid_domain *domain_fid, struct fi_cq_attr *attr, struct fid_cq **fid,
	    void *context);

/* endpoint.c */
int endpoint_open(struct fid_domain *domain_fid, struct fi_info *info, struct fid_ep **fid,
		  void *context);

static inline const struct rte_umsg_addr *
av_entry(const struct av *av, fi_addr_t index)
{
	return index < av->count && av->entries[index].port != 0 ? &av->entries[index] : NULL;
}

static inline void
domain_lock(struct domain *domain)
{
	if (domain->locking)
		pthread_mutex_lock(&domain->lock);
}

static inline void
domain_unlock(struct domain *domain)
{
	if (domain->locking)
		pthread_mutex_unlock(&domain->lock);
}

static inline uint64_t
clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline uint64_t
coarse_ms(void)
{
	return clock_ns(CLOCK_MONOTONIC_COARSE) / 1000000;
}

#endif
