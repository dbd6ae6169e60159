/* SPDX-License-Identifier: BSD-3-Clause */
/* Posting a burst of messages. */
#include <sys/param.h>

#include "clock.h"
#include "descriptor.h"
#include "health.h"
#include "ops.h"
#include "pieces.h"
#include "posting.h"
#include "run_writer.h"
#include "tag.h"
#include "threading.h"
#include "wait.h"

#define LOOK_AHEAD 127

/* What a call has posted. */
struct burst {
	uint64_t bytes; /* as records */
	uint32_t calls; /* the latest that wait, each with its timeout in place of a deadline */
	bool any_in_run;
	bool any_long; /* or with a token */
};

static inline void
gather(uint8_t *to, const struct rte_umsg_op *op)
{
	for (uint32_t i = 0; i < op->iovcnt; i++) {
		copy_message(to, op->iov[i].iov_base, op->iov[i].iov_len);
		to += op->iov[i].iov_len;
	}
}

static inline __attribute__((always_inline)) int
post_tagged(struct rte_umsg_ep *ep, struct ep_peer *peer, const struct rte_umsg_op *op, size_t len,
	    struct call_tag tag, struct burst *burst)
{
	if (len > CHANNEL_TAGGED_INLINE_MAX) {
		int error = post_pieces(ep, peer, op, len, tag);

		burst->any_long |= error == 0;
		return error;
	}

	struct command *command = ep_command(ep);
	struct ep_op *taken = admit(ep, peer, op->to, len, 0, true);

	describe(ep, taken, op);
	tag_command(ep, taken, tag, true);
	gather(command->data, op);
	ep_publish(ep, command);
	burst->bytes += RUN_HEADER_LEN + len;
	return 0;
}

static int
post_call(struct rte_umsg_ep *ep, struct ep_peer *peer, const struct rte_umsg_op *op, size_t len,
	  struct burst *burst)
{
	struct calls *calls = &ep->calls;
	int error = ep->poll_fd >= 0 ? ep_add_timer(ep) : 0;

	if (error < 0)
		return error;
	if (!calls_within_share(calls, peer))
		return -EAGAIN;

	const struct call_tag tag = calls_next_tag(calls, peer, &ep->random);

	error = post_tagged(ep, peer, op, len, tag, burst);
	if (error < 0)
		return error;

	struct call *call = calls_begin(calls, tag, peer, op->to);

	call->cookie = op->cookie;
	call->deadline = op->timeout_ms;
	burst->calls++;
	return 0;
}

/* Returns 1 for the answer to a message that was no call, which is to go like any other. */
static __attribute__((noinline)) int
post_part_of_call(struct rte_umsg_ep *ep, struct ep_peer *peer, const struct rte_umsg_op *op,
		  size_t len, struct burst *burst)
{
	const bool is_call = (op->flags & RTE_UMSG_OP_CALL) != 0;

	if (is_call ? op->request != NULL : op->timeout_ms != 0)
		return -EINVAL;
	if (!is_call && !is_request(op->request))
		return 1;
	if (op->token.key != 0)
		return -EINVAL;
	if (is_call)
		return ep->makes_calls ? post_call(ep, peer, op, len, burst) : -EOPNOTSUPP;

	const int error = check_request(ep, op->request);

	return error < 0 ? error
			 : post_tagged(ep, peer, op, len, reply_tag(ep, op->request), burst);
}

/* How many operations after the first go to its peer, of the next few. */
static inline uint32_t
following(const struct rte_umsg_op *op, const struct rte_umsg_op *end)
{
	uint32_t count = 0;

	while (count < LOOK_AHEAD && op + count + 1 < end && op[count + 1].to == op->to)
		count++;
	return count;
}

static inline int
post_one(struct rte_umsg_ep *ep, const struct rte_umsg_op *op, const struct rte_umsg_op *end,
	 struct burst *burst)
{
	int64_t len = check_op(ep, op);

	if (len < 0)
		return (int)len;

	struct ep_peer *peer = peers_get(&ep->peers, op->to);
	const bool is_short = len <= CHANNEL_INLINE_MAX;
	const uint32_t alone = RTE_UMSG_OP_FREE | (is_short ? 0 : RTE_UMSG_OP_IN_PLACE);

	if (!may_take_ops(ep, peer, 1))
		return -EAGAIN;
	if (__builtin_expect(has_call_fields(op), 0)) {
		int result = post_part_of_call(ep, peer, op, len, burst);

		if (result <= 0)
			return result;
	}

	struct ep_run *run = NULL;

	if ((op->token.key | (op->flags & alone)) == 0)
		run = run_takes(peer->run, op->to, len)
			      ? peer->run
			      : run_if_worthwhile(ep, peer, op->to, len, following(op, end));
	if (run != NULL) {
		struct run_writer writer = run_writer(run);

		gather(run_write(&writer, len, state_for(op), op->cookie), op);
		burst->any_in_run = true;
		burst->bytes += run_announce(ep, run, &writer, 1);
		return 0;
	}
	if (!is_short || op->token.key != 0) {
		int error = post_pieces(ep, peer, op, len, (struct call_tag){0});

		burst->any_long |= error == 0;
		return error;
	}
	burst->bytes += RUN_HEADER_LEN + len;

