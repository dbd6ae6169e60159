/* SPDX-License-Identifier: BSD-3-Clause */
#include <stdlib.h>
#include <string.h>

#include "seal/window.h"
#include "support/unit.h"

#define SPAN (1u << 20)

/* From the first numbers, and up to the last. */
START_TEST(no_number_is_taken_twice_and_none_in_reach_is_refused)
{
	static bool taken[SPAN];
	const uint32_t base = _i == 0 ? 0 : UINT32_MAX - SPAN + 1;
	unsigned int seed = 1, highest = 0, wrong = 0, refused = 0;
	struct window window = {0};

	memset(taken, 0, sizeof(taken));
	while (highest < SPAN - 1) {
		const int reach = rand_r(&seed) % 100 == 0 ? 3 * WINDOW_REACH : 40;
		const int64_t near = (int64_t)highest + rand_r(&seed) % (2 * reach) - reach;
		const uint32_t number = near < 0 ? 0 : near >= SPAN ? SPAN - 1 : near;

		if (window_take(&window, base + number)) {
			wrong += taken[number];
			taken[number] = true;
		} else {
			wrong += !taken[number] && number + WINDOW_REACH >= highest;
			refused++;
		}
		highest = number > highest ? number : highest;
	}
	ck_assert_uint_eq(wrong, 0);
	ck_assert_uint_gt(refused, 1000);
}

UNIT_TESTS("window")
{
	tcase_add_loop_test(tcase, no_number_is_taken_twice_and_none_in_reach_is_refused, 0, 2);
}
