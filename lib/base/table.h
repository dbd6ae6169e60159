/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A bounded table of records, found by a key. Several may have one key, and come newest first.
 * The index grows a bucket at a time (linear hashing), so a table touches memory as it fills.
 */
#ifndef UMSG_BASE_TABLE_H
#define UMSG_BASE_TABLE_H

#include "base/slab.h"

/* The start of every record. Records are also named by their position, from 1. */
struct table_entry {
	uint64_t key;
	uint32_t next; /* in its bucket */
} __rte_packed __rte_aligned(4);

struct table {
	struct slab records;
	uint32_t *buckets;
	uint32_t bucket_count;
	uint32_t bucket_mask;
	uint64_t secret; /* keeps outsiders from choosing keys that share a bucket */
};

/* Returns false when out of memory. table_free() cleans up either way. */
bool table_init(struct table *table, uint32_t capacity, uint32_t size, uint64_t secret);
void table_free(struct table *table);

/* Returns a record of zeros but for its entry. The table must not be full. */
void *table_add(struct table *table, uint64_t key);
void table_remove(struct table *table, void *record);

static inline uint32_t *
table_bucket(const struct table *table, uint64_t key)
{
	uint64_t mixed = key * table->secret;
	uint32_t index = ((mixed ^ mixed >> 32) * table->secret >> 32) & table->bucket_mask;

	return &table->buckets[index & table->bucket_mask >> (index >= table->bucket_count)];
}

static inline uint32_t
table_position(const struct table *table, const void *record)
{
	return RTE_PTR_DIFF(record, table->records.objects) / table->records.size + 1;
}

/* The first record with the key in a bucket's chain from `position` on, or NULL. */
static inline void *
table_search(const struct table *table, uint32_t position, uint64_t key)
{
	while (position != 0) {
		struct table_entry *entry = slab_at(&table->records, position - 1);

		if (entry->key == key)
			return entry;
		position = entry->next;
	}
	return NULL;
}

static inline void *
table_find(const struct table *table, uint64_t key)
{
	return table_search(table, *table_bucket(table, key), key);
}

#endif
