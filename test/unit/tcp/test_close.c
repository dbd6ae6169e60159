/* SPDX-License-Identifier: BSD-3-Clause */
#include "script.h"

static void
close_first(void)
{
	request(REQUEST_CLOSE);
	IN("FA", 1, 2);
	SENT("FA 1 1, A 2 2");
	TOLD("closed");
}

START_TEST(fin_follows_what_is_queued_and_the_peer_may_go_on)
{
	accept_peer();
	app_begin(&app, peer, "last", 4, 4);
	request(REQUEST_CLOSE);
	await_segment(SECOND);
	pass(3 * MILLISECOND);
	SENT("FA 1+4 1, FA 1+4 1");
	IN("A", 1, 6);
	pass(600 * SECOND);
	IN("FA", 1, 6, TEXT("late"));
	TOLD("sent 'late' closed");
}

START_TEST(time_wait_answers_a_repeated_fin_and_ends)
{
	accept_peer();
	close_first();
	COUNTED("active", 0);
	pass(50 * SECOND);
	IN("FA", 1, 2);
	IN("S", .ts = seen.ts_echo - 1);
	SENT("A 2 2, A 2 2");
	pass(59 * SECOND);
	ck_assert_str_eq(state(), "time-wait");
	pass(2 * SECOND);
	COUNTED("connections", 0);
}

START_TEST(a_send_reopens_from_time_wait_with_later_numbers)
{
	connect_to_peer();
	for (uint32_t acked = 1; acked < 1000001; acked += MSS) {
		send_noise(MSS);
		IN("A", 1, acked + MSS);
		sent();
	}
	request(REQUEST_CLOSE);
	IN("FA", 1, 1000002);
	sent();

	uint32_t end = seen.seq;

	send_text("again");
	SENT("S 0");
	ck_assert_int_gt((int32_t)(own_iss - end), 0);
	COUNTED("connections", 1);
}

START_TEST(a_reopening_repeats_a_lost_last_ack)
{
	connect_to_peer();
	close_first();

	uint32_t old_iss = own_iss;

	send_text("again");
	SENT("S 0");
	own_iss = old_iss;
	IN("FA", 1, 2);
	SENT("A 2 2");
	ck_assert_uint_le(await_segment(SECOND), 10 * MILLISECOND);
	SENT("S 0");
}

START_TEST(time_wait_gives_way_when_the_table_is_full)
{
	restart((struct proto_limits){.peers = 1}, false);
	accept_peer();
	close_first();
	peer.port++;
	accept_peer();
}

START_TEST(a_send_after_close_waits_for_the_old_connection)
{
	connect_to_peer();
	request(REQUEST_CLOSE);
	send_text("second");
	request(REQUEST_CLOSE);
	send_text("third");
	IN("A", 1, 2, TEXT("reply"));
	SENT("FA 1 1, A 2 6");
	if (_i == 0) {
		IN("FA", 6, 2);
		SENT("A 2 7, S 0");
	} else {
		await_segment(6 * SECOND);
		pass(0);
		SENT("RA 2 6, S 0");
	}
	IN("SA", 0, 1);
	SENT("FA 1+6 1");
	TOLD(_i == 0 ? "'reply' closed opened" : "'reply' reset:ETIMEDOUT opened");
}

START_TEST(reset_on_request)
{
	accept_peer();
	send_text("doomed");
	request(REQUEST_RESET);
	SENT("A 1+6 1, RA 7 1");
	TOLD("sent:ECONNRESET");
	COUNTED("connections", 0);
}

START_TEST(an_unbound_socket_finishes_sending)
{
	send_text("bye");
	app_unbind(&app);
	IN("SA", 0, 1);
	SENT("S 0, FA 1+3 1");
	IN("A", 1, 4);
	TOLD("sent");
	app_release(&app);
	await_segment(SECOND);
	SENT("FA 4 1");
	IN("A", 1, 5);
	pass(59 * SECOND);
	ck_assert_str_eq(state(), "fin-wait-2");
	pass(2 * SECOND);
	COUNTED("connections", 0);
}

START_TEST(data_for_an_unbound_socket_is_never_acknowledged)
{
	accept_peer();
	send_text("bye");
	app_unbind(&app);
	pass(0);
	IN("A", 1, 1, TEXT("unread"));
	SENT("A 1+3 1, FA 4 1, A 5 1");
	IN("A", 7, 5);
	SENT("RA 5 1");
	TOLD("sent");
}

