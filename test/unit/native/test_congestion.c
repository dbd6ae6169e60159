/* SPDX-License-Identifier: BSD-3-Clause */
/* The window, seen as the bytes that leave between one acknowledgement and the next. */
#include <stdlib.h>

#include "native/congestion.h"
#include "script.h"

/* Short enough that the sender never dips. */
#define FAST (5 * MICROSECOND)
#define FIRST_WINDOW (MIB / 16)

/* A window is rounded to whole frames, at random. */
#define ck_assert_about(bytes, expected)                                                           \
	ck_assert_int_le(labs((long)(bytes) - (long)(expected)), 2 * FULL)

/* Acknowledges all that has been sent, after `time`. Returns how many bytes follow. */
static uint64_t
round_of(uint64_t time, uint8_t marks)
{
	pass(time);
	IN("A", .delivered = seen.end, .marks = marks);
	sent();
	return seen.bytes;
}

/* Returns the first window after the grant. */
static uint64_t
start_bulk(uint64_t round_trip)
{
	app_send(MESSAGE_MAX);
	sent();
	return round_of(round_trip, 0);
}

START_TEST(the_window_starts_at_a_sixteenth_of_the_grant_and_doubles)
{
	ck_assert_about(start_bulk(FAST), FIRST_WINDOW);
	for (uint64_t window = 2 * FIRST_WINDOW; window <= MIB; window *= 2)
		ck_assert_about(round_of(FAST, 0), window);
	ck_assert_about(round_of(FAST, 0), MIB);
}

START_TEST(a_window_that_is_not_used_does_not_grow)
{
	for (unsigned int i = 0; i < 10; i++) {
		app_send(1000);
		sent();
		round_of(FAST, 0);
	}
	app_send(MIB);
	sent();
	ck_assert_about(seen.bytes, FIRST_WINDOW);
}

START_TEST(marks_shrink_the_window_by_half_their_share_and_end_the_doubling)
{
	const uint64_t step = MIB / 128;

	start_bulk(FAST);
	round_of(FAST, 0);

	uint64_t window = round_of(FAST, 0);
	uint8_t marks = _i == 0 ? seen.frames : seen.frames / 2;
	uint64_t cut = round_of(FAST, marks);

	/* A marked frame counts as one of the whole MTU. */
	ck_assert_about(cut, window - RTE_MIN((uint64_t)marks * RTE_ETHER_MTU, window) / 2 + step);
	for (unsigned int i = 0; i < 3; i++)
		round_of(FAST, 0);
	ck_assert_about(round_of(FAST, 0), cut + 4 * step);
}

/* Loses the first frames of a round, and repairs them. Returns the window after that. */
static uint64_t
window_after_losing(unsigned int frames)
{
	uint64_t start = seen.end - seen.bytes;

	pass(FAST);
	IN("A", .delivered = start, .ranges = {{start + frames * FULL, seen.end}});
	pass(FAST);
	sent();
	COUNTED("repairs", frames);
	return round_of(FAST, 0);
}

START_TEST(loss_shrinks_the_window_by_its_share)
{
	static const struct {
		unsigned int frames;
		double least, most; /* of the window before */
	} cases[] = {{1, 2, 4.1}, {9, 1.5, 2}, {90, 0.9, 1.2}};

	start_bulk(FAST);

	uint64_t window = round_of(FAST, 0);
	double after = (double)window_after_losing(cases[_i].frames) / (double)window;

	ck_assert_msg(after > cases[_i].least && after < cases[_i].most, "%f", after);
}

START_TEST(delay_halves_the_window_down_to_a_floor)
{
	const uint64_t queued = 40 * MICROSECOND;

	start_bulk(FAST);
	round_of(FAST, 0);

	uint64_t window = round_of(FAST, 0);

	/* The first slow round would draw a probe. */
	ck_assert_about(round_of(25 * MICROSECOND, 0), 2 * window);
	ck_assert_about(round_of(queued, 0), window);
	ck_assert_about(round_of(queued, 0), window / 2);
	/* A window of 32 KiB has this for its target, and one at the floor 50 us. */
	for (unsigned int i = 0; i < 30; i++)
		round_of(queued, 0);
	ck_assert_uint_gt(round_of(queued, 0) + round_of(queued, 0), 2 * MIB / 64 + 4 * FULL);
	for (unsigned int i = 0; i < 30; i++)
		ck_assert_uint_ge(round_of(queued + 11 * MICROSECOND, 0), MIB / 64 - FULL);
	ck_assert_about(seen.bytes, MIB / 64);
}

START_TEST(on_a_long_path_the_sender_dips_once_in_64_rounds)
{
	unsigned int dips = 0;

	app_send(MESSAGE_MAX);
	sent();
	for (unsigned int i = 0; i < 128; i++) {
		pass(ROUND_TRIP);
		IN("A", .delivered = seen.end, .grant = 32 * KIB);
		sent();
		dips += i > 2 && seen.frames == 1;
	}
	ck_assert_uint_eq(dips, 2);
}

START_TEST(a_loss_found_in_a_dip_is_a_share_of_the_window)
{
	struct congestion dipping = {
		.window = MIB / 2,
		.allowance = 1,
		.round = {.min_rtt_before = ROUND_TRIP, .arrived = FULL, .lost = FULL},
	};

	congestion_sample(&dipping, ROUND_TRIP);
	congestion_end_round(&dipping, 0, MIB, (struct company){.senders = 1});
	ck_assert_uint_eq(dipping.window, MIB / 2);
	ck_assert_uint_eq(dipping.wary_rounds, 0);
}

START_TEST(a_small_window_cuts_jumbo_frames_down)
{
	restart((struct node_conf){.mtu = MTU_MAX});
	start_bulk(FAST);
	ck_assert_uint_eq(seen.longest, MTU_MAX);
	for (unsigned int i = 0; i < 10; i++)
		round_of(FAST, 2 * seen.frames);
	ck_assert_uint_lt(seen.longest, 1520);
}

UNIT_TESTS("congestion")
{
	use_script(tcase);
	tcase_add_test(tcase, the_window_starts_at_a_sixteenth_of_the_grant_and_doubles);
	tcase_add_test(tcase, a_window_that_is_not_used_does_not_grow);
	tcase_add_loop_test(tcase, marks_shrink_the_window_by_half_their_share_and_end_the_doubling,
			    0, 2);
	tcase_add_loop_test(tcase, loss_shrinks_the_window_by_its_share, 0, 3);
	tcase_add_test(tcase, delay_halves_the_window_down_to_a_floor);
	tcase_add_test(tcase, on_a_long_path_the_sender_dips_once_in_64_rounds);
	tcase_add_test(tcase, a_loss_found_in_a_dip_is_a_share_of_the_window);
	tcase_add_test(tcase, a_small_window_cuts_jumbo_frames_down);
}
