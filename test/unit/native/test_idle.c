/* SPDX-License-Identifier: BSD-3-Clause */
/* What is kept of a peer that has gone quiet, and for how long. */
#include "script.h"

static const struct proto *
protocol(void)
{
	return engine_proto(engine, ENGINE_NATIVE);
}

START_TEST(an_idle_pair_keeps_only_its_record_and_carries_on)
{
	accept_stream();
	open_stream();
	pass(90 * MILLISECOND);
	ck_assert_uint_eq(protocol()->active, 1);
	pass(20 * MILLISECOND);
	ck_assert_uint_eq(protocol()->active, 0);
	pass(59 * SECOND);
	ck_assert_uint_eq(protocol()->peers, 1);
	SENT("");
	IN("DOB", 0, 4);
	SENT("ack 4");
	TOLD("");
	app_send(10);
	SENT("4+14 B");
}

START_TEST(a_forgotten_stream_is_reset_and_shortens_the_memory)
{
	/* The second time, the 40 bits of the clock that a pair keeps wrap meanwhile. */
	pass(_i * ((UINT64_C(1) << 40) - 30 * SECOND - now));
	accept_stream();
	open_stream();
	pass(80 * SECOND);
	ck_assert_uint_eq(protocol()->peers, 0);

	uint64_t stream = seen.stream;

	/* The first may find no route, and a notice is not kept. */
	for (unsigned int i = 0; i < 2; i++)
		IN("DU", 4);
	ck_assert_ptr_nonnull(strstr(sent(), "reset 0"));
	ck_assert_uint_eq(seen.memory, 80 * SECOND);
	IN("DOB", 0, 4, .age = 80 * SECOND);
	SENT("challenge 0");
	TOLD("");
	app_send(10);
	SENT("0+14 OB");
	ck_assert_uint_ne(seen.stream, stream);
}

static void
fill_the_table(void)
{
	restart((struct node_conf){.limits = {.peers = 4, .active = 16}});
	put(0);
	for (unsigned int i = 0; i < 4; i++) {
		peer.port++;
		IN("DOB", 0, 4);
		SENT("challenge 0");
		IN("DOB", 0, 4, .cookie = seen.notice_cookie);
		SENT("ack 4");
	}
	told();
	peer.port = PEER_PORT;
}

START_TEST(a_full_table_forgets_after_eight_seconds_and_a_send_waits_for_that)
{
	fill_the_table();
	app_send(10);
	pass(8 * SECOND - 1);
	app_kick();
	SENT("");
	TOLD("");
	pass(1);
	app_kick();
	SENT("0+14 OB");
}

UNIT_TESTS("idle")
{
	use_script(tcase);
	tcase_add_test(tcase, an_idle_pair_keeps_only_its_record_and_carries_on);
	tcase_add_loop_test(tcase, a_forgotten_stream_is_reset_and_shortens_the_memory, 0, 2);
	tcase_add_test(tcase, a_full_table_forgets_after_eight_seconds_and_a_send_waits_for_that);
}
