/* SPDX-License-Identifier: BSD-3-Clause */
/* Sessions: who gets one, what a stranger can do, and how they are replaced. */
#include "fixture.h"
#include "meddler.h"

#define KEYED(...) (&(struct node_conf){.keys = {__VA_ARGS__}})
#define KEPT_MAX 8
#define TRAIN_FRAMES 6
#define FAULTY_TRAINS 20

static struct frame *kept[KEPT_MAX];
static unsigned int kept_count;
static uint64_t bytes_from[2], frames_from[2], next_error_at;
static enum wire_greeting forged_refusal;

static uint64_t
count(const struct node *node, const char *name)
{
	return node_counter(node, "native", name);
}

static void
connect_keyed(const struct node_conf *conf_a, const struct node_conf *conf_b)
{
	bytes_from[0] = bytes_from[1] = frames_from[0] = frames_from[1] = 0;
	connect_nodes(RTE_UMSG_NATIVE, conf_a, conf_b);
	sim_run(3 * SECOND);
}

static void
measure(const struct frame *frame, struct fate *fate __rte_unused)
{
	if (frame_guarded(frame) != NULL) {
		bytes_from[frame->from->index] += frame->len;
		frames_from[frame->from->index]++;
	}
}

static void
keep_frames_of_a(const struct frame *frame, struct fate *fate __rte_unused)
{
	if (frame->from == a && frame_guarded(frame) != NULL && kept_count < KEPT_MAX)
		kept[kept_count++] = meddler_copy(frame);
}

static void
free_kept(void)
{
	while (kept_count > 0)
		free(kept[--kept_count]);
}

/* Each pair of engines has a session, which all their ports share. */
START_TEST(every_pair_of_engines_has_one_session)
{
	connect_keyed(&(struct node_conf){.engines = 2, .keys = {{1}}},
		      &(struct node_conf){.engines = 3, .keys = {{1}, .portable = true}});
	for (uint16_t port = 1; port <= 6; port++)
		app_open(b, &(struct app_conf){.port = port});
	for (uint16_t port = 1; port <= 6; port++) {
		struct app *app = app_open(a, &(struct app_conf){.port = port});

		for (uint16_t to = 1; to <= 6; to++)
			app_send(ledger_flow(app, b, to), 3000, NULL);
	}
	for (const struct flow *each = ledger_flows(); each != NULL; each = LIST_NEXT(each, link))
		expect_all_to_arrive(each);
	ck_assert_uint_eq(count(a, "sessions_opened"), 6);
	ck_assert_uint_eq(count(b, "sessions_opened"), 6);
}

START_TEST(a_peer_that_shares_no_key_is_rejected_within_the_timeout)
{
	static const struct node_conf ends[][2] = {
		{{.keys = {{1}}}, {.keys = {{2}}}},
		{{.keys = {{1, 2}}}, {.keys = {{2}}}},
		{{.keys = {{1}, .allow_plain = true}}, {.keys = {{2}, .allow_plain = true}}},
		{{.keys = {{1}}}, {.mtu = 0}},
		{{.mtu = 0}, {.keys = {{1}}}},
		{{.keys = {{1}}}, {.only_version_1 = true}},
		{{.keys = {{1}}, .fixed_source_port = true}, {.only_version_1 = true}},
	};

	connect_keyed(&ends[_i][0], &ends[_i][1]);

	const struct message *message = app_send(flow, 100, NULL);

	settle();
	ck_assert_int_eq(message->status, -EKEYREJECTED);
	ck_assert_uint_lt(message->ended_at - message->sent_at, sender->conf.timeout / 2);
	ck_assert_uint_eq(flow->delivered, 0);
	ck_assert_uint_eq(count(b, "sessions_begun"), 0);
}