START_TEST(release_cancels_what_is_left)
{
	accept_peer();
	send_noise(50000);
	sent();
	app_release(&app);
	TOLD("sent:ECANCELED");
	IN("A", 1, 1001, .sack = {{2001, 9001}});
	SENT("RA 10001 1");
	COUNTED("connections", 0);
}

START_TEST(a_new_holder_waits_for_the_old_ones_data)
{
	struct app next;

	connect_to_peer();
	send_text("old");
	app_unbind(&app);
	app_bind(&next, &stack, PORT);
	next.socket.unframed = true;
	app_begin(&next, peer, "new", 3, 3);
	pass(0);
	SENT("A 1+3 1, FA 4 1");
	IN("A", 1, 5);
	SENT("RA 5 1, S 0");
	IN("SA", 0, 1);
	IN("A", 1, 4, TEXT("reply"));
	TOLD("sent");
	ck_assert_str_eq(app_told(&next), "opened 'reply' sent");
	app_release(&next);
}

START_TEST(dormant_connections_close_with_their_socket)
{
	for (int i = 0; i < 200; i++, peer.port++)
		accept_peer();
	pass(SECOND);

	uint64_t before = stack_counter(&stack, "segments_sent");

	app_release(&app);
	pass(MILLISECOND);
	COUNTED("segments_sent", before + 200);
	pass(6 * SECOND);
	COUNTED("connections", 0);
}

START_TEST(a_simple_server_answers_a_half_closed_client_and_then_closes)
{
	app.socket.peer_events = false;
	app.socket.unframed = false;
	accept_peer();
	IN("FA", 1, 1, TEXT("\0\0\0\1a\0\0\0\1b"));
	for (uint32_t i = 1; i <= 2; i++) {
		pass(4 * SECOND);
		send_text("x");
		IN("A", 12, 1 + 5 * i);
	}
	SENT("A 1 12, A 1+5 12, A 6+5 12");
	ck_assert_uint_eq(await_segment(60 * SECOND) / (100 * MILLISECOND), 10);
	SENT("FA 11 12");
	IN("A", 12, 12);
	COUNTED("connections", 0);
}

START_TEST(a_simple_server_that_never_answers_closes_after_the_timeout)
{
	app.socket.peer_events = false;
	accept_peer();
	IN("FA", 1, 1, TEXT("x"));
	sent();
	ck_assert_uint_eq(await_segment(60 * SECOND) / (100 * MILLISECOND), 50);
	SENT("FA 1 3");
}

START_TEST(a_server_with_events_closes_when_it_chooses)
{
	accept_peer();
	IN("FA", 1, 1);
	pass(600 * SECOND);
	request(REQUEST_CLOSE);
	SENT("A 1 2, FA 1 2");
}

START_TEST(a_simple_client_reconnects_after_the_server_closes)
{
	app.socket.peer_events = false;
	connect_to_peer();
	IN("FA", 1, 1);
	send_text("again");
	IN("A", 2, 2);
	SENT("FA 1 2, S 0");
}

START_TEST(a_time_wait_that_is_replaced_with_data_unread_lets_the_engine_sleep)
{
	accept_peer();
	request(REQUEST_CLOSE);
	app.room = 0;
	stack_input(&stack, build(&(struct packet){.flags = "FA", 1, 2, TEXT("unread")}, false));
	IN("R", 8);
	stack.netif.now += SECOND;
	pass(10 * MICROSECOND);
	stack.netif.now += SECOND;
	pass(0);
	ck_assert_uint_gt(stack.proto->due, stack.netif.now + MICROSECOND);
}

START_TEST(a_connection_opened_after_the_unbinding_is_reset_if_the_socket_asked)
{
	app.socket.reset_unclosed = true;
	app_unbind(&app);
	send_text("part");
	IN("SA", 0, 1);
	IN("A", 1, 5);
	SENT("S 0, A 1+4 1, RA 5 1");
}

START_TEST(connections_with_one_peer_are_queued)
{
	static const char text[] = "abcde";

	connect_to_peer();
	for (int len = 1; len <= 5; len++) {
		request(REQUEST_CLOSE);
		ck_assert_ptr_nonnull(app_begin(&app, peer, text, len, len));
	}
	request(REQUEST_CLOSE);
	SENT("FA 1 1");
	for (uint32_t len = 1; len <= 5; len++) {
		IN("FA", 1, len + 1);
		ck_assert_str_eq(strchr(sent(), ','), ", S 0");
		IN("SA", 0, 1);
		ck_assert_mem_eq(sent(), "FA 1+", 5);
		ck_assert_uint_eq(seen.len, len);
	}
}

