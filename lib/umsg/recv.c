/* SPDX-License-Identifier: BSD-3-Clause */
/* Receiving, polling for events, and releasing. */
#include "call_watch.h"
#include "inbox.h"
#include "ops.h"
#include "saved.h"
#include "threading.h"
#include "wait.h"

#define READS_A_LOOK 16

static void
tell_by_event(struct rte_umsg_ep *ep, const struct rte_umsg_event *event)
{
	struct ep_peer *peer = peers_find(&ep->peers, &event->msg.from);

	if (peer != NULL)
		peers_mark_told(&ep->peers, peer, UNTOLD_EVENT);
}

/* That reads the clock, which a message that is waiting need seldom wait for. */
static inline void
tend_calls(struct rte_umsg_ep *ep)
{
	if (ep->calls.due != CALLS_NEVER &&
	    (!ep_inbox_has_more(ep) || ++ep->calls.reads % READS_A_LOOK == 0))
		ep_tend_calls(ep);
}

/* Returns how many, -EAGAIN or -ENOBUFS. */
static inline int
take_events(struct rte_umsg_ep *ep, struct rte_umsg_event *events, unsigned int max)
{
	struct rte_umsg_event *event = events;

	ep_reap(ep);
	tend_calls(ep);
	while (event < events + max && ep->ended_head != EP_NO_OP) {
		ep_take_ended(ep, event);
		if (event->status != 0 && event->type == RTE_UMSG_EV_SENT)
			tell_by_event(ep, event);
		event++;
	}
	while (event < events + max) {
		int count = __builtin_expect(ep->saved > 0, 0)
				    ? ep_take_saved(ep, event)
				    : take_deliveries(ep, event, events + max - event);

		if (count < 0)
			return event > events ? (int)(event - events) : count;
		event += count;
	}
	return (int)max;
}

static inline void
drop_ended(struct rte_umsg_ep *ep)
{
	struct rte_umsg_event event;

	while (ep->ended_head != EP_NO_OP)
		ep_take_ended(ep, &event);
}

/* Returns 0 or -ENOBUFS. */
static inline int
take_run_message(struct rte_umsg_ep *ep, struct rte_umsg_msg *msg)
{
	if (!read_record(ep, &ep->free_cells, &ep->reading.at, msg))
		return -ENOBUFS;
	ep->reading.left--;
	count_read(ep, &ep->reading.from, 1);
	return 0;
}

/* Returns whether an event is a message, and drops any other. */
static inline bool
keep_message(struct rte_umsg_ep *ep, struct rte_umsg_event *event, struct rte_umsg_msg *msg)
{
	if (event->type == RTE_UMSG_EV_MESSAGE)
		*msg = event->msg;
	else if (event->type != RTE_UMSG_EV_PARTIAL && event->msg.data != NULL)
		ep_release(ep, &event->msg);
	return event->type == RTE_UMSG_EV_MESSAGE;
}

/* Returns 0, -EAGAIN or -ENOBUFS. */
static inline int
take_message(struct rte_umsg_ep *ep, struct rte_umsg_msg *msg)
{
	const struct inbox_slot *slot;
	struct rte_umsg_event event;

	/* First, so that a failure from before a peer's message is not taken for one after it. */
	ep_reap(ep);
	/* Or under a steady inflow they would come to hold every operation. */
	drop_ended(ep);
	tend_calls(ep);
	while (__builtin_expect(ep->saved > 0, 0)) {
		if (ep_take_saved(ep, &event) < 0)
			return -ENOBUFS;
		if (keep_message(ep, &event, msg))
			return 0;
	}
	if (ep->reading.left > 0)
		return take_run_message(ep, msg);
	while ((slot = ep_inbox_peek(ep)) != NULL) {
		if (inbox_kind(slot) == INBOX_INLINE) {
			if (!read_short_slot(ep, slot, msg))
				return -ENOBUFS;
			leave_slot(ep, slot, &msg->from);
			return 0;
		}
		if (inbox_kind(slot) == INBOX_RUN) {
			enter_run(ep, slot);
			return take_run_message(ep, msg);
		}
		if (slot_holds(slot, CHANNEL_REQUEST))
			return ep_take_request(ep, slot, msg) > 0 ? 0 : -ENOBUFS;

		const int count = ep_take_delivery(ep, &event);

		if (count < 0)
			return count;
		if (count > 0 && keep_message(ep, &event, msg))
			return 0;
	}
	return -EAGAIN;
}

static __attribute__((noinline)) int
receive_patiently(struct rte_umsg_ep *ep, struct rte_umsg_msg *msg, int timeout_ms)
{
	struct ep_wait wait = {.timeout_ms = timeout_ms, .wake_on = WAKE_ON_INBOX};
	int result;

	do {
		result = take_message(ep, msg);
	} while (result == -EAGAIN && (result = ep_wait(ep, &wait)) == 0);
	return ep_wait_end(ep, &wait, result);
}

int
rte_umsg_recv(struct rte_umsg_ep *ep, struct rte_umsg_msg *msg, int timeout_ms)
{
	int result = msg != NULL ? ep_enter(ep) : -EINVAL;

	if (result < 0)
		return result;
	/* Inside a run only the descriptor needs seeing to, and what a call has saved from it. */
	if (ep->reading.left > 0 && ep->poll_fd < 0 && ep->saved == 0 &&
	    take_run_message(ep, msg) == 0)
		return ep_leave(ep, 0);
	return ep_leave(ep, receive_patiently(ep, msg, timeout_ms));
}

int
rte_umsg_poll(struct rte_umsg_ep *ep, struct rte_umsg_event *events, unsigned int max,
	      int timeout_ms)
{
	struct ep_wait wait = {.timeout_ms = timeout_ms,
			       .wake_on = WAKE_ON_INBOX | WAKE_ON_COMPLETION};
	int result = events != NULL && max > 0 ? ep_enter(ep) : -EINVAL;

	if (result < 0)
		return result;
	do {
		result = take_events(ep, events, max);
		if ((ep->notices & ep->wanting) != 0)
			wait.timeout_ms = 0;
	} while (result == -EAGAIN && (result = ep_wait(ep, &wait)) == 0);
	return ep_leave(ep, ep_wait_end(ep, &wait, result));
}

static __attribute__((noinline)) void
release_carefully(struct rte_umsg_ep *ep, struct rte_umsg_msg *msg)
{
	if (!ep_enter_silently(ep))
		return;
	ep_release(ep, msg);
	ep_leave(ep, 0);
}

void
rte_umsg_release(struct rte_umsg_ep *ep, struct rte_umsg_msg *msg)
{
	if (ep == NULL || msg == NULL || msg->data == NULL)
		return;
	/* It is over too soon for another thread to see that it had begun. */
	if (guard_clear(&ep->guard))
		ep_release(ep, msg);
	else
		release_carefully(ep, msg);
}
