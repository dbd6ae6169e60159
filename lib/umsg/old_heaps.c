/* SPDX-License-Identifier: BSD-3-Clause */
/* A dead node's receive heap stays mapped until its last message is released. */
#include <stdlib.h>
#include <sys/mman.h>

#include "reattach.h"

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
ep_free_old_heaps(struct rte_umsg_ep *ep)
{
	while (ep->old_heaps != NULL)
		free_first(&ep->old_heaps);
}