START_TEST(a_stranger_leaves_no_state_and_gets_no_more_than_it_sent)
{
	connect_keyed(KEYED({2}), KEYED({1}));
	network.meddle = measure;
	app_send(flow, 100, NULL);
	settle();
	ck_assert_uint_gt(frames_from[1], 10);
	ck_assert_uint_le(frames_from[1], frames_from[0]);
	ck_assert_uint_lt(bytes_from[1], bytes_from[0]);
	ck_assert_uint_eq(count(b, "sessions_begun"), 0);
	ck_assert_uint_eq(engine_proto(b->cores[0].engine, ENGINE_NATIVE)->peers, 0);
}

/* Each answer would have headers of its own. To a node with no key, the key, and another. */
START_TEST(a_packet_of_many_frames_draws_one_answer)
{
	connect_keyed(KEYED({1}), KEYED({1}));
	network.meddle = keep_frames_of_a;
	app_send(flow, 1, NULL);
	expect_all_to_arrive(flow);
	node_stop(b);
	b->conf.keys.keys[0] = _i;
	node_start(b);
	sim_run(3 * SECOND);
	network.meddle = measure;
	ck_assert_uint_ge(kept_count, 3);
	for (unsigned int i = 0; i < kept_count; i++)
		network_inject(meddler_repeat(kept[i], 10), b);
	sim_run(MILLISECOND);
	ck_assert_uint_eq(frames_from[1], kept_count);
	free_kept();
}

/* At once, while its cookie works, when the session has gone, and to a node that has restarted. */
START_TEST(a_recorded_handshake_opens_nothing)
{
	static const uint64_t later[] = {0, 3 * SECOND, 3600 * SECOND, 0};

	connect_keyed(KEYED({1}), KEYED({1}));
	network.meddle = keep_frames_of_a;
	expect_new_message_to_arrive();
	network.meddle = NULL;
	sim_run(later[_i]);
	if (_i == 3) {
		node_stop(b);
		node_start(b);
		app_open(b, &receiver_conf);
	}

	const uint64_t begun = count(b, "sessions_begun");

	for (unsigned int i = 0; i < kept_count; i++)
		network_inject(meddler_copy(kept[i]), b);
	sim_run(SECOND);
	ck_assert_uint_eq(count(b, "sessions_begun"), begun);
	ck_assert_uint_gt(count(b, _i < 2 ? "drop_replayed" : "drop_no_session"), 0);
	ck_assert_uint_eq(flow->delivered, 1);
	free_kept();
}

static void
hold_back_the_first_sealed_frame(const struct frame *frame, struct fate *fate)
{
	const struct wire_head *head = frame_guarded(frame);

	if (kept_count > 0 || head == NULL || (head->common.version & WIRE_KIND_SEALED) == 0)
		return;
	keep_frames_of_a(frame, fate);
	fate->lost = true;
}

/* The window has not seen it, and the receiver has forgotten that it took the repair. */
START_TEST(a_first_frame_that_is_held_back_is_not_delivered_again)
{
	connect_keyed(KEYED({1}), KEYED({1}));
	network.meddle = hold_back_the_first_sealed_frame;
	app_send(flow, 10, NULL);
	expect_all_to_arrive(flow);
	sim_run(200 * SECOND);
	ck_assert_uint_eq(engine_proto(b->cores[0].engine, ENGINE_NATIVE)->peers, 0);
	network_inject(kept[--kept_count], b);
	sim_run(SECOND);
	ck_assert_uint_eq(count(b, "challenges"), 1);
	ck_assert_uint_eq(count(b, "messages_delivered"), 1);
}

static void
be_a_mirror(const struct frame *frame, struct fate *fate)
{
	if (frame_guarded(frame) == NULL)
		return;
	fate->lost = true;
	network_inject(meddler_reflect(frame), frame->from);
}

