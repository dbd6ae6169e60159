/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory shared with one client, made so that nothing the client does can fault the node. */
#ifndef UMSG_DRIVER_MEMORY_H
#define UMSG_DRIVER_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

/* All zeros is no memory. */
struct memory {
	void *base;
	size_t size;
	int fd; /* -1 once sealed, unless it is kept */
	bool hugepages;
	bool kept; /* for a successor to map; needs holes_handle_signal() */
	bool sealed;
};

/*
 * Zeroed, and on hugepages while there are some. Those are all reserved at once, so memory that is
 * to cost only what is used, `on_demand`, has ordinary pages. Returns 0, -ENOMEM or -EMFILE.
 */
int memory_create(struct memory *memory, size_t size, bool on_demand, bool kept);

/* Call once the client has mapped it, and before touching it. Returns 0 or a negative errno. */
int memory_seal(struct memory *memory);

/* Maps what a predecessor kept, given all but its base. Returns 0 or a negative errno. */
int memory_inherit(struct memory *memory);

void memory_free(struct memory *memory);

#endif
