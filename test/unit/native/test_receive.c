/* SPDX-License-Identifier: BSD-3-Clause */
/* Stream bytes coming in, and the acknowledgements that they draw. */
#include "script.h"

#define ACK_DELAY (15 * MICROSECOND)

START_TEST(one_frame_can_end_hold_and_begin_messages)
{
	put(1500);
	put(0);
	put(48);
	put(49);
	put(2000);
	IN("DOBM", 0, 1000);
	TOLD("");
	IN("DM", 1000, 1000);
	TOLD("got 1500, got 0, got 48, got 49");
	stream_in("D", 2000, peer.end);
	TOLD("got 2000");
	COUNTED("bytes_delivered", 3597);
}

START_TEST(an_acknowledgement_waits_only_while_more_is_coming)
{
	accept_stream();
	put(5000);
	IN("DBM", 4, 1000);
	SENT("");
	ck_assert_uint_eq(await_frame(SECOND), ACK_DELAY);
	SENT("ack 1004");
	IN("DMU", 1004, 1000);
	SENT("ack 2004");
	IN("D", 2004, 1000);
	SENT("ack 3004");
}

START_TEST(a_long_burst_is_acknowledged_every_32_kib)
{
	accept_stream();
	put(100 * KIB);
	stream_in("DM", 4, 4 + 50 * FULL_OPENING);
	SENT("ack 32848, ack 65692");
}

START_TEST(a_prompt_reply_carries_the_next_acknowledgement)
{
	accept_stream();
	open_stream();
	put(32);
	put(32);
	IN("DB", 4, 36);
	SENT("");
	pass(ACK_DELAY - 1);
	app_send(32);
	SENT("ack 40 4+36 B");
	ck_assert_uint_eq(RTE_ETHER_HDR_LEN + seen.longest, 128);

	/* Once it has waited in vain, it waits no more. */
	IN("ADB", 40, 36, .delivered = 40);
	ck_assert_uint_eq(await_frame(SECOND), ACK_DELAY);
	SENT("ack 76");
	put(32);
	IN("DB", 76, 36);
	SENT("ack 112");
	TOLD("sent, got 32, got 32, got 32");
}

START_TEST(an_acknowledgement_echoes_the_newest_stamp_and_its_own_delay)
{
	accept_stream();
	put(5000);

	struct datagram overtaken = build(&(struct packet){.flags = "DM", 1004, 1000});

	pass(MILLISECOND);

	uint32_t stamp = wire_stamp(now);

	IN("DBM", 4, 1000);
	pass(5 * MICROSECOND);
	node_input(&overtaken);
	await_frame(SECOND);
	SENT("ack 2004");
	ck_assert_uint_eq(seen.echo, stamp);
	ck_assert_uint_eq(seen.delay, ACK_DELAY / 1024);
}

START_TEST(marks_are_counted_once)
{
	accept_stream();
	put(5000);
	IN("DBM", 4, 1000, .congested = true);
	IN("DM", 1004, 1000);
	IN("DMU", 2004, 1000, .congested = true);
	SENT("ack 3004");
	ck_assert_uint_eq(seen.marks, 2);
	IN("DMU", 3004, 1000);
	SENT("ack 4004");
	ck_assert_uint_eq(seen.marks, 0);
}

START_TEST(ranges_are_reported_in_order_and_merge)
{
	accept_stream();
	put(596);
	IN("DM", 504, 100);
	SENT("ack 4 504-604");
	IN("DM", 104, 100);
	IN("DM", 304, 100);
	SENT("ack 4 104-204 504-604, ack 4 104-204 304-404 504-604");
	IN("DM", 204, 100);
	SENT("ack 4 104-404 504-604");
	IN("DBM", 4, 100);
	SENT("ack 404 504-604");
	TOLD("");
	IN("DM", 404, 100);
	SENT("ack 604");
	TOLD("got 596");
	COUNTED("out_of_order", 4);
	ck_assert_uint_eq(mbufs_held(), 0);
}

START_TEST(only_the_lowest_ranges_are_reported)
{
	accept_stream();
	put(2000);
	for (uint64_t seq = 1200; seq >= 20; seq -= 20) {
		sent();
		IN("DM", seq, 10);
	}

	const char *ack = sent();

	ck_assert_uint_eq(seen.ranges, WIRE_RANGES_MAX);
	ck_assert(strncmp(ack, "ack 4 20-30 40-50 ", 18) == 0);
	ck_assert_str_eq(strrchr(ack, ' '), " 960-970");
}

START_TEST(repeats_that_are_cut_differently_deliver_once)
{
	accept_stream();
	put(300);
	put(300);
	IN("DB", 4, 200);
	IN("D", 400, 100);
	IN("D", 400, 50);
	IN("D", 350, peer.end - 350);
	sent();
	IN("D", 100, 300);
	SENT("ack 612");
	TOLD("got 300, got 300");
	IN("DB", 4, 608);
	SENT("ack 612");
	TOLD("");
	COUNTED("drop_duplicate", 2);
}

START_TEST(a_frame_far_past_any_grant_is_not_held)
{
	accept_stream();
	IN("D", 3 * MIB, 100);
	IN("D", UINT64_MAX - 50, 100);
	SENT("ack 4, ack 4");
	ck_assert_uint_eq(mbufs_held(), 0);
}

START_TEST(silence_inside_a_message_ends_the_stream_after_the_timeout)
{
	app_open((struct rte_umsg_conf){.flags = RTE_UMSG_F_PARTIAL});
	put(20000);
	stream_in("DOM", 0, 3 * FULL_OPENING);
	IN("DM", 10000, 100);
	pass(TIMEOUT - 1);
	IN("DU", 10100);
	pass(TIMEOUT - 1);
	TOLD("part 4280");
	pass(1);
	TOLD("abandoned");
	ck_assert_uint_eq(mbufs_held(), 0);
	sent();
	IN("DU", 10100);
	SENT("reset 4284");
}

UNIT_TESTS("receive")
{
	use_script(tcase);
	tcase_add_test(tcase, one_frame_can_end_hold_and_begin_messages);
	tcase_add_test(tcase, an_acknowledgement_waits_only_while_more_is_coming);
	tcase_add_test(tcase, a_long_burst_is_acknowledged_every_32_kib);
	tcase_add_test(tcase, a_prompt_reply_carries_the_next_acknowledgement);
	tcase_add_test(tcase, an_acknowledgement_echoes_the_newest_stamp_and_its_own_delay);
	tcase_add_test(tcase, marks_are_counted_once);
	tcase_add_test(tcase, ranges_are_reported_in_order_and_merge);
	tcase_add_test(tcase, only_the_lowest_ranges_are_reported);
	tcase_add_test(tcase, repeats_that_are_cut_differently_deliver_once);
	tcase_add_test(tcase, a_frame_far_past_any_grant_is_not_held);
	tcase_add_test(tcase, silence_inside_a_message_ends_the_stream_after_the_timeout);
}
