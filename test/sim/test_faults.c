/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The network faults that users of similar systems have met, each over the native protocol and
 * over TCP. The ledger checks every message; a test adds what is particular to its fault.
 */
#include <rte_tcp.h>

#include "fixture.h"
#include "forger.h"
#include "native/wire.h"

START_TEST(a_message_outlives_its_sender)
{
	connect_nodes(_i, NULL, NULL);
	app_send(flow, MIB, NULL);
	app_close(sender);
	expect_all_to_arrive(flow);
}
END_TEST

START_TEST(a_reply_to_a_sender_that_has_gone_fails)
{
	connect_nodes(_i, NULL, NULL);
	app_send(flow, 32, NULL);
	app_close(sender);
	expect_all_to_arrive(flow);

	const struct message *reply = app_send(ledger_flow(receiver, a, PORT), 32, NULL);

	settle();
	ck_assert_int_lt(reply->status, 0);
}
END_TEST

START_TEST(a_stalled_reader_holds_up_only_its_senders)
{
	receiver_conf.memory = MIB;
	connect_nodes(_i, NULL, NULL);
	conf.port++;
	app_open(b, &conf);

	struct flow *other = ledger_flow(sender, b, conf.port);

	reader_stall(receiver, 60 * SECOND);
	send_many(flow, 200, 50000);
	sim_run(30 * SECOND);

	unsigned int mbufs = nodes_mbufs();
	const struct message *bystander = app_send(other, MIB, NULL);

	sim_run(29 * SECOND);
	ck_assert_uint_lt(bystander->delivered_at - bystander->sent_at, 10 * MILLISECOND);
	ck_assert_uint_le(nodes_mbufs(), mbufs);
	ck_assert_uint_lt(flow->confirmed, flow->sent);
	expect_all_to_arrive(flow);
}
END_TEST

START_TEST(a_writer_may_stop_partway)
{
	connect_nodes(_i, NULL, NULL);
	app_send(flow, MIB, &(struct manner){.write_time = 20 * SECOND});
	app_send(flow, 10, NULL);
	expect_all_to_arrive(flow);
	ck_assert_uint_gt(sim_now, 2 * APP_TIMEOUT);
}
END_TEST

#define TAIL_LEN 20000
static uint32_t bytes_seen;

static void
drop_the_tail_once(const struct frame *frame, struct fate *fate)
{
	if (frame->from == a && bytes_seen < TAIL_LEN) {
		bytes_seen += frame->len - RTE_ETHER_HDR_LEN - 40;
		fate->lost = bytes_seen >= TAIL_LEN;
	}
}

START_TEST(a_lost_last_frame_costs_a_few_round_trips)
{
	const uint64_t round_trip = MILLISECOND;

	network.trunks[0].delay = network.trunks[1].delay = round_trip / 2;
	connect_nodes(_i, NULL, &(struct node_conf){.rack = 1});
	for (unsigned int i = 0; i < 10; i++) {
		app_send(flow, TAIL_LEN, NULL);
		settle();
	}
	bytes_seen = 0;
	network.meddle = drop_the_tail_once;

	const struct message *message = app_send(flow, TAIL_LEN, NULL);

	expect_all_to_arrive(flow);
	ck_assert_uint_gt(message->delivered_at - message->sent_at, round_trip);
	ck_assert_uint_lt(message->delivered_at - message->sent_at, 6 * round_trip);
}
END_TEST

START_TEST(large_messages_under_every_fault_never_stall)
{
	connect_nodes(_i, NULL, NULL);
	network.faults = (struct faults){0.05, 0.02, 0.05, 0.01, MILLISECOND};

	struct flow *back = ledger_flow(receiver, a, PORT);

	app_send(flow, MESSAGE_MAX, NULL);
	for (unsigned int i = 0; i < 200; i++)
		app_send(i % 2 == 0 ? flow : back, random_scale(1, MIB) - 1, NULL);
	expect_all_to_arrive(flow);
	expect_all_to_arrive(back);
}
END_TEST

static uint32_t first_tcp_seq;

static void
note_first_tcp_seq(const struct frame *frame, struct fate *fate __rte_unused)
{
	const struct rte_ipv4_hdr *ip = frame_ipv4(frame);

	if (ip != NULL && first_tcp_seq == 0)
		first_tcp_seq = rte_be_to_cpu_32(((const struct rte_tcp_hdr *)(ip + 1))->sent_seq);
}

