/* SPDX-License-Identifier: BSD-3-Clause */
/* How a sender opens a stream, and what it does with each notice. */
#include "script.h"

#define COOKIE 0xc00c1e

/* Two messages are under way on a stream that is open: 4 to 18, and 18 to 42. */
static void
send_two(void)
{
	open_stream();
	app_send(10);
	app_send(20);
	SENT("4+14 B, 18+24 B");
	pass(ROUND_TRIP);
}

START_TEST(frames_open_until_one_is_acknowledged)
{
	app_send(10);
	pass(50 * MICROSECOND);
	app_send(20);
	SENT("0+14 OB, 14+24 OB");
	ck_assert_uint_ne(seen.stream, 0);
	ck_assert_uint_eq(seen.cookie, 0);
	ck_assert_uint_eq(seen.age, 50 * MICROSECOND);
	IN("A", .delivered = 14);
	app_send(30);
	SENT("38+34 B");
}

START_TEST(a_challenge_is_answered_once_with_its_cookie)
{
	app_send(10);
	app_send(20);
	sent();

	uint64_t stream = seen.stream;

	IN("N", .reason = WIRE_CHALLENGE, .cookie = COOKIE);
	IN("N", .reason = WIRE_CHALLENGE, .cookie = COOKIE);
	SENT("0+38 OB");
	ck_assert_uint_eq(seen.cookie, COOKIE);
	ck_assert_uint_eq(seen.stream, stream);
	IN("A", .delivered = 38);
	TOLD("sent, sent");
}

START_TEST(a_challenge_that_comes_after_an_acknowledgement_is_ignored)
{
	send_two();
	IN("N", .reason = WIRE_CHALLENGE, .cookie = COOKIE);
	SENT("");
	TOLD("");
}

START_TEST(a_receiver_that_may_have_forgotten_is_asked_again_and_then_given_up)
{
	const enum wire_reason reason = _i == 0 ? WIRE_CHALLENGE : WIRE_RESET;

	app_send(10);
	sent();
	pass(ROUND_TRIP);

	uint32_t first_stamp = seen.stamp;

	IN("N", .reason = reason, .cookie = COOKIE, .memory = ROUND_TRIP / 2);
	SENT("14+0 OU");
	IN("N", .reason = reason, .cookie = COOKIE, .memory = ROUND_TRIP / 2, .echo = first_stamp);
	TOLD("");
	IN("N", .reason = reason, .cookie = COOKIE, .memory = ROUND_TRIP / 2);
	TOLD("ECONNRESET");
	SENT("");
}

START_TEST(a_reset_confirms_what_was_delivered_and_moves_the_rest)
{
	send_two();

	uint64_t stream = seen.stream;

	IN("N", .reason = WIRE_RESET, .delivered = 18, .cookie = COOKIE);
	TOLD("sent");
	SENT("0+24 OB");
	ck_assert_uint_ne(seen.stream, stream);
	ck_assert_uint_eq(seen.cookie, COOKIE);
	ck_assert_mem_eq(heard + 4, noise(), 20);
	IN("A", .delivered = 24, .stream = stream);
	TOLD("");
	IN("A", .delivered = 24);
	TOLD("sent");
}

START_TEST(a_message_for_an_earlier_holder_is_not_sent_to_the_next)
{
	app_send(10);
	pass(ROUND_TRIP);
	app_send(20);
	sent();
	IN("N", .reason = WIRE_RESET, .holder_age = ROUND_TRIP / 2);
	TOLD("ECONNRESET, ECONNRESET");
	SENT("");
}

START_TEST(a_refusal_fails_only_what_was_not_delivered)
{
	send_two();
	IN("N", .reason = WIRE_REFUSED, .delivered = 18);
	TOLD("sent, ECONNREFUSED");
	app_send(1);
	SENT("0+5 OB");
}

START_TEST(a_notice_cannot_confirm_bytes_that_were_never_sent)
{
	send_two();
	IN("N", .reason = WIRE_REFUSED, .delivered = 43);
	TOLD("ECONNREFUSED, ECONNREFUSED");
}

START_TEST(too_long_fails_one_message_and_moves_the_rest)
{
	send_two();
	IN("N", .reason = WIRE_TOO_LONG, .delivered = 4);
	TOLD("EMSGSIZE");
	SENT("0+24 OB");
}

START_TEST(a_notice_about_another_stream_does_nothing)
{
	send_two();
	IN("N", .reason = WIRE_CHALLENGE + _i, .stream = seen.stream ^ 2, .delivered = 18);
	TOLD("");
	SENT("");
	COUNTED("drop_stale", 1);
}

START_TEST(an_unreachable_host_is_believed_only_until_the_peer_has_answered)
{
	const uint8_t host = 1, port = 3;

	app_send(10);
	sent();
	icmp_in(&seen.data, host, 0);
	TOLD("EHOSTUNREACH");
	send_two();
	icmp_in(&seen.data, host, 0);
	TOLD("");
	icmp_in(&seen.data, port, 0);
	TOLD("ECONNREFUSED, ECONNREFUSED");
}

/* A server answers and its node stops, while this engine is held up. */
START_TEST(an_icmp_error_does_not_overtake_the_acknowledgement_in_a_reply)
{
	const uint8_t port = 3;

	open_stream();
	app_send(10);
	sent();
	put(0);
	IN("ADOB", 0, 4, .delivered = 18);
	icmp_in(&seen.data, port, 0);
	TOLD("sent, got 0");
}

UNIT_TESTS("notices")
{
	use_script(tcase);
	tcase_add_test(tcase, frames_open_until_one_is_acknowledged);
	tcase_add_test(tcase, a_challenge_is_answered_once_with_its_cookie);
	tcase_add_test(tcase, a_challenge_that_comes_after_an_acknowledgement_is_ignored);
	tcase_add_loop_test(
		tcase, a_receiver_that_may_have_forgotten_is_asked_again_and_then_given_up, 0, 2);
	tcase_add_test(tcase, a_reset_confirms_what_was_delivered_and_moves_the_rest);
	tcase_add_test(tcase, a_message_for_an_earlier_holder_is_not_sent_to_the_next);
	tcase_add_test(tcase, a_refusal_fails_only_what_was_not_delivered);
	tcase_add_test(tcase, a_notice_cannot_confirm_bytes_that_were_never_sent);
	tcase_add_test(tcase, too_long_fails_one_message_and_moves_the_rest);
	tcase_add_loop_test(tcase, a_notice_about_another_stream_does_nothing, 0, WIRE_ABORT);
	tcase_add_test(tcase, an_unreachable_host_is_believed_only_until_the_peer_has_answered);
	tcase_add_test(tcase, an_icmp_error_does_not_overtake_the_acknowledgement_in_a_reply);
}
