/* SPDX-License-Identifier: BSD-3-Clause */
/* Where short messages lie while they are lent, and how a message names what it holds. */
#ifndef UMSG_UMSG_CELLS_H
#define UMSG_UMSG_CELLS_H

#include "ep.h"

#define EP_CELLS 65536u

/* Holds a message that came inside its inbox slot, so that the ring can move on. */
union ep_cell {
	alignas(16) uint8_t data[CHANNEL_INLINE_MAX];
	union ep_cell *next;
	/* A request always has a cell, for its id. A long one has its `reserved` word there too. */
	struct tagged_bytes request;
	uint32_t buffer;
};

/* msg->reserved names what to release: a cell's offset, or with this bit a receive buffer. */
#define MSG_IN_HEAP (1u << 31)
/* Beside a cell's offset: */
#define MSG_REQUEST (1u << 30)
#define MSG_LONG_REQUEST (1u << 29)
#define MSG_CELL_MASK (MSG_LONG_REQUEST - 1)

/* `*free` stands for ep->free_cells, which a loop keeps in a register. */
static inline union ep_cell *
take_cell(struct rte_umsg_ep *ep, union ep_cell **free)
{
	union ep_cell *cell = *free;

	if (cell != NULL)
		*free = cell->next;
	else if (ep->cells_used < EP_CELLS)
		cell = &ep->cells[ep->cells_used++];
	return cell;
}

static inline void
give_cell(struct rte_umsg_ep *ep, union ep_cell *cell)
{
	cell->next = ep->free_cells;
	ep->free_cells = cell;
}

static inline union ep_cell *
ep_cell_of(const struct rte_umsg_ep *ep, const struct rte_umsg_msg *msg)
{
	return (union ep_cell *)((uint8_t *)ep->cells + (msg->reserved & MSG_CELL_MASK));
}

static inline bool
is_request(const struct rte_umsg_msg *msg)
{
	return (msg->reserved & (MSG_IN_HEAP | MSG_REQUEST)) == MSG_REQUEST;
}

#endif