START_TEST(a_mirror_is_no_peer)
{
	connect_keyed(KEYED({1}), KEYED({1}));
	network.meddle = be_a_mirror;
	app_send(flow, 10, NULL);
	sim_run(SECOND);
	ck_assert_uint_gt(count(a, "drop_reflected"), 0);
	ck_assert_uint_eq(count(a, "sessions_opened"), 0);
	network.meddle = NULL;
	expect_all_to_arrive(flow);
}

static void
refuse_everything(const struct frame *frame, struct fate *fate __rte_unused)
{
	if (frame_guarded(frame) == NULL)
		return;
	network_inject(meddler_refuse(frame, forged_refusal), frame->from);
	network_inject(frame_icmp_error(frame, 3, 0), frame->from);
}

/* The forger is beside the sender, and the real answer takes 600 ms. */
START_TEST(forged_refusals_fail_nothing)
{
	network.trunks[0].delay = network.trunks[1].delay = 300 * MILLISECOND;
	connect_keyed(KEYED({1}), &(struct node_conf){.rack = 1, .keys = {{1}}});
	forged_refusal = _i;
	network.meddle = refuse_everything;
	for (unsigned int i = 0; i < 10; i++) {
		app_send(flow, 1000, NULL);
		sim_run(SECOND);
	}
	expect_all_to_arrive(flow);
}

enum train_fault {
	TRAIN_WHOLE,
	TRAIN_ALTERED,
	TRAIN_REPLAYED,
	TRAIN_WITH_GAP,
	TRAIN_FAULTS,
};

static enum train_fault train_fault;
static unsigned int faulty_trains;

/* Makes one packet of the kept frames, as a socket does. The fault strikes the third. */
static void
inject_train(void)
{
	const bool strikes = kept_count == TRAIN_FRAMES && faulty_trains < FAULTY_TRAINS;
	const uint32_t headers = (uint8_t *)frame_guarded(kept[0]) - kept[0]->data;
	const uint32_t len = kept[0]->len - headers;
	struct frame *train = frame_create(a, NULL, headers + kept_count * len);
	struct rte_udp_hdr *udp = (struct rte_udp_hdr *)(train->data + headers) - 1;

	memcpy(train->data, kept[0]->data, headers);
	train->len = headers;
	for (unsigned int i = 0; i < kept_count; i++) {
		const enum train_fault fault = strikes && i == 2 ? train_fault : TRAIN_WHOLE;
		uint8_t *bytes = train->data + train->len;

		memcpy(bytes, kept[i - (fault == TRAIN_REPLAYED)]->data + headers, len);
		bytes[len / 2] ^= fault == TRAIN_ALTERED;
		train->len += fault == TRAIN_WITH_GAP ? 0 : len;
	}
	faulty_trains += strikes;
	udp->dgram_len = rte_cpu_to_be_16(sizeof(*udp) + train->len - headers);
	frame_set_ip_len(train);
	frame_seal(train);
	network_inject(train, b);
	free_kept();
}

static void
join_frames_of_a(const struct frame *frame, struct fate *fate)
{
	if (frame->from != a || frame_guarded(frame) == NULL)
		return;
	if (kept_count > 0 && frame->len != kept[0]->len)
		inject_train();
	fate->lost = frame->len == RTE_ETHER_HDR_LEN + RTE_ETHER_MTU;
	if (fate->lost)
		kept[kept_count++] = meddler_copy(frame);
	if (kept_count == TRAIN_FRAMES)
		inject_train();
}

/* The ledger compares every byte. */
START_TEST(each_frame_in_the_middle_of_a_train_is_checked)
{
	connect_keyed(KEYED({1}), &(struct node_conf){.mtu = 9000, .keys = {{1}}});
	expect_new_message_to_arrive();
	train_fault = _i;
	faulty_trains = 0;
	network.meddle = join_frames_of_a;
	send_many(flow, 4, MIB);
	expect_all_to_arrive(flow);
	free_kept();
	ck_assert_uint_eq(faulty_trains, FAULTY_TRAINS);
	ck_assert_uint_eq(count(b, "drop_forged"), _i == TRAIN_ALTERED ? FAULTY_TRAINS : 0);
	ck_assert_uint_eq(count(b, "drop_replayed"), _i == TRAIN_REPLAYED ? FAULTY_TRAINS : 0);
	ck_assert_uint_eq(count(b, "drop_malformed"), 0);
}

