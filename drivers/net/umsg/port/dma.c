/* SPDX-License-Identifier: BSD-3-Clause */
#include "dma.h"

#include <rte_memory.h>

static struct dma_range *
find(struct dma *dma, const void *base)
{
	for (struct dma_range *range = dma->ranges; range < dma->ranges + PORT_MAPPINGS_MAX;
	     range++) {
		if (range->base == base)
			return range;
	}
	return NULL;
}

static int
map(struct rte_device *device, const struct dma_range *range)
{
	return rte_dev_dma_map(device, range->base, (uintptr_t)range->base, range->size);
}

static void
unmap(struct rte_device *device, const struct dma_range *range)
{
	if (device != NULL && range->base != NULL)
		rte_dev_dma_unmap(device, range->base, (uintptr_t)range->base, range->size);
}

int
dma_add(struct dma *dma, void *base, size_t size, size_t page_size)
{
	struct dma_range *slot = find(dma, NULL), range = {base, size};

	if (slot == NULL || rte_extmem_register(base, size, NULL, 0, page_size) < 0)
		return -ENOSPC;
	if (map(dma->device, &range) < 0) {
		rte_extmem_unregister(base, size);
		return -ENOMEM;
	}
	*slot = range;
	return 0;
}

void
dma_remove(struct dma *dma, void *base)
{
	struct dma_range *range = find(dma, base);

	if (range == NULL)
		return;
	unmap(dma->device, range);
	rte_extmem_unregister(base, range->size);
	*range = (struct dma_range){0};
}

int
dma_attach(struct dma *dma, struct rte_device *device)
{
	for (unsigned int i = 0; i < PORT_MAPPINGS_MAX; i++) {
		if (dma->ranges[i].base == NULL || map(device, &dma->ranges[i]) == 0)
			continue;
		while (i-- > 0)
			unmap(device, &dma->ranges[i]);
		return -ENOMEM;
	}
	dma->device = device;
	return 0;
}

void
dma_detach(struct dma *dma)
{
	for (unsigned int i = 0; i < PORT_MAPPINGS_MAX; i++)
		unmap(dma->device, &dma->ranges[i]);
	dma->device = NULL;
}
