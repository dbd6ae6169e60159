/* SPDX-License-Identifier: BSD-3-Clause */
/* A fixed number of equal objects, whose memory is first touched when they are first used. */
#ifndef UMSG_TRANSPORT_POOL_H
#define UMSG_TRANSPORT_POOL_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

struct pool {
	uint8_t *objects;
	void *free; /* linked through each object's first bytes */
	uint32_t size;
	uint32_t capacity;
	uint32_t touched;
	uint32_t used;
};

static inline bool
pool_init(struct pool *pool, uint32_t capacity, uint32_t size)
{
	*pool = (struct pool){
		.objects = calloc(capacity, size), .size = size, .capacity = capacity};
	return pool->objects != NULL;
}

static inline void *
pool_at(const struct pool *pool, uint32_t index)
{
	return pool->objects + (size_t)index * pool->size;
}

static inline uint32_t
pool_left(const struct pool *pool)
{
	return pool->capacity - pool->used;
}

/* Returns NULL when all are in use. */
static inline void *
pool_take(struct pool *pool)
{
	void *object = pool->free;

	if (pool_left(pool) == 0)
		return NULL;
	pool->used++;
	if (object == NULL)
		return pool_at(pool, pool->touched++);
	pool->free = *(void **)object;
	return object;
}

static inline void
pool_give(struct pool *pool, void *object)
{
	*(void **)object = pool->free;
	pool->free = object;
	pool->used--;
}

#endif
