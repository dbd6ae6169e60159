/* SPDX-License-Identifier: BSD-3-Clause */
/* What is particular to stream:// and udp://. The ledger and stream.c check every byte. */
#include "fixture.h"
#include "stream.h"

START_TEST(a_stream_keeps_its_order_under_every_fault)
{
	receiver_conf.memory = 4 * HEAP_PAGE;
	receiver_conf.read_delay = 100 * MICROSECOND;
	connect_nodes(RTE_UMSG_STREAM, NULL, NULL);
	network.faults = (struct faults){0.05, 0.02, 0.05, 0.01, MILLISECOND};
	for (unsigned int i = 0; i < 200; i++)
		app_send(flow, random_scale(1, 60000) - 1, NULL);
	expect_all_to_arrive(flow);
}
END_TEST

/* The sender dies, exits with half a message written, or is cut off for too long. */
START_TEST(a_stream_that_is_cut_short_is_reset_and_starts_afresh)
{
	connect_nodes(RTE_UMSG_STREAM, NULL, NULL);

	const struct message *cut = app_send(flow, MIB, &(struct manner){.pause = SECOND});

	sim_run(10 * MILLISECOND);
	ck_assert_uint_eq(a->bytes_arrived, STREAM_PREFIX_LEN + MIB / 2);
	if (_i == 2)
		node_cut(a, 2 * APP_TIMEOUT);
	else
		(_i == 0 ? app_kill : app_close)(sender);
	sim_run(2 * APP_TIMEOUT);
	ck_assert_int_eq(cut->status, _i == 2 ? -ETIMEDOUT : -ECANCELED);
	if (_i != 2)
		flow = ledger_flow(app_open(a, &conf), b, PORT);
	expect_new_message_to_arrive();
	ck_assert_uint_eq(receiver->inbox.resets, 1);
}
END_TEST

START_TEST(a_stream_that_is_finished_is_not_reset)
{
	connect_nodes(RTE_UMSG_STREAM, NULL, NULL);
	app_send(flow, MIB, NULL);
	app_close(sender);
	expect_all_to_arrive(flow);
	sim_run(SECOND);
	ck_assert(LIST_EMPTY(&receiver->inbox.streams));
	ck_assert_uint_eq(receiver->inbox.resets, 0);
}
END_TEST

/* A datagram is confirmed as it leaves. */
static void
let_datagrams_land(void)
{
	settle();
	sim_run(10 * MILLISECOND);
	ck_assert_msg(sim_failure() == NULL, "%s", sim_failure());
}

START_TEST(datagrams_arrive_at_each_length_where_a_fragment_begins)
{
	const struct node_conf node = {.mtu = 576, .engines = 1 + _i, .scattered = true};
	const uint32_t fragment = (node.mtu - sizeof(struct rte_ipv4_hdr)) / 8 * 8;

	connect_nodes(RTE_UMSG_UDP, &node, &node);
	app_send(flow, 0, NULL);
	app_send(flow, DATAGRAM_MAX, NULL);
	for (uint32_t len = fragment; len < DATAGRAM_MAX; len *= 2) {
		for (uint32_t less = 0; less < 12; less++) {
			let_datagrams_land();
			app_send(flow, len - less, NULL);
		}
	}
	let_datagrams_land();
	ck_assert_uint_eq(flow->delivered, flow->sent);
	ck_assert_uint_eq(flow->confirmed, flow->sent);
}
END_TEST

/* The senders' datagrams have the same length, and their fragments come all mixed up. */
START_TEST(fragments_of_several_senders_do_not_mix)
{
	struct flow *flows[4];

	connect_nodes(RTE_UMSG_UDP, NULL, &(struct node_conf){.engines = 2, .scattered = true});
	flows[0] = flow;
	for (unsigned int i = 1; i < RTE_DIM(flows); i++) {
		conf.port = PORT + i % 2;
		flows[i] = ledger_flow(app_open(i == 1 ? a : node_add(NULL), &conf), b, PORT);
	}
	network.faults = (struct faults){.reordering = 1, .delay_max = 100 * MICROSECOND};
	for (unsigned int round = 0; round < 20; round++) {
		for (unsigned int i = 0; i < RTE_DIM(flows); i++)
			app_send(flows[i], 20000, NULL);
		let_datagrams_land();
	}
	for (unsigned int i = 0; i < RTE_DIM(flows); i++)
		ck_assert_uint_eq(flows[i]->delivered, 20);
}
END_TEST

