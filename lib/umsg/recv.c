/* SPDX-License-Identifier: BSD-3-Clause */
/* Turning inbox slots into messages and events. */
#include <sys/param.h>

#include "naming.h"
#include "release.h"

#define READS_A_LOOK 16

static inline void
read_sender(const struct rte_umsg_ep *ep, const struct inbox_slot *slot, struct rte_umsg_addr *from)
{
	if (__builtin_expect((slot->kind & INBOX_F_IPV6) != 0, 0))
		ep_peer_addr_ipv6(ep, &ep->channel.inbox_ipv6[slot->ip], slot->port, from);
	else
		ep_peer_addr(ep, slot->ip, slot->port, from);
}

static void
lend_buffer(struct rte_umsg_ep *ep, const struct inbox_slot *slot, struct rte_umsg_event *event)
{
	event->msg.data = ep->channel.recv_heap + slot->offset;
	event->msg.reserved = MSG_IN_HEAP | slot->offset / CHANNEL_RELEASE_UNIT;
	event->placed = slot->placed;
	ep->lent += event->type != RTE_UMSG_EV_PARTIAL;
	if (ep->reattach != NULL && ep->reattach->partials != NULL)
		ep_note_partial(ep, event);
}

static void
read_long_slot(struct rte_umsg_ep *ep, const struct inbox_slot *slot, struct rte_umsg_event *event)
{
	static const uint8_t types[] = {
		[INBOX_MESSAGE] = RTE_UMSG_EV_MESSAGE,
		[INBOX_PLACED] = RTE_UMSG_EV_MESSAGE,
		[INBOX_PARTIAL] = RTE_UMSG_EV_PARTIAL,
		[INBOX_ABANDONED] = RTE_UMSG_EV_ABANDONED,
		[INBOX_PEER_OPENED] = RTE_UMSG_EV_PEER_OPENED,
		[INBOX_PEER_CLOSED] = RTE_UMSG_EV_PEER_CLOSED,
		[INBOX_PEER_RESET] = RTE_UMSG_EV_PEER_RESET,
	};

	*event = (struct rte_umsg_event){.type = types[inbox_kind(slot) % sizeof(types)],
					 .status = -slot->error,
					 .msg.len = slot->len};
	read_sender(ep, slot, &event->msg.from);
	if (inbox_kind(slot) < INBOX_PEER_OPENED)
		lend_buffer(ep, slot, event);
	if (inbox_kind(slot) == INBOX_PLACED) {
		struct ep_op *token = &ep->ops[slot->op & (ep->channel.depth - 1)];

		event->cookie = token->cookie;
		ep_op_free(ep, token);
	}
}

/* Moves a message out of a ring. Returns false if there is no cell for it. */
static inline bool
lend_cell(struct rte_umsg_ep *ep, union ep_cell **free, const uint8_t *data, uint32_t len,
	  struct rte_umsg_msg *msg)
{
	union ep_cell *cell = take_cell(ep, free);

	if (cell == NULL)
		return false;
	memcpy(cell->data, data, sizeof(cell->data));
	msg->reserved = (uintptr_t)cell - (uintptr_t)ep->cells;
	msg->data = cell->data;
	msg->len = len;
	return true;
}

static inline bool
read_short_slot(struct rte_umsg_ep *ep, const struct inbox_slot *slot, struct rte_umsg_msg *msg)
{
	if (!lend_cell(ep, &ep->free_cells, slot->data, slot->len, msg))
		return false;
	read_sender(ep, slot, &msg->from);
	return true;
}

/* Takes the record at `*at`, of the run that is being read. Returns false as lend_cell() does. */
static inline bool
read_record(struct rte_umsg_ep *ep, union ep_cell **free, const uint8_t **at,
	    struct rte_umsg_msg *msg)
{
	const uint8_t *next = *at;
	const struct run_record record = run_take_record(&next);

	if (record.data == NULL) {
		msg->reserved = MSG_IN_HEAP | record.unit;
		msg->data = ep->channel.recv_heap + (size_t)record.unit * CHANNEL_RELEASE_UNIT;
		msg->len = record.len;
		ep->lent++;
	} else if (!lend_cell(ep, free, record.data, record.len, msg)) {
		return false;
	}
	msg->from = ep->reading.from;
	*at = next;
	return true;
}

/* The peer is back, so a reply to it should go out. Flush still reports the failure. */
static void
hear_from(struct rte_umsg_ep *ep, const struct rte_umsg_addr *from)
{
	struct ep_peer *peer = peers_find(&ep->peers, from);

	if (peer != NULL)
		peers_mark_told(&ep->peers, peer, UNTOLD_SEND);
}

static void
tell_by_event(struct rte_umsg_ep *ep, const struct rte_umsg_event *event)
{
	struct ep_peer *peer = peers_find(&ep->peers, &event->msg.from);

	if (peer != NULL)
		peers_mark_told(&ep->peers, peer, UNTOLD_EVENT);
}

static inline void
count_read(struct rte_umsg_ep *ep, const struct rte_umsg_addr *from, uint32_t deliveries)
{
	if (ep->peers.untold_send != 0)
		hear_from(ep, from);
	ep->inbox_read += deliveries;
	/* Pairs with the acquire in unread_slots(). */
	__atomic_store_n(&ep->channel.header->inbox_read, ep->inbox_read, __ATOMIC_RELEASE);
}

