/* SPDX-License-Identifier: BSD-3-Clause */
/* Sending, being confirmed, and finding and repairing loss. */
#include "script.h"

#define AT(frames) (4 + (frames)*FULL)

/* One message fills so many frames, which leave at the same instant. */
static void
send_frames(unsigned int count)
{
	open_stream();
	app_send(count * FULL - 4);
	sent();
	ck_assert_uint_eq(seen.frames, count);
}

START_TEST(short_messages_share_a_frame_and_are_confirmed_by_their_last_byte)
{
	app_post(3, (struct rte_umsg_op){0});
	app_post(0, (struct rte_umsg_op){0});
	app_send(100);
	SENT("0+115 OB");
	ck_assert_mem_eq(heard, "\0\0\0\3", 4);
	ck_assert_mem_eq(heard + 7, "\0\0\0\0\0\0\0\144", 8);
	ck_assert_mem_eq(heard + 15, noise(), 100);
	IN("A", .delivered = 6);
	TOLD("");
	IN("A", .delivered = 114);
	TOLD("sent, sent");
	IN("A", .delivered = 115);
	TOLD("sent");
	pass(2 * TIMEOUT);
	SENT("");
}

START_TEST(a_long_message_fills_its_frames)
{
	open_stream();
	app_send(3000);
	SENT("4+1440 BM, 1444+1440 M, 2884+124");
	ck_assert_uint_eq(seen.longest, RTE_ETHER_MTU);
	ck_assert_mem_eq(heard + 8, noise(), 3000);
}

START_TEST(no_frame_splits_a_header)
{
	open_stream();
	app_post(FULL - 4 - 3, (struct rte_umsg_op){0});
	app_send(1000);
	SENT("4+1437 BM, 1441+1004 B");
}

START_TEST(an_acknowledgement_of_too_much_or_of_another_stream_is_ignored)
{
	send_frames(2);
	IN("A", .delivered = AT(2) + 1);
	IN("A", .delivered = AT(2), .stream = seen.stream ^ 2);
	peer.port++;
	IN("A", .delivered = AT(2));
	TOLD("");
	peer.port--;
	IN("A", .delivered = AT(2));
	TOLD("sent");
}

START_TEST(only_the_lost_frames_are_sent_again)
{
	send_frames(6);
	pass(ROUND_TRIP);
	IN("A", .delivered = AT(1), .ranges = {{AT(2), AT(3)}, {AT(4), AT(6)}});
	SENT("");
	memset(heard, 0, AT(6));

	/* The allowance for reordering is a quarter of a round trip. */
	uint64_t wait = await_frame(SECOND);

	ck_assert(wait > ROUND_TRIP / 5 && wait < ROUND_TRIP / 3);
	SENT("1444+1440 U, 4324+1440 U");
	ck_assert_mem_eq(heard + AT(3), noise() + AT(3) - 8, FULL);
	pass(ROUND_TRIP);
	IN("A", .delivered = AT(6));
	TOLD("sent");
	COUNTED("repairs", 2);
	COUNTED("needless_repairs", 0);
}

START_TEST(a_frame_that_is_only_a_little_late_is_not_repaired)
{
	send_frames(3);
	pass(ROUND_TRIP);
	IN("A", .delivered = AT(0), .ranges = {{AT(1), AT(3)}});
	pass(ROUND_TRIP / 5);
	IN("A", .delivered = AT(3));
	pass(SECOND);
	SENT("");
}

/* Sends two frames, and returns how long after the gap is reported the first one is repaired. */
static uint64_t
repair_needlessly(void)
{
	uint64_t start = seen.end;

	app_send(2 * FULL - 4);
	sent();

	uint32_t stamp = seen.stamp;

	pass(ROUND_TRIP);
	IN("A", .delivered = start, .ranges = {{start + FULL, start + 2 * FULL}});

	uint64_t wait = await_frame(SECOND);

	sent();
	ck_assert_uint_eq(seen.bytes, FULL);
	IN("A", .delivered = seen.end, .echo = stamp);
	return wait;
}

START_TEST(a_needless_repair_makes_the_sender_more_patient)
{
	open_stream();

	uint64_t first = repair_needlessly();

	COUNTED("needless_repairs", 1);
	ck_assert_uint_gt(repair_needlessly(), 3 * first / 2);
}