static struct fate third_frames_fate;
static unsigned int frames_seen;

static void
mistreat_the_third_frame(const struct frame *frame, struct fate *fate)
{
	if (frame_ipv4(frame) != NULL && ++frames_seen == 3)
		*fate = third_frames_fate;
}

START_TEST(a_datagram_that_lacks_a_fragment_is_dropped_alone)
{
	connect_nodes(RTE_UMSG_UDP, NULL, NULL);
	third_frames_fate = (struct fate){.lost = _i == 0, .corrupted = _i == 1};
	frames_seen = 0;
	network.meddle = mistreat_the_third_frame;

	const struct message *harmed = app_send(flow, 9000, NULL);
	const struct message *next = app_send(flow, 9000, NULL);

	let_datagrams_land();
	ck_assert_uint_eq(harmed->delivered_at, NEVER);
	ck_assert_uint_ne(next->delivered_at, NEVER);
}
END_TEST

START_TEST(a_full_reader_loses_datagrams_and_then_gets_new_ones)
{
	receiver_conf.memory = 4 * HEAP_PAGE;
	connect_nodes(RTE_UMSG_UDP, NULL, NULL);
	reader_stall(receiver, SECOND);
	send_many(flow, 10, HEAP_PAGE);
	sim_run(2 * SECOND);
	ck_assert_uint_eq(flow->delivered, 4);
	ck_assert_uint_eq(node_counter(b, "udp", "drop_no_room"), 6);
	app_send(flow, DATAGRAM_MAX, NULL);
	let_datagrams_land();
	ck_assert_uint_eq(flow->delivered, 5);
}
END_TEST

/* The engine reads its last commands only after it has closed. */
START_TEST(an_endpoint_that_has_closed_gets_nothing_from_itself)
{
	connect_nodes(RTE_UMSG_NATIVE, NULL, NULL);

	struct flow *own = ledger_flow(sender, a, PORT);

	app_send(own, 8, NULL);
	expect_all_to_arrive(own);
	app_send(own, 8, NULL);
	app_close(sender);
	settle();
	ck_assert_uint_eq(own->confirmed, 1);
}

static uint32_t slots_shown;

static void
count_slots_shown(const struct app *woken)
{
	const struct channel *channel = &receiver->attachment.channel;

	while (woken == sender && channel_inbox_slot(channel, slots_shown)->lap ==
					  channel_lap(slots_shown, channel->depth_log2))
		slots_shown++;
}

/* A receiver that outlives the node reads only what it has been shown. */
START_TEST(a_message_within_a_node_is_shown_before_it_is_confirmed)
{
	connect_nodes(RTE_UMSG_NATIVE, NULL, NULL);
	receiver = app_open(a, &(struct app_conf){.port = PORT + 1});
	flow = ledger_flow(sender, a, PORT + 1);
	app_send(flow, 8, NULL);
	expect_all_to_arrive(flow);
	sim_run(MILLISECOND);
	app_being_woken = count_slots_shown;
	send_many(flow, 3, 5000);
	settle();
	app_being_woken = NULL;
	ck_assert_uint_eq(node_counter(a, "native", "shortcuts"), 3);
	ck_assert_uint_eq(slots_shown, 4);
}

UNIT_TESTS("transports")
{
	tcase_add_checked_fixture(tcase, begin_world, end_world);
	tcase_add_test(tcase, a_stream_keeps_its_order_under_every_fault);
	tcase_add_loop_test(tcase, a_stream_that_is_cut_short_is_reset_and_starts_afresh, 0, 3);
	tcase_add_test(tcase, a_stream_that_is_finished_is_not_reset);
	tcase_add_loop_test(tcase, datagrams_arrive_at_each_length_where_a_fragment_begins, 0, 2);
	tcase_add_test(tcase, fragments_of_several_senders_do_not_mix);
	tcase_add_loop_test(tcase, a_datagram_that_lacks_a_fragment_is_dropped_alone, 0, 2);
	tcase_add_test(tcase, a_full_reader_loses_datagrams_and_then_gets_new_ones);
	tcase_add_test(tcase, an_endpoint_that_has_closed_gets_nothing_from_itself);
	tcase_add_test(tcase, a_message_within_a_node_is_shown_before_it_is_confirmed);
}
