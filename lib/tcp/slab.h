/* SPDX-License-Identifier: BSD-3-Clause */
/* A fixed number of equal objects, whose memory is touched only as they come into use. */
#ifndef UMSG_TCP_SLAB_H
#define UMSG_TCP_SLAB_H

#include <stdbool.h>
#include <stdlib.h>

#include <rte_common.h>

struct slab {
	void *memory;
	void *objects;
	void *free; /* linked through the first word of each object */
	uint32_t size;
	uint32_t capacity;
	uint32_t touched; /* objects that have ever been used */
	uint32_t count;
};

static inline bool
slab_init(struct slab *slab, uint32_t capacity, uint32_t size)
{
	*slab = (struct slab){.size = size, .capacity = capacity};
	slab->memory = calloc(1, (size_t)capacity * size + RTE_CACHE_LINE_SIZE);
	slab->objects = RTE_PTR_ALIGN_CEIL(slab->memory, RTE_CACHE_LINE_SIZE);
	return slab->memory != NULL;
}

static inline bool
slab_full(const struct slab *slab)
{
	return slab->count == slab->capacity;
}

/* The slab must not be full. The object holds what its last user left. */
static inline void *
slab_take(struct slab *slab)
{
	void *object = slab->free;

	slab->count++;
	if (object == NULL)
		return RTE_PTR_ADD(slab->objects, (size_t)slab->touched++ * slab->size);
	slab->free = *(void **)object;
	return object;
}

static inline void
slab_give(struct slab *slab, void *object)
{
	*(void **)object = slab->free;
	slab->free = object;
	slab->count--;
}

#endif