/* As Linux does for a closed port: six errors at once, and then one a second. */
static void
refuse_sparingly(const struct frame *frame, struct fate *fate)
{
	fate->lost = frame_ports(frame) != 0;
	if (!fate->lost || next_error_at > sim_now + 5 * SECOND)
		return;
	next_error_at = RTE_MAX(next_error_at, sim_now) + SECOND;
	network_inject(frame_icmp_error(frame, 3, 0), frame->from);
}

/* To a new peer, and to one that has been answering. */
START_TEST(a_host_that_limits_its_errors_is_believed)
{
	connect_keyed(KEYED({1}), KEYED({1}));

	struct app *hasty =
		app_open(a, &(struct app_conf){.port = 1, .timeout = 1500 * MILLISECOND});

	flow = ledger_flow(hasty, b, PORT);
	if (_i == 1)
		expect_new_message_to_arrive();
	app_close(receiver);
	sim_run(SECOND);
	next_error_at = 0;
	network.meddle = refuse_sparingly;

	const struct message *message = app_send(flow, 100, NULL);

	sim_run(2 * SECOND);
	ck_assert_int_eq(message->status, -ECONNREFUSED);
	ck_assert_uint_lt(message->ended_at - message->sent_at,
			  (_i == 0 ? 900 : 1300) * MILLISECOND);
}

static void
stream_for(uint64_t duration)
{
	for (uint64_t end = sim_now + duration; sim_now < end; sim_run(duration / 100)) {
		app_send(flow, 20000, NULL);
		app_send(ledger_flow(receiver, a, PORT), 100, NULL);
	}
	expect_all_to_arrive(flow);
}

/* By bytes, and by time. Both ends may call at once. */
START_TEST(a_session_is_replaced_with_no_frame_lost)
{
	const struct node_conf *both = _i == 0 ? KEYED({1}, .renew_blocks = 12500)
					       : KEYED({1}, .renew_after = 10 * SECOND);

	connect_keyed(both, both);
	stream_for(100 * SECOND);
	ck_assert_uint_ge(count(a, "sessions_opened"), 8);
	ck_assert_uint_le(count(a, "sessions_opened"), 2 * 11);
	ck_assert_uint_eq(count(a, "repairs") + count(b, "repairs"), 0);
	sim_run(5 * SECOND);
	ck_assert_uint_le(count(b, "sessions_begun") - count(b, "sessions_ended"), 2);
	sim_run(1300 * SECOND);
	ck_assert_uint_eq(count(a, "sessions_begun"), count(a, "sessions_ended"));
	ck_assert_uint_eq(count(b, "sessions_begun"), count(b, "sessions_ended"));
}

/* The message that has it replaced goes in the old session, and the next one comes much later. */
START_TEST(a_session_that_is_seldom_used_is_replaced_with_no_frame_lost)
{
	connect_keyed(KEYED({1}), KEYED({1}));
	for (unsigned int i = 0; i < 30; i++) {
		app_send(flow, 100, NULL);
		sim_run(45 * SECOND);
	}
	expect_all_to_arrive(flow);
	ck_assert_uint_eq(count(b, "drop_no_session"), 0);
	ck_assert_uint_eq(count(b, "sessions_opened"), 3);
}

static void
lose_greetings(const struct frame *frame, struct fate *fate)
{
	const struct wire_head *head = frame_guarded(frame);

	fate->lost = head != NULL && head->common.version == (WIRE_KIND_GREETING | 2);
	if (!fate->lost)
		measure(frame, fate);
}

