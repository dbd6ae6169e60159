/* SPDX-License-Identifier: BSD-3-Clause */
/* How a receiver lets streams begin, and ends them. */
#include "script.h"

START_TEST(a_first_frame_is_delivered_with_no_handshake)
{
	put(10);
	IN("DOB", 0, 14);
	SENT("ack 14");
	TOLD("got 10");
	IN("DOB", 0, 14);
	SENT("ack 14");
	TOLD("");
}

START_TEST(a_young_node_asks_for_a_cookie)
{
	restart((struct node_conf){0});
	pass(1999 * MILLISECOND);
	put(10);
	IN("DOB", 0, 14);
	SENT("challenge 0");
	TOLD("");
	ck_assert_uint_eq(seen.memory, 1999 * MILLISECOND);
	ck_assert_uint_eq(seen.echo, wire_stamp(now));
	IN("DOB", 0, 14, .cookie = seen.notice_cookie);
	SENT("ack 14");
	TOLD("got 10");
	COUNTED("challenges", 1);
}

START_TEST(a_frame_that_may_be_older_than_the_memory_is_challenged)
{
	put(10);
	IN("DOB", 0, 14, .age = SECOND + MICROSECOND);
	SENT("challenge 0");
	IN("DOB", 0, 14, .age = SECOND - MICROSECOND);
	SENT("ack 14");
}

/* Such a frame always needs a cookie. */
static const char *
open_late(uint64_t cookie)
{
	IN("DOB", 0, 4, .age = 100 * SECOND, .cookie = cookie);
	return sent();
}

START_TEST(a_cookie_is_for_one_pair)
{
	put(0);
	ck_assert_str_eq(open_late(0), "challenge 0");

	uint64_t cookie = seen.notice_cookie;

	ck_assert_str_eq(open_late(cookie ^ 2), "challenge 0");
	peer.port++;
	ck_assert_str_eq(open_late(cookie), "challenge 0");
	TOLD("");
	peer.port--;
	ck_assert_str_eq(open_late(cookie), "ack 4");
}

START_TEST(a_cookie_lasts_for_two_seconds_and_not_for_four)
{
	pass(_i / 2 * 700 * MILLISECOND);
	put(0);
	open_late(0);
	pass(_i % 2 == 0 ? 2 * SECOND : 4 * SECOND);
	ck_assert_str_eq(open_late(seen.notice_cookie), _i % 2 == 0 ? "ack 4" : "challenge 0");
}

START_TEST(a_stream_replaces_another_only_with_a_cookie_that_works_once)
{
	accept_stream();
	peer.stream++;
	IN("DOB", 0, 4);
	SENT("challenge 0");

	uint64_t cookie = seen.notice_cookie;

	IN("DOB", 0, 4, .cookie = cookie);
	SENT("ack 4");
	TOLD("got 0");
	peer.stream--;
	IN("DOB", 0, 4);
	IN("DOB", 0, 4, .cookie = cookie);
	SENT("challenge 0, challenge 0");
	TOLD("");
}

START_TEST(an_unknown_stream_that_does_not_open_is_reset)
{
	put(10);
	IN("DB", 0, 14);
	SENT("reset 0");
	peer.stream = 0;
	IN("DOB", 0, 14);
	SENT("reset 0");
	TOLD("");
	COUNTED("resets", 2);
}

START_TEST(a_closed_port_refuses_and_says_how_far_the_stream_got)
{
	accept_stream();
	app_close();
	put(10);
	IN("DB", 4, 14);
	SENT("refused 4");
	peer.port++;
	IN("DOB", 0, 4);
	SENT("refused 0");
}

START_TEST(closing_inside_a_message_tells_the_sender_at_once)
{
	put(5000);
	IN("DOBM", 0, 1000);
	SENT("ack 1000");
	app_close();
	SENT("refused 1000");
}

START_TEST(a_new_holder_gets_nothing_of_the_old_stream)
{
	accept_stream();
	app_open((struct rte_umsg_conf){0});
	pass(7 * MILLISECOND);
	put(10);
	IN("DB", 4, 14);
	SENT("reset 4");
	TOLD("");
	ck_assert_uint_eq(seen.holder_age, 7 * MILLISECOND);
	play(PEER_PORT, 0x2222);
	put(10);
	IN("DOB", 0, 14, .cookie = seen.notice_cookie);
	SENT("ack 14");
	TOLD("got 10");
}

START_TEST(a_message_over_the_limit_ends_the_stream_at_its_header)
{
	app_open((struct rte_umsg_conf){.max_message = 100});
	put(100);
	put(101);
	put(1);
	IN("DOB", 0, peer.end);
	SENT("too-long 104");
	TOLD("got 100");
	IN("DU", peer.end);
	SENT("too-long 104");
}

START_TEST(strangers_get_half_of_the_table_and_cookies_the_rest)
{
	restart((struct node_conf){.limits = {.peers = 8, .active = 64}});
	pass(3 * SECOND);
	put(0);
	for (unsigned int i = 0; i < 9; i++, peer.port++) {
		IN("DOB", 0, 4);
		SENT(i < 4 ? "ack 4" : "challenge 0");
		if (i >= 4) {
			IN("DOB", 0, 4, .cookie = seen.notice_cookie);
			SENT(i < 8 ? "ack 4" : "");
		}
	}
	COUNTED("messages_delivered", 8);
	COUNTED("drop_table_full", 1);
}

START_TEST(only_an_abort_that_names_the_stream_ends_it)
{
	app_open((struct rte_umsg_conf){.flags = RTE_UMSG_F_PARTIAL});
	put(20000);
	stream_in("DOM", 0, 3 * FULL_OPENING);
	sent();
	IN("N", .reason = WIRE_ABORT, .stream = peer.stream + 1);
	TOLD("part 4280");
	COUNTED("drop_stale", 1);
	IN("N", .reason = WIRE_ABORT);
	TOLD("abandoned");
	IN("DM", 3 * FULL_OPENING, 100);
	SENT("reset 4284");
}

UNIT_TESTS("admission")
{
	use_script(tcase);
	tcase_add_test(tcase, a_first_frame_is_delivered_with_no_handshake);
	tcase_add_test(tcase, a_young_node_asks_for_a_cookie);
	tcase_add_test(tcase, a_frame_that_may_be_older_than_the_memory_is_challenged);
	tcase_add_test(tcase, a_cookie_is_for_one_pair);
	tcase_add_loop_test(tcase, a_cookie_lasts_for_two_seconds_and_not_for_four, 0, 6);
	tcase_add_test(tcase, a_stream_replaces_another_only_with_a_cookie_that_works_once);
	tcase_add_test(tcase, an_unknown_stream_that_does_not_open_is_reset);
	tcase_add_test(tcase, a_closed_port_refuses_and_says_how_far_the_stream_got);
	tcase_add_test(tcase, closing_inside_a_message_tells_the_sender_at_once);
	tcase_add_test(tcase, a_new_holder_gets_nothing_of_the_old_stream);
	tcase_add_test(tcase, a_message_over_the_limit_ends_the_stream_at_its_header);
	tcase_add_test(tcase, strangers_get_half_of_the_table_and_cookies_the_rest);
	tcase_add_test(tcase, only_an_abort_that_names_the_stream_ends_it);
}
