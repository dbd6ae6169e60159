/* SPDX-License-Identifier: BSD-3-Clause */
/* A table of routes of either family. It is a plain value, which any thread can build and copy. */
#ifndef UMSG_INET_ROUTES_H
#define UMSG_INET_ROUTES_H

#include <errno.h>
#include <stdbool.h>
#include <string.h>

#include <rte_byteorder.h>

#define ROUTES_MAX 256

/* The bytes that a family does not use are 0. */
struct ip_address {
	union {
		uint8_t bytes[16];
		rte_be32_t v4;
	};
	uint32_t family; /* 4 or 6; 0: there is no address */
};

struct ip_prefix {
	struct ip_address address;
	uint32_t len;
};

struct route_entry {
	struct ip_prefix to;
	struct ip_address via; /* none: the hosts are on the link */
};

/* Longest prefix first. */
struct route_table {
	uint32_t count;
	struct route_entry entries[ROUTES_MAX];
};

static inline struct ip_address
ip_address_v4(rte_be32_t ip)
{
	struct ip_address address = {.family = 4};

	address.v4 = ip;
	return address;
}

static inline bool
ip_prefix_has(const struct ip_prefix *prefix, const struct ip_address *address)
{
	const uint8_t *ours = prefix->address.bytes, *theirs = address->bytes;
	unsigned int whole = prefix->len / 8, rest = prefix->len % 8;

	return address->family == prefix->address.family && memcmp(ours, theirs, whole) == 0 &&
	       (rest == 0 || (ours[whole] ^ theirs[whole]) >> (8 - rest) == 0);
}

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
