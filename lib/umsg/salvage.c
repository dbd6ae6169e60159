/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What is saved from a dead node's channel. Its unread messages have been confirmed, so they wait
 * among the saved events, ahead of the next node's. Its receive heap stays mapped until the last
 * message is released.
 */
#include <stdlib.h>
#include <sys/mman.h>

#include "reattach.h"

struct old_heap {
	struct old_heap *next;
	uint8_t *base;
	size_t size;
	uint32_t lent;
};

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

static void
free_first(struct old_heap **link)
{
	struct old_heap *heap = *link;

	*link = heap->next;
	munmap(heap->base, heap->size);
	free(heap);
}

void
ep_keep_old_heap(struct rte_umsg_ep *ep, struct old_heap *heap)
{
	heap->next = ep->old_heaps;
	ep->old_heaps = heap;
	if (heap->lent == 0)
		free_first(&ep->old_heaps);
}

bool
ep_release_old(struct rte_umsg_ep *ep, const void *data)
{
	for (struct old_heap **link = &ep->old_heaps; *link != NULL; link = &(*link)->next) {
		if ((uintptr_t)data - (uintptr_t)(*link)->base >= (*link)->size)
			continue;
		if (--(*link)->lent == 0)
			free_first(link);
		return true;
	}
	return false;
}

void
ep_salvage_free(struct rte_umsg_ep *ep)
{
	while (ep->old_heaps != NULL)
		free_first(&ep->old_heaps);
}