	struct command *command = ep_command(ep);

	describe(ep, admit(ep, peer, op->to, len, 0, true), op);
	gather(command->data, op);
	command->kind = COMMAND_SEND_INLINE;
	ep_publish(ep, command);
	return 0;
}

static inline bool
is_plain(const struct rte_umsg_op *op, size_t max_len)
{
	return ((op->iovcnt ^ 1) | (op->flags & ~RTE_UMSG_OP_QUIET) | op->token.key | op->placed |
		op->reserved[0] | op->reserved[1]) == 0 &&
	       op->iov != NULL && op->iov->iov_len <= max_len && op->iov->iov_base != NULL;
}

/*
 * Posts the leading messages that are in one piece, and whose peer has a run with room. This is
 * what post_one() does, with all that a row of them has in common worked out once.
 */
static const struct rte_umsg_op *
post_plain(struct rte_umsg_ep *ep, const struct rte_umsg_op *op, const struct rte_umsg_op *end,
	   struct burst *burst)
{
	const size_t max_len = MIN(ep->max_message, RUN_MESSAGE_MAX);

	while (op < end && is_plain(op, max_len) && ep_check_peer(ep, op->to) == 0) {
		const struct rte_umsg_addr *const to = op->to;
		struct ep_peer *const peer = peers_get(&ep->peers, to);
		struct ep_run *const run = peer->run;
		uint32_t allowed = op + 1 < end && op[1].to == to ? end - op : 1;

		while (allowed > 0 && !may_take_ops(ep, peer, allowed))
			allowed /= 2;
		if (allowed == 0 || !run_takes(run, to, op->iov->iov_len))
			break;

		const struct rte_umsg_op *const first = op, *const last = op + allowed;
		struct run_writer writer = run_writer(run);

		do {
			const struct iovec piece = *op->iov;

			copy_message(run_write(&writer, piece.iov_len, state_for(op), op->cookie),
				     piece.iov_base, piece.iov_len);
		} while (++op < last && op->to == to && is_plain(op, max_len) &&
			 writer_has_room(writer, op->iov->iov_len));
		burst->bytes += run_announce(ep, run, &writer, op - first);
	}
	return op;
}

/* Once the requests are on their way, where reading the clock delays nothing. */
static __attribute__((noinline)) void
set_deadlines(struct rte_umsg_ep *ep, uint32_t count)
{
	struct calls *calls = &ep->calls;
	const uint64_t now = read_clock(CLOCK_MONOTONIC), was_due = calls->due;

	for (struct call *call = TAILQ_LAST(&calls->waiting, call_list); count-- > 0;
	     call = TAILQ_PREV(call, call_list, link)) {
		const uint64_t timeout_ms = call->deadline; /* a negative one is too long */

		call->deadline = timeout_ms < (CALLS_NEVER - now) / NS_PER_MS
					 ? now + timeout_ms * NS_PER_MS
					 : CALLS_NEVER;
		calls_schedule(calls, call->deadline, now);
	}
	if (calls->due < was_due)
		ep_nudge(ep);
	ep_set_timer(ep);
}

/* Returns how many it has posted, and in `error` what stopped it. */
static inline unsigned int
post_all(struct rte_umsg_ep *ep, const struct rte_umsg_op *ops, unsigned int count, int *error)
{
	const struct rte_umsg_op *op = ops, *const end = ops + count;
	struct burst burst = {0};

	while (op < end && (*error = post_one(ep, op, end, &burst)) == 0) {
		if (++op < end && burst.any_in_run)
			op = post_plain(ep, op, end, &burst);
	}
	if (burst.any_long)
		ep_kick(ep);
	else if (op > ops)
		ep_kick_for(ep, op - ops, burst.bytes);
	if (burst.calls > 0)
		set_deadlines(ep, burst.calls);
	return op - ops;
}

int
rte_umsg_post(struct rte_umsg_ep *ep, const struct rte_umsg_op *ops, unsigned int count)
{
	if (count == 0)
		return 0;

	int error = ops != NULL && ops->to != NULL ? ep_enter(ep) : -EINVAL;
	int posted;

	if (error < 0)
		return error;
	if (ep_gone(ep))
		return ep_leave(ep, -EPIPE);

	struct ep_wait wait = ep_wait_for_space(0, peer_key(&ep->peers, ops->to));

	do {
		ep_reap(ep);
		posted = post_all(ep, ops, count, &error);
	} while (posted == 0 && error == -EAGAIN && (error = ep_wait(ep, &wait)) == 0);
	if (error == -EAGAIN)
		wait.wants = peer_key(&ep->peers, ops[posted].to);
	ep_wait_end(ep, &wait, error);
	/* Last, since it may find memory that the next message is now known to want. */
	if (posted > 0)
		ep_check_health(ep);
	return ep_leave(ep, posted > 0 ? posted : error);
}
