/* SPDX-License-Identifier: BSD-3-Clause */
#include <stdlib.h>

#include "base/ranges.h"
#include "support/unit.h"

#define SPAN 400
#define BASE (UINT32_MAX - SPAN / 2)

static struct range
random_range(uint32_t longest)
{
	uint32_t start = random() % (SPAN - longest);

	return (struct range){BASE + start, BASE + start + 1 + random() % longest};
}

static void
compare(const struct ranges *set, const bool *model)
{
	struct range span = random_range(100);
	struct range gap = {span.end, span.end};
	uint32_t missing = 0;

	for (uint32_t seq = span.end; seq-- != span.start;) {
		if (model[seq - BASE])
			continue;
		missing++;
		gap = (struct range){seq, gap.start == seq + 1 ? gap.end : seq + 1};
	}
	ck_assert_uint_eq(ranges_missing(set, span), missing);
	ck_assert_uint_eq(ranges_gap(set, span).start, gap.start);
	ck_assert_uint_eq(ranges_gap(set, span).end, gap.end);
}

START_TEST(a_set_agrees_with_a_bitmap)
{
	struct ranges set = {0};
	bool model[SPAN] = {0};

	srandom(_i);
	for (int i = 0; i < RANGES_MAX; i++) {
		struct range range = random_range(20);
		uint32_t floor = random() % (SPAN / 4);

		ranges_add(&set, range);
		memset(model + (range.start - BASE), true, range.end - range.start);
		compare(&set, model);
		ranges_trim(&set, BASE + floor);
		memset(model, false, floor);
		compare(&set, model);
	}
}

START_TEST(a_full_set_forgets_its_highest_range)
{
	struct ranges set = {0};

	for (uint32_t i = 1; i <= RANGES_MAX + 1; i++)
		ranges_add(&set, (struct range){10 * i, 10 * i + 1});
	ck_assert_uint_eq(set.at[RANGES_MAX - 1].start, 10 * RANGES_MAX);
	ranges_add(&set, (struct range){15, 16});
	ck_assert_uint_eq(set.count, RANGES_MAX);
	ck_assert_uint_eq(set.at[1].start, 15);
	ck_assert_uint_eq(set.at[RANGES_MAX - 1].start, 10 * (RANGES_MAX - 1));
}

UNIT_TESTS("ranges")
{
	tcase_add_loop_test(tcase, a_set_agrees_with_a_bitmap, 1, 50);
	tcase_add_test(tcase, a_full_set_forgets_its_highest_range);
}