static void
open_from_clock(int transport, uint64_t clock)
{
	sim_begin(1);
	connect_nodes(transport, &(struct node_conf){.clock = clock}, NULL);
	first_tcp_seq = 0;
	network.meddle = note_first_tcp_seq;
	app_send(flow, 0, NULL);
	settle();
}

/* Native offsets have 64 bits, so only stamps wrap. TCP's first number follows the clock. */
START_TEST(numbers_wrap_under_loss)
{
	const uint32_t short_of_wrap = UINT32_MAX - MIB;

	open_from_clock(_i, (UINT64_C(1) << (32 + WIRE_TICK_SHIFT)) - 1100 * MICROSECOND);
	if (_i == RTE_UMSG_TCP) {
		uint64_t clock = a->conf.clock + (uint64_t)(short_of_wrap - first_tcp_seq) * 256;

		sim_end();
		open_from_clock(_i, clock);
		ck_assert_uint_eq(first_tcp_seq, short_of_wrap);
	}
	network.faults = (struct faults){0.05, 0.05, 0.05, 0, 100 * MICROSECOND};
	send_many(flow, 40, 100000);
	expect_all_to_arrive(flow);
}
END_TEST

START_TEST(a_short_cut_loses_nothing_and_a_long_one_is_reported)
{
	connect_nodes(_i, NULL, NULL);
	expect_new_message_to_arrive();
	send_many(flow, 20, 200000);
	sim_run(50 * MICROSECOND);
	ck_assert_uint_lt(flow->confirmed, flow->sent);
	node_cut(b, 2 * SECOND);
	expect_all_to_arrive(flow);

	node_cut(b, 2 * APP_TIMEOUT);

	const struct message *lost = app_send(flow, 100, NULL);

	sim_run(2 * APP_TIMEOUT);
	ck_assert_int_eq(lost->status, -ETIMEDOUT);
	ck_assert_uint_ge(lost->ended_at - lost->sent_at, APP_TIMEOUT);
	ck_assert_uint_lt(lost->ended_at - lost->sent_at, APP_TIMEOUT + SECOND);
	expect_new_message_to_arrive();
}
END_TEST

START_TEST(a_restart_fails_only_unconfirmed_messages)
{
	connect_nodes(_i, NULL, NULL);
	network.faults = (struct faults){.duplication = 1, .delay_max = NETWORK_DELAY_MAX};
	send_many(flow, 20, 32);
	expect_all_to_arrive(flow);

	const struct message *caught = app_send(flow, 4 * MIB, NULL);

	sim_run(50 * MICROSECOND);
	node_stop(b);
	node_start(b);
	app_open(b, &conf);
	settle();
	ck_assert_int_eq(caught->status, -ECONNRESET);
	expect_new_message_to_arrive();
}
END_TEST

START_TEST(a_closed_port_and_an_absent_host_are_reported)
{
	connect_nodes(_i, NULL, NULL);

	struct node *absent = node_add(NULL);

	node_stop(absent);

	const struct message *refused = app_send(ledger_flow(sender, b, PORT + 1), 32, NULL);
	const struct message *unheard = app_send(ledger_flow(sender, absent, PORT), 32, NULL);

	settle();
	ck_assert_int_eq(refused->status, -ECONNREFUSED);
	ck_assert_int_eq(unheard->status, -EHOSTUNREACH);
}
END_TEST

START_TEST(a_port_that_takes_no_frames_is_reported_and_recovers)
{
	connect_nodes(_i, NULL, NULL);
	expect_new_message_to_arrive();
	node_jam(a, 2 * APP_TIMEOUT);
	send_many(flow, 20, MIB);
	sim_run(2 * APP_TIMEOUT);
	ck_assert_uint_eq(flow->failed, 20);
	expect_new_message_to_arrive();
}
END_TEST

START_TEST(the_two_ends_have_different_mtus)
{
	connect_nodes(_i, &(struct node_conf){.mtu = 9000}, NULL);
	app_send(flow, 5000, NULL);
	expect_new_message_to_arrive();
	flow = ledger_flow(receiver, a, PORT);
	expect_new_message_to_arrive();
}
END_TEST