START_TEST(a_lost_last_frame_is_found_by_a_probe)
{
	send_frames(2);
	pass(ROUND_TRIP);
	IN("A", .delivered = AT(1));

	uint64_t wait = await_frame(SECOND);

	ck_assert(wait > ROUND_TRIP && wait < 4 * ROUND_TRIP);
	SENT("2884+0 U");
	pass(ROUND_TRIP);
	IN("A", .delivered = AT(1));
	SENT("1444+1440 U");
}

START_TEST(a_lost_acknowledgement_costs_a_probe_and_no_repair)
{
	send_frames(2);
	await_frame(SECOND);
	SENT("2884+0 U");
	IN("A", .delivered = AT(2));
	TOLD("sent");
	COUNTED("repairs", 0);
}

START_TEST(a_lost_repair_is_repaired)
{
	send_frames(2);
	pass(ROUND_TRIP);
	IN("A", .delivered = AT(0), .ranges = {{AT(1), AT(2)}});
	await_frame(SECOND);
	SENT("4+1440 BU");
	await_frame(SECOND);
	SENT("2884+0 U");
	pass(ROUND_TRIP);
	IN("A", .delivered = AT(0), .ranges = {{AT(1), AT(2)}});
	SENT("4+1440 BU");
}

START_TEST(frames_that_the_receiver_has_let_go_are_repaired)
{
	send_frames(3);
	pass(ROUND_TRIP);
	IN("A", .delivered = AT(0), .ranges = {{AT(0), AT(3)}});
	await_frame(SECOND);
	SENT("4324+0 U");
	pass(ROUND_TRIP);
	IN("A", .delivered = AT(1));
	SENT("1444+1440 U, 2884+1440 U");
}

START_TEST(probes_back_off_and_end_in_the_timeout)
{
	const uint64_t longest_gap = 250 * MILLISECOND;

	send_frames(1);

	uint64_t start = now, gap = await_frame(SECOND), unhurried = gap;

	for (unsigned int probes = 1; now - start < TIMEOUT; probes++) {
		SENT("1444+0 U");
		TOLD("");
		unhurried = RTE_MIN(2 * unhurried, longest_gap);
		/* The first ones are a search for another path. */
		gap = probes < 30 ? RTE_MIN(unhurried, 10 * MILLISECOND) : unhurried;
		ck_assert_uint_eq(await_frame(SECOND), gap);
	}
	SENT("abort 0");
	TOLD("ETIMEDOUT");
	COUNTED("timeouts", 1);
	app_send(1);
	SENT("0+5 OB");
}

START_TEST(an_engine_that_stood_still_probes_before_it_gives_up)
{
	send_frames(1);
	now += 2 * TIMEOUT;
	pass(0);
	SENT("1444+0 U");
	IN("A", .delivered = AT(1));
	TOLD("sent");
}

START_TEST(a_path_that_passes_only_probes_times_out)
{
	open_stream();
	app_send(10);
	sent();

	uint64_t start = now;

	while (counter("timeouts") == 0 && now - start < 2 * TIMEOUT) {
		await_frame(SECOND);
		sent();
		pass(ROUND_TRIP);
		if (seen.bytes == 0)
			IN("A", .delivered = 4);
	}
	TOLD("ETIMEDOUT");
	ck_assert_uint_ge(now - start, TIMEOUT);
}

UNIT_TESTS("repair")
{
	use_script(tcase);
	tcase_add_test(tcase, short_messages_share_a_frame_and_are_confirmed_by_their_last_byte);
	tcase_add_test(tcase, a_long_message_fills_its_frames);
	tcase_add_test(tcase, no_frame_splits_a_header);
	tcase_add_test(tcase, an_acknowledgement_of_too_much_or_of_another_stream_is_ignored);
	tcase_add_test(tcase, only_the_lost_frames_are_sent_again);
	tcase_add_test(tcase, a_frame_that_is_only_a_little_late_is_not_repaired);
	tcase_add_test(tcase, a_needless_repair_makes_the_sender_more_patient);
	tcase_add_test(tcase, a_lost_last_frame_is_found_by_a_probe);
	tcase_add_test(tcase, a_lost_acknowledgement_costs_a_probe_and_no_repair);
	tcase_add_test(tcase, a_lost_repair_is_repaired);
	tcase_add_test(tcase, frames_that_the_receiver_has_let_go_are_repaired);
	tcase_add_test(tcase, probes_back_off_and_end_in_the_timeout);
	tcase_add_test(tcase, an_engine_that_stood_still_probes_before_it_gives_up);
	tcase_add_test(tcase, a_path_that_passes_only_probes_times_out);
}
