/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The calls that wait for replies. Only the caller's library knows of them.
 *
 * A call's id is a count, which starts at random, above its place in the table. So a late reply
 * fits no later call, even of the port's next holder.
 *
 * A server is watched with probes: empty records that its node confirms. A probe fails as any
 * message does if the server or its node is gone. If either has been replaced, or a reply has been
 * lost, the probe or the next request is confirmed in a new stream, which ends the calls before it.
 */
#ifndef UMSG_UMSG_CALL_TABLE_H
#define UMSG_UMSG_CALL_TABLE_H

#include <sys/param.h>

#include "peers.h"

#define CALLS_NEVER UINT64_MAX
#define CALL_PLACE_BITS 16
/* A server is probed this often, once a call has waited for between one and two such times. */
#define CALL_PROBE_NS UINT64_C(25000000)

struct call_tag {
	uint64_t id;
	uint8_t part; /* an enum channel_part; 0 for no tag */
};

struct call {
	TAILQ_ENTRY(call) link;
	uint64_t id; /* 0 once no reply is taken */
	uint64_t cookie;
	uint64_t deadline;
	struct ep_peer *peer;      /* NULL once it has ended */
	struct rte_umsg_msg reply; /* if it is `blocking` */
	struct rte_umsg_addr to;
	uint8_t error; /* it ends so, unless its reply is already in the inbox */
	bool slow;
	bool blocking; /* it is rte_umsg_call()'s, and makes no event */
};

TAILQ_HEAD(call_list, call);

struct calls {
	uint64_t due; /* for ep_tend_calls(); 0 once one has failed */
	uint64_t probe_at;
	uint64_t count;
	struct call *table;
	uint32_t depth;
	uint32_t used;      /* ever: the rest are untouched memory */
	uint32_t read_when; /* ep->inbox_read when they were found due, if `overdue` */
	uint8_t reads;      /* that found something in the inbox */
	bool overdue;
	struct call_list waiting; /* oldest first */
	struct call_list free;
};

static inline bool
calls_have_room(const struct calls *calls)
{
	return !TAILQ_EMPTY(&calls->free) || calls->used < calls->depth;
}

static inline struct call *
calls_next(const struct calls *calls)
{
	return TAILQ_FIRST(&calls->free) ?: &calls->table[calls->used];
}

/* For the request of the next call to begin. There must be room for one. */
static inline struct call_tag
calls_next_tag(const struct calls *calls)
{
	return (struct call_tag){calls->count << CALL_PLACE_BITS |
					 (calls_next(calls) - calls->table),
				 CHANNEL_REQUEST};
}

static inline struct call *
calls_begin(struct calls *calls, struct ep_peer *peer, const struct rte_umsg_addr *to)
{
	struct call *call = calls_next(calls);

	call->id = calls_next_tag(calls).id;
	if (TAILQ_EMPTY(&calls->free))
		calls->used++;
	else
		TAILQ_REMOVE(&calls->free, call, link);
	TAILQ_INSERT_TAIL(&calls->waiting, call, link);
	calls->count++;
	call->deadline = CALLS_NEVER;
	call->peer = peer;
	call->to = *to;
	call->error = 0;
	call->slow = call->blocking = false;
	peer->calls++;
	return call;
}

/* A call has begun. */
static inline void
calls_schedule(struct calls *calls, uint64_t deadline, uint64_t now)
{
	if (calls->due == CALLS_NEVER)
		calls->probe_at = now + CALL_PROBE_NS;
	calls->due = MIN(calls->due, MIN(deadline, calls->probe_at));
}

static inline struct call *
calls_find(const struct calls *calls, uint64_t id)
{
	struct call *call = &calls->table[id & (calls->depth - 1)];

	return call->id == id && id != 0 ? call : NULL;
}

/* Leaves a waiting call in no list. */
static inline void
calls_stop(struct calls *calls, struct call *call)
{
	TAILQ_REMOVE(&calls->waiting, call, link);
	call->peer->calls--;
	call->peer = NULL;
	call->id = 0;
}

static inline void
calls_free(struct calls *calls, struct call *call)
{
	TAILQ_INSERT_HEAD(&calls->free, call, link);
}

/* It ends with this error at the next look, unless its reply is there by then. */
static inline void
calls_doom(struct calls *calls, struct call *call, uint8_t error)
{
	if (call->error == 0)
		call->error = error;
	calls->due = 0;
}

#endif
