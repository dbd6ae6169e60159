/* SPDX-License-Identifier: BSD-3-Clause */
#include "script.h"

static void
icmp(int error, uint32_t seq, uint16_t mtu)
{
	struct rte_mbuf *frame = build(&(struct packet){.flags = "A", seq}, true);
	struct ip_packet quoted = {
		.l4 = rte_pktmbuf_mtod_offset(frame, uint8_t *, 34),
		.l4_len = 8,
		.host = host_get(&stack.netif, peer.ip),
		.error = error,
		.mtu = mtu,
	};

	tcp_ops.icmp_error(stack.proto, &quoted);
	rte_pktmbuf_free(frame);
	pass(0);
}

static void
open_and_send(uint32_t len)
{
	accept_peer();
	send_noise(len);
	sent();
}

START_TEST(short_messages_share_a_segment_and_complete_by_their_last_byte)
{
	app.socket.unframed = false;
	accept_peer();
	app_begin(&app, peer, "one", 3, 3);
	app_begin(&app, peer, "", 0, 0);
	send_text("three");
	SENT("A 1+20 1");
	ck_assert_mem_eq(seen.data, "\0\0\0\3one\0\0\0\0\0\0\0\5three", 20);
	IN("A", 1, 7);
	TOLD("");
	IN("A", 1, 20);
	TOLD("sent sent");
	await_segment(SECOND);
	SENT("A 20+1 1");
	IN("A", 1, 21);
	TOLD("sent");
}

START_TEST(an_empty_stream_message_completes_in_its_turn)
{
	send_text("");
	TOLD("");
	IN("SA", 0, 1);
	send_text("");
	TOLD("sent opened sent");
	send_text("x");
	send_text("");
	TOLD("");
	IN("A", 1, 2);
	TOLD("sent sent");
}

START_TEST(a_message_goes_as_it_is_written_however_long_that_takes)
{
	app.socket.unframed = false;
	accept_peer();

	struct send *send = app_begin(&app, peer, "abcdef", 6, 2);

	send_text("next");
	SENT("A 1+6 1");
	IN("A", 1, 7);
	pass(30 * SECOND);
	SENT("");
	send->ready = 6;
	tcp_ops.grown(stack.proto, send);
	pass(0);
	SENT("A 7+12 1");
	ck_assert_mem_eq(seen.data, "cdef\0\0\0\4next", 12);
}

START_TEST(the_congestion_window_starts_at_ten_segments_and_doubles)
{
	open_and_send(100000);
	ck_assert_uint_eq(seen.seq - own_iss, 9001);
	IN("A", 1, 10001);
	ck_assert_uint_eq(seen.seq - own_iss, 29001);
}

START_TEST(sack_repairs_only_what_is_missing_and_shrinks_the_window)
{
	open_and_send(10000);
	IN("A", 1, 1, .sack = {{1001, 3001}});
	SENT("");
	IN("A", 1, 1, .sack = {{4001, 10001}, {1001, 3001}});
	SENT("A 1+1000 1, A 3001+1000 1");
	ck_assert_mem_eq(seen.data, noise + 3000, MSS);
	IN("A", 1, 10001);
	send_noise(100000);
	ck_assert_uint_eq(seen.seq - own_iss, 16001);
}

START_TEST(a_lost_repair_is_seen_without_a_timer)
{
	open_and_send(100000);
	IN("A", 1, 1, .sack = {{1001, 10001}});
	SENT("A 1+1000 1, A 10001+1000 1, A 11001+1000 1, A 12001+1000 1, A 13001+1000 1, A "
	     "14001+1000 1, A 15001+1000 1");
	IN("A", 1, 1, .sack = {{1001, 12001}});
	ck_assert_mem_eq(sent(), "A 1+1000 1", 10);
}

START_TEST(a_small_gap_is_given_a_moment)
{
	open_and_send(2000);
	IN("A", 1, 1, .sack = {{1001, 2001}});
	SENT("");
	ck_assert_uint_le(await_segment(SECOND), 100 * MICROSECOND);
	SENT("A 1+1000 1");
}

START_TEST(a_needless_repair_is_undone)
{
	open_and_send(10000);
	IN("A", 1, 1, .sack = {{1001, 10001}});
	IN("A", 1, 10001);
	IN("A", 1, 10001, .sack = {{1, 1001}});
	COUNTED("spurious_recoveries", 1);
	send_noise(100000);
	ck_assert_uint_eq(seen.seq - own_iss, 19001);
}

START_TEST(without_sack_three_duplicates_and_partial_acks_repair)
{
	plain = true;
	open_and_send(8000);
	IN("A", 1, 1);
	IN("A", 1, 1);
	SENT("");
	IN("A", 1, 1);
	SENT("A 1+1000 1");
	IN("A", 1, 5001);
	SENT("A 5001+1000 1");
}

