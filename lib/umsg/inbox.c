/* SPDX-License-Identifier: BSD-3-Clause */
#include "inbox.h"
#include "call_watch.h"

/* A message that is shown in parts is long, so no other starts in its page. */
void
ep_note_partial(struct rte_umsg_ep *ep, const struct rte_umsg_event *event)
{
	struct reattach *state = ep->reattach;
	const size_t page = ((uint8_t *)event->msg.data - ep->channel.recv_heap) / HEAP_PAGE;

	if (event->type == RTE_UMSG_EV_PARTIAL) {
		state->partial_count += state->partials[page].data == NULL;
		state->partials[page] = event->msg;
	} else if (state->partials[page].data != NULL) {
		state->partial_count--;
		state->partials[page].data = NULL;
	}
}

static inline void
lend_long(struct rte_umsg_ep *ep, const struct inbox_slot *slot, struct rte_umsg_msg *msg)
{
	msg->reserved = MSG_IN_HEAP | slot->offset / CHANNEL_RELEASE_UNIT;
	msg->data = ep->channel.recv_heap + slot->offset;
	msg->len = slot->len;
	ep->lent++;
}

int
ep_take_request(struct rte_umsg_ep *ep, const struct inbox_slot *slot, struct rte_umsg_msg *msg)
{
	if (!read_short_slot(ep, slot, msg))
		return -ENOBUFS;

	uint32_t reserved = msg->reserved | MSG_REQUEST;

	if (inbox_kind(slot) != INBOX_TAGGED_INLINE) {
		union ep_cell *cell = msg->data;

		lend_long(ep, slot, msg);
		cell->buffer = msg->reserved;
		reserved |= MSG_LONG_REQUEST;
	}
	msg->reserved = reserved;
	leave_slot(ep, slot, &msg->from);
	return 1;
}

/* Takes a reply's slot, and lends it. Returns false, with no change, for want of a cell. */
static inline bool
lend_reply(struct rte_umsg_ep *ep, const struct inbox_slot *slot, struct rte_umsg_msg *msg)
{
	if (inbox_kind(slot) != INBOX_TAGGED_INLINE)
		lend_long(ep, slot, msg);
	else if (!lend_cell(ep, &ep->free_cells, slot->data, slot->len, msg))
		return false;
	read_sender(ep, slot, &msg->from);
	leave_slot(ep, slot, &msg->from);
	return true;
}

/* The same for one whose bytes nobody wants. It leaves an empty `msg`. */
static __attribute__((noinline)) void
drop_reply(struct rte_umsg_ep *ep, const struct inbox_slot *slot, struct rte_umsg_msg *msg)
{
	if (inbox_kind(slot) != INBOX_TAGGED_INLINE) {
		lend_long(ep, slot, msg);
		ep_release(ep, msg);
	}
	*msg = (struct rte_umsg_msg){0};
	read_sender(ep, slot, &msg->from);
	leave_slot(ep, slot, &msg->from);
}

int
ep_take_reply(struct rte_umsg_ep *ep, const struct inbox_slot *slot, struct rte_umsg_event *event)
{
	const uint64_t id = slot->tagged.id;
	const uint8_t error =
		slot->error ?: call_refusals[(id & CALL_REFUSAL_MASK) >> CALL_REFUSAL_SHIFT];
	struct call *call = calls_find(&ep->calls, id & ~CALL_REFUSAL_MASK);

	if (call == NULL || error != 0)
		drop_reply(ep, slot, &event->msg);
	else if (!lend_reply(ep, slot, call->blocking ? &call->reply : &event->msg))
		return -ENOBUFS;
	if (call == NULL)
		return 0;
	call->error = error;
	calls_stop(&ep->calls, call);
	if (call->blocking)
		return 0;
	event->type = RTE_UMSG_EV_REPLY;
	event->status = -error;
	event->cookie = call->cookie;
	event->placed = 0;
	event->msg.from = call->to;
	ep_free_call(ep, call);
	return 1;
}

int
ep_take_delivery(struct rte_umsg_ep *ep, struct rte_umsg_event *event)
{
	return take_deliveries(ep, event, 1);
}
