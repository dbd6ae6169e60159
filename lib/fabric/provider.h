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
#include <stdalign.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>

#include <rte_umsg.h>

#include "fabric/compat.h"
#include "fabric/wire.h"

#define PROVIDER_NAME "umsg"
#define IOV_LIMIT 4
#define ENDPOINTS_MAX 256  /* in a domain */
#define OPS_MAX (1u << 18) /* sends in a domain, and receives */
#define PEERS_MAX (1u << 20)
#define PEER_BUCKETS_LOG2 12
#define REGIONS_MAX (1u << 20) /* that peers may access */
#define REGION_BUCKETS_LOG2 12
#define INJECT_MAX WIRE_ACCESS_MAX /* so that an injected write leaves in one message */
#define QUEUE_DEPTH 4096
#define PIECES 64
#define PROBE_INTERVAL_MS 500
/* Bytes of unexpected messages at which their senders are throttled. */
#define BUFFERED_LIMIT ((size_t)64 << 20)
/* A target keeps a copy of each result that it has no room to send, so initiators hold back. */
#define RESULTS_DUE_MAX ((size_t)2 << 20)

#define COMPLETION_LEVELS                                                                          \
	(FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE)
#define SEND_OP_FLAGS (FI_COMPLETION | FI_INJECT | COMPLETION_LEVELS)
#define RECEIVE_OP_FLAGS                                                                           \
	(FI_COMPLETION | FI_MULTI_RECV | FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE)
/* An operation has one of these roles, which picks its queue and its counter. */
#define OUTGOING (FI_SEND | FI_READ | FI_WRITE)
#define REMOTE (FI_REMOTE_READ | FI_REMOTE_WRITE)
#define ROLES (OUTGOING | FI_RECV | REMOTE)
#define ROLE_COUNT 6

/* What ends an operation that is on its endpoint's `sends`. */
enum awaited {
	AWAITS_CONFIRMATION, /* from umsg; the others need the peer's program */
	AWAITS_PULLS,
	AWAITS_DONE,
	AWAITS_RESULT,
};

/*
 * An operation, from the call that starts it until its completion is read. The provider starts one
 * itself for a peer's access to a region, and for each message in an FI_MULTI_RECV buffer.
 */
struct op {
	alignas(8) TAILQ_ENTRY(op) link;
	struct peer *peer; /* NULL in a receive from anyone */
	void *context;
	uint64_t flags; /* those of its completion, FI_COMPLETION if success is reported, FI_PEEK */
	uint64_t tag;
	uint64_t ignore;
	uint64_t data;
	size_t len;      /* of the buffer; once matched, of what goes into it */
	size_t overflow; /* bytes that did not fit */
	fi_addr_t source;
	int error;
	uint32_t epoch; /* its peer's, when it was sent */
	enum awaited awaits;
	unsigned int iov_count;
	struct region *region; /* that the peer accesses */
	struct op *buffer;     /* the FI_MULTI_RECV that it is part of */
	struct iovec iov[IOV_LIMIT];
	uint64_t id; /* while it awaits the peer's program; else 0 */
	void *copy;  /* of an injected buffer that awaits pulls */
	union {
		/* While it pulls. */
		struct {
			uint64_t remote_id;
			size_t pulled;
			size_t arrived;
		};
		/* With FI_MULTI_RECV. */
		struct {
			size_t used;
			size_t room_min;
			uint32_t parts; /* unfinished */
			bool ended;
		};
	};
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

/* How threads sleep until a queue or a counter changes. */
struct wait {
	struct domain *domain;
	int wakeup; /* an eventfd, or -1 with FI_WAIT_NONE */
	int epoll;  /* the descriptor of FI_WAIT_FD, or -1 */
	int timer;
	unsigned int sleepers;
	bool armed; /* by fi_trywait() */
};

struct domain {
	struct fid_domain fid;
	struct fabric *fabric;
	_Atomic unsigned int users;
	bool locking;
	pthread_mutex_t lock; /* covers everything opened in the domain */
	uint8_t family;       /* of its addresses: 4 or 6 */
	LIST_HEAD(, endpoint) endpoints;
	unsigned int endpoint_count;
	struct op_pool sends;
	struct op_pool receives;
	uint64_t next_id;
	unsigned int idle_polls;
	_Atomic unsigned int lone_yields; /* in a row, in which no other thread ran */
	_Atomic bool hogged;              /* the last yield lost a time slice */
	_Atomic int naps;                 /* to take in place of yields */

	bool automatic; /* `thread` makes progress */
	pthread_t thread;
	struct wait thread_wait;