START_TEST(nonsense_in_sack_blocks_is_ignored)
{
	open_and_send(5000);
	IN("A", 1, 1, .sack = {{1001, 9001}, {4001, 1001}, {1, 5001}});
	pass(MILLISECOND);
	SENT("");
}

START_TEST(a_lost_tail_is_probed_within_milliseconds)
{
	open_and_send(3000);
	ck_assert_uint_le(await_segment(SECOND), 3 * MILLISECOND);
	SENT("A 2001+1000 1");
}

START_TEST(a_peer_that_delays_acks_is_probed_early_only_once)
{
	open_and_send(10);
	pass(3 * MILLISECOND);
	IN("A", 1, 11, .sack = {{1, 11}});
	send_noise(10);
	pass(45 * MILLISECOND);
	SENT("A 1+10 1, A 11+10 1");
}

START_TEST(retransmission_backs_off_and_then_gives_up)
{
	open_and_send(10);
	pass(100 * MILLISECOND);
	SENT("A 1+10 1, A 1+10 1, A 1+10 1");
	await_segment(SECOND);
	sent();
	ck_assert_uint_eq(await_segment(SECOND), 400 * MILLISECOND);
	pass(4300 * MILLISECOND);
	TOLD("");
	pass(100 * MILLISECOND);
	TOLD("sent:ETIMEDOUT reset:ETIMEDOUT");
	ck_assert_ptr_nonnull(strstr(sent(), "RA 11 1"));
	send_text("again");
	SENT("S 0");
}

START_TEST(a_stall_of_this_engine_is_not_the_peers_silence)
{
	open_and_send(10);
	stack.netif.now += 60 * SECOND;
	pass(500 * MILLISECOND);
	IN("A", 1, 11);
	TOLD("sent");
}

START_TEST(a_peer_that_talks_but_cannot_hear_us_times_out)
{
	open_and_send(10);
	for (int i = 0; i < 11; i++) {
		pass(SECOND / 2);
		IN("A", 1, 1);
	}
	TOLD("sent:ETIMEDOUT reset:ETIMEDOUT");
}

START_TEST(a_stopped_receiver_is_never_a_timeout)
{
	bool in_flight = _i;

	accept_peer();
	if (!in_flight)
		IN("A", 1, 1, .window = SHUT);
	send_text("wait");
	sent();
	IN("A", 1, 1, .window = SHUT);
	for (uint64_t waited = 0; waited < 60 * SECOND;) {
		waited += await_segment(SECOND);
		SENT("A 0 1");
		IN("A", 1, 1, .window = SHUT);
	}
	IN("A", 1, 1);
	SENT("A 1+4 1");
	IN("A", 1, 5, .window = SHUT);
	send_text("then it dies");
	pass(6 * SECOND);
	TOLD("sent sent:ETIMEDOUT reset:ETIMEDOUT");
}

START_TEST(keep_alive_probes_a_dormant_connection)
{
	app.socket.keepalive = 10 * SECOND;
	accept_peer();
	for (int i = 0; i < 3; i++) {
		ck_assert_uint_eq(await_segment(60 * SECOND) / (100 * MILLISECOND), 100);
		SENT("A 0 1");
		IN("A", 1, 1);
	}
	pass(14 * SECOND);
	TOLD("");
	pass(2 * SECOND);
	TOLD("reset:ETIMEDOUT");
}

START_TEST(icmp_must_quote_data_in_flight)
{
	open_and_send(1000);
	icmp(-EMSGSIZE, 1001, 800);
	icmp(-EMSGSIZE, 0, 800);
	icmp(-EMSGSIZE, 1, 1400);
	icmp(-ECONNREFUSED, 1, 0);
	icmp(-EHOSTUNREACH, 1, 0);
	SENT("");
	TOLD("");
	icmp(-EMSGSIZE, 1, 800);
	SENT("A 1+748 1, A 749+252 1");
	icmp(-EMSGSIZE, 1, 68);
	SENT("A 1+500 1, A 501+500 1");
}

START_TEST(icmp_ends_an_opening)
{
	send_text("hello");
	icmp(-EHOSTUNREACH, 1, 0);
	TOLD("");
	icmp(-EHOSTUNREACH, 0, 0);
	TOLD("sent:EHOSTUNREACH reset:EHOSTUNREACH");
}

START_TEST(a_cut_link_is_not_taken_for_a_black_hole)
{
	open_and_send(5000);
	pass(2 * SECOND);
	ck_assert_uint_eq(seen.len, 500);
	IN("A", 1, 501);
	ck_assert_uint_eq(seen.len, MSS);
	IN("A", 1, 5001);
	send_noise(5000);
	IN("A", 1, 7001);
	pass(2 * SECOND);
	COUNTED("mtu_reductions", 0);
}

