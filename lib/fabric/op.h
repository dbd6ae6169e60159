/* SPDX-License-Identifier: BSD-3-Clause */
/* Operations, and the pools that they come from. completion.h ends them. */
#ifndef UMSG_FABRIC_OP_H
#define UMSG_FABRIC_OP_H

#include <assert.h>
#include <bsd/sys/queue.h>
#include <stdalign.h>
#include <stdbool.h>

#include "fabric/compat.h"
#include "fabric/iov.h"

#define OPS_MAX (1u << 18) /* sends in a domain, and receives */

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

/* Returns false when out of memory. free() takes `ops` back. */
bool op_pool_init(struct op_pool *pool);
/* Returns NULL when the pool is empty. */
struct op *op_start(struct op_pool *pool, const struct fi_msg_tagged *msg, size_t len,
		    uint64_t flags);

/* Where endpoint.counters has the one for the role among these flags. */
static inline unsigned int
role_index(uint64_t flags)
{
	static_assert(ROLES == ((1 << ROLE_COUNT) - 1) * FI_READ, "the roles are neighbours");
	return __builtin_ctzll((flags & ROLES) / FI_READ);
}

#endif
