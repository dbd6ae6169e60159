/* SPDX-License-Identifier: BSD-3-Clause */
/* One replica's records: an array, which is also how they are copied, and a tree to find them. */
#include <err.h>
#include <search.h>
#include <string.h>

#include "kv.h"

/* The replicas may fill up with different keys, and one that joins needs room for them all. */
#define CAPACITY ((size_t)REPLICAS * MAX_KEYS)

static struct record records[CAPACITY];
static size_t count;
static void *tree;

bool
record_is_valid(const void *data, size_t len)
{
	const struct record *record = data;

	return len == sizeof(*record) && record->key[sizeof(record->key) - 1] == '\0' &&
	       record->value[sizeof(record->value) - 1] == '\0';
}

static int
compare_keys(const void *a, const void *b)
{
	return strcmp(((const struct record *)a)->key, ((const struct record *)b)->key);
}

static bool
merge(struct record *record, size_t limit)
{
	struct record **found = tfind(record, &tree, compare_keys);

	if (found != NULL) {
		if (memcmp(record, *found, sizeof(*record)) > 0)
			**found = *record;
		*record = **found;
	} else if (record->version != 0) {
		if (count >= limit)
			return false;
		records[count] = *record;
		if (tsearch(&records[count++], &tree, compare_keys) == NULL)
			errx(1, "out of memory");
	}
	return true;
}

bool
store_merge(struct record *record)
{
	return merge(record, MAX_KEYS);
}

bool
store_load(const void *data, size_t len)
{
	for (size_t i = 0; i < len / sizeof(struct record); i++) {
		struct record record = ((const struct record *)data)[i];

		if (!record_is_valid(&record, sizeof(record)) || !merge(&record, CAPACITY))
			return false;
	}
	return len % sizeof(struct record) == 0;
}

const void *
store_contents(size_t *len)
{
	*len = count * sizeof(struct record);
	return records;
}
