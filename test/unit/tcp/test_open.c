/* SPDX-License-Identifier: BSD-3-Clause */
#include "script.h"

START_TEST(a_send_opens_the_connection)
{
	send_text("hello");
	SENT("S 0");
	ck_assert(seen.mss == MTU - 40 && seen.scale > 0 && seen.sack_permitted && seen.ts != 0);
	ck_assert_uint_gt(seen.window, 0);
	IN("SA", 0, 1);
	SENT("A 1+5 1");
	IN("A", 1, 6);
	TOLD("opened sent");
}

START_TEST(options_are_used_only_if_the_peer_has_them)
{
	plain = true;
	IN("S");
	ck_assert(seen.scale == -1 && !seen.sack_permitted && seen.ts == 0);
	IN("A", 1, 1, .window = 1500);
	IN("A", 11, 1, .len = 10, .window = 1500);
	send_noise(5000);
	SENT("SA 0 1, A 1 1, A 1+1000 1");
	ck_assert_uint_eq(seen.ts, 0);
}

START_TEST(both_sides_open_at_once)
{
	send_text("hello");
	IN("S");
	IN("SA", 0, 1);
	SENT("S 0, SA 0 1, A 1+5 1");
	TOLD("opened");
}

START_TEST(an_old_syn_that_crosses_ours_does_not_fail_the_opening)
{
	send_text("hello");
	IN("S", -5000);
	IN("R", -4999);
	IN("SA", 0, 1);
	SENT("S 0, SA 0 -4999, S 0, A 1+5 1");
	TOLD("opened");
}

START_TEST(an_old_syn_does_not_fail_a_send_that_follows_it)
{
	IN("S", -5000);
	send_text("hello");
	IN("R", -4999);
	IN("SA", 0, 1);
	SENT("SA 0 -4999, S 0, A 1+5 1");
	TOLD("opened");
}

START_TEST(a_node_talks_to_itself)
{
	struct app other;

	app_bind(&other, &stack, PORT + 1);
	other.socket.unframed = true;
	peer = (struct address){SELF, PORT + 1};
	send_text("next door");
	ck_assert_str_eq(app_told(&other), "opened 'next door'");
	TOLD("opened sent");
	peer.port = PORT;
	send_text("the same port");
	TOLD("opened 'the same port' sent");
	app_release(&other);
}

START_TEST(after_a_refusal_the_next_send_tries_again)
{
	send_text("one");
	send_text("two");
	IN("RA", 0, 1);
	TOLD("sent:ECONNREFUSED sent:ECONNREFUSED reset:ECONNREFUSED");
	send_text("three");
	IN("SA", 0, 1);
	SENT("S 0, S 0, A 1+5 1");
}

START_TEST(a_silent_server_times_out)
{
	send_text("hello");
	pass(5 * SECOND - 1);
	TOLD("");
	ck_assert_ptr_nonnull(strstr(sent(), "S 0, S 0, S 0, S 0, S 0"));
	pass(SECOND);
	TOLD("sent:ETIMEDOUT reset:ETIMEDOUT");
	COUNTED("connections", 0);
}

START_TEST(a_host_that_does_not_answer_arp_is_unreachable)
{
	stack.arp_unanswered = true;
	peer.ip = IP(10, 0, 0, 3);
	send_text("hello");
	pass(5 * SECOND);
	TOLD("sent:EHOSTUNREACH reset:EHOSTUNREACH");
}

START_TEST(the_peers_old_connection_is_cleared_away)
{
	send_text("hello");
	IN("A", 500, 777);
	SENT("S 0, R 777");
	ck_assert_uint_le(await_segment(SECOND), 10 * MILLISECOND);
	SENT("S 0");
}

START_TEST(first_sequence_numbers_are_unrelated)
{
	uint32_t last = INT32_MAX;

	for (int i = 0; i < 20; i++, peer.port++) {
		IN("S");
		ck_assert_uint_gt(seen.seq - last + 100000, 200000);
		last = seen.seq;
	}
}

START_TEST(a_half_open_connection_expires_unseen)
{
	IN("S");
	pass(6 * SECOND);
	TOLD("");
	COUNTED("connections", 0);
}