static inline void
start_message_event(struct rte_umsg_event *event)
{
	event->type = RTE_UMSG_EV_MESSAGE;
	event->status = 0;
	event->cookie = 0;
	event->placed = 0;
}

static inline void
pass_slot(struct rte_umsg_ep *ep, const struct inbox_slot *slot)
{
	channel_fetch_ahead(slot, slot->ahead);
	ep->slots_read++;
}

static inline void
leave_slot(struct rte_umsg_ep *ep, const struct inbox_slot *slot, const struct rte_umsg_addr *from)
{
	pass_slot(ep, slot);
	count_read(ep, from, 1);
}

/* The bytes of a tagged slot. Returns false, with no change, for want of a cell. */
static inline bool
lend_tagged(struct rte_umsg_ep *ep, const struct inbox_slot *slot, struct rte_umsg_msg *msg)
{
	const bool is_short = inbox_kind(slot) == INBOX_TAGGED_INLINE;
	const bool is_request = slot->op == CHANNEL_REQUEST;
	const uint32_t buffer = MSG_IN_HEAP | slot->offset / CHANNEL_RELEASE_UNIT;

	if ((is_short || is_request) && !lend_cell(ep, &ep->free_cells, slot->data, slot->len, msg))
		return false;
	if (!is_short) {
		if (is_request)
			((union ep_cell *)msg->data)->buffer = buffer;
		msg->reserved = is_request ? msg->reserved | MSG_LONG_REQUEST : buffer;
		msg->data = ep->channel.recv_heap + slot->offset;
		msg->len = slot->len;
		ep->lent++;
	}
	if (is_request)
		msg->reserved |= MSG_REQUEST;
	return true;
}

/* Returns 1; 0 for a reply that is late, or that rte_umsg_call() was waiting for; or -ENOBUFS. */
static __attribute__((noinline)) int
take_tagged(struct rte_umsg_ep *ep, const struct inbox_slot *slot, struct rte_umsg_event *event)
{
	const bool is_request = slot->op == CHANNEL_REQUEST;
	struct call *call = is_request ? NULL : calls_find(&ep->calls, slot->tagged.id);
	struct rte_umsg_msg *msg = call != NULL && call->blocking ? &call->reply : &event->msg;
	const uint8_t error = slot->error;

	start_message_event(event);
	if (error != 0)
		*msg = (struct rte_umsg_msg){0};
	else if (!lend_tagged(ep, slot, msg))
		return -ENOBUFS;
	read_sender(ep, slot, &msg->from);
	leave_slot(ep, slot, &msg->from);
	if (is_request)
		return 1;
	if (call == NULL) {
		if (msg->data != NULL)
			ep_release(ep, msg);
		return 0;
	}
	call->error = error;
	calls_stop(&ep->calls, call);
	if (call->blocking)
		return 0;
	event->type = RTE_UMSG_EV_REPLY;
	event->status = -error;
	event->cookie = call->cookie;
	msg->from = call->to;
	ep_free_posted_call(ep, call);
	return 1;
}

static void
enter_run(struct rte_umsg_ep *ep, const struct inbox_slot *slot)
{
	ep->reading.at = ep->channel.inbox_runs + slot->offset;
	ep->reading.left = slot->len;
	read_sender(ep, slot, &ep->reading.from);
	channel_fetch_ahead(ep->reading.at, slot->placed / CHANNEL_CACHE_LINE);
	pass_slot(ep, slot);
}

/* Returns how many events it has made from the run that is being read: 0 for want of a cell. */
static uint32_t
read_run(struct rte_umsg_ep *ep, struct rte_umsg_event *events, uint32_t max)
{
	const uint8_t *at = ep->reading.at;
	union ep_cell *free = ep->free_cells;
	uint32_t count = 0;

	max = MIN(max, ep->reading.left);
	while (count < max && read_record(ep, &free, &at, &events[count].msg))
		start_message_event(&events[count++]);
	ep->free_cells = free;
	ep->reading.at = at;
	ep->reading.left -= count;
	count_read(ep, &ep->reading.from, count);
	return count;
}

/* Makes up to `max` events of the next deliveries. Returns how many, or 0, -EAGAIN or -ENOBUFS. */
static inline __attribute__((always_inline)) int
take_deliveries(struct rte_umsg_ep *ep, struct rte_umsg_event *event, uint32_t max)
{
	const struct inbox_slot *slot = ep->reading.left == 0 ? ep_inbox_peek(ep) : NULL;

	if (slot != NULL && inbox_kind(slot) < INBOX_RUN) {
		start_message_event(event);
		if (inbox_kind(slot) != INBOX_INLINE)
			read_long_slot(ep, slot, event);
		else if (!read_short_slot(ep, slot, &event->msg))
			return -ENOBUFS;
		leave_slot(ep, slot, &event->msg.from);
		return 1;
	}
	if (slot != NULL && inbox_kind(slot) != INBOX_RUN)
		return take_tagged(ep, slot, event);
	if (slot != NULL)
		enter_run(ep, slot);
	if (ep->reading.left == 0)
		return -EAGAIN;

	const int count = (int)read_run(ep, event, max);

	return count > 0 ? count : -ENOBUFS;
}

int
ep_take_delivery(struct rte_umsg_ep *ep, struct rte_umsg_event *event)
{
	return take_deliveries(ep, event, 1);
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
