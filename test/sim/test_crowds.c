/* SPDX-License-Identifier: BSD-3-Clause */
/* Whoever fills a table or an endpoint's memory must not hold up those who share it. */
#include "fixture.h"
#include "support/mbufs.h"

#define LONG_WHILE (20 * SECOND)

static const struct node_conf small_tables = {.limits = {.peers = 256, .active = 64}};

static struct app *
open_port(struct node *node, uint16_t port)
{
	conf.port = port;
	return app_open(node, &conf);
}

static void
expect_to_arrive_within(struct flow *on, uint32_t len, uint64_t limit)
{
	const struct message *message = app_send(on, len, NULL);

	sim_run(limit);
	ck_assert_msg(sim_failure() == NULL, "%s", sim_failure());
	ck_assert_uint_ne(message->delivered_at, NEVER);
}

/* Its messages stay unconfirmed for a long while, each to a peer of its own. */
static void
send_into_a_cut(unsigned int peers, uint32_t len)
{
	struct node *absent = node_add(NULL);

	conf.timeout = 2 * LONG_WHILE;

	struct app *greedy = open_port(a, PORT + 1);

	app_send(ledger_flow(greedy, absent, 1), 0, NULL);
	settle();
	node_cut(absent, LONG_WHILE);
	for (unsigned int port = 1; port <= peers; port++)
		app_send(ledger_flow(greedy, absent, port), len, NULL);
	sim_run(SECOND);
}

START_TEST(one_port_cannot_take_every_flow)
{
	connect_nodes(_i, &small_tables, NULL);
	send_into_a_cut(2 * small_tables.limits.active, 32);
	expect_to_arrive_within(flow, MIB, 10 * MILLISECOND);
}
END_TEST

START_TEST(frames_for_silent_peers_leave_room_for_others)
{
	connect_nodes(_i, &(struct node_conf){.mtu = 576, .limits.active = 512}, NULL);
	send_into_a_cut(200, MIB);
	expect_to_arrive_within(flow, 100000, 10 * MILLISECOND);
}
END_TEST

START_TEST(peers_that_never_answered_do_not_fill_the_table)
{
	connect_nodes(_i, &small_tables, NULL);

	struct app *scanner = open_port(a, PORT + 1);

	for (unsigned int port = 1; port <= 4 * small_tables.limits.peers; port++) {
		app_send(ledger_flow(scanner, b, port), 32, NULL);
		sim_run(100 * MICROSECOND);
	}
	sim_run(SECOND);
	ck_assert(ledger_settled());
	expect_to_arrive_within(flow, MIB, 10 * MILLISECOND);
}
END_TEST

START_TEST(more_senders_than_flows_take_turns)
{
	connect_nodes(_i, NULL, &small_tables);
	sim_run(3 * SECOND);

	uint64_t confirmed = ledger_outcomes[0];

	for (unsigned int port = 1; port <= 200; port++)
		send_many(ledger_flow(open_port(a, port), b, PORT), 2, 20000);
	settle();
	ck_assert_uint_eq(ledger_outcomes[0] - confirmed, 400);
}
END_TEST

/* Writers stop inside messages that fill the receiver's memory, and one more waits for it. */
START_TEST(writers_that_stop_give_way)
{
	static const uint32_t bystander_lens[] = {100, MIB};
	struct flow *writers[3];

	receiver_conf.memory = 2 * MIB;
	receiver_conf.partial = true;
	connect_nodes(RTE_UMSG_NATIVE, NULL, NULL);
	for (unsigned int i = 0; i < RTE_DIM(writers); i++) {
		writers[i] = ledger_flow(open_port(a, PORT + 1 + i), b, PORT);
		app_send(writers[i], MIB, &(struct manner){.pause = LONG_WHILE});
		app_send(writers[i], 32, NULL);
	}
	sim_run(MILLISECOND);
	ck_assert_uint_eq(reservations_count(), 2);
	expect_to_arrive_within(flow, bystander_lens[_i], APP_TIMEOUT / 2);

	/* Nobody waits now, so the writers do not keep pushing each other out. */
	uint64_t evictions = node_counter(b, "native", "evictions");

	sim_run(LONG_WHILE / 2);
	ck_assert_uint_eq(node_counter(b, "native", "evictions"), evictions);
	for (unsigned int i = 0; i < RTE_DIM(writers); i++)
		expect_all_to_arrive(writers[i]);
}
END_TEST

/* For longer than the microseconds in a notice can count. */
START_TEST(a_writer_that_has_long_been_stopped_loses_nothing)
{
	const uint64_t stop = (UINT64_C(1) << 32) * MICROSECOND + SECOND;

	receiver_conf.memory = MIB + MIB / 2;
	connect_nodes(RTE_UMSG_NATIVE, NULL, NULL);
	app_send(flow, MIB, &(struct manner){.pause = stop + APP_TIMEOUT});
	sim_run(stop);
	expect_to_arrive_within(ledger_flow(open_port(a, PORT + 1), b, PORT), MIB, APP_TIMEOUT / 2);
	ck_assert_uint_eq(node_counter(b, "native", "evictions"), 1);
	expect_all_to_arrive(flow);
}
END_TEST

START_TEST(a_sender_that_is_cut_off_gives_way_and_loses_nothing)
{
	receiver_conf.memory = 4 * MIB;
	connect_nodes(RTE_UMSG_NATIVE, NULL, NULL);

	struct flow *bystander = ledger_flow(open_port(node_add(NULL), PORT), b, PORT);

	expect_new_message_to_arrive();
	app_send(flow, 4 * MIB, NULL);
	sim_run(50 * MICROSECOND);
	node_cut(a, 3 * SECOND);
	expect_to_arrive_within(bystander, MIB, 2 * SECOND);
	expect_all_to_arrive(flow);
}
END_TEST