START_TEST(outages_between_requests_are_not_taken_for_a_black_hole)
{
	open_and_send(1000);
	pass(700 * MILLISECOND);
	IN("A", 1, 501);
	IN("A", 1, 1001);
	send_noise(1000);
	pass(100 * MILLISECOND);
	sent();
	pass(200 * MILLISECOND);
	SENT("A 1001+1000 1, A 1001+500 1");
	pass(400 * MILLISECOND);
	/* Only where the long one is lost and the short one is not. */
	IN("A", 1, _i == 0 ? 2001 : 1501);
	COUNTED("mtu_reductions", _i);
}

START_TEST(duplicate_acks_count_when_their_sack_blocks_are_stripped)
{
	open_and_send(10000);
	for (int i = 0; i < 3; i++)
		IN("A", 1, 1);
	SENT("A 1+1000 1");
	IN("A", 1, 5001);
	SENT("A 5001+1000 1");
}

START_TEST(a_reset_waits_for_arp)
{
	accept_peer();
	pass(310 * SECOND);
	request(REQUEST_RESET);
	SENT("RA 1 1");
}

START_TEST(an_acknowledgement_waits_for_arp)
{
	accept_peer();
	pass(310 * SECOND);
	IN("A", 1, 1, TEXT("x"));
	SENT("A 1 2");
}

START_TEST(a_long_path_is_measured_even_without_timestamps)
{
	plain = true;
	request(REQUEST_OPEN);
	pass(600 * MILLISECOND);
	SENT("S 0, S 0");
	IN("SA", 0, 1);
	for (uint32_t i = 1; i <= 20; i++) {
		send_noise(10);
		pass(600 * MILLISECOND);
		IN("A", 1, 1 + 10 * i);
		pass(i % 2 * 10 * SECOND);
	}
	COUNTED("repairs", 0);
}

START_TEST(a_peer_that_shrinks_its_window_gets_an_ack_inside_it)
{
	accept_peer();
	send_noise(3 * MSS);
	sent();
	IN("A", 1, 1001, TEXT("x"), .window = _i == 0 ? SHUT : 50);
	SENT(_i == 0 ? "A 3001 2, A 1001 2" : "A 3001 2, A 1801 2");
	/* Less than one unit of the scale is only rounding. */
	IN("A", 2, 1002, TEXT("y"), .window = 124);
	SENT("A 3001 3");
}

UNIT_TESTS("send")
{
	use_script(tcase);
	tcase_add_test(tcase, short_messages_share_a_segment_and_complete_by_their_last_byte);
	tcase_add_test(tcase, an_empty_stream_message_completes_in_its_turn);
	tcase_add_test(tcase, a_message_goes_as_it_is_written_however_long_that_takes);
	tcase_add_test(tcase, the_congestion_window_starts_at_ten_segments_and_doubles);
	tcase_add_test(tcase, sack_repairs_only_what_is_missing_and_shrinks_the_window);
	tcase_add_test(tcase, a_lost_repair_is_seen_without_a_timer);
	tcase_add_test(tcase, a_small_gap_is_given_a_moment);
	tcase_add_test(tcase, a_needless_repair_is_undone);
	tcase_add_test(tcase, without_sack_three_duplicates_and_partial_acks_repair);
	tcase_add_test(tcase, nonsense_in_sack_blocks_is_ignored);
	tcase_add_test(tcase, a_lost_tail_is_probed_within_milliseconds);
	tcase_add_test(tcase, a_peer_that_delays_acks_is_probed_early_only_once);
	tcase_add_test(tcase, retransmission_backs_off_and_then_gives_up);
	tcase_add_test(tcase, a_stall_of_this_engine_is_not_the_peers_silence);
	tcase_add_test(tcase, a_peer_that_talks_but_cannot_hear_us_times_out);
	tcase_add_loop_test(tcase, a_stopped_receiver_is_never_a_timeout, 0, 2);
	tcase_add_test(tcase, keep_alive_probes_a_dormant_connection);
	tcase_add_test(tcase, icmp_must_quote_data_in_flight);
	tcase_add_test(tcase, icmp_ends_an_opening);
	tcase_add_test(tcase, a_cut_link_is_not_taken_for_a_black_hole);
	tcase_add_loop_test(tcase, outages_between_requests_are_not_taken_for_a_black_hole, 0, 2);
	tcase_add_test(tcase, duplicate_acks_count_when_their_sack_blocks_are_stripped);
	tcase_add_test(tcase, a_reset_waits_for_arp);
	tcase_add_test(tcase, an_acknowledgement_waits_for_arp);
	tcase_add_test(tcase, a_long_path_is_measured_even_without_timestamps);
	tcase_add_loop_test(tcase, a_peer_that_shrinks_its_window_gets_an_ack_inside_it, 0, 2);
}
