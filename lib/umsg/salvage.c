/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What is saved from a dead node's channel. Its unread messages have been confirmed, so they wait
 * among the saved events, ahead of the next node's.
 */
#include <stdlib.h>

#include "call_watch.h"
#include "inbox.h"
#include "reattach.h"
#include "saved.h"

/* Every cell may be lent, so messages pass through a spare one. */
static void
save_inbox(struct rte_umsg_ep *ep)
{
	union ep_cell *const free_cells = ep->free_cells;
	struct rte_umsg_event event;
	union ep_cell *const cell = &ep->cells[EP_CELLS];

	for (uint32_t i = 0; i < ep->channel.depth; i++) {
		cell->next = NULL;
		ep->free_cells = cell;

		int count = ep_take_delivery(ep, &event);

		if (count < 0)
			break;
		if (count > 0)
			ep_save(ep, &event, ep->free_cells == NULL ? cell : NULL);
	}
	ep->free_cells = free_cells;
}

static void
abandon_partials(struct rte_umsg_ep *ep)
{
	struct reattach *state = ep->reattach;

	for (struct rte_umsg_msg *msg = state->partials; state->partial_count > 0; msg++) {
		if (msg->data == NULL)
			continue;
		ep_save(ep, &(struct rte_umsg_event){.type = RTE_UMSG_EV_ABANDONED, .msg = *msg},
			NULL);
		ep->lent++;
		msg->data = NULL;
		state->partial_count--;
	}
}

struct old_heap *
ep_salvage(struct rte_umsg_ep *ep)
{
	struct reattach *state = ep->reattach;
	struct old_heap *heap = malloc(sizeof(*heap));

	/* A slot makes one event, or two if it begins a partial message. */
	if (heap == NULL ||
	    !ep_make_saving_room(ep, 2 * ep->channel.depth + state->partial_count + 1)) {
		free(heap);
		return NULL;
	}
	calls_lose_node(&ep->calls);
	save_inbox(ep);
	abandon_partials(ep);
	if ((state->request.params.flags & CHANNEL_F_PEER_EVENTS) != 0)
		ep_save(ep,
			&(struct rte_umsg_event){.type = RTE_UMSG_EV_ALL_PEERS_RESET,
						 .status = -ECONNRESET},
			NULL);
	*heap = (struct old_heap){.base = ep->regions[0].base,
				  .size = ep->regions[0].size,
				  .lent = ep->lent - ep->releases_written};
	return heap;
}
