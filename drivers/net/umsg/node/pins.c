/* SPDX-License-Identifier: BSD-3-Clause */
#include "pins.h"

#include <unistd.h>

#include "engine/engine.h"

/* A cache full of busy regions makes the others copy, instead of mapping by turns. */
#define EVICT_AFTER (100 * MILLISECOND)
#define ASK_AGAIN_AFTER (100 * MILLISECOND)
#define REFERENCES_MAX (UINT16_MAX / 2)

struct pin {
	struct rte_mbuf_ext_shared_info shared; /* holds a function pointer, so it is not shared */
	uint64_t used_at;
	struct memory memory;
	bool orphan; /* its region is gone, and it owns `memory` */
	LIST_ENTRY(pin) link;
};

static bool
take_reference(struct pin *pin)
{
	uint16_t count = __atomic_load_n(&pin->shared.refcnt, __ATOMIC_RELAXED);

	/* Pairs with the release in map_region(). */
	while (count != 0 && count < REFERENCES_MAX) {
		if (__atomic_compare_exchange_n(&pin->shared.refcnt, &count, count + 1, true,
						__ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
			return true;
	}
	return false;
}

struct rte_mbuf_ext_shared_info *
pin_take(struct pin_handle *handle, uint64_t now)
{
	struct pin *pin = __atomic_load_n(&handle->pin, __ATOMIC_ACQUIRE);

	if (unlikely(pin == NULL || !take_reference(pin)))
		return NULL;
	__atomic_store_n(&pin->used_at, now, __ATOMIC_RELAXED);
	return &pin->shared;
}

bool
pin_ask(struct pin_handle *handle, uint64_t now)
{
	if (now - handle->asked_at < ASK_AGAIN_AFTER ||
	    __atomic_exchange_n(&handle->asking, true, __ATOMIC_ACQUIRE))
		return false;
	handle->asked_at = now;
	return true;
}

/* A port that copies in software needs no mapping. */
static bool
map_for_dma(const struct port *port, const struct memory *memory)
{
	size_t page = memory->hugepages ? CHANNEL_SIZE_UNIT : (size_t)getpagesize();

	return port->ops->map == NULL ||
	       port->ops->map(port, memory->base, memory->size, page) == 0;
}

/* Returns whether the pin was idle, and now takes no more references. */
static bool
withdraw(struct pin *pin)
{
	uint16_t idle = 1;

	return __atomic_compare_exchange_n(&pin->shared.refcnt, &idle, 0, false, __ATOMIC_ACQUIRE,
					   __ATOMIC_RELAXED);
}

static bool
unmap_if_idle(struct pins *pins, struct pin *pin)
{
	const struct port *port = pins->port;

	if (!withdraw(pin))
		return false;
	if (port->ops->unmap != NULL && port->ops->unmap(port, pin->memory.base) < 0) {
		/* It is still mapped. Pairs with the acquire in take_reference(). */
		__atomic_store_n(&pin->shared.refcnt, 1, __ATOMIC_RELEASE);
		return false;
	}
	LIST_REMOVE(pin, link);
	pins->count--;
	pins->bytes -= pin->memory.size;
	if (pin->orphan) {
		memory_free(&pin->memory);
		free(pin);
	}
	return true;
}

static bool
evict_oldest(struct pins *pins, uint64_t now)
{
	uint64_t oldest_use = now - EVICT_AFTER;
	struct pin *pin, *oldest = NULL;

	LIST_FOREACH(pin, &pins->mapped, link) {
		uint64_t used_at = __atomic_load_n(&pin->used_at, __ATOMIC_RELAXED);

		if (used_at < oldest_use && rte_mbuf_ext_refcnt_read(&pin->shared) == 1) {
			oldest = pin;
			oldest_use = used_at;
		}
	}
	if (oldest == NULL || !unmap_if_idle(pins, oldest))
		return false;
	pins->evictions++;
	return true;
}

static bool
make_room(struct pins *pins, size_t size, uint64_t now)
{
	while (pins->count == PORT_MAPPINGS_MAX || pins->bytes + size > pins->bytes_max) {
		if (size > pins->bytes_max || !evict_oldest(pins, now))
			return false;
	}
	return true;
}

static bool
map_region(struct pins *pins, struct pin_handle *handle, const struct memory *memory, uint64_t now)
{
	struct pin *pin = handle->pin != NULL ? handle->pin : calloc(1, sizeof(*pin));

	__atomic_store_n(&handle->pin, pin, __ATOMIC_RELEASE);
	if (pin != NULL && rte_mbuf_ext_refcnt_read(&pin->shared) != 0)
		return true;
	if (pin == NULL || !make_room(pins, memory->size, now) || !map_for_dma(pins->port, memory))
		return false;
	pin->memory = *memory;
	pin->used_at = now;
	LIST_INSERT_HEAD(&pins->mapped, pin, link);
	pins->count++;
	pins->bytes += pin->memory.size;
	pins->maps++;
	/* Pairs with the acquire in take_reference(). */
	__atomic_store_n(&pin->shared.refcnt, 1, __ATOMIC_RELEASE);
	return true;
}

void
pins_map(struct pins *pins, struct pin_handle *handle, const struct memory *memory, uint64_t now)
{
	pins->failures += !map_region(pins, handle, memory, now);
	__atomic_store_n(&handle->asking, false, __ATOMIC_RELEASE);
}

void
pins_forget(struct pins *pins, struct pin_handle *handle, struct memory *memory)
{
	struct pin *pin = handle->pin;

	*handle = (struct pin_handle){0};
	if (pin == NULL || rte_mbuf_ext_refcnt_read(&pin->shared) == 0) {
		free(pin);
		return;
	}
	pin->orphan = true;
	*memory = (struct memory){0};
	pins_reap(pins);
}

void
pins_reap(struct pins *pins)
{
	for (struct pin *pin = LIST_FIRST(&pins->mapped), *next; pin != NULL; pin = next) {
		next = LIST_NEXT(pin, link);
		if (pin->orphan)
			unmap_if_idle(pins, pin);
	}
}