START_TEST(cookies_let_a_client_through_a_flood)
{
	for (peer.port = 10000; peer.port < 13000; peer.port++) {
		IN("S");
		sent();
	}
	COUNTED("connections", 1024);
	IN("S");
	SENT("SA 0 1");
	COUNTED("connections", 1024);
	IN("A", 1, 257);
	IN("A", 2, 1);
	SENT("R 257, R 1");
	IN("A", 6, 1, TEXT("early"));
	IN("A", 1, 1, TEXT("hello"), .window = 100);
	TOLD("opened 'hello'");
	COUNTED("cookies_accepted", 1);
	SENT("A 1 6");

	/* The scale, SACK and a smaller MSS came through the cookie. */
	send_noise(5000);
	IN("A", 11, 1, .len = 5, .window = 100);
	SENT("A 1+524 6, A 525+524 6, A 1049+524 6, A 1573 6 11-16");
}

START_TEST(a_cookie_goes_stale)
{
	restart((struct proto_limits){.peers = 8}, false);
	for (; stack_counter(&stack, "cookies_sent") == 0; peer.port++)
		IN("S");
	peer.port--;

	uint32_t cookie = own_iss;

	pass(33 * SECOND);
	own_iss = cookie;
	sent();
	IN("A", 1, 1);
	SENT("R 1");
}

START_TEST(past_the_limit_new_connections_are_refused)
{
	restart((struct proto_limits){.peers = 3, .active = 1}, false);
	for (int i = 0; i < 3; i++) {
		peer.port++;
		accept_peer();
	}
	peer.port++;
	IN("S");
	ck_assert_mem_eq(sent(), "RA ", 3);
	send_text("one too many");
	request(REQUEST_OPEN);
	TOLD("sent:EMFILE reset:EMFILE");
	COUNTED("refused", 3);
	peer.port--;
	IN("A", 1, 1, TEXT("still here"));
	TOLD("'still here'");
}

START_TEST(a_late_segment_of_a_reset_connection_does_not_enter_the_next)
{
	uint32_t acked = _i == 0 ? 1 : 5001;

	accept_peer();
	send_noise(acked - 1);
	IN("A", 1, acked);

	struct rte_mbuf *late = build(&(struct packet){.flags = "A", 1, acked, TEXT("old")}, false);

	IN("R", 1);
	sent();
	accept_peer();
	send_noise(5000);
	stack_input(&stack, late);
	IN("A", 1, 1, TEXT("new"));
	TOLD("'new'");
}

START_TEST(a_half_open_connection_resets_a_peer_that_acknowledges_another)
{
	/* Both sides may have taken an old SYN, and must not trade SYN-ACKs for ever. */
	IN("S");
	IN(_i == 0 ? "SA" : "A", 1 << 24, -80);
	SENT("SA 0 1, R -80");
	ck_assert_str_eq(state(), "syn-received");
}

START_TEST(ended_connections_with_one_peer_do_not_pile_up_unread)
{
	app.room = 0;
	for (int i = 0; i < 100; i++) {
		if (_i == 0) {
			send_text("x");
			IN("RA", 0, 1);
		} else {
			IN("S");
			IN("A", 1, 1);
			IN("R", 1);
		}
		sent();
	}
	COUNTED("connections", 64);
	COUNTED("refused", 36);
	app.room = PLENTY;
	pass(SECOND);
	COUNTED("connections", 0);
}

START_TEST(a_request_to_open_is_answered_though_the_peers_syn_came_first)
{
	IN("S");
	request(REQUEST_OPEN);
	if (_i == 0)
		IN("R", 1);
	pass(6 * SECOND);
	TOLD("reset:ETIMEDOUT");
}

/* Returns how many connections `port` takes before it refuses one. */
static unsigned int
accept_until_refused(void)
{
	for (unsigned int count = 0;; count++) {
		peer.port++;
		IN("S");
		if (sent()[0] == 'R')
			return count;
		IN("A", 1, 1);
		app_told(&app);
	}
}

