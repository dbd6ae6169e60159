/* SPDX-License-Identifier: BSD-3-Clause */
/* What the native protocol does with its UDP ports: paths, queues, filters and versions. */
#include "fixture.h"
#include "native/wire.h"

#define PAUSE_MAX (200 * MILLISECOND)
/* Before the control thread sees that a bond's link has gone. */
#define WATCH_INTERVAL (100 * MILLISECOND)

static uint64_t salt;
static unsigned int lost[2], frames_of_version[WIRE_VERSION + 1];
static struct flow *reverse;

/* Each direction has its own hash, as on a real fabric. */
static void
drop_a_quarter_of_port_pairs(const struct frame *frame, struct fate *fate)
{
	uint64_t hash =
		random_mix(salt << 33 | (uint64_t)frame->from->index << 32 | frame_ports(frame));

	fate->lost = frame_ports(frame) != 0 && hash % 4 == 0;
	lost[frame->from->index] += fate->lost;
}

static void
connect_both_ways(const struct node_conf *conf_a, const struct node_conf *conf_b)
{
	connect_nodes(RTE_UMSG_NATIVE, conf_a, conf_b);
	reverse = ledger_flow(receiver, a, PORT);
	lost[0] = lost[1] = 0;
	sim_run(3 * SECOND);
}

/* From the sending of a message to its confirmation. Every one must have been confirmed. */
static uint64_t
longest_wait(void)
{
	const struct message *message;
	uint64_t longest = 0;

	for (const struct flow *each = ledger_flows(); each != NULL; each = LIST_NEXT(each, link)) {
		expect_all_to_arrive(each);
		STAILQ_FOREACH(message, &each->messages, link)
			longest = RTE_MAX(longest, message->ended_at - message->sent_at);
	}
	return longest;
}

/* One way; both ways at once; only from the end that follows; to a fixed port; over 2 ms. */
START_TEST(a_flow_leaves_a_black_hole)
{
	network.trunks[0].delay = network.trunks[1].delay = _i == 4 ? MILLISECOND : MICROSECOND;
	connect_both_ways(NULL, &(struct node_conf){.rack = 1, .fixed_source_port = _i == 3});
	app_send(flow, 1, NULL);
	settle();
	network.meddle = drop_a_quarter_of_port_pairs;
	for (salt = 0; salt < 300; salt++) {
		if (_i != 2)
			send_many(flow, 3, random_scale(1, 20000));
		if (_i == 1 || _i == 2)
			send_many(reverse, 3, random_scale(1, 20000));
		settle();
		sim_run(random_scale(MICROSECOND, SECOND));
	}
	ck_assert_uint_lt(longest_wait(), PAUSE_MAX);
	ck_assert(lost[0] > 20 && lost[1] > 20);
}

START_TEST(first_contact_gets_round_black_holes)
{
	connect_both_ways(NULL, NULL);
	network.meddle = drop_a_quarter_of_port_pairs;
	salt = 1;
	for (uint16_t port = 1; port <= 60; port++) {
		const struct app_conf small = {
			.port = port, .memory = 4096, .send_memory = 4096, .slots = 64};

		app_send(ledger_flow(app_open(a, &small), b, PORT), 100, NULL);
	}
	ck_assert_uint_lt(longest_wait(), PAUSE_MAX);
	ck_assert(lost[0] > 5 && lost[1] > 5);
}

/* A bond's failover as an engine sees it: silence, and then a new MAC on a link that is up. */
START_TEST(a_failover_is_a_short_pause)
{
	connect_both_ways(NULL, NULL);

	struct node *bonded = _i == 0 ? a : b;

	for (unsigned int ms = 0; ms < 400; ms++) {
		if (ms == 50)
			node_cut(bonded, WATCH_INTERVAL);
		if (ms == 50 + WATCH_INTERVAL / MILLISECOND) {
			engine_netif(node_enter(bonded, 0))->conf.probe = true;
			node_change_mac(bonded);
			netif_set_link(engine_netif(node_enter(bonded, 0)), true);
		}
		app_send(flow, 1000, NULL);
		sim_run(MILLISECOND);
	}
	ck_assert_uint_ge(longest_wait(), WATCH_INTERVAL);
	ck_assert_uint_lt(longest_wait(), PAUSE_MAX);
}

static void
pass_only_to_the_native_port(const struct frame *frame, struct fate *fate)
{
	struct wire_frame parts;

	fate->lost =
		frame_native(frame, &parts) && parts.udp->dst_port != RTE_BE16(NATIVE_UDP_PORT);
}

