/* SPDX-License-Identifier: BSD-3-Clause */
/* Turning inbox slots into messages and events. */
#include "ep.h"

/* msg->reserved names what to release: a cell, or with this bit a receive buffer. */
#define IN_HEAP (1u << 31)

static inline union ep_cell *
take_cell(struct rte_umsg_ep *ep)
{
	union ep_cell *cell = ep->free_cells;

	if (cell != NULL)
		ep->free_cells = cell->next;
	else if (ep->cells_used < EP_CELLS)
		cell = &ep->cells[ep->cells_used++];
	return cell;
}

static void
lend_buffer(const struct rte_umsg_ep *ep, const struct inbox_slot *slot,
	    struct rte_umsg_event *event)
{
	event->msg.data = ep->channel.recv_heap + slot->offset;
	event->msg.reserved = IN_HEAP | slot->offset / CHANNEL_RELEASE_UNIT;
	event->placed = slot->placed;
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

	*event = (struct rte_umsg_event){.type = types[slot->kind % sizeof(types)],
					 .status = -slot->error,
					 .msg.len = slot->len};
	ep_peer_addr(ep, slot->ip, slot->port, &event->msg.from);
	if (slot->kind < INBOX_PEER_OPENED)
		lend_buffer(ep, slot, event);
	if (slot->kind == INBOX_PLACED) {
		struct ep_op *token = &ep->ops[slot->op & (ep->channel.depth - 1)];

		event->cookie = token->cookie;
		ep_op_free(ep, token);
	}
}

/* Moves a message out of its slot. Returns false if there is no cell for it. */
static inline bool
read_short_slot(struct rte_umsg_ep *ep, const struct inbox_slot *slot, struct rte_umsg_msg *msg)
{
	union ep_cell *cell = take_cell(ep);

	if (cell == NULL)
		return false;
	memcpy(cell->data, slot->data, sizeof(cell->data));
	ep_peer_addr(ep, slot->ip, slot->port, &msg->from);
	msg->reserved = cell - ep->cells;
	msg->data = cell->data;
	msg->len = slot->len;
	return true;
}

/* The peer is back, so a reply to it should go out. Flush still reports the failure. */
static void
hear_from(struct rte_umsg_ep *ep, const struct inbox_slot *slot)
{
	struct ep_peer *peer = peers_find(&ep->peers, peer_key(&ep->peers, slot->ip, slot->port));

	if (peer != NULL)
		peers_mark_told(&ep->peers, peer, UNTOLD_SEND);
}

static void
tell_by_event(struct rte_umsg_ep *ep, const struct rte_umsg_event *event)
{
	struct ep_peer *peer = peers_find(&ep->peers, ep_peer_key(ep, &event->msg.from));

	if (peer != NULL)
		peers_mark_told(&ep->peers, peer, UNTOLD_EVENT);
}

static inline void
leave_slot(struct rte_umsg_ep *ep, const struct inbox_slot *slot)
{
	channel_fetch_ahead(slot, slot->ahead);
	if (ep->peers.untold_send != 0)
		hear_from(ep, slot);
	/* Pairs with the acquire in unread_slots(). */
	__atomic_store_n(&ep->channel.header->inbox_read, ++ep->inbox_read, __ATOMIC_RELEASE);
}

/* Returns how many, -EAGAIN or -ENOBUFS. */
static inline int
take_events(struct rte_umsg_ep *ep, struct rte_umsg_event *events, unsigned int max)
{
	struct rte_umsg_event *event = events;
	const struct inbox_slot *slot;

	ep_reap(ep);
	while (event < events + max && ep->ended_head != EP_NO_OP) {
		ep_take_ended(ep, event);
		if (event->status != 0 && event->type == RTE_UMSG_EV_SENT)
			tell_by_event(ep, event);
		event++;
	}
	for (; event < events + max && (slot = ep_inbox_peek(ep)) != NULL; event++) {
		event->type = RTE_UMSG_EV_MESSAGE;
		event->status = 0;
		event->cookie = 0;
		event->placed = 0;
		if (slot->kind != INBOX_INLINE)
			read_long_slot(ep, slot, event);
		else if (!read_short_slot(ep, slot, &event->msg))
			return event > events ? (int)(event - events) : -ENOBUFS;
		leave_slot(ep, slot);
	}
	return event > events ? (int)(event - events) : -EAGAIN;
}

static inline void
release(struct rte_umsg_ep *ep, struct rte_umsg_msg *msg)
{
	msg->data = NULL;
	if ((msg->reserved & IN_HEAP) == 0) {
		union ep_cell *cell = &ep->cells[msg->reserved % EP_CELLS];

		cell->next = ep->free_cells;
		ep->free_cells = cell;
		return;
	}
	ep->channel.releases[ep->releases_written++ % CHANNEL_LENT_MAX] = msg->reserved & ~IN_HEAP;
	/* Pairs with the acquire in collect_releases(). */
	__atomic_store_n(&ep->channel.header->releases_written, ep->releases_written,
			 __ATOMIC_RELEASE);
}

static inline void
drop_ended(struct rte_umsg_ep *ep)
{
	struct rte_umsg_event event;

	while (ep->ended_head != EP_NO_OP)
		ep_take_ended(ep, &event);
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
	while ((slot = ep_inbox_peek(ep)) != NULL) {
		if (slot->kind == INBOX_INLINE) {
			if (!read_short_slot(ep, slot, msg))
				return -ENOBUFS;
			leave_slot(ep, slot);
			return 0;
		}
		read_long_slot(ep, slot, &event);
		leave_slot(ep, slot);
		if (event.type == RTE_UMSG_EV_MESSAGE) {
			*msg = event.msg;
			return 0;
		}
		if (event.type == RTE_UMSG_EV_ABANDONED)
			release(ep, &event.msg);
	}
	return -EAGAIN;
}

int
rte_umsg_recv(struct rte_umsg_ep *ep, struct rte_umsg_msg *msg, int timeout_ms)
{
	struct ep_wait wait = {.timeout_ms = timeout_ms, .wake_on = WAKE_ON_INBOX};
	int result = msg != NULL ? ep_enter(ep) : -EINVAL;

	if (result < 0)
		return result;
	do {
		result = take_message(ep, msg);
	} while (result == -EAGAIN && (result = ep_wait(ep, &wait)) == 0);
	return ep_leave(ep, ep_wait_end(ep, &wait, result));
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
	release(ep, msg);
	ep_leave(ep, 0);
}

void
rte_umsg_release(struct rte_umsg_ep *ep, struct rte_umsg_msg *msg)
{
	if (ep == NULL || msg == NULL || msg->data == NULL)
		return;
	/* It is over too soon for another thread to see that it had begun. */
	if (guard_clear(&ep->guard))
		release(ep, msg);
	else
		release_carefully(ep, msg);
}
