/* SPDX-License-Identifier: BSD-3-Clause */
/* Taking back what a message was lent. */
#ifndef UMSG_UMSG_RELEASE_H
#define UMSG_UMSG_RELEASE_H

#include "cells.h"
#include "reattach.h"

static inline void
ep_release(struct rte_umsg_ep *ep, struct rte_umsg_msg *msg)
{
	const void *data = msg->data;
	uint32_t buffer = msg->reserved;

	msg->data = NULL;
	if (buffer <= MSG_CELL_MASK) {
		give_cell(ep, (union ep_cell *)((uint8_t *)ep->cells + buffer));
		return;
	}
	if ((buffer & MSG_IN_HEAP) == 0) {
		union ep_cell *cell = ep_cell_of(ep, msg);

		buffer = cell->buffer;
		give_cell(ep, cell);
		if ((msg->reserved & MSG_LONG_REQUEST) == 0)
			return;
	}
	if (__builtin_expect(ep->old_heaps != NULL, 0) && ep_release_old(ep, data))
		return;
	ep->channel.releases[ep->releases_written++ % CHANNEL_LENT_MAX] = buffer & ~MSG_IN_HEAP;
	/* Pairs with the acquire in collect_releases(). */
	__atomic_store_n(&ep->channel.header->releases_written, ep->releases_written,
			 __ATOMIC_RELEASE);
}

#endif
