/* SPDX-License-Identifier: BSD-3-Clause */
/* The simple tier's call, and the cancelling of a posted one. */
#include "admit.h"
#include "call_watch.h"
#include "clock.h"
#include "descriptor.h"
#include "hangup.h"
#include "inbox.h"
#include "ops.h"
#include "saved.h"
#include "send.h"
#include "threading.h"
#include "wait.h"

/* The last rte_umsg_call() never returned: its thread was cancelled, or a handler jumped out. */
static __attribute__((noinline)) void
end_orphan(struct rte_umsg_ep *ep)
{
	struct call *call = ep->calls.awaited;

	if (call->peer != NULL)
		calls_stop(&ep->calls, call);
	else if (call->error == 0)
		ep_release(ep, &call->reply);
	ep_free_call(ep, call);
	ep->calls.awaited = NULL;
}

static inline int
try_request(struct rte_umsg_ep *ep, const struct rte_umsg_addr *to, const struct iovec *message,
	    bool may_grow, struct call **call)
{
	if (!ep->makes_calls)
		return -EOPNOTSUPP;
	ep_reap(ep);

	struct ep_peer *peer = peers_get(&ep->peers, to);
	int error = take_earlier_failure(ep, peer);

	if (error < 0)
		return error;
	/* Only taking the events of the others would make room. */
	if (!calls_have_room(&ep->calls))
		return -ENOBUFS;

	const struct call_tag tag = calls_next_tag(&ep->calls, peer, &ep->random);

	error = ep_try_tagged(ep, peer, to, message, tag, may_grow);
	if (error < 0)
		return error;
	*call = calls_begin(&ep->calls, tag, peer, to);
	(*call)->blocking = true;
	ep->calls.awaited = ep->threads.shared ? NULL : *call;
	return 0;
}

/* Whether what has been saved may have left no memory for a reply, or for a message ahead of it. */
static bool
saved_fill_memory(const struct rte_umsg_ep *ep)
{
	return ep->saved_bytes > MAX(ep->recv_memory - ep->max_message, ep->recv_memory / 2);
}

/* Reads the inbox as far as the reply. Returns 0 once the call has ended, -EAGAIN or -ENOBUFS. */
static inline int
look_for_reply(struct rte_umsg_ep *ep, const struct call *call, uint64_t now)
{
	struct rte_umsg_event event;

	while (call->peer != NULL && ep_inbox_has_more(ep)) {
		const struct inbox_slot *slot = ep->reading.left == 0 ? ep_inbox_peek(ep) : NULL;

		/* Its own reply makes no event, so it needs no room to save one. */
		if (slot != NULL && slot_holds(slot, CHANNEL_REPLY) && slot->tagged.id == call->id)
			return ep_take_reply(ep, slot, &event);
		if (ep->saved >= EP_CELLS || !ep_make_saving_room(ep, 1))
			return -ENOBUFS;

		const int count = ep_take_delivery(ep, &event);

		if (count < 0)
			return count;
		if (count > 0)
			ep_save(ep, &event, NULL);
	}
	if (call->peer == NULL)
		return 0;
	ep_reap(ep);
	if (now >= ep->calls.due)
		ep_tend_calls(ep);
	if (call->peer == NULL)
		return 0;
	return call->slow && saved_fill_memory(ep) ? -ENOBUFS : -EAGAIN;
}

static int
await_reply(struct rte_umsg_ep *ep, struct call *call, struct ep_wait *wait,
	    struct rte_umsg_msg *reply)
{
	/* Among threads, nobody could tell a cancelled one's call from those of the living. */
	const int cancel_state = ep->threads.shared ? cancellation_off() : 0;
	int result;

	if (ep->calls.due == CALLS_NEVER)
		calls_schedule(&ep->calls, CALLS_NEVER, read_clock(CLOCK_MONOTONIC));
	do {
		result = look_for_reply(ep, call, wait->now);
	} while (result == -EAGAIN && (result = ep_wait(ep, wait)) == 0);
	if (ep->threads.shared)
		cancellation_restore(&cancel_state);
	if (call->peer == NULL)
		result = -call->error;
	else
		calls_stop(&ep->calls, call);
	if (result == 0)
		*reply = call->reply;
	ep_free_call(ep, call);
	ep->calls.awaited = NULL;
	return ep_wait_end(ep, wait, result);
}

int
rte_umsg_call(struct rte_umsg_ep *ep, const struct rte_umsg_addr *to, const void *data, size_t len,
	      struct rte_umsg_msg *reply, int timeout_ms)
{
	const struct iovec message = {(void *)data, len};
	int result = reply != NULL ? ep_check_message(ep, to, data, len) : -EINVAL;
	struct call *call = NULL;

	if (result == 0)
		result = ep_enter(ep);
	if (result < 0)
		return result;
	if (ep_gone(ep))
		return ep_leave(ep, -EPIPE);
	if (__builtin_expect(ep->calls.awaited != NULL, 0))
		end_orphan(ep);

	struct memory_wait patience = memory_wait_start(timeout_ms, peer_key(&ep->peers, to));

	while ((result = try_request(ep, to, &message, patience.may_grow, &call)) == -EAGAIN &&
	       (result = memory_wait(ep, &patience)) == 0)
		;
	result = ep_wait_end(ep, &patience.wait, result);
	if (call == NULL)
		return ep_leave(ep, result);

	struct ep_wait wait = {.timeout_ms = timeout_ms,
			       .wake_on = WAKE_ON_INBOX | WAKE_ON_EVENT,
			       .started = patience.wait.started,
			       .interrupts = patience.wait.interrupts,
			       .past_saved = true};

	return ep_leave(ep, await_reply(ep, call, &wait, reply));
}

static int
cancel(struct rte_umsg_ep *ep, uint64_t cookie)
{
	struct call *call;

	TAILQ_FOREACH(call, &ep->calls.waiting, link) {
		if (!call->blocking && call->error == 0 && call->cookie == cookie)
			break;
	}
	if (call == NULL)
		return -ENOENT;
	calls_doom(&ep->calls, call, ECANCELED);
	/* Whoever polls makes the event, and may be asleep. */
	ep_nudge(ep);
	ep_refresh_fd(ep);
	return 0;
}

int
rte_umsg_call_cancel(struct rte_umsg_ep *ep, uint64_t cookie)
{
	int error = ep_enter(ep);

	return error < 0 ? error : ep_leave(ep, cancel(ep, cookie));
}
