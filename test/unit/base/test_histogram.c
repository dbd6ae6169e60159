/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/histogram.h"
#include "support/unit.h"

START_TEST(a_bound_belongs_to_its_own_bucket)
{
	const uint32_t bound = UINT32_C(1) << _i;
	struct histogram histogram = {0};

	histogram_add(&histogram, bound);
	histogram_add(&histogram, bound + 1);
	for (int i = 0; i < HISTOGRAM_BUCKETS; i++)
		ck_assert_uint_eq(histogram.buckets[i], i == _i || i == _i + 1);
}

START_TEST(merging_adds_the_longest_samples)
{
	struct histogram one = {0}, total = {0};

	histogram_add(&one, UINT32_MAX);
	histogram_merge(&total, &one);
	histogram_merge(&total, &one);
	ck_assert_uint_eq(total.buckets[HISTOGRAM_BUCKETS - 1], 2);
	ck_assert_uint_eq((uint64_t)total.sum, 2 * (uint64_t)UINT32_MAX);
}

UNIT_TESTS("histogram")
{
	tcase_add_loop_test(tcase, a_bound_belongs_to_its_own_bucket, 0, 32);
	tcase_add_test(tcase, merging_adds_the_longest_samples);
}