static void
cross_a_narrow_hop(int transport)
{
	network.trunk_mtu = 1500;
	connect_nodes(transport, &(struct node_conf){.mtu = 9000},
		      &(struct node_conf){.mtu = 9000, .rack = 1});
	send_many(flow, 4, MIB);
	expect_all_to_arrive(flow);
}

START_TEST(a_router_reports_a_smaller_mtu)
{
	network.routed = true;
	cross_a_narrow_hop(_i);
}
END_TEST

START_TEST(a_switch_drops_large_frames_silently)
{
	cross_a_narrow_hop(_i);
}
END_TEST

START_TEST(a_peer_changes_its_mac_unannounced)
{
	connect_nodes(_i, NULL, NULL);
	expect_new_message_to_arrive();
	node_change_mac(b);
	node_cut(b, MILLISECOND);
	expect_new_message_to_arrive();
}
END_TEST

START_TEST(frames_land_on_the_wrong_queue)
{
	const struct node_conf node = {.engines = NODE_ENGINES_MAX, .scattered = true};

	connect_nodes(_i, &node, &node);
	for (unsigned int i = 1; i < NODE_ENGINES_MAX; i++) {
		conf.port = PORT + i;
		app_open(b, &conf);
		flow = ledger_flow(sender, b, conf.port);
		expect_new_message_to_arrive();
	}
	ck_assert_uint_gt(node_counter(b, "engine", "handed_over"), 0);
	ck_assert_uint_lt(sim_now, 100 * MILLISECOND);
}
END_TEST

START_TEST(forged_frames_neither_enter_nor_end_a_flow)
{
	connect_nodes(_i, NULL, NULL);
	expect_new_message_to_arrive();
	forger_start(1);
	for (unsigned int i = 0; i < 200; i++) {
		app_send(flow, random_scale(1, 20000), NULL);
		sim_run(random_scale(MICROSECOND, MILLISECOND));
	}
	expect_all_to_arrive(flow);
}
END_TEST

static void
postdate_one_frame(const struct frame *real, struct fate *fate __rte_unused)
{
	struct frame *frame = frame_create(real->from, real->data, real->len);
	struct rte_ipv4_hdr *ip = frame_ipv4(frame);
	struct wire_frame parts;

	ck_assert(wire_parse(&parts, (uint8_t *)(ip + 1),
			     rte_be_to_cpu_16(ip->total_length) - sizeof(*ip)));
	ck_assert_ptr_nonnull(parts.data);
	((struct wire_data *)parts.data)->stamp = rte_cpu_to_be_32(wire_stamp(sim_now + SECOND));
	frame_seal(frame);
	network_inject(frame, b);
	network.meddle = NULL;
}

START_TEST(a_stamp_from_the_future_starts_no_storm_of_repairs)
{
	connect_nodes(RTE_UMSG_NATIVE, NULL, NULL);
	expect_new_message_to_arrive();
	network.meddle = postdate_one_frame;
	network.faults.loss = 0.01;
	app_send(flow, MIB, NULL);
	expect_all_to_arrive(flow);
	ck_assert_uint_lt(node_counter(a, "native", "repairs"), 100);
}
END_TEST

UNIT_TESTS("faults")
{
	const TTest *const tests[] = {
		a_message_outlives_its_sender,
		a_reply_to_a_sender_that_has_gone_fails,
		a_stalled_reader_holds_up_only_its_senders,
		a_writer_may_stop_partway,
		a_lost_last_frame_costs_a_few_round_trips,
		large_messages_under_every_fault_never_stall,
		numbers_wrap_under_loss,
		a_short_cut_loses_nothing_and_a_long_one_is_reported,
		a_restart_fails_only_unconfirmed_messages,
		a_closed_port_and_an_absent_host_are_reported,
		a_port_that_takes_no_frames_is_reported_and_recovers,
		the_two_ends_have_different_mtus,
		a_router_reports_a_smaller_mtu,
		a_switch_drops_large_frames_silently,
		a_peer_changes_its_mac_unannounced,
		frames_land_on_the_wrong_queue,
		forged_frames_neither_enter_nor_end_a_flow,
	};

	tcase_add_checked_fixture(tcase, begin_world, end_world);
	for (unsigned int i = 0; i < RTE_DIM(tests); i++)
		tcase_add_loop_test(tcase, tests[i], RTE_UMSG_NATIVE, RTE_UMSG_TCP + 1);
	tcase_add_test(tcase, a_stamp_from_the_future_starts_no_storm_of_repairs);
}