	bool virtual_addresses; /* name a region's bytes, and not offsets */
	bool picks_keys;
	unsigned int region_count;
	LIST_HEAD(, region) regions[1u << REGION_BUCKETS_LOG2];
};

struct av_entry {
	struct rte_umsg_addr addr;
	uint32_t insertions; /* 0 in an unused one */
	uint32_t next;       /* in its bucket */
};

struct av {
	struct fid_av fid;
	struct domain *domain;
	_Atomic unsigned int users;
	struct av_entry *entries;
	uint32_t *buckets; /* as many as `capacity` */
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
	bool just_read; /* the last read took entries */
	struct wait wait;
	_Atomic bool signalled;
};

struct counter {
	struct fid_cntr fid;
	struct domain *domain;
	_Atomic unsigned int users;
	uint64_t value;
	uint64_t errors;
	uint64_t errors_seen; /* by the program */
	bool changed;         /* since it was last read */
	struct wait wait;
};

/* Registered memory. */
struct region {
	struct fid_mr fid;
	struct domain *domain;
	LIST_ENTRY(region) link;
	uint64_t rights;  /* of peers; without any it is in no list */
	uint64_t address; /* by which they name its first byte */
	size_t len;
	struct iovec iov[IOV_LIMIT];
	struct counter *counter;
};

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
	char result[];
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

/* The cookie of a umsg message is its struct op, or its peer's epoch above another of these. */
enum cookie_kind {
	COOKIE_OP,
	COOKIE_CONTROL,
	COOKIE_PROBE,
	COOKIE_INJECT,
	COOKIE_TAGGED_INJECT,
	COOKIE_KINDS = alignof(struct op),
};
static_assert(COOKIE_TAGGED_INJECT < COOKIE_KINDS, "a pointer leaves room for the kind");

/* Each file below calls only those before it. domain.c, with the entry point, is the last. */

/* provider.c */
extern struct fi_provider umsg_provider;
/* From the environment. */
extern struct parameters {
	char *inline_devargs;
	int auto_progress;
	int defer_inject_errors;
	int reattach;
} parameters;
void parameters_read(void);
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

/* address.c */
union name {
	struct sockaddr any;
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
};
size_t name_size(uint8_t family);
/* Reads up to `size` bytes. Returns false unless they are a whole name of either family. */
bool address_import(const void *name, size_t size, struct rte_umsg_addr *addr);
/* Copies as much as fits in `*size`, which becomes the whole size. Returns 0 or -FI_ETOOSMALL. */
int address_export(const struct rte_umsg_addr *addr, void *name, size_t *size);
/* `family` 0 takes IPv4 if the node has such an address. Returns 0 or -FI_EINVAL. */
int address_resolve(const char *node, const char *service, uint64_t flags, uint8_t family,
		    struct rte_umsg_addr *addr);
/* As fi_av_straddr(). */
const char *address_text(const void *name, char *text, size_t *size);
bool address_has_host(const struct rte_umsg_addr *addr);
bool address_is_loopback(const struct rte_umsg_addr *addr);
/* The address that a peer's messages come from: a loopback one stands for this node's. */
struct rte_umsg_addr address_as_sender(const struct endpoint *ep, const struct rte_umsg_addr *addr);

/* node.c */
/* Opens a umsg endpoint at `local`, which has a family. With no host, it means the node's. */
int node_attach(const struct rte_umsg_addr *local, struct rte_umsg_conf conf,
		struct rte_umsg_ep **umsg);

/* av.c */
int av_open(struct fid_domain *domain_fid, struct fi_av_attr *attr, struct fid_av **fid,
	    void *context);
/* Where the endpoint's address vector has the peer; FI_ADDR_NOTAVAIL if nowhere. */
fi_addr_t av_find(const struct endpoint *ep, const struct peer *peer);

/* info.c */
int info_get(uint32_t version, const char *node, const char *service, uint64_t flags,
	     const struct fi_info *hints, struct fi_info **info);
/* Whether the provider can do all that `hints` asks for. */
bool info_supported(const struct fi_info *hints);
/* Adds what these capabilities imply. */
uint64_t info_caps(uint64_t asked);
/* The family that its format or its addresses call for, or 0. */
uint8_t info_family(const struct fi_info *info);

/* op.c */
/* Returns NULL when the pool is empty. */
struct op *op_start(struct op_pool *pool, const struct fi_msg_tagged *msg, size_t len,
		    uint64_t flags);
/* Ends an operation that is on no list, with 0 or a negative errno. */
void op_finish(struct endpoint *ep, struct op *op, int status);
void op_free(struct domain *domain, struct op *op);
/* Counts one operation, which has ended with this error or 0. The counter may be NULL. */
void counter_add(struct counter *counter, int error);
/* Counts a peer's access, of one role, that has succeeded. */
void count_access(struct endpoint *ep, const struct region *region, uint64_t role);
/* Tells whoever waits that there is news. */
void wait_wake(struct wait *wait);
/* Describes part of a list's bytes in no more pieces than it has, and returns how many. */
unsigned int iov_slice(const struct iovec *iov, size_t offset, size_t len, struct iovec *slice);
void iov_fill(const struct iovec *iov, size_t offset, const char *bytes, size_t len);
void iov_gather(char *bytes, const struct iovec *iov, unsigned int count);
/* Sums the lengths of a caller's list. Returns 0, -FI_EINVAL or -FI_EMSGSIZE. */
int iov_measure(const struct iovec *iov, size_t count, size_t *len);

/* peers.c */
/* Finds or adds a peer. Returns NULL when out of memory or past PEERS_MAX. */
struct peer *peer_get(struct endpoint *ep, const struct rte_umsg_addr *addr);
/* Returns 0, -FI_EINVAL (not in the address vector) or -FI_ENOMEM. */
int peer_at(struct endpoint *ep, fi_addr_t fi_addr, struct peer **peer);
/* Notes a failure for the next liveness_sweep(). */
void peer_failed(struct endpoint *ep, struct peer *peer, int status);
void peers_close(struct endpoint *ep);

/* send.c */
#define PAYLOAD_PIECES (2 * IOV_LIMIT) /* an atomic's operands and values to compare with */
int send_message(struct endpoint *ep, struct peer *peer, const struct fi_msg_tagged *msg,
		 size_t len, uint64_t flags);
/* The caller may reuse an injected buffer at once, long before the receiver pulls it. */
int send_copy_buffer(struct endpoint *ep, struct op *op);
/* Gives an operation an id, and puts it on `sends` until the peer's program has answered. */
void send_await(struct endpoint *ep, struct peer *peer, struct op *op, enum awaited awaits);
/* Does that, and sends the header with the id and a payload. On failure it frees the operation. */
int send_request(struct endpoint *ep, struct peer *peer, struct op *op, enum awaited awaits,
		 struct wire header, const struct iovec *payload, unsigned int count);
/* The operation on `sends` that the peer names, or NULL. */
struct op *send_find(struct endpoint *ep, const struct peer *peer, uint64_t id);
void send_finish(struct endpoint *ep, struct op *op, int status);
/* Reports the failure of an inject that had no operation. `kind` is FI_MSG or FI_TAGGED. */
void send_inject_failed(struct endpoint *ep, struct peer *peer, uint64_t kind, int status);
/* Sends a header now or later, in order. A PIECE takes its bytes along. */
void send_control(struct endpoint *ep, struct peer *peer, struct wire header);
/* The same for a RESULT, with the bytes as they are now. */
void send_result(struct endpoint *ep, struct peer *peer, uint64_t id, const struct iovec *iov,
		 unsigned int count);
void send_refusal(struct endpoint *ep, struct peer *peer, uint64_t id, enum wire_refusal refusal);
void send_backlogs(struct endpoint *ep);

/* pull.c */
/* Takes the memory for an endpoint's pieces from `umsg`, which is to be its own. */
int pull_open(struct endpoint *ep, struct rte_umsg_ep *umsg);
void pull_start(struct endpoint *ep, struct op *op, uint64_t remote_id);
void pull_more(struct endpoint *ep);
void pull_token_ended(struct endpoint *ep, const struct rte_umsg_event *event);
struct op *pull_find(const struct peer *peer, uint64_t remote_id);
void pull_fail(struct endpoint *ep, struct op *op, int status);

/* match.c */
int match_receive(struct endpoint *ep, const struct fi_msg_tagged *msg, size_t len, uint64_t flags);
void match_arrival(struct endpoint *ep, struct peer *peer, const struct wire *header,
		   const char *bytes);
void match_cancel(struct endpoint *ep, void *context);
bool match_holds(struct endpoint *ep, const struct peer *peer, uint64_t id);
void match_close(struct endpoint *ep);

/* self.c */
/* As send_message(), to the endpoint itself. */
int self_send(struct endpoint *ep, struct peer *self, const struct fi_msg_tagged *msg, size_t len,
	      uint64_t flags);

/* region.c */
extern struct fi_ops_mr region_calls;
struct region *region_find(struct domain *domain, uint64_t key);

/* arithmetic.c */
enum atomic_kind {
	ATOMIC_PLAIN,
	ATOMIC_FETCH,
	ATOMIC_COMPARE,
};
/* The size of one value, or 0 if the operation is not one of that kind for the type. */
size_t atomic_size(enum atomic_kind kind, unsigned int datatype, unsigned int operation);
/* Acts on the `len` bytes of values at `target`, one by one, and leaves the old ones in `before`.
 */
void atomic_apply(unsigned int datatype, unsigned int operation, char *target, size_t len,
		  const char *operands, const char *compared, char *before);

/* target.c */
/* Serves a WRITE, LONG_WRITE, READ or ATOMIC, which came with `len` bytes. */
void target_serve(struct endpoint *ep, struct peer *peer, const struct wire *header,
		  const char *bytes, size_t len);

/* liveness.c */
/* Fails what waits on a failed peer; or everything, if the endpoint itself has failed. */
void liveness_sweep(struct endpoint *ep);
void liveness_probe(struct endpoint *ep);

/* progress.c */
/* Returns whether anything happened. */
bool progress(struct endpoint *ep);
/* Finds the peer of a new operation with these flags. Returns 0 if that may be sent now. */
int progress_admit(struct endpoint *ep, fi_addr_t to, size_t len, uint64_t flags,
		   struct peer **peer);

/* wait.c */
/* Returns whether the caller has polled in vain for long enough to yield_core(). */
bool progress_domain(struct domain *domain);
/* Call it without the lock. */
void yield_core(struct domain *domain);
int wait_open(struct wait *wait, struct domain *domain, enum fi_wait_obj kind);
void wait_close(struct wait *wait);
/* Serves fi_control() for a queue or a counter. */
int wait_control(const struct wait *wait, int command, void *argument);
/*
 * Makes progress until `met(argument)`, the timeout or, if interruptible, a signal. Returns whether
 * it was met. Called with the lock, which it lets go of meanwhile.
 */
bool wait_until(struct wait *wait, bool (*met)(void *), void *argument, int timeout_ms,
		bool interruptible);
/* As fi_trywait(). */
int wait_try(struct wait *wait, bool (*met)(void *), void *argument);
int progress_thread_start(struct domain *domain);
void progress_thread_stop(struct domain *domain);

/* calls.c, rma.c, atomic.c */
extern struct fi_ops_msg msg_calls;
extern struct fi_ops_tagged tagged_calls;
extern struct fi_ops_rma rma_calls;
extern struct fi_ops_atomic atomic_calls;
int atomic_query(struct fid_domain *domain, enum fi_datatype datatype, enum fi_op operation,
		 struct fi_atomic_attr *attr, uint64_t flags);

/* cq.c, counter.c, eq.c */
int cq_open(struct fid_domain *domain_fid, struct fi_cq_attr *attr, struct fid_cq **fid,
	    void *context);
int cq_trywait(struct fid *fid);
int counter_open(struct fid_domain *domain_fid, struct fi_cntr_attr *attr, struct fid_cntr **fid,
		 void *context);
int counter_trywait(struct fid *fid);
int eq_open(struct fid_fabric *fabric_fid, struct fi_eq_attr *attr, struct fid_eq **fid,
	    void *context);
int eq_trywait(struct fid *fid);

/* endpoint.c */
int endpoint_open(struct fid_domain *domain_fid, struct fi_info *info, struct fid_ep **fid,
		  void *context);

#define ONE_PIECE(buffer, len) (&(struct iovec){(void *)(buffer), (len)})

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

/* Where endpoint.counters has the one for the role among these flags. */
static inline unsigned int
role_index(uint64_t flags)
{
	static_assert(ROLES == ((1 << ROLE_COUNT) - 1) * FI_READ, "the roles are neighbours");
	return __builtin_ctzll((flags & ROLES) / FI_READ);
}

/* A header that carries the operation's completion data, if it has any. */
static inline struct wire
wire_with_data(uint64_t data, uint64_t flags)
{
	const bool has_data = (flags & FI_REMOTE_CQ_DATA) != 0;

	return (struct wire){.version = WIRE_VERSION,
			     .has_data = has_data,
			     .data_low = has_data ? (uint32_t)data : 0,
			     .data_high = has_data ? data >> 32 : 0};
}

/* Gives an operation what its completion says about the peer and its header. */
static inline void
op_describe(struct endpoint *ep, struct op *op, struct peer *peer, const struct wire *header)
{
	op->peer = peer;
	if (header->has_data) {
		op->flags |= FI_REMOTE_CQ_DATA;
		op->data = (uint64_t)header->data_high << 32 | header->data_low;
	}
	if (ep->caps & FI_SOURCE)
		op->source = av_find(ep, peer);
}

/* The top bits are the best. */
static inline uint64_t
hash_word(uint64_t word)
{
	return word * UINT64_C(0x9e3779b97f4a7c15);
}

static inline uint64_t
hash_address(const struct rte_umsg_addr *addr)
{
	uint64_t ip[2];

	memcpy(ip, addr->ip, sizeof(ip));
	return hash_word(hash_word(ip[0] ^ __builtin_bswap64(ip[1])) + addr->port);
}

static inline const struct rte_umsg_addr *
av_entry(const struct av *av, fi_addr_t index)
{
	return index < av->count && av->entries[index].insertions > 0 ? &av->entries[index].addr
								      : NULL;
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
