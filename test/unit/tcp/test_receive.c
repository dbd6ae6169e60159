/* SPDX-License-Identifier: BSD-3-Clause */
#include "script.h"

#define THREE_MESSAGES "\0\0\0\5hello\0\0\0\0\0\0\0\3end"

static uint32_t checked;

static void
check_noise(struct app *to __rte_unused, struct peer from __rte_unused, const uint8_t *data,
	    uint32_t len)
{
	ck_assert(memcmp(data, noise + checked, len) == 0);
	checked += len;
}

static void
accept_framed(void)
{
	app.socket.unframed = false;
	accept_peer();
}

/* Sends as much as the windows allow, and returns the next sequence number. */
static uint32_t
fill_window(uint32_t seq, uint32_t piece)
{
	while (seen.window > 0) {
		uint32_t len = RTE_MIN(seen.window, piece);

		IN("A", seq, 1, .len = len);
		seq += len;
		sent();
	}
	return seq;
}

START_TEST(framing_does_not_depend_on_segments)
{
	const uint32_t total = sizeof(THREE_MESSAGES) - 1;

	accept_framed();
	for (uint32_t at = 0; at < total; at += _i)
		IN("A", 1 + at, 1, &THREE_MESSAGES[at], RTE_MIN((uint32_t)_i, total - at));
	TOLD("'hello' '' 'end'");
}

START_TEST(framing_survives_a_full_socket_at_every_byte)
{
	const uint32_t total = sizeof(THREE_MESSAGES) - 1;

	accept_framed();
	IN("A", 1, 1, THREE_MESSAGES, _i);
	app.room = 0;
	for (uint32_t at = _i; at < total; at++)
		IN("A", 1 + at, 1, &THREE_MESSAGES[at], 1);
	IN("FA", 1 + total, 1);
	pass(SECOND);
	app.room = PLENTY;
	pass(MILLISECOND);
	TOLD("'hello' '' 'end' closed");
}

START_TEST(a_length_over_the_limit_resets_that_connection_alone)
{
	app.socket.max_message = 100;
	accept_framed();

	uint32_t first_iss = own_iss;

	peer.port++;
	accept_peer();
	IN("A", 1, 1, TEXT("\0\0\0\2ok\0\0\0\x65more"));
	SENT("RA 1 15");
	TOLD("'ok' reset:EMSGSIZE");
	ck_assert_uint_eq(app.room, PLENTY - 2);
	COUNTED("connections", 1);
	peer.port--;
	own_iss = first_iss;
	IN("A", 1, 1, TEXT("\0\0\0\4fine"));
	TOLD("'fine'");
}

START_TEST(an_end_inside_a_message_delivers_none_of_it)
{
	accept_framed();
	IN("A", 1, 1, "\0\0\0\5hell", _i);
	IN("FA", 1 + _i, 1);
	TOLD("closed:EBADMSG");
	ck_assert_uint_eq(app.room, PLENTY);
}

START_TEST(a_long_message_is_shown_as_it_arrives)
{
	app.socket.partial = true;
	accept_framed();
	IN("A", 1, 1, TEXT("\0\0\0\7abc"));
	ck_assert_uint_eq(app.filled, 3);
	IN("R", 8);
	TOLD("reset:ECONNRESET");
	ck_assert_uint_eq(app.arrivals, 0);
}

START_TEST(a_stream_is_cut_to_the_message_limit)
{
	app.socket.max_message = 4;
	accept_peer();
	IN("A", 1, 1, TEXT("abcdefghij"));
	TOLD("'abcd' 'efgh' 'ij'");
}

START_TEST(gaps_are_reported_and_filled)
{
	accept_peer();
	checked = 0;
	app.on_message = check_noise;
	IN("A", 101, 1, .len = 100);
	IN("FA", 501, 1, .len = 100);
	IN("A", 301, 1, .len = 100);
	SENT("A 1 1 101-201, A 1 1 501-601 101-201, A 1 1 301-401 501-601 101-201");
	IN("A", 301, 1, .len = 50);
	SENT("A 1 1 301-351 301-401 501-601");
	IN("A", 151, 1, .len = 200);
	IN("A", 1, 1, .len = 120);
	SENT("A 1 1 101-401 501-601, A 1 401 501-601");
	IN("A", 1, 1, .len = 100);
	SENT("A 1 401 1-101 501-601");
	IN("A", 381, 1, .len = 120);
	SENT("A 1 602");
	ck_assert_uint_eq(checked, 600);
	COUNTED("held_mbufs", 0);
}

START_TEST(data_behind_a_gap_is_not_kept_for_ever)
{
	accept_peer();
	IN("A", 101, 1, .len = 100);
	pass(4 * SECOND);
	COUNTED("held_mbufs", 1);
	pass(2 * SECOND);
	COUNTED("held_mbufs", 0);
	ck_assert_str_eq(state(), "dormant");
}

START_TEST(the_window_is_honoured_when_the_reader_stops)
{
	accept_peer();
	checked = 0;
	app.on_message = check_noise;
	IN("A", 1, 1, .len = 1);
	ck_assert_uint_eq(seen.window, 1 << 20);
	app.room = 0;

	uint32_t end = fill_window(2, _i == 0 ? MSS : 100);

	ck_assert_uint_gt(end, (1 << 20) - 32);
	COUNTED("drop_no_room", 0);
	pass(60 * SECOND);
	IN("A", end - 1, 1);
	ck_assert(sent()[0] == 'A' && seen.window == 0);

	app.room = PLENTY;
	ck_assert_uint_le(await_segment(SECOND), MILLISECOND);
	ck_assert_uint_eq(seen.window, 1 << 20);
	ck_assert_uint_eq(checked, end - 1);
}

