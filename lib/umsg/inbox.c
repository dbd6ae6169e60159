/* SPDX-License-Identifier: BSD-3-Clause */
#include "inbox.h"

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

int
ep_take_tagged(struct rte_umsg_ep *ep, const struct inbox_slot *slot, struct rte_umsg_event *event)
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

int
ep_take_delivery(struct rte_umsg_ep *ep, struct rte_umsg_event *event)
{
	return take_deliveries(ep, event, 1);
}
