/* SPDX-License-Identifier: BSD-3-Clause */
/* A table of routes of either family. It is a plain value, which any thread can build and copy. */
#ifndef UMSG_INET_ROUTES_H
#define UMSG_INET_ROUTES_H

#include <errno.h>

#include "base/address.h"

#define ROUTES_MAX 256

struct route_entry {
	struct ip_prefix to;
	struct ip_address via; /* none: the hosts are on the link */
};

/* Longest prefix first. */
struct route_table {
	uint32_t count;
	struct route_entry entries[ROUTES_MAX];
};

/* The entry with the longest prefix that has the address, or NULL. */
static inline const struct route_entry *
route_table_find(const struct route_table *table, const struct ip_address *address)
{
	for (uint32_t i = 0; i < table->count; i++) {
		if (ip_prefix_has(&table->entries[i].to, address))
			return &table->entries[i];
	}
	return NULL;
}

/* Returns 0, -EEXIST (the prefix has a route) or -ENOSPC. */
static inline int
route_table_add(struct route_table *table, const struct route_entry *entry)
{
	struct route_entry *at = table->entries, *end = at + table->count;

	for (; at < end && at->to.len >= entry->to.len; at++) {
		if (at->to.len == entry->to.len && ip_prefix_has(&at->to, &entry->to.address))
			return -EEXIST;
	}
	if (table->count == ROUTES_MAX)
		return -ENOSPC;
	memmove(at + 1, at, (end - at) * sizeof(*at));
	*at = *entry;
	table->count++;
	return 0;
}

#endif
