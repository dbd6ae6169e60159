/* SPDX-License-Identifier: BSD-3-Clause */
#include <stdlib.h>

#include "admit.h"
#include "call_watch.h"
#include "clock.h"
#include "kick.h"
#include "saved.h"
#include "tag.h"

int
calls_init(struct calls *calls, uint32_t depth)
{
	*calls = (struct calls){
		.due = CALLS_NEVER, .table = calloc(depth, sizeof(*calls->table)), .depth = depth};
	TAILQ_INIT(&calls->waiting);
	TAILQ_INIT(&calls->free);
	return calls->table != NULL ? 0 : -ENOMEM;
}

void
calls_lose_node(struct calls *calls)
{
	struct call *call;

	TAILQ_FOREACH(call, &calls->waiting, link) {
		calls_doom(calls, call, ECONNRESET);
		/* Only an event can be saved. */
		if (call->blocking)
			call->id = 0;
	}
}

void
ep_note_call_error(struct rte_umsg_ep *ep, const struct ep_op *op, uint8_t error)
{
	const struct ep_peer *peer = &ep->peers.entries[op->peer];
	struct calls *calls = &ep->calls;
	struct call *call;

	if (op->state == EP_OP_REQUEST && error != COMPLETION_NEW_STREAM) {
		call = calls_find(calls, op->cookie);
		if (call != NULL)
			calls_doom(calls, call, error);
		return;
	}
	if (peer->calls == 0)
		return;
	TAILQ_FOREACH(call, &calls->waiting, link) {
		/* Only a server that has been replaced can have stopped taking calls. */
		if (call->peer == peer && call_id_before(call->id, op->cookie))
			calls_doom(calls, call,
				   error == COMPLETION_NEW_STREAM || error == EOPNOTSUPP
					   ? ECONNRESET
					   : error);
	}
}

/* Returns whether it has queued one. A peer has one at a time. */
static bool
probe(struct rte_umsg_ep *ep, const struct call *call)
{
	struct ep_peer *peer = call->peer;
	const struct ep_op *last = &ep->ops[peer->probe];
	struct command *command = ep_command(ep);

	if ((last->state == EP_OP_PROBE && &ep->peers.entries[last->peer] == peer) ||
	    !may_take_ops(ep, peer, 1))
		return false;
	peer->probe = ep->free_head;
	tag_command(ep, admit(ep, peer, &call->to, 0, 0, false),
		    (struct call_tag){calls_id_after(&ep->calls, peer), CHANNEL_PROBE}, true);
	ep_publish(ep, command);
	return true;
}

/* A reply that has arrived counts, so the inbox is read first: but only what it can have held. */
static bool
inbox_goes_first(struct rte_umsg_ep *ep)
{
	struct calls *calls = &ep->calls;

	if (!calls->overdue)
		calls->read_when = ep->inbox_read;
	calls->overdue =
		ep_inbox_has_more(ep) && ep->inbox_read - calls->read_when < ep->channel.depth;
	return calls->overdue;
}

/* Returns false, with no change, for want of memory. */
static bool
fail(struct rte_umsg_ep *ep, struct call *call)
{
	if (!call->blocking && !ep_make_saving_room(ep, 1))
		return false;
	if (call->error == 0)
		call->error = EAGAIN;
	calls_stop(&ep->calls, call);
	if (call->blocking)
		return true;

	const struct rte_umsg_event event = {.type = RTE_UMSG_EV_REPLY,
					     .status = -call->error,
					     .cookie = call->cookie,
					     .msg.from = call->to};

	ep_save(ep, &event, NULL);
	ep_free_call(ep, call);
	return true;
}

void
ep_tend_calls(struct rte_umsg_ep *ep)
{
	struct calls *calls = &ep->calls;
	const uint64_t now = read_clock(CLOCK_MONOTONIC);
	const bool probing = now >= calls->probe_at;
	uint64_t deadline = CALLS_NEVER;
	bool probed = false;

	if (now < calls->due || inbox_goes_first(ep))
		return;
	for (struct call *call = TAILQ_FIRST(&calls->waiting), *next; call != NULL; call = next) {
		next = TAILQ_NEXT(call, link);
		if (call->error != 0 || call->deadline <= now) {
			if (!fail(ep, call))
				deadline = now;
			continue;
		}
		deadline = MIN(deadline, call->deadline);
		probed |= probing && call->slow && probe(ep, call);
		call->slow |= probing;
	}
	if (probing)
		calls->probe_at = now + CALL_PROBE_NS;
	/* However close the deadlines are, the list is gone through once a millisecond. */
	calls->due = MIN(MAX(deadline, now + NS_PER_MS), calls->probe_at);
	if (TAILQ_EMPTY(&calls->waiting))
		calls->due = CALLS_NEVER;
	if (probed)
		ep_kick(ep);
}