START_TEST(a_stopped_reader_leaves_mbufs_for_others)
{
	struct app other;
	uint32_t iss[8];

	for (size_t i = 0; i < RTE_DIM(iss); i++, peer.port++) {
		accept_peer();
		IN("A", 1, 1, .len = 1);
		sent();
		iss[i] = own_iss;
		pass(TCP_QUIET_TIME);
	}
	app.room = 0;
	for (size_t i = RTE_DIM(iss); i-- > 0;) {
		peer.port--;
		own_iss = iss[i];
		seen.window = 1;
		fill_window(2, MSS);
	}
	ck_assert_uint_gt(stack_counter(&stack, "drop_no_room"), 0);
	ck_assert_uint_le(stack_counter(&stack, "held_mbufs"), HELD_MAX / 2);

	app_bind(&other, &stack, ++port);
	accept_peer();
	IN("A", 11, 1, .len = 10);
	SENT("A 1 1 11-21");
	ck_assert_uint_gt(seen.window, 1000000);
	app_release(&other);

	/* Those that were turned away hear that they may send again. */
	app.room = PLENTY;
	pass(10 * MILLISECOND);
	COUNTED("held_mbufs", 0);
	ck_assert_uint_gt(seen.window, 0);
}

START_TEST(acknowledged_data_outlives_a_reset_and_keeps_its_place)
{
	accept_peer();
	app.room = 0;
	IN("A", 1, 1, TEXT("old message"));
	SENT("A 1 12");
	IN("R", 12);
	peer_iss += 100000;
	accept_peer();
	IN("A", 1, 1, TEXT("new"));
	app.room = 5;
	pass(SECOND);
	TOLD("");
	app.room = PLENTY;
	pass(SECOND);
	TOLD("'old message' reset:ECONNRESET opened 'new'");
	COUNTED("connections", 1);
}

START_TEST(a_stalled_message_keeps_its_memory_only_until_another_needs_it)
{
	accept_framed();
	app.room = 1500;
	IN("A", 1, 1, TEXT("\0\0\4\0x"));
	pass(60 * SECOND);
	SENT("A 1 6");
	peer.port++;
	accept_peer();
	IN("A", 1, 1, TEXT("\0\0\4\0"));
	IN("A", 5, 1, .len = 1024);
	pass(4 * SECOND);
	TOLD("");
	pass(2 * SECOND);
	TOLD("reset:ETIMEDOUT <1024>");
	COUNTED("messages_stalled", 1);
}

/* Has stopped readers on other ports take all the mbufs that they may, and returns to the first. */
static void
use_up_mbufs(struct app *others, size_t count)
{
	uint32_t iss = own_iss;

	for (size_t i = 0; i < count; i++) {
		app_bind(&others[i], &stack, ++port);
		accept_peer();
		IN("A", 1, 1, .len = 1);
		for (uint64_t drops = stack_counter(&stack, "drop_no_room"), seq = 3;
		     drops == stack_counter(&stack, "drop_no_room"); seq += 2) {
			ARRIVE("A", seq, 1, .len = 1);
			sent();
		}
	}
	port = PORT;
	own_iss = iss;
}

START_TEST(a_window_that_was_withdrawn_hangs_neither_direction)
{
	static struct app others[12];

	accept_framed();
	IN("A", 1, 1, .window = SHUT);
	send_text("reply");
	app.room = 0;
	IN("A", 1, 1, TEXT("\0\0\x10\0x"), .window = SHUT);
	sent();
	use_up_mbufs(others, RTE_DIM(others));
	IN("A", 6, 1, .len = 1400, .window = SHUT);
	IN("A", 1406, 1, .len = 1400, .window = SHUT);
	IN("A", 2806, 1, .len = 1000, .window = SHUT);
	sent();
	ck_assert_uint_eq(seen.window, 0);
	if (_i == 0) {
		/* The message takes the last of the memory, and needs no more. */
		app.room = 0x1000;
		pass(2 * MILLISECOND);
		ck_assert_uint_eq(app.arrivals, 1);
		ck_assert_uint_gt(seen.window, 0);
	} else {
		/* Linux numbers a bare ACK no further than the end of the window. */
		IN("A", seen.ack - peer_iss, 1);
		ck_assert_mem_eq(seen.data, "\0\0\0\5reply", 9);
	}
	for (size_t i = 0; i < RTE_DIM(others); i++)
		app_release(&others[i]);
}

UNIT_TESTS("receive")
{
	use_script(tcase);
	tcase_add_loop_test(tcase, framing_does_not_depend_on_segments, 1, sizeof(THREE_MESSAGES));
	tcase_add_loop_test(tcase, framing_survives_a_full_socket_at_every_byte, 0,
			    sizeof(THREE_MESSAGES));
	tcase_add_test(tcase, a_length_over_the_limit_resets_that_connection_alone);
	tcase_add_loop_test(tcase, an_end_inside_a_message_delivers_none_of_it, 1, 9);
	tcase_add_test(tcase, a_long_message_is_shown_as_it_arrives);
	tcase_add_test(tcase, a_stream_is_cut_to_the_message_limit);
	tcase_add_test(tcase, gaps_are_reported_and_filled);
	tcase_add_test(tcase, data_behind_a_gap_is_not_kept_for_ever);
	tcase_add_loop_test(tcase, the_window_is_honoured_when_the_reader_stops, 0, 2);
	tcase_add_test(tcase, a_stopped_reader_leaves_mbufs_for_others);
	tcase_add_test(tcase, acknowledged_data_outlives_a_reset_and_keeps_its_place);
	tcase_add_test(tcase, a_stalled_message_keeps_its_memory_only_until_another_needs_it);
	tcase_add_loop_test(tcase, a_window_that_was_withdrawn_hangs_neither_direction, 0, 2);
}