/* By its blocks, and by its age. */
START_TEST(a_session_that_cannot_be_replaced_stops_at_its_limit)
{
	const uint64_t left = 100000;

	connect_keyed(KEYED({1}), KEYED({1}));
	expect_new_message_to_arrive();
	if (_i == 0)
		keys_wear_out(engine_proto(a->cores[0].engine, ENGINE_NATIVE), left / 16);
	else
		sim_run(1201 * SECOND);
	network.meddle = lose_greetings;
	app_send(flow, MIB, NULL);
	sim_run(SECOND);
	ck_assert_uint_le(bytes_from[0], _i == 0 ? left + left / 16 : 0);
	network.meddle = NULL;
	expect_all_to_arrive(flow);
}

START_TEST(keys_rotate_with_no_frame_lost_and_a_removed_one_stops_at_once)
{
	static const uint8_t steps[][2] = {{1, 2}, {2, 1}, {2}};

	connect_keyed(KEYED({1}), KEYED({1}));
	for (unsigned int i = 0; i < 2 * RTE_DIM(steps); i++) {
		node_change_keys(nodes[i % 2], steps[i / 2]);
		stream_for(100 * MILLISECOND);
	}
	ck_assert_uint_eq(count(a, "repairs") + count(b, "repairs"), 0);
	node_change_keys(b, (uint8_t[]){3, 0});

	const struct message *message = app_send(flow, 100, NULL);

	settle();
	ck_assert_int_eq(message->status, -EKEYREJECTED);
	ck_assert_uint_lt(message->ended_at - message->sent_at, sender->conf.timeout);
	ck_assert(message->delivered_at == NEVER);
}

START_TEST(a_peer_that_has_restarted_is_called_again_at_once)
{
	connect_keyed(KEYED({1}), KEYED({1}));
	expect_new_message_to_arrive();
	node_stop(b);
	node_start(b);
	app_open(b, &receiver_conf);
	sim_run(SECOND);

	const struct message *message = app_send(flow, 100, NULL);

	settle();
	ck_assert_int_eq(message->status, 0);
	ck_assert_uint_lt(message->ended_at - message->sent_at, 20 * MILLISECOND);
}

static void
send_to_ports(uint16_t ports)
{
	for (uint16_t port = 1; port <= ports; port++)
		app_open(b, &(struct app_conf){.port = port});
	sim_run(3 * SECOND);
	for (uint16_t port = 1; port <= ports; port++)
		app_send(ledger_flow(sender, b, port), 3000, NULL);
	sim_run(100 * MILLISECOND);
	ck_assert_uint_eq(count(b, "messages_delivered"), ports);
}

/* The old sessions are fresh, and name the wrong engines. */
START_TEST(a_peer_may_restart_with_another_number_of_engines)
{
	connect_keyed(KEYED({1}), &(struct node_conf){.engines = 2, .keys = {{1}}});
	send_to_ports(6);
	node_stop(b);
	b->conf.engines = _i == 0 ? 1 : 3;
	node_start(b);
	send_to_ports(6);
	ck_assert_uint_eq(count(b, "sessions_opened"), b->conf.engines);
}

/* From a node with no key, and from one of release 0.1.0. */
START_TEST(a_cluster_is_moved_over)
{
	connect_keyed(KEYED({1}, .allow_plain = true), &(struct node_conf){.only_version_1 = _i});
	stream_for(30 * SECOND);
	ck_assert_uint_eq(keys_frames_sealed(), 0);
	node_stop(b);
	b->conf.only_version_1 = false;
	b->conf.keys = a->conf.keys;
	node_start(b);
	receiver = app_open(b, &receiver_conf);
	sim_run(3 * SECOND);
	stream_for(15 * SECOND);

	const uint64_t plain = count(a, "plain_packets") + count(b, "plain_packets");

	stream_for(SECOND);
	ck_assert_uint_gt(keys_frames_sealed(), 1000);
	ck_assert_uint_eq(count(a, "plain_packets") + count(b, "plain_packets"), plain);
}

