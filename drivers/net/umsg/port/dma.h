/* SPDX-License-Identifier: BSD-3-Clause */
/* The memory that a NIC may read, remembered so that its successor may too. */
#ifndef UMSG_DRIVER_DMA_H
#define UMSG_DRIVER_DMA_H

#include "port.h"

struct dma {
	struct rte_device *device; /* NULL while nothing is mapped on one */
	struct dma_range {
		void *base; /* NULL: the slot is free */
		size_t size;
	} ranges[PORT_MAPPINGS_MAX];
};

/* These two return 0 or a negative errno. dma_add() needs a device. */
int dma_add(struct dma *dma, void *base, size_t size, size_t page_size);
int dma_attach(struct dma *dma, struct rte_device *device);

void dma_remove(struct dma *dma, void *base);
void dma_detach(struct dma *dma);

#endif
