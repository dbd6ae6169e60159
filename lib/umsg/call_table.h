/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The calls that wait for replies. Only the caller's library knows of them.
 *
 * A call's id has, from the top:
 *
 *   45 bits  a count of the endpoint's calls, so that a late reply fits no later call
 *    1 bit   set, so that no id is 0
 *    3 bits  0, or in a reply that refuses the request, an index in call_refusals
 *   15 bits  its place in the table
 *
 * The count starts at random for each server. So one server cannot guess the ids of calls to
 * another, and a reply to the port's last holder fits none.
 *
 * A server is watched with probes: empty records that its node confirms. A probe fails as any
 * message does if the server or its node is gone. If either has been replaced, or a reply has been
 * lost, the probe or the next request is confirmed in a new stream, which ends the calls before it.
 */
#ifndef UMSG_UMSG_CALL_TABLE_H
#define UMSG_UMSG_CALL_TABLE_H

#include <assert.h>
#include <sys/param.h>

#include "peers.h"
#include "random.h"
#include "share.h"

#define CALLS_NEVER UINT64_MAX
#define CALL_REFUSAL_SHIFT 15
#define CALL_REFUSAL_MASK (UINT64_C(7) << CALL_REFUSAL_SHIFT)
#define CALL_SET_BIT (UINT64_C(8) << CALL_REFUSAL_SHIFT)
#define CALL_COUNT_STEP (2 * CALL_SET_BIT)
/* A server is probed this often, once a call has waited for between one and two such times. */
#define CALL_PROBE_NS UINT64_C(25000000)

static_assert(CHANNEL_DEPTH_MAX <= 1u << CALL_REFUSAL_SHIFT, "an id has room for any place");

/* No call fails so for another reason. The last stands for the rest, and for those to come. */
static const uint8_t call_refusals[] = {0,       EBUSY,   ENOSPC,  EBADRQC,
					EREMOTE, EREMOTE, EREMOTE, EREMOTE};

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
	uint64_t count; /* in CALL_COUNT_STEPs */
	struct call *table;
	struct call *awaited; /* by rte_umsg_call(), unless threads share the endpoint */
	uint32_t depth;
	uint32_t taken;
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
	return calls->taken < calls->depth;
}

/* So that a server that does not answer leaves room for calls to the others. */
static inline bool
calls_within_share(const struct calls *calls, const struct ep_peer *peer)
{
	return peer->calls < fair_share(calls->depth - calls->taken, calls->taken) ||
	       (peer->calls == 0 && calls_have_room(calls));
}

static inline struct call *
calls_next(const struct calls *calls)
{
	return TAILQ_FIRST(&calls->free) ?: &calls->table[calls->used];
}

/* An id that is later than those of all calls so far to a peer, which has been called. */
static inline uint64_t
calls_id_after(const struct calls *calls, const struct ep_peer *peer)
{
	return peer->first_call_id + calls->count;
}

/* Of two ids for one peer. */
static inline bool
call_id_before(uint64_t id, uint64_t other)
{
	return (int64_t)(id - other) < 0;
}

/* For the request of the next call to begin. There must be room for one. */
static inline struct call_tag
calls_next_tag(const struct calls *calls, struct ep_peer *peer, struct random_pool *random)
{
	if (__builtin_expect(peer->first_call_id == 0, 0))
		peer->first_call_id = random_take(random) * CALL_COUNT_STEP | CALL_SET_BIT;
	return (struct call_tag){calls_id_after(calls, peer) | (calls_next(calls) - calls->table),
				 CHANNEL_REQUEST};
}

static inline struct call *
calls_begin(struct calls *calls, struct call_tag tag, struct ep_peer *peer,
	    const struct rte_umsg_addr *to)
{
	struct call *call = calls_next(calls);

	call->id = tag.id;
	if (TAILQ_EMPTY(&calls->free))
		calls->used++;
	else
		TAILQ_REMOVE(&calls->free, call, link);
	TAILQ_INSERT_TAIL(&calls->waiting, call, link);
	calls->count += CALL_COUNT_STEP;
	calls->taken++;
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
	calls->taken--;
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
