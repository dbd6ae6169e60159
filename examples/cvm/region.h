/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef CVM_REGION_H
#define CVM_REGION_H

#include "client.h"

enum state {
	CLEAN, /* read only, and equal to its twin; at the start, both are zeros */
	OPEN,  /* writable, so it may differ from its twin */
	STALE, /* no access */
};

struct region {
	struct client *client;
	char (*pages)[CVM_PAGE]; /* what the application sees */
	char (*twins)[CVM_PAGE]; /* shared with the engine, which places fetched pages there */
	uint8_t states[PAGES_MAX];
	uint64_t versions[PAGES_MAX]; /* the copy has all of its home's diffs up to this one */
	uint32_t open[PAGES_MAX];
	uint32_t open_count;
	struct notices known; /* the writes since the last barrier that precede this member */
};

int region_map(struct region *region, struct client *client);
void region_unmap(struct region *region);

/* The page to whose protection a fault at this address is due, or -1. */
int region_find_fault(const struct region *region, const void *address);
/* Make a page current and writable. */
int region_open_page(struct region *region, uint32_t page);
/* Send this member's writes to their homes, and add their notices to `known`. */
int region_publish(struct region *region);
/* Add a message's notices to `known`, and drop the copies that they outdate. Publish first. */
int region_learn(struct region *region, const struct message *message);

#endif