START_TEST(a_filter_that_was_written_for_version_1_is_passed)
{
	connect_both_ways(NULL, NULL);
	network.meddle = pass_only_to_the_native_port;
	for (unsigned int i = 0; i < 20; i++) {
		app_send(i % 2 == 0 ? flow : reverse, 20000, NULL);
		settle();
	}
	ck_assert_uint_lt(longest_wait(), 50 * MILLISECOND);
	ck_assert_uint_eq(node_counter(a, "native", "paths_changed"), 1);
}

static uint64_t
handed_over(void)
{
	return node_counter(a, "engine", "handed_over") + node_counter(b, "engine", "handed_over");
}

static void
converse(struct flow *there, struct flow *back, unsigned int rounds)
{
	while (rounds-- > 0) {
		app_send(there, 100, NULL);
		sim_run(20 * MICROSECOND);
		app_send(back, 100, NULL);
		sim_run(20 * MICROSECOND);
	}
}

START_TEST(a_busy_pair_finds_ports_that_reach_its_engines)
{
	const struct node_conf four = {.engines = 4, .hashes_ports = true};

	connect_both_ways(&four, &four);
	for (uint16_t port = 1; port <= 4; port++) {
		struct flow *there =
			ledger_flow(app_open(a, &(struct app_conf){.port = port}), b, PORT);
		struct flow *back = ledger_flow(receiver, a, port);

		converse(there, back, 400);

		uint64_t before = handed_over();

		converse(there, back, 100);
		ck_assert_uint_eq(handed_over(), before);
	}
	ck_assert_uint_gt(node_counter(a, "native", "paths_steered"), 0);
	ck_assert_uint_eq(node_counter(a, "native", "repairs"), 0);
}

/* As behind a NAT that gives every path the same port. */
START_TEST(a_search_for_the_right_engine_ends)
{
	connect_both_ways(NULL, &(struct node_conf){.engines = 3, .hashes_ports = true});
	b->conf.hashes_ports = false;
	converse(flow, reverse, 2000);
	ck_assert_uint_eq(node_counter(a, "native", "paths_steered"), UINT8_MAX);
}

static void
count_versions(const struct frame *frame, struct fate *fate __rte_unused)
{
	struct wire_frame parts;

	if (frame_native(frame, &parts))
		frames_of_version[wire_version(parts.common)]++;
}

START_TEST(the_version_follows_upgrades_and_rollbacks)
{
	connect_both_ways(NULL, NULL);
	network.meddle = count_versions;
	for (unsigned int i = 0; i < 6; i++) {
		unsigned int best = i % 2 == 0 ? 1 : 2;

		node_stop(b);
		b->conf.only_version_1 = best == 1;
		node_start(b);
		reverse = ledger_flow(app_open(b, &receiver_conf), a, PORT);
		sim_run(MILLISECOND);
		app_send(_i == 0 ? flow : reverse, 100, NULL);
		settle();
		app_send(_i == 0 ? reverse : flow, 100, NULL);
		settle();
		sim_run(MILLISECOND);
		frames_of_version[1] = frames_of_version[2] = 0;
		converse(flow, reverse, 10);
		settle();
		ck_assert(frames_of_version[best] >= 20 && frames_of_version[3 - best] == 0);
	}
	ck_assert_uint_lt(longest_wait(), PAUSE_MAX);
}

START_TEST(a_fixed_source_port_and_version_1_fail_clearly)
{
	connect_both_ways(&(struct node_conf){.fixed_source_port = true},
			  &(struct node_conf){.only_version_1 = true});

	const struct message *out = app_send(flow, 100, NULL);

	settle();
	ck_assert_int_eq(out->status, -ENOPROTOOPT);
	ck_assert_uint_lt(out->ended_at - out->sent_at, 10 * MILLISECOND);

	uint64_t before = node_counter(a, "native", "drop_version_1");
	const struct message *in = app_send(reverse, 100, NULL);

	settle();
	ck_assert_int_eq(in->status, -ETIMEDOUT);
	ck_assert_uint_gt(node_counter(a, "native", "drop_version_1"), before);
}

UNIT_TESTS("udp_ports")
{
	tcase_add_checked_fixture(tcase, begin_world, end_world);
	tcase_add_loop_test(tcase, a_flow_leaves_a_black_hole, 0, 5);
	tcase_add_test(tcase, first_contact_gets_round_black_holes);
	tcase_add_loop_test(tcase, a_failover_is_a_short_pause, 0, 2);
	tcase_add_test(tcase, a_filter_that_was_written_for_version_1_is_passed);
	tcase_add_test(tcase, a_busy_pair_finds_ports_that_reach_its_engines);
	tcase_add_test(tcase, a_search_for_the_right_engine_ends);
	tcase_add_loop_test(tcase, the_version_follows_upgrades_and_rollbacks, 0, 2);
	tcase_add_test(tcase, a_fixed_source_port_and_version_1_fail_clearly);
}
