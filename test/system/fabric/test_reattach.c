/* SPDX-License-Identifier: BSD-3-Clause */
/* Under FI_UMSG_REATTACH. Whoever runs this restarts the node "b" when asked, and writes a line. */
#include <stdio.h>

#include "fixture.h"

START_TEST(an_endpoint_and_its_posted_receive_outlive_the_node)
{
	char *sent = pattern(LONG_LEN, 1), *got = pattern(LONG_LEN, 2);
	char byte;

	OK(fi_recv(b->ep, got, LONG_LEN, NULL, FI_ADDR_UNSPEC, CONTEXT(1)));
	puts("restart b");
	fflush(stdout);
	ck_assert_int_ne(getchar(), EOF);

	/* It fails if it was queued before the endpoint had noticed. */
	OK(fi_recv(a->ep, &byte, 1, NULL, FI_ADDR_UNSPEC, CONTEXT(2)));
	for (int error = FI_ECONNRESET; error != 0; error = next(b->tx).entry.err) {
		ck_assert_int_eq(error, FI_ECONNRESET);
		RETRY(fi_send(b->ep, "x", 1, NULL, A, CONTEXT(3)));
	}
	expect(a->rx, 2, 0);
	RETRY(fi_send(a->ep, sent, LONG_LEN, NULL, B, CONTEXT(4)));
	expect(b->rx, 1, 0);
	expect(a->tx, 4, 0);
	ck_assert(memcmp(sent, got, LONG_LEN) == 0);
}
END_TEST

UNIT_TESTS("reattach")
{
	tcase_add_checked_fixture(tcase, fixture_setup, fixture_teardown);
	tcase_add_test(tcase, an_endpoint_and_its_posted_receive_outlive_the_node);
}
