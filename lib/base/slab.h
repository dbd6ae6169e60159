/* SPDX-License-Identifier: BSD-3-Clause */
/* A fixed number of equal objects, whose memory is first touched when they are first used. */
#ifndef UMSG_BASE_SLAB_H
#define UMSG_BASE_SLAB_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <rte_common.h>

#define SLAB_HUGEPAGE ((size_t)2 << 20)

struct slab {
	void *memory;
	void *objects; /* aligned to a cache line */
	void *free;    /* linked through each object's first bytes, aligned or not */
	uint32_t size;
	uint32_t capacity;
	uint32_t touched;
	uint32_t used;
};

static inline bool
slab_init(struct slab *slab, uint32_t capacity, uint32_t size)
{
	size_t bytes = (size_t)capacity * size;

	*slab = (struct slab){.size = size, .capacity = capacity};
	slab->memory = calloc(1, bytes + RTE_CACHE_LINE_SIZE);
	slab->objects = RTE_PTR_ALIGN_CEIL(slab->memory, RTE_CACHE_LINE_SIZE);
	if (slab->memory == NULL)
		return false;
	/* A table that grows past its first megabytes would otherwise miss the TLB at each use. */
	if (bytes > 3 * SLAB_HUGEPAGE)
		madvise(RTE_PTR_ALIGN_CEIL(RTE_PTR_ADD(slab->objects, SLAB_HUGEPAGE),
					   SLAB_HUGEPAGE),
			bytes - 2 * SLAB_HUGEPAGE, MADV_HUGEPAGE);
	return true;
}

static inline void
slab_free(struct slab *slab)
{
	free(slab->memory);
}

static inline void *
slab_at(const struct slab *slab, uint32_t index)
{
	return RTE_PTR_ADD(slab->objects, (size_t)index * slab->size);
}

static inline uint32_t
slab_left(const struct slab *slab)
{
	return slab->capacity - slab->used;
}

static inline bool
slab_full(const struct slab *slab)
{
	return slab->used == slab->capacity;
}

/* The slab must not be full. The object holds what its last user left. */
static inline void *
slab_take(struct slab *slab)
{
	void *object = slab->free;

	slab->used++;
	if (object == NULL)
		return slab_at(slab, slab->touched++);
	memcpy(&slab->free, object, sizeof(slab->free));
	return object;
}

static inline void
slab_give(struct slab *slab, void *object)
{
	memcpy(object, &slab->free, sizeof(slab->free));
	slab->free = object;
	slab->used--;
}

#endif