static void
keep_a_plain_frame_of_a(const struct frame *frame, struct fate *fate __rte_unused)
{
	struct wire_frame plain;

	if (frame->from == a && kept_count == 0 && frame_native(frame, &plain) && plain.len > 0)
		kept[kept_count++] = meddler_copy(frame);
}

/* A takeover can end the time of plain frames, and keep a stream whose id they have shown. */
START_TEST(an_error_about_a_plain_frame_fails_nothing_once_none_are_allowed)
{
	connect_keyed(KEYED({1}, .allow_plain = true), NULL);
	expect_new_message_to_arrive();
	network.meddle = keep_a_plain_frame_of_a;
	expect_new_message_to_arrive();
	a->keys.seal->allow_plain = false;
	app_send(flow, 100, NULL);
	sim_run(10 * MICROSECOND);
	network_inject(frame_icmp_error(kept[0], 3, 0), a);
	sim_run(100 * MICROSECOND);
	a->keys.seal->allow_plain = true;
	expect_all_to_arrive(flow);
	free_kept();
}

START_TEST(a_full_table_gives_up_idle_sessions)
{
	connect_keyed(KEYED({1}), KEYED({1}, .sessions = 2));
	for (unsigned int i = 0; i < 3; i++)
		app_send(ledger_flow(app_open(node_add(KEYED({1})), &conf), b, PORT), 100, NULL);
	for (const struct flow *each = ledger_flows(); each != NULL; each = LIST_NEXT(each, link))
		expect_all_to_arrive(each);
	ck_assert_uint_gt(count(b, "drop_sessions_full"), 0);
	ck_assert_uint_eq(count(b, "sessions_opened"), 3);
}

UNIT_TESTS("keys")
{
	tcase_add_checked_fixture(tcase, begin_world, end_world);
	tcase_add_test(tcase, every_pair_of_engines_has_one_session);
	tcase_add_loop_test(tcase, a_peer_that_shares_no_key_is_rejected_within_the_timeout, 0, 7);
	tcase_add_test(tcase, a_stranger_leaves_no_state_and_gets_no_more_than_it_sent);
	tcase_add_loop_test(tcase, a_packet_of_many_frames_draws_one_answer, 0, 3);
	tcase_add_loop_test(tcase, a_recorded_handshake_opens_nothing, 0, 4);
	tcase_add_test(tcase, a_first_frame_that_is_held_back_is_not_delivered_again);
	tcase_add_test(tcase, a_mirror_is_no_peer);
	tcase_add_loop_test(tcase, forged_refusals_fail_nothing, WIRE_WRONG_KEY,
			    WIRE_NO_SESSION + 1);
	tcase_add_loop_test(tcase, each_frame_in_the_middle_of_a_train_is_checked, 0, TRAIN_FAULTS);
	tcase_add_loop_test(tcase, a_host_that_limits_its_errors_is_believed, 0, 2);
	tcase_add_loop_test(tcase, a_session_is_replaced_with_no_frame_lost, 0, 2);
	tcase_add_test(tcase, a_session_that_is_seldom_used_is_replaced_with_no_frame_lost);
	tcase_add_loop_test(tcase, a_session_that_cannot_be_replaced_stops_at_its_limit, 0, 2);
	tcase_add_test(tcase, keys_rotate_with_no_frame_lost_and_a_removed_one_stops_at_once);
	tcase_add_test(tcase, a_peer_that_has_restarted_is_called_again_at_once);
	tcase_add_loop_test(tcase, a_peer_may_restart_with_another_number_of_engines, 0, 2);
	tcase_add_loop_test(tcase, a_cluster_is_moved_over, 0, 2);
	tcase_add_test(tcase, an_error_about_a_plain_frame_fails_nothing_once_none_are_allowed);
	tcase_add_test(tcase, a_full_table_gives_up_idle_sessions);
}
