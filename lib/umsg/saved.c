/* SPDX-License-Identifier: BSD-3-Clause */
#include <stdlib.h>

#include "saved.h"

bool
ep_make_saving_room(struct rte_umsg_ep *ep, uint32_t more)
{
	if (ep->saved == 0)
		ep->saved_first = 0;
	if (ep->saved_first + ep->saved + more <= ep->saved_capacity)
		return true;

	const uint32_t capacity = 2 * ep->saved + more;
	struct saved_event *events = calloc(capacity, sizeof(*events));

	if (events == NULL)
		return false;
	if (ep->saved > 0)
		memcpy(events, ep->saved_events + ep->saved_first, ep->saved * sizeof(*events));
	free(ep->saved_events);
	ep->saved_events = events;
	ep->saved_capacity = capacity;
	ep->saved_first = 0;
	return true;
}

static uint64_t
memory_held(const struct rte_umsg_event *event)
{
	const bool in_heap = (event->msg.reserved & (MSG_IN_HEAP | MSG_LONG_REQUEST)) != 0;

	return in_heap && event->type != RTE_UMSG_EV_PARTIAL ? heap_footprint(event->msg.len) : 0;
}

void
ep_save(struct rte_umsg_ep *ep, const struct rte_umsg_event *event, const union ep_cell *cell)
{
	struct saved_event *saved = &ep->saved_events[ep->saved_first + ep->saved++];

	saved->event = *event;
	saved->needs_cell = cell != NULL;
	if (cell != NULL)
		saved->cell = *cell;
	ep->saved_bytes += memory_held(event);
}

int
ep_take_saved(struct rte_umsg_ep *ep, struct rte_umsg_event *event)
{
	const struct saved_event *saved = &ep->saved_events[ep->saved_first];

	*event = saved->event;
	if (saved->needs_cell) {
		union ep_cell *cell = take_cell(ep, &ep->free_cells);

		if (cell == NULL)
			return -ENOBUFS;
		*cell = saved->cell;
		event->msg.reserved &= ~MSG_CELL_MASK;
		event->msg.reserved |= (uintptr_t)cell - (uintptr_t)ep->cells;
		if ((event->msg.reserved & MSG_LONG_REQUEST) == 0)
			event->msg.data = cell->data;
	}
	ep->saved_bytes -= memory_held(event);
	ep->saved_first++;
	ep->saved--;
	return 1;
}
