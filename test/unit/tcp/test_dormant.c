/* SPDX-License-Identifier: BSD-3-Clause */
#include "script.h"

START_TEST(a_quiet_connection_sleeps_with_no_timer_and_wakes_unseen)
{
	accept_peer();
	IN("A", 1, 1, TEXT("one"), .window = 100);
	SENT("A 1 4");

	uint32_t clock = seen.ts;

	pass(TCP_QUIET_TIME - 1);
	COUNTED("active", 1);
	pass(1);
	COUNTED("active", 0);
	COUNTED("dormant", 1);
	ck_assert_uint_eq(stack.proto->due, NEVER);

	IN("A", 4, 1, TEXT("two"), .window = 100);
	TOLD("'one' 'two'");
	pass(SECOND);
	send_noise(5000);
	SENT("A 1 7, A 1+1000 7");
	ck_assert_uint_eq((seen.ts - clock) / 100, 10);
	COUNTED("activations", 3);
	COUNTED("deactivations", 2);
}

START_TEST(stalled_peers_do_not_keep_the_active_set)
{
	uint32_t iss[12];

	restart((struct proto_limits){.peers = 64, .active = 2}, false);
	app.socket.unframed = false;
	for (size_t i = 0; i < RTE_DIM(iss); i++, peer.port++) {
		accept_peer();
		iss[i] = own_iss;
		IN("A", 1, 1, "\0\0\0\5hello", 1 + i % 8, .window = SHUT);
		send_text("stuck");
		sent();
	}
	accept_peer();
	IN("A", 1, 1, TEXT("\0\0\0\4next"));
	TOLD("'next'");
	for (size_t i = RTE_DIM(iss); i-- > 0;) {
		uint32_t done = 1 + i % 8;

		peer.port--;
		own_iss = iss[i];
		sent();
		IN("A", 1 + done, 1, &"\0\0\0\5hello"[done], 9 - done);
		SENT("A 1+9 10");
		IN("A", 10, 10);
		TOLD("'hello' sent");
	}
}

START_TEST(an_evicted_connection_keeps_its_deadlines)
{
	restart((struct proto_limits){.peers = 64, .active = 1}, false);
	app.socket.headers = HEADERS_ON_REQUEST;
	accept_peer();
	send_text("lost");
	IN("A", 1, 1, TEXT("unacknowledged"));
	sent();

	uint32_t iss = own_iss;

	peer.port++;
	accept_peer();
	own_iss = iss;
	pass(TCP_HEADER_DEADLINE);
	SENT("A 5 15");
	pass(2 * MILLISECOND);
	SENT("A 1+4 15");
}

START_TEST(the_report_describes_a_connection)
{
	struct peer_report report;

	accept_peer();
	send_noise(20000);
	pass(3 * MILLISECOND);
	ck_assert_uint_eq(tcp_ops.report(stack.proto, &report, 1), 1);
	ck_assert_uint_eq(report.unconfirmed_bytes, 20000);
	ck_assert_uint_eq(report.round_trip / MICROSECOND, 100);
	ck_assert_uint_eq(report.window, 10 * MSS);
	ck_assert_uint_eq(report.mtu, MSS + 52);
	ck_assert_uint_eq(report.repairs, 1);
}

START_TEST(a_send_is_not_forgotten_between_two_evictions)
{
	restart((struct proto_limits){.peers = 64, .active = 1}, false);
	accept_peer();

	struct address first = peer;
	struct rte_mbuf *stray = build(&(struct packet){.flags = "A", 1, 0}, false);

	peer.port++;
	accept_peer();
	app_begin(&app, first, "waiting", 7, 7);
	stack_input(&stack, build(&(struct packet){.flags = "A", 1, 1}, false));
	stack_input(&stack, stray);
	IN("A", 1, 1);
	ck_assert_mem_eq(seen.data, "waiting", 7);
}

START_TEST(a_half_closed_connection_is_evicted_after_its_socket_has_gone)
{
	struct app other;

	restart((struct proto_limits){.peers = 64, .active = 1}, false);
	app.socket.reset_unclosed = true;
	accept_peer();
	IN("FA", 1, 1);
	sent();
	app_release(&app);
	app_bind(&other, &stack, ++port);
	IN("S");
	ck_assert_mem_eq(sent(), "RA 1 2", 6);
	app_release(&other);
}

UNIT_TESTS("dormant")
{
	use_script(tcase);
	tcase_add_test(tcase, a_quiet_connection_sleeps_with_no_timer_and_wakes_unseen);
	tcase_add_test(tcase, stalled_peers_do_not_keep_the_active_set);
	tcase_add_test(tcase, an_evicted_connection_keeps_its_deadlines);
	tcase_add_test(tcase, the_report_describes_a_connection);
	tcase_add_test(tcase, a_send_is_not_forgotten_between_two_evictions);
	tcase_add_test(tcase, a_half_closed_connection_is_evicted_after_its_socket_has_gone);
}