START_TEST(an_endpoint_at_the_limit_does_not_shut_out_the_others)
{
	struct app other;

	restart((struct proto_limits){.peers = 256}, false);
	ck_assert_uint_eq(accept_until_refused(), 256);
	app_bind(&other, &stack, PORT + 1);
	port = PORT + 1;
	accept_peer();
	app_request(&other, REQUEST_CLOSE, peer);
	pass(0);
	IN("FA", 1, 2);
	SENT("FA 1 1, A 2 2");

	/* A TIME-WAIT is no way into the spare entries. */
	port = PORT;
	ck_assert_uint_eq(accept_until_refused(), 0);
	port = PORT + 1;
	ck_assert_uint_eq(accept_until_refused(), 4);
	app_release(&other);
}

START_TEST(a_flood_of_syns_leaves_windows_as_they_were)
{
	accept_peer();
	IN("A", 1, 1, .len = MSS);
	sent();

	uint32_t window = seen.window;
	uint32_t iss = own_iss;

	for (peer.port = 10000; peer.port < 11000; peer.port++) {
		IN("S");
		sent();
	}
	ck_assert_uint_eq(seen.window, 4 * MSS);
	peer.port = PEER_PORT;
	own_iss = iss;
	for (uint32_t seq = 1 + MSS; seq < window; seq += MSS) {
		IN("A", seq, 1, .len = MSS);
		sent();
		app_told(&app);
	}
	ck_assert_uint_ge(seen.window, window - window / 4);
}

START_TEST(a_cookie_opens_one_connection)
{
	restart((struct proto_limits){.peers = 8}, false);
	for (; stack_counter(&stack, "cookies_sent") == 0; peer.port++)
		IN("S");
	peer.port--;

	uint32_t cookie = own_iss;

	IN("A", 1, 1, TEXT("once"));
	IN("R", 5);
	TOLD("opened 'once' reset:ECONNRESET");
	if (_i == 1)
		IN("S");
	own_iss = cookie;
	IN("A", 1, 1, TEXT("once"));
	TOLD("");
	IN("S");
	IN("A", 1, 1, TEXT("anew"));
	TOLD("opened 'anew'");
	COUNTED("cookies_accepted", 2);
}

UNIT_TESTS("open")
{
	use_script(tcase);
	tcase_add_test(tcase, a_send_opens_the_connection);
	tcase_add_test(tcase, options_are_used_only_if_the_peer_has_them);
	tcase_add_test(tcase, both_sides_open_at_once);
	tcase_add_test(tcase, an_old_syn_that_crosses_ours_does_not_fail_the_opening);
	tcase_add_test(tcase, an_old_syn_does_not_fail_a_send_that_follows_it);
	tcase_add_test(tcase, a_node_talks_to_itself);
	tcase_add_test(tcase, after_a_refusal_the_next_send_tries_again);
	tcase_add_test(tcase, a_silent_server_times_out);
	tcase_add_test(tcase, a_host_that_does_not_answer_arp_is_unreachable);
	tcase_add_test(tcase, the_peers_old_connection_is_cleared_away);
	tcase_add_test(tcase, first_sequence_numbers_are_unrelated);
	tcase_add_test(tcase, a_half_open_connection_expires_unseen);
	tcase_add_test(tcase, cookies_let_a_client_through_a_flood);
	tcase_add_test(tcase, a_cookie_goes_stale);
	tcase_add_test(tcase, past_the_limit_new_connections_are_refused);
	tcase_add_loop_test(tcase, a_late_segment_of_a_reset_connection_does_not_enter_the_next, 0,
			    2);
	tcase_add_loop_test(tcase, a_half_open_connection_resets_a_peer_that_acknowledges_another,
			    0, 2);
	tcase_add_loop_test(tcase, ended_connections_with_one_peer_do_not_pile_up_unread, 0, 2);
	tcase_add_loop_test(tcase, a_request_to_open_is_answered_though_the_peers_syn_came_first, 0,
			    2);
	tcase_add_test(tcase, an_endpoint_at_the_limit_does_not_shut_out_the_others);
	tcase_add_test(tcase, a_flood_of_syns_leaves_windows_as_they_were);
	tcase_add_loop_test(tcase, a_cookie_opens_one_connection, 0, 2);
}
