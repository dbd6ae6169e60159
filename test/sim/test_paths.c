/* SPDX-License-Identifier: BSD-3-Clause */
/* Paths that are long, or that change, each over the native protocol and over TCP. */
#include "fixture.h"

static const uint64_t round_trips[] = {20 * MILLISECOND, 120 * MILLISECOND, 260 * MILLISECOND,
				       600 * MILLISECOND};

#define TRANSPORT (_i % 2 == 0 ? RTE_UMSG_NATIVE : RTE_UMSG_TCP)
#define ROUND_TRIP round_trips[_i / 2]

static void
set_round_trip(uint64_t round_trip)
{
	network.trunks[0].delay = network.trunks[1].delay = round_trip / 2;
}

static void
connect_over(int transport, uint64_t round_trip)
{
	set_round_trip(round_trip);
	network.routed = true;
	connect_nodes(transport, NULL, &(struct node_conf){.rack = 1});
	/* A node that is younger than the path's delay cannot rule out an earlier delivery. */
	sim_run(SECOND);
}

static uint64_t
repairs(void)
{
	return node_counter(a, "native", "repairs") + node_counter(a, "tcp", "repairs");
}

static void
send_requests(unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		app_send(flow, 100, NULL);
		sim_run(i % 2 == 0 ? SECOND : 700 * MILLISECOND);
	}
	expect_all_to_arrive(flow);
}

START_TEST(requests_on_a_long_path_are_sent_once)
{
	connect_over(TRANSPORT, ROUND_TRIP);
	send_requests(40);
	ck_assert_uint_le(repairs(), 1);
}

START_TEST(a_path_that_grows_long_is_measured_again)
{
	connect_over(TRANSPORT, MILLISECOND);
	send_requests(5);
	set_round_trip(ROUND_TRIP);
	send_requests(20);

	uint64_t learning = repairs();

	send_requests(40);
	ck_assert_uint_eq(repairs(), learning);
}

/* Linux takes ten round trips, counting its handshake. */
START_TEST(three_megabytes_take_a_dozen_round_trips)
{
	connect_over(TRANSPORT, ROUND_TRIP);

	const struct message *message = app_send(flow, 3000000, NULL);

	expect_all_to_arrive(flow);
	ck_assert_uint_le((message->delivered_at - message->sent_at) / ROUND_TRIP, 11);
	ck_assert_uint_eq(repairs(), 0);
}

START_TEST(a_long_path_with_loss_and_reordering_delivers_everything)
{
	connect_over(TRANSPORT, ROUND_TRIP);
	network.faults = (struct faults){0.01, 0.01, 0.01, 0.002, ROUND_TRIP / 4};
	for (unsigned int i = 0; i < 50; i++)
		app_send(flow, random_scale(1, 100000), NULL);
	expect_all_to_arrive(flow);
}

static bool black_hole;
static uint32_t longest_frame;

static void
drop_long_frames(const struct frame *frame, struct fate *fate)
{
	fate->lost = black_hole && frame->len > 1000;
	longest_frame = RTE_MAX(longest_frame, frame->len);
}

static void
trickle(uint64_t duration)
{
	longest_frame = 0;
	for (uint64_t end = sim_now + duration; sim_now < end; sim_run(250 * MILLISECOND))
		app_send(flow, 4000, NULL);
}

/* The flow rests between messages, and must not start its minute anew each time. */
START_TEST(the_mtu_comes_back_a_minute_after_a_black_hole)
{
	connect_nodes(RTE_UMSG_NATIVE, NULL, NULL);
	network.meddle = drop_long_frames;
	black_hole = true;
	trickle(6 * SECOND);
	black_hole = false;
	trickle(50 * SECOND);
	ck_assert_uint_lt(longest_frame, 1000);
	trickle(5 * SECOND);
	ck_assert_uint_eq(longest_frame, RTE_ETHER_HDR_LEN + RTE_ETHER_MTU);
	expect_all_to_arrive(flow);
}

UNIT_TESTS("paths")
{
	const TTest *const tests[] = {
		requests_on_a_long_path_are_sent_once,
		a_path_that_grows_long_is_measured_again,
		three_megabytes_take_a_dozen_round_trips,
		a_long_path_with_loss_and_reordering_delivers_everything,
	};

	tcase_add_checked_fixture(tcase, begin_world, end_world);
	for (unsigned int i = 0; i < RTE_DIM(tests); i++)
		tcase_add_loop_test(tcase, tests[i], 0, 2 * RTE_DIM(round_trips));
	tcase_add_test(tcase, the_mtu_comes_back_a_minute_after_a_black_hole);
}
