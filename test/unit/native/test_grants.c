/* SPDX-License-Identifier: BSD-3-Clause */
/* How much a sender may send, and what a receiver does when it has no room. */
#include "script.h"

#define UNASKED (16 * KIB)
#define HOLD (20 * MILLISECOND)

/* A sender may pass its limit by one frame. */
static void
expect_to_reach(uint64_t limit)
{
	sent();
	ck_assert_uint_ge(seen.end, limit);
	ck_assert_uint_lt(seen.end, limit + FULL);
}

START_TEST(a_sender_stops_at_16_kib_and_asks_for_more)
{
	app_send(MIB);
	ck_assert_str_eq(strrchr(sent(), ' '), " OMU");
	expect_to_reach(UNASKED);
}

START_TEST(a_sender_keeps_to_its_grant)
{
	app_send(MIB);
	sent();
	for (unsigned int i = 0; i < 10; i++) {
		uint64_t delivered = seen.end;

		pass(5 * MICROSECOND);
		IN("A", .delivered = delivered, .grant = 4 * KIB);
		sent();
		ck_assert_uint_gt(seen.bytes, 0);
		ck_assert_uint_lt(seen.end, delivered + 4 * KIB + FULL);
	}
	ck_assert_uint_ge(seen.bytes, 2 * KIB);
}

START_TEST(a_grant_lapses_after_a_millisecond)
{
	open_stream();
	pass(MILLISECOND + _i);
	app_send(40000);
	expect_to_reach(_i == 0 ? 40008 : 4 + UNASKED);
}

START_TEST(a_sender_with_no_grant_waits_for_as_long_as_probes_are_answered)
{
	open_stream();
	app_send(3000);
	sent();
	for (uint64_t end = now + 4 * TIMEOUT; now < end;) {
		IN("A", .delivered = 1004, .grant = SHUT);
		await_frame(SECOND);
		SENT("1004+0 MU");
	}
	TOLD("");
	IN("A", .delivered = 1004);
	SENT("1004+1440 M, 2444+564");
	COUNTED("repairs", 0);
}

START_TEST(senders_with_more_share_the_receivers_budget)
{
	put(8 * KIB);
	for (unsigned int senders = 1; senders <= 4; senders++, peer.port++) {
		IN("DOBM", 0, 100);
		SENT("ack 100");
		ck_assert_uint_eq(seen.grant, MIB / senders / WIRE_GRANT_UNIT * WIRE_GRANT_UNIT);
	}

	/* Those that have gone quiet no longer count. */
	pass(20 * MILLISECOND);
	IN("DOBM", 0, 100);
	SENT("ack 100");
	ck_assert_uint_eq(seen.grant, MIB);
}

START_TEST(each_of_a_crowd_gets_two_kib)
{
	restart((struct node_conf){.limits = {.peers = 4096, .active = 4096}});
	pass(3 * SECOND);
	put(1000);
	for (unsigned int i = 0; i < 600; i++, peer.port++)
		IN("DOBM", 0, 100);
	sent();
	ck_assert_uint_eq(seen.frames, 600);
	ck_assert_uint_eq(seen.grant, 2 * KIB);
}

/* The application has one page, and the first message keeps it until told() is called. */
static void
send_one_too_many(void)
{
	app_open((struct rte_umsg_conf){.max_message = HEAP_PAGE, .recv_memory = HEAP_PAGE});
	put(5000);
	put(1000);
	stream_in("DO", 0, 5004);
	sent();
	IN("DB", 5004, 1004);
	SENT("ack 5004 5004-6008");
}

START_TEST(frames_are_held_for_a_reader_that_is_a_little_late)
{
	send_one_too_many();
	pass(HOLD / 2);
	SENT("");
	TOLD("got 5000");
	ck_assert_uint_lt(await_frame(SECOND), HOLD / 4);
	SENT("ack 6008");
	TOLD("got 1000");
	COUNTED("stalls", 0);
}

START_TEST(a_stopped_reader_costs_no_buffers_and_restarts_its_sender)
{
	send_one_too_many();

	uint64_t wait = await_frame(SECOND);

	ck_assert(wait >= HOLD && wait < HOLD + HOLD / 4);
	SENT("ack 5004 shut");
	COUNTED("stalls", 1);
	for (unsigned int i = 0; i < 4; i++) {
		pass(TIMEOUT / 2);
		IN("DBU", 5004, i % 2 * 1004);
		SENT("ack 5004 shut");
		ck_assert_uint_eq(mbufs_held(), 0);
	}
	TOLD("got 5000");
	ck_assert_uint_le(await_frame(SECOND), 10 * MILLISECOND);
	sent();
	ck_assert_uint_gt(seen.grant, 0);
	IN("DB", 5004, 1004);
	SENT("ack 6008");
	TOLD("got 1000");
}

START_TEST(a_full_inbox_stops_the_stream_at_a_message)
{
	app_open((struct rte_umsg_conf){.queue_depth = CHANNEL_DEPTH_MIN});
	for (unsigned int i = 0; i < CHANNEL_DEPTH_MIN + 2; i++)
		put(1);
	IN("DOB", 0, peer.end);
	SENT("ack 320 320-330");
	told();
	await_frame(SECOND);
	SENT("ack 330");
	TOLD("got 1, got 1");
}

START_TEST(a_message_that_stands_still_is_evicted_only_for_another)
{
	const bool another_waits = _i;

	app_open(
		(struct rte_umsg_conf){.max_message = 4 * HEAP_PAGE, .recv_memory = 6 * HEAP_PAGE});
	put(4 * HEAP_PAGE);
	IN("DOBM", 0, 1000);
	peer.port++;
	for (unsigned int tenths = 0; tenths < 20; tenths++) {
		if (tenths * SECOND / 10 <= TIMEOUT / 4)
			COUNTED("evictions", 0);
		if (another_waits)
			IN("DOBM", 0, 1000);
		pass(SECOND / 10);
	}
	ck_assert_int_eq(strstr(sent(), "to 4000: reset 1000") != NULL, another_waits);
	COUNTED("evictions", another_waits);
	if (!another_waits)
		peer.port--;
	stream_in("D", 1000, peer.end);
	TOLD("got 65536");
}

UNIT_TESTS("grants")
{
	use_script(tcase);
	tcase_add_test(tcase, a_sender_stops_at_16_kib_and_asks_for_more);
	tcase_add_test(tcase, a_sender_keeps_to_its_grant);
	tcase_add_loop_test(tcase, a_grant_lapses_after_a_millisecond, 0, 2);
	tcase_add_test(tcase, a_sender_with_no_grant_waits_for_as_long_as_probes_are_answered);
	tcase_add_test(tcase, senders_with_more_share_the_receivers_budget);
	tcase_add_test(tcase, each_of_a_crowd_gets_two_kib);
	tcase_add_test(tcase, frames_are_held_for_a_reader_that_is_a_little_late);
	tcase_add_test(tcase, a_stopped_reader_costs_no_buffers_and_restarts_its_sender);
	tcase_add_test(tcase, a_full_inbox_stops_the_stream_at_a_message);
	tcase_add_loop_test(tcase, a_message_that_stands_still_is_evicted_only_for_another, 0, 2);
}
