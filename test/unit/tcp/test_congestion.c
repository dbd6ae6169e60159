/* SPDX-License-Identifier: BSD-3-Clause */
/* ECN, and the window's growth. */
#include <stdlib.h>

#include "script.h"
#include "tcp/cubic.h"

#define ECE RTE_TCP_ECE_FLAG
#define CWR RTE_TCP_CWR_FLAG

static void
accept_with_ecn(void)
{
	IN("SEC");
	SENT("SA 0 1");
	ck_assert(seen.ecn_flags == ECE && !seen.markable);
	pass(100 * MICROSECOND);
	IN("A", 1, 1);
}

START_TEST(only_the_first_syn_asks_for_ecn_and_the_answer_decides)
{
	static const char *const answers[] = {"SAE", "SA", "SAEC"};

	request(REQUEST_OPEN);
	ck_assert_uint_eq(seen.ecn_flags, ECE | CWR);
	sent();
	await_segment(SECOND);
	ck_assert_uint_eq(seen.ecn_flags, 0);
	IN(answers[_i], 0, 1);
	send_text("x");
	ck_assert_int_eq(seen.markable, _i == 0);
}

START_TEST(a_peer_that_does_not_ask_gets_no_ecn)
{
	accept_peer();
	ck_assert_uint_eq(seen.ecn_flags, 0);
	send_noise(5000);
	ck_assert(!seen.markable);
	IN("AE", 1, 1001, TEXT("x"), .marked = true);
	ck_assert_uint_eq(seen.ecn_flags, 0);
	COUNTED("ecn_reductions", 0);
}

START_TEST(a_mark_is_echoed_until_the_peer_has_slowed_down)
{
	accept_with_ecn();
	IN("A", 1, 1, TEXT("a"), .marked = true);
	ck_assert(seen.ecn_flags == ECE && !seen.markable);
	IN("A", 2, 1, TEXT("b"));
	ck_assert_uint_eq(seen.ecn_flags, ECE);
	IN("AC", 3, 1, TEXT("c"), .marked = true);
	ck_assert_uint_eq(seen.ecn_flags, ECE);
	IN("AC", 4, 1, TEXT("d"));
	ck_assert_uint_eq(seen.ecn_flags, 0);
	TOLD("opened 'a' 'b' 'c' 'd'");
}

START_TEST(echoes_shrink_the_window_once_a_round_trip_and_repeat_nothing)
{
	accept_with_ecn();
	send_noise(100000);
	sent();
	IN("AE", 1, 2001);
	SENT("");
	IN("AE", 1, 4001);
	SENT("A 10001+1000 1");
	ck_assert(seen.ecn_flags == CWR && seen.markable);
	IN("AE", 1, 10001);
	ck_assert(seen.seq - own_iss == 16001 && seen.ecn_flags == 0);
	COUNTED("ecn_reductions", 1);
	IN("AE", 1, 11001);
	COUNTED("ecn_reductions", 2);
	COUNTED("repairs", 0);
	sent();
	await_segment(SECOND);
	ck_assert(!seen.markable);
}

START_TEST(a_last_echo_leaves_a_window_and_is_answered_after_a_rest)
{
	accept_with_ecn();
	send_noise(4000);
	IN("A", 1, 3001);
	IN("AE", 1, 4001);
	sent();
	if (_i == 1)
		pass(2 * TCP_QUIET_TIME);
	send_text("x");
	ck_assert_uint_eq(seen.ecn_flags, CWR);
	send_noise(100000);
	ck_assert_uint_ge(seen.seq - own_iss, 4002 + 5000);
}

START_TEST(a_loss_and_an_echo_in_one_window_shrink_it_once)
{
	accept_with_ecn();
	send_noise(100000);
	for (int i = 0; i < 3; i++)
		IN("A", 1, 1);
	COUNTED("recoveries", 1);
	IN("AE", 1, 12001);
	IN("AE", 1, 12001, TEXT("x"));
	COUNTED("ecn_reductions", 0);
}

/* The window after a congestion at 1,000 segments, and then so long of full use. */
static uint32_t
segments_after(uint64_t time, uint64_t round_trip)
{
	struct cubic cubic = {0};
	uint32_t window = cubic_shrink(&cubic, 1000 * MSS);

	for (uint64_t now = SECOND; now < SECOND + time; now += round_trip * 2 * MSS / window)
		window = cubic_grow(&cubic, window, 2 * MSS, MSS, round_trip, now);
	return window / MSS;
}

/* 0.4 (t - K)^3 + 1000 with K = 9.09 s: RFC 9438, 4.2. */
START_TEST(on_a_long_path_the_window_follows_the_cubic_curve)
{
	static const uint32_t expected[][2] = {
		{0, 700}, {3, 910}, {9, 1000}, {15, 1083}, {20, 1520}};

	ck_assert_int_le(abs((int)(segments_after(expected[_i][0] * SECOND, 100 * MILLISECOND) -
				   expected[_i][1])),
			 5);
}

/* 9/17 of a segment in each of 567 round trips, and then a whole one. */
START_TEST(on_a_short_path_it_keeps_up_with_reno)
{
	ck_assert_int_le(abs((int)segments_after(100 * MILLISECOND, 100 * MICROSECOND) - 1433), 5);
}

START_TEST(a_pause_earns_no_growth)
{
	struct cubic cubic = {0};
	uint32_t window = cubic_shrink(&cubic, 1000 * MSS);

	for (uint64_t now = SECOND; now < 600 * SECOND; now += 60 * SECOND)
		window = cubic_grow(&cubic, window, window, MSS, MILLISECOND, now);
	ck_assert_uint_lt(window, 710 * MSS);
}

UNIT_TESTS("congestion")
{
	use_script(tcase);
	tcase_add_loop_test(tcase, only_the_first_syn_asks_for_ecn_and_the_answer_decides, 0, 3);
	tcase_add_test(tcase, a_peer_that_does_not_ask_gets_no_ecn);
	tcase_add_test(tcase, a_mark_is_echoed_until_the_peer_has_slowed_down);
	tcase_add_test(tcase, echoes_shrink_the_window_once_a_round_trip_and_repeat_nothing);
	tcase_add_loop_test(tcase, a_last_echo_leaves_a_window_and_is_answered_after_a_rest, 0, 2);
	tcase_add_test(tcase, a_loss_and_an_echo_in_one_window_shrink_it_once);
	tcase_add_loop_test(tcase, on_a_long_path_the_window_follows_the_cubic_curve, 0, 5);
	tcase_add_test(tcase, on_a_short_path_it_keeps_up_with_reno);
	tcase_add_test(tcase, a_pause_earns_no_growth);
}
