/* SPDX-License-Identifier: BSD-3-Clause */
/* Turning inbox slots into messages and events. */
#ifndef UMSG_UMSG_INBOX_H
#define UMSG_UMSG_INBOX_H

#include <sys/param.h>

#include "channel/runs.h"
#include "naming.h"
#include "release.h"
#include "rings.h"

/* Keeps the messages that are shown in part, for an endpoint that is to outlive its node. */
void ep_note_partial(struct rte_umsg_ep *ep, const struct rte_umsg_event *event);

/* Takes a delivery from the inbox. Returns 1, 0 if it makes no event, -EAGAIN or -ENOBUFS. */
int ep_take_delivery(struct rte_umsg_ep *ep, struct rte_umsg_event *event);
/* Returns 1 or -ENOBUFS. */
int ep_take_request(struct rte_umsg_ep *ep, const struct inbox_slot *slot,
		    struct rte_umsg_msg *msg);
/* Returns 1; 0 for a reply that is late, or that rte_umsg_call() was waiting for; or -ENOBUFS. */
int ep_take_reply(struct rte_umsg_ep *ep, const struct inbox_slot *slot,
		  struct rte_umsg_event *event);

static inline bool
slot_holds(const struct inbox_slot *slot, enum channel_part part)
{
	return inbox_kind(slot) >= INBOX_TAGGED_INLINE && slot->op == part;
}

static inline void
read_sender(const struct rte_umsg_ep *ep, const struct inbox_slot *slot, struct rte_umsg_addr *from)
{
	if (__builtin_expect((slot->kind & INBOX_F_IPV6) != 0, 0))
		ep_peer_addr_ipv6(ep, &ep->channel.inbox_ipv6[slot->ip], slot->port, from);
	else
		ep_peer_addr(ep, slot->ip, slot->port, from);
}

static inline void
lend_buffer(struct rte_umsg_ep *ep, const struct inbox_slot *slot, struct rte_umsg_event *event)
{
	event->msg.data = ep->channel.recv_heap + slot->offset;
	event->msg.reserved = MSG_IN_HEAP | slot->offset / CHANNEL_RELEASE_UNIT;
	event->placed = slot->placed;
	ep->lent += event->type != RTE_UMSG_EV_PARTIAL;
	if (ep->reattach != NULL && ep->reattach->partials != NULL)
		ep_note_partial(ep, event);
}

static inline void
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
static inline void
hear_from(struct rte_umsg_ep *ep, const struct rte_umsg_addr *from)
{
	struct ep_peer *peer = peers_find(&ep->peers, from);

	if (peer != NULL)
		peers_mark_told(&ep->peers, peer, UNTOLD_SEND);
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

static inline void
enter_run(struct rte_umsg_ep *ep, const struct inbox_slot *slot)
{
	ep->reading.at = ep->channel.inbox_runs + slot->offset;
	ep->reading.left = slot->len;
	read_sender(ep, slot, &ep->reading.from);
	channel_fetch_ahead(ep->reading.at, slot->placed / CHANNEL_CACHE_LINE);
	pass_slot(ep, slot);
}

/* Returns how many events it has made from the run that is being read: 0 for want of a cell. */
static inline uint32_t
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
	if (slot != NULL && inbox_kind(slot) != INBOX_RUN) {
		if (slot->op != CHANNEL_REQUEST)
			return ep_take_reply(ep, slot, event);
		start_message_event(event);
		return ep_take_request(ep, slot, &event->msg);
	}
	if (slot != NULL)
		enter_run(ep, slot);
	if (ep->reading.left == 0)
		return -EAGAIN;

	const int count = (int)read_run(ep, event, max);

	return count > 0 ? count : -ENOBUFS;
}

#endif
