/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/table.h"
#include "support/unit.h"

#define CAPACITY 3000
#define KEYS 1000

struct record {
	struct table_entry entry;
	uint32_t birth;
};

static unsigned int
count_newest_first(const struct table *table, uint64_t key)
{
	uint32_t before = UINT32_MAX;
	unsigned int count = 0;

	for (const struct record *record = table_find(table, key); record != NULL;
	     record = table_search(table, record->entry.next, key), count++) {
		if (record->birth >= before)
			ck_abort_msg("an older record came first");
		before = record->birth;
	}
	return count;
}

START_TEST(records_are_found_newest_first_while_the_index_grows)
{
	static struct record *live[CAPACITY];
	static unsigned int counts[KEYS];
	unsigned int seed = _i;
	struct table table;

	memset(live, 0, sizeof(live));
	memset(counts, 0, sizeof(counts));
	ck_assert(
		table_init(&table, CAPACITY, sizeof(struct record), 0x9e3779b97f4a7c15 * (_i + 1)));
	for (uint32_t round = 1; round < 10 * CAPACITY; round++) {
		struct record **slot = &live[rand_r(&seed) % CAPACITY];
		uint64_t key = rand_r(&seed) % KEYS;

		if (*slot != NULL) {
			counts[(*slot)->entry.key >> 32]--;
			table_remove(&table, *slot);
		}
		*slot = table_add(&table, key << 32);
		(*slot)->birth += round;
		if ((*slot)->birth != round ||
		    count_newest_first(&table, key << 32) != ++counts[key])
			ck_abort_msg("round %u", round);
	}
	for (uint64_t key = 0; key < KEYS; key++)
		ck_assert_uint_eq(count_newest_first(&table, key << 32), counts[key]);
	table_free(&table);
}

START_TEST(a_table_that_stays_small_keeps_a_small_index)
{
	struct table table;

	ck_assert(table_init(&table, 1 << 20, sizeof(struct record), 12345));
	for (uint64_t key = 0; key < 100000; key++)
		table_remove(&table, table_add(&table, key));
	ck_assert_uint_le(table.bucket_count, 2);
	table_free(&table);
}

UNIT_TESTS("table")
{
	tcase_add_loop_test(tcase, records_are_found_newest_first_while_the_index_grows, 0, 4);
	tcase_add_test(tcase, a_table_that_stays_small_keeps_a_small_index);
}
