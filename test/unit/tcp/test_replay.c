/* SPDX-License-Identifier: BSD-3-Clause */
#include "script.h"
#include "umsg-replay/skipped.h"
#include "umsg-replay/tcp.h"

#define OWN(...) observe(&(struct packet){.flags = __VA_ARGS__})
#define CAPTURED_ISS 123456

static uint64_t skips[SKIPS];

void
skipped(enum skip reason, uint64_t count)
{
	skips[reason] += count;
}

static void
observe(const struct packet *packet)
{
	own_iss = CAPTURED_ISS;

	struct rte_mbuf *frame = build(packet, true);

	replay_tcp_observe(stack.proto, &(struct ip_packet){
						.l4 = rte_pktmbuf_mtod_offset(frame, uint8_t *, 34),
						.l4_len = frame->data_len - 34,
						.host = host_get(&stack.netif, peer.ip),
					});
	rte_pktmbuf_free(frame);
	pass(0);
}

static void
start_replay(void)
{
	restart((struct proto_limits){.peers = 64}, true);
	memset(skips, 0, sizeof(skips));
}

START_TEST(the_client_is_played_with_the_captured_numbers)
{
	start_replay();
	OWN("S");
	pass(20 * SECOND);
	IN("SA", 0, 1);
	OWN("A", 1, 1, .len = 100);
	pass(600 * SECOND);
	IN("A", 1, 101, TEXT("reply"));
	OWN("FA", 101, 6);
	IN("FA", 6, 102);
	SENT("S 0, A 1 1, A 101 6, A 102 7");
	ck_assert_uint_eq(own_iss, CAPTURED_ISS);
	TOLD("opened 'reply' closed");
	ck_assert_str_eq(state(), "time-wait");
}

START_TEST(the_server_is_played_with_the_captured_numbers)
{
	start_replay();
	IN("S");
	sent();
	OWN("SA", 0, 1);
	IN("A", 4, 1, TEXT("def"));
	IN("A", 1, 1, TEXT("abc"));
	OWN("RA", 1, 7);
	SENT("A 1 1 4-7, A 1 7");
	TOLD("opened 'abc' 'def' reset:ECONNRESET");
}

START_TEST(a_capture_may_start_late_and_miss_the_hosts_packets)
{
	start_replay();
	IN("A", 5000, 7000, TEXT("middle"));
	IN("A", 5006, 9000, TEXT("more"));
	IN("A", 5000000, 9000, TEXT("far ahead"));
	TOLD("opened 'middle' 'more'");
	COUNTED("out_of_order", 1);
}

START_TEST(a_late_repeat_of_the_hosts_syn_ends_nothing)
{
	start_replay();
	OWN("S");
	IN("SA", 0, 1);
	OWN("A", 1, 1, .len = 100);
	IN("A", 1, 101);
	OWN("S");
	IN("A", 1, 101, TEXT("reply"));
	TOLD("opened 'reply'");
}

START_TEST(a_repeat_after_the_end_is_not_a_new_stream)
{
	start_replay();
	IN("A", 1, 1, TEXT("once"));
	IN("R", 5);
	IN("A", 1, 1, TEXT("once"));
	TOLD("opened 'once' reset:ECONNRESET");
	IN("A", 1 << 30, 1, TEXT("another"));
	TOLD("opened 'another'");
}

START_TEST(repairs_are_left_to_the_captured_host)
{
	start_replay();
	OWN("S");
	IN("SA", 0, 1);
	OWN("A", 1, 1, .len = MSS);
	OWN("FA", 1 + 5 * MSS, 1);
	sent();
	IN("A", 1, 1, .sack = {{1 + MSS, 1 + 5 * MSS}});
	pass(600 * SECOND);
	SENT("");
	COUNTED("recoveries", 1);
	ck_assert_str_eq(state(), "fin-wait-1");
}

START_TEST(a_handshake_is_given_three_minutes_and_no_second_syn)
{
	start_replay();
	OWN("S");
	pass(SECOND);
	IN("A", 1, 500);
	pass(178 * SECOND);
	SENT("S 0, R 500");
	ck_assert_str_eq(state(), "syn-sent");
	pass(2 * SECOND);
	SENT("");
	TOLD("reset:ETIMEDOUT");
}

START_TEST(data_behind_a_gap_outlasts_the_timeout)
{
	start_replay();
	IN("A", 0, 1, TEXT("aa"));
	IN("A", 3, 1, TEXT("c"));
	pass(600 * SECOND);
	IN("A", 2, 1, TEXT("b"));
	TOLD("opened 'aa' 'b' 'c'");
}

START_TEST(data_on_a_syn_waits_for_the_host_to_take_it)
{
	start_replay();
	IN("S", TEXT("early"));
	IN("S");
	TOLD("");
	sent();
	OWN("SA", 0, 6);
	TOLD("opened 'early'");
	ck_assert_uint_eq(skips[SKIP_TCP_SYN_DATA], 0);
}

START_TEST(a_syn_for_ports_in_use_waits_for_the_hosts_answer)
{
	start_replay();
	IN("A", 1, 1, TEXT("old"));
	IN("S", 9000);
	TOLD("opened 'old'");
	OWN("SA", 500000, 9001);
	IN("A", 9001, 500001, TEXT("new"));
	TOLD("reset:ECONNRESET opened 'new'");
}

START_TEST(a_keepalive_opens_nothing)
{
	start_replay();
	IN("A", 9, 1, TEXT("?"));
	SENT("");
	IN("A", 10, 1, TEXT("y"));
	TOLD("opened 'y'");
	ck_assert_uint_eq(skips[SKIP_TCP_KEEPALIVE], 1);
}

UNIT_TESTS("replay")
{
	use_script(tcase);
	tcase_add_test(tcase, the_client_is_played_with_the_captured_numbers);
	tcase_add_test(tcase, the_server_is_played_with_the_captured_numbers);
	tcase_add_test(tcase, a_capture_may_start_late_and_miss_the_hosts_packets);
	tcase_add_test(tcase, a_late_repeat_of_the_hosts_syn_ends_nothing);
	tcase_add_test(tcase, a_repeat_after_the_end_is_not_a_new_stream);
	tcase_add_test(tcase, repairs_are_left_to_the_captured_host);
	tcase_add_test(tcase, a_handshake_is_given_three_minutes_and_no_second_syn);
	tcase_add_test(tcase, data_behind_a_gap_outlasts_the_timeout);
	tcase_add_test(tcase, data_on_a_syn_waits_for_the_host_to_take_it);
	tcase_add_test(tcase, a_syn_for_ports_in_use_waits_for_the_hosts_answer);
	tcase_add_test(tcase, a_keepalive_opens_nothing);
}
