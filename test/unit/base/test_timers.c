/* SPDX-License-Identifier: BSD-3-Clause */
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

#include "base/timers.h"
#include "support/unit.h"

START_TEST(timers_agree_with_a_list)
{
	struct timer timer[50] = {0};
	uint64_t due[RTE_DIM(timer)];
	unsigned int seed = 1;
	struct timers timers;

	memset(due, 0xff, sizeof(due));
	ck_assert_int_eq(timers_init(&timers, RTE_DIM(timer)), 0);
	for (int round = 0; round < 20000; round++) {
		unsigned int i = rand_r(&seed) % RTE_DIM(timer);
		uint64_t time = rand_r(&seed) % 1000;
		uint64_t first = NEVER;

		if (rand_r(&seed) % 4 == 0) {
			timer_stop(&timers, &timer[i]);
			due[i] = NEVER;
		} else {
			timer_arm(&timers, &timer[i], time);
			due[i] = RTE_MIN(due[i], time);
		}
		for (i = 0; i < RTE_DIM(timer); i++)
			first = RTE_MIN(first, due[i]);
		ck_assert_uint_eq(timers_next(&timers), first);

		struct timer *fired = timers_expire(&timers, 200);

		ck_assert(fired == NULL ? first > 200
					: first <= 200 && due[fired - timer] == first);
		if (fired != NULL)
			due[fired - timer] = NEVER;
	}
	timers_free(&timers);
}

UNIT_TESTS("timers")
{
	tcase_add_test(tcase, timers_agree_with_a_list);
}