static uint32_t in_order;

static void
check_order(struct app *to __rte_unused, struct peer from __rte_unused,
	    const uint8_t *data __rte_unused, uint32_t len)
{
	ck_assert_uint_eq(len, ++in_order);
}

START_TEST(a_full_queue_that_moves_fails_no_send)
{
	struct app server;

	restart((struct proto_limits){.peers = 256, .active = _i == 0 ? 1 : 64}, false);
	app_bind(&server, &stack, PORT + 1);
	server.socket.peer_events = app.socket.peer_events = app.socket.unframed = false;
	server.socket.timeout = SECOND / 4;
	server.on_message = check_order;
	in_order = 0;
	peer = (struct address){SELF, PORT + 1};
	for (uint32_t len = 1; len <= 150; len++) {
		while (app_begin(&app, peer, noise, len, len) == NULL)
			pass(100 * MILLISECOND);
		request(REQUEST_CLOSE);
	}
	pass(60 * SECOND);
	ck_assert_uint_eq(in_order, 150);
	ck_assert_uint_eq(app.failures + app.unconfirmed, 0);
	app_release(&server);
}

START_TEST(a_full_queue_for_a_stalled_peer_holds_sends_for_one_timeout)
{
	connect_to_peer();
	IN("A", 1, 1, .window = SHUT);
	for (int i = 0; i < 64; i++) {
		send_text("x");
		request(REQUEST_CLOSE);
	}
	for (int i = 0; i < 6; i++) {
		ck_assert_ptr_null(app_begin(&app, peer, "x", 1, 1));
		pass(900 * MILLISECOND);
		IN("A", 1, 1, .window = SHUT);
	}
	send_text("x");
	TOLD("sent:EMFILE");
}

START_TEST(a_new_holder_keeps_its_connection_when_the_old_one_sends_late)
{
	struct app next;

	app_unbind(&app);
	app_bind(&next, &stack, PORT);
	next.socket.unframed = true;
	app_begin(&next, peer, "one", 3, 3);
	pass(0);
	IN("SA", 0, 1);
	send_text("late");
	ck_assert_ptr_nonnull(app_begin(&next, peer, "two", 3, 3));
	pass(0);
	SENT("S 0, A 1+3 1, A 4+3 1");
	app_release(&next);
}

UNIT_TESTS("close")
{
	use_script(tcase);
	tcase_add_test(tcase, fin_follows_what_is_queued_and_the_peer_may_go_on);
	tcase_add_test(tcase, time_wait_answers_a_repeated_fin_and_ends);
	tcase_add_test(tcase, a_send_reopens_from_time_wait_with_later_numbers);
	tcase_add_test(tcase, a_reopening_repeats_a_lost_last_ack);
	tcase_add_test(tcase, time_wait_gives_way_when_the_table_is_full);
	tcase_add_loop_test(tcase, a_send_after_close_waits_for_the_old_connection, 0, 2);
	tcase_add_test(tcase, reset_on_request);
	tcase_add_test(tcase, an_unbound_socket_finishes_sending);
	tcase_add_test(tcase, data_for_an_unbound_socket_is_never_acknowledged);
	tcase_add_test(tcase, release_cancels_what_is_left);
	tcase_add_test(tcase, a_new_holder_waits_for_the_old_ones_data);
	tcase_add_test(tcase, dormant_connections_close_with_their_socket);
	tcase_add_test(tcase, a_simple_server_answers_a_half_closed_client_and_then_closes);
	tcase_add_test(tcase, a_simple_server_that_never_answers_closes_after_the_timeout);
	tcase_add_test(tcase, a_server_with_events_closes_when_it_chooses);
	tcase_add_test(tcase, a_simple_client_reconnects_after_the_server_closes);
	tcase_add_test(tcase, a_time_wait_that_is_replaced_with_data_unread_lets_the_engine_sleep);
	tcase_add_test(tcase, a_connection_opened_after_the_unbinding_is_reset_if_the_socket_asked);
	tcase_add_test(tcase, connections_with_one_peer_are_queued);
	tcase_add_loop_test(tcase, a_full_queue_that_moves_fails_no_send, 0, 2);
	tcase_add_test(tcase, a_full_queue_for_a_stalled_peer_holds_sends_for_one_timeout);
	tcase_add_test(tcase, a_new_holder_keeps_its_connection_when_the_old_one_sends_late);
}
