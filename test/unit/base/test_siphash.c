/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/siphash.h"
#include "support/unit.h"

START_TEST(siphash_gives_the_published_values)
{
	const uint64_t counting[] = {0x0706050403020100, 0x0f0e0d0c0b0a0908};

	ck_assert_uint_eq(siphash(counting, counting, 0), 0x726fdb47dd0e0e31);
	ck_assert_uint_eq(siphash(counting, counting, 1), 0x93f5f5799a932462);
	ck_assert_uint_eq(siphash(counting, counting, 2), 0x3f2acc7f57c29bdb);
}

UNIT_TESTS("siphash")
{
	tcase_add_test(tcase, siphash_gives_the_published_values);
}
