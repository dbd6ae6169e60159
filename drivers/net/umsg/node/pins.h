/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Dynamic pinning: a bounded cache of the applications' regions that the port may read.
 *
 * An engine asks for a region when it first sends from it, and copies until the control thread has
 * mapped it. A pin's reference count is 0 while it is unmapped, 1 while only the cache holds it,
 * and more for each mbuf in flight. Engines raise it only from above 0, and the cache evicts only
 * by taking it from 1 to 0, so nothing in flight is ever unmapped and nobody waits.
 */
#ifndef UMSG_DRIVER_PINS_H
#define UMSG_DRIVER_PINS_H

#include <bsd/sys/queue.h>
#include <rte_mbuf.h>

#include "memory.h"
#include "port/port.h"

/* What a region knows of its pin. All zeros at first. */
struct pin_handle {
	struct pin *pin;
	bool asking; /* for pins_map(), which has yet to answer */
	uint64_t asked_at;
};

/* The control thread's. */
struct pins {
	const struct port *port;
	uint64_t bytes_max;
	LIST_HEAD(, pin) mapped;
	unsigned int count;
	uint64_t bytes;
	uint64_t maps, evictions, failures;
};

/* For an engine: returns a region's pin with a reference for one mbuf, or NULL. */
struct rte_mbuf_ext_shared_info *pin_take(struct pin_handle *handle, uint64_t now);

/* For an engine that got none: whether it is to ask the control thread for pins_map() now. */
bool pin_ask(struct pin_handle *handle, uint64_t now);

void pins_map(struct pins *pins, struct pin_handle *handle, const struct memory *memory,
	      uint64_t now);

/* A region is being freed. If the port still reads it, this takes its memory and frees it later. */
void pins_forget(struct pins *pins, struct pin_handle *handle, struct memory *memory);

/* Frees the memory so taken that the port has let go of. */
void pins_reap(struct pins *pins);

#endif
