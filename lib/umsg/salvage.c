/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What is saved from a dead node's channel. Its unread messages have been confirmed, so they wait
 * here, ahead of the next node's. Its receive heap stays mapped until the last message is released.
 */
#include <stdlib.h>
#include <sys/mman.h>

#include "reattach.h"

struct saved_event {
	struct rte_umsg_event event;
	bool is_short; /* it gets a cell only when it is read, since there are few */
	uint8_t data[CHANNEL_INLINE_MAX];
};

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

static bool
make_room(struct rte_umsg_ep *ep, size_t more)
{
	struct reattach *state = ep->reattach;
	struct saved_event *saved = calloc(ep->saved + more, sizeof(*saved));

	if (saved == NULL)
		return false;
	if (ep->saved > 0)
		memcpy(saved, state->saved + state->saved_next, ep->saved * sizeof(*saved));
	free(state->saved);
	state->saved = saved;
	state->saved_next = 0;
	return true;
}

static void
save_inbox(struct rte_umsg_ep *ep)
{
	union ep_cell *const free_cells = ep->free_cells;
	union ep_cell cell;

	for (uint32_t i = 0; i < ep->channel.depth; i++) {
		struct saved_event *saved = &ep->reattach->saved[ep->saved];

		cell.next = NULL;
		ep->free_cells = &cell;
		if (ep_take_delivery(ep, &saved->event) < 0)
			break;
		saved->is_short = saved->event.msg.data == cell.data;
		if (saved->is_short)
			memcpy(saved->data, cell.data, sizeof(saved->data));
		ep->saved++;
	}
	ep->free_cells = free_cells;
}

static void
save_event(struct rte_umsg_ep *ep, struct rte_umsg_event event)
{
	ep->reattach->saved[ep->saved++] = (struct saved_event){.event = event};
}

static void
abandon_partials(struct rte_umsg_ep *ep)
{
	struct reattach *state = ep->reattach;

	for (struct rte_umsg_msg *msg = state->partials; state->partial_count > 0; msg++) {
		if (msg->data == NULL)
			continue;
		save_event(ep, (struct rte_umsg_event){.type = RTE_UMSG_EV_ABANDONED, .msg = *msg});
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
	    !make_room(ep, 2 * (size_t)ep->channel.depth + state->partial_count + 1)) {
		free(heap);
		return NULL;
	}
	save_inbox(ep);
	abandon_partials(ep);
	if ((state->request.params.flags & CHANNEL_F_PEER_EVENTS) != 0)
		save_event(ep, (struct rte_umsg_event){.type = RTE_UMSG_EV_ALL_PEERS_RESET,
						       .status = -ECONNRESET});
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

int
ep_take_saved(struct rte_umsg_ep *ep, struct rte_umsg_event *event)
{
	struct reattach *state = ep->reattach;
	const struct saved_event *saved = &state->saved[state->saved_next];

	*event = saved->event;
	if (saved->is_short && !ep_lend_short(ep, saved->data, &event->msg))
		return -ENOBUFS;
	state->saved_next++;
	ep->saved--;
	return 1;
}

void
ep_salvage_free(struct rte_umsg_ep *ep)
{
	while (ep->old_heaps != NULL)
		free_first(&ep->old_heaps);
	free(ep->reattach->saved);
}
