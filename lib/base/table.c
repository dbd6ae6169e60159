/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/table.h"

#include <rte_bitops.h>

/* Until the table is half full. The index then stops growing, at a bucket for each place. */
#define BUCKETS_PER_RECORD 2

bool
table_init(struct table *table, uint32_t capacity, uint32_t size, uint64_t secret)
{
	*table = (struct table){.bucket_count = 1, .secret = secret | 1};
	table->buckets = calloc(capacity, sizeof(*table->buckets));
	return table->buckets != NULL && slab_init(&table->records, capacity, size);
}

void
table_free(struct table *table)
{
	slab_free(&table->records);
	free(table->buckets);
}

/* The new bucket takes its records, in their order, from the one that stood in for it. */
static void
add_bucket(struct table *table)
{
	uint32_t index = table->bucket_count++;

	table->bucket_mask = rte_combine32ms1b(index);

	uint32_t *bucket = &table->buckets[index];
	uint32_t *from = &table->buckets[index & table->bucket_mask >> 1];

	for (uint32_t *to = bucket; *from != 0;) {
		struct table_entry *entry = slab_at(&table->records, *from - 1);

		if (table_bucket(table, entry->key) != bucket) {
			from = &entry->next;
			continue;
		}
		*to = *from;
		*from = entry->next;
		to = &entry->next;
		*to = 0;
	}
}

void *
table_add(struct table *table, uint64_t key)
{
	struct table_entry *entry = slab_take(&table->records);

	while (table->bucket_count <
	       RTE_MIN(BUCKETS_PER_RECORD * table->records.used, table->records.capacity))
		add_bucket(table);

	uint32_t *bucket = table_bucket(table, key);

	memset(entry, 0, table->records.size);
	*entry = (struct table_entry){key, *bucket};
	*bucket = table_position(table, entry);
	return entry;
}

void
table_remove(struct table *table, void *record)
{
	const struct table_entry *entry = record;
	uint32_t *link = table_bucket(table, entry->key);

	for (struct table_entry *before; (before = slab_at(&table->records, *link - 1)) != entry;)
		link = &before->next;
	*link = entry->next;
	slab_give(&table->records, record);
}