static bool
reset_has_cause(const struct message *message)
{
	struct message supposed = *message;

	supposed.status = -ECONNRESET;
	return failure_has_cause(&supposed);
}

/*
 * A writer adds a byte to its message now and then, and so keeps the one page that another
 * connection waits for. Each of its pauses is shorter than the timeout.
 */
START_TEST(a_tcp_writer_that_trickles_is_reset_only_for_another)
{
	const bool another_waits = _i;

	receiver_conf.memory = HEAP_PAGE;
	connect_nodes(RTE_UMSG_TCP, NULL, NULL);
	sim_run(SECOND);

	const struct message *slow = app_send(flow, 56, &(struct manner){.drip = SECOND});
	const struct message *behind = app_send(flow, 83, NULL);
	struct flow *other = ledger_flow(open_port(a, PORT + 1), b, PORT);

	sim_run(3 * SECOND);

	const struct message *waiter = app_send(other, another_waits ? HEAP_PAGE : 0, NULL);

	sim_run(APP_TIMEOUT - MILLISECOND);
	ck_assert(!reset_has_cause(slow));
	sim_run(APP_TIMEOUT);
	ck_assert(another_waits || !reset_has_cause(slow));
	expect_all_to_arrive(other);
	ck_assert_int_eq(slow->status, another_waits ? -ECONNRESET : 0);
	ck_assert_int_eq(behind->status, slow->status);
	ck_assert_uint_eq(node_counter(b, "tcp", "messages_stalled"), another_waits);
	if (another_waits) {
		ck_assert_uint_ge(slow->ended_at, waiter->sent_at + APP_TIMEOUT);
		ck_assert_uint_lt(waiter->delivered_at, slow->ended_at + 10 * MILLISECOND);
	}
}
END_TEST

/* Engines that share a queue get their frames from one engine's pool. */
START_TEST(frames_that_wait_do_not_empty_the_ports_pool)
{
	struct rte_mempool *pool = test_pool_create(2 * NODE_BURST, RTE_ETHER_MTU);

	receiver_conf.memory = MIB;
	connect_nodes(_i, NULL, &(struct node_conf){.receive_pool = pool});
	reader_stall(receiver, SECOND);
	network.faults.loss = 0.01;
	send_many(flow, 4, MIB);
	expect_all_to_arrive(flow);
	ck_assert(rte_mempool_full(pool));
}
END_TEST

static struct frame *opening;

static void
keep_the_first_frame(const struct frame *frame, struct fate *fate __rte_unused)
{
	if (opening == NULL && frame->from == a && frame_ipv4(frame) != NULL)
		opening = frame_create(a, frame->data, frame->len);
}

/* Copies of a real first frame, or of a SYN, from hosts that do not exist. */
static void
flood(uint64_t gap)
{
	for (unsigned int i = 0; i < 2000; i++) {
		struct frame *frame = frame_create(a, opening->data, opening->len);

		frame_ipv4(frame)->src_addr = network_address(0, NODES_MAX + random_below(60000));
		frame_seal(frame);
		network_inject(frame, b);
		sim_run(gap);
	}
}

/* An old and a new sender must get long messages through while the flood goes on. */
static void
send_through_a_flood(int transport, const struct node_conf *target)
{
	receiver_conf.memory = 8 * MIB;
	connect_nodes(transport, NULL, target);
	sim_run(3 * SECOND);
	opening = NULL;
	network.meddle = keep_the_first_frame;
	app_send(flow, 4 * MIB, NULL);
	expect_all_to_arrive(flow);

	struct flow *newcomer = ledger_flow(open_port(node_add(NULL), PORT), b, PORT);

	flood(10 * MICROSECOND);
	app_send(newcomer, 4 * MIB, NULL);
	app_send(flow, 4 * MIB, NULL);
	flood(MILLISECOND);
	ck_assert_uint_eq(newcomer->delivered, 1);
	ck_assert_uint_eq(flow->delivered, 2);
	free(opening);
}

START_TEST(a_flood_of_first_frames_fills_no_table)
{
	send_through_a_flood(_i, &small_tables);
	ck_assert_uint_le(engine_proto(node_enter(b, PORT), engine_proto_of(_i))->peers,
			  small_tables.limits.peers * 3 / 4);
}
END_TEST

START_TEST(a_flood_of_first_frames_does_not_keep_the_memory)
{
	send_through_a_flood(_i, NULL);
}
END_TEST

UNIT_TESTS("crowds")
{
	const TTest *const tests[] = {
		one_port_cannot_take_every_flow,
		frames_for_silent_peers_leave_room_for_others,
		peers_that_never_answered_do_not_fill_the_table,
		more_senders_than_flows_take_turns,
		frames_that_wait_do_not_empty_the_ports_pool,
		a_flood_of_first_frames_fills_no_table,
		a_flood_of_first_frames_does_not_keep_the_memory,
	};

	tcase_add_checked_fixture(tcase, begin_world, end_world);
	for (unsigned int i = 0; i < RTE_DIM(tests); i++)
		tcase_add_loop_test(tcase, tests[i], RTE_UMSG_NATIVE, RTE_UMSG_TCP + 1);
	tcase_add_loop_test(tcase, writers_that_stop_give_way, 0, 2);
	tcase_add_loop_test(tcase, a_tcp_writer_that_trickles_is_reset_only_for_another, 0, 2);
	tcase_add_test(tcase, a_writer_that_has_long_been_stopped_loses_nothing);
	tcase_add_test(tcase, a_sender_that_is_cut_off_gives_way_and_loses_nothing);
}
