/* SPDX-License-Identifier: BSD-3-Clause */
/* What the provider's variables change. These run with them and without. */
#include "fixture.h"

START_TEST(a_failed_inject_is_reported)
{
	a->counted = _i == 1 ? FI_SEND : 0;
	reopen(a, 0);
	close_endpoint(b);
	OK(fi_recv(a->ep, NULL, 0, NULL, B, CONTEXT(1)));
	OK(fi_tinject(a->ep, "x", 1, B, 1));
	expect(a->rx, 1, FI_ECONNREFUSED);
	ck_assert_uint_eq(fi_cntr_read(a->counter), 0);
	ck_assert_uint_eq(fi_cntr_readerr(a->counter), _i);
	if (getenv("FI_UMSG_DEFER_INJECT_ERRORS") != NULL) {
		ck_assert_int_eq(fi_cq_read(a->tx, NULL, 0), -FI_EAGAIN);
		ck_assert_int_eq(fi_inject(a->ep, "x", 1, B), -FI_ECONNREFUSED);
		return;
	}
	ck_assert_uint_eq(expect(a->tx, 0, FI_ECONNREFUSED).flags, FI_SEND | FI_TAGGED);
}
END_TEST

START_TEST(automatic_progress_serves_a_program_that_makes_no_call)
{
	struct fi_info *hints = new_hints();
	struct fi_cq_tagged_entry entry;

	if (getenv("FI_UMSG_AUTO_PROGRESS") == NULL)
		hints->domain_attr->data_progress = FI_PROGRESS_AUTO;
	hints->domain_attr->threading = FI_THREAD_DOMAIN;
	remake_sides(hints);

	char *memory = pattern(LONG_LEN, 1), *got = pattern(LONG_LEN, 2);

	share(b, memory, LONG_LEN, ANY_ACCESS, 1);
	OK(fi_read(a->ep, got, LONG_LEN, NULL, B, 0, 1, CONTEXT(1)));
	ck_assert_int_eq(fi_cq_sread(a->tx, &entry, 1, NULL, LIMIT_MS), 1);
	ck_assert(memcmp(got, memory, LONG_LEN) == 0);
}
END_TEST

UNIT_TESTS("parameters")
{
	tcase_add_checked_fixture(tcase, fixture_setup, fixture_teardown);
	tcase_add_loop_test(tcase, a_failed_inject_is_reported, 0, 2);
	tcase_add_test(tcase, automatic_progress_serves_a_program_that_makes_no_call);
}
