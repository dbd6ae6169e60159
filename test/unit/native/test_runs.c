/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs: how they are cut into frames and confirmed, and what nonsense in one can do. */
#include "script.h"
#include "umsg/runs.h"

#define BURST_MAX 128

static struct rte_umsg_addr
peer_addr(void)
{
	struct rte_umsg_addr to;

	ck_assert_int_eq(rte_umsg_addr_parse("10.0.0.2:" RTE_STR(PEER_PORT), &to), 0);
	return to;
}

/* Posts one burst, whose cookies count from 0. Returns its records. */
static uint8_t *
post_run(unsigned int count, uint32_t len, uint32_t flags)
{
	const struct rte_umsg_addr to = peer_addr();
	const struct iovec piece = {(void *)noise(), len};
	struct rte_umsg_op ops[BURST_MAX];

	for (unsigned int i = 0; i < count; i++)
		ops[i] = (struct rte_umsg_op){
			.to = &to, .iov = &piece, .iovcnt = 1, .flags = flags, .cookie = i};
	ck_assert_int_eq(rte_umsg_post(app.ep, ops, count), count);
	ck_assert_ptr_nonnull(app.ep->listed);
	return app.ep->listed->bytes;
}

START_TEST(a_burst_is_one_command_and_its_messages_are_confirmed_as_they_arrive)
{
	open_stream();
	post_run(4, 10, 0);
	app_kick();
	ck_assert_uint_eq(app.ep->commands_written, 2);
	SENT("4+56 B");
	ck_assert_mem_eq(heard + 4 + 3 * 14 + 4, noise(), 10);
	IN("A", .delivered = 4 + 14 + 9);
	TOLD("sent");
	IN("A", .delivered = 4 + 3 * 14);
	TOLD("sent, sent");
	IN("A", .delivered = 60);
	TOLD("sent");
	COUNTED("messages_sent", 5);
	COUNTED("bytes_sent", 40);
}

START_TEST(a_stream_of_sends_takes_no_more_slots_and_none_waits_for_the_next)
{
	const struct rte_umsg_addr to = peer_addr();
	char expected[32];

	open_stream();
	for (unsigned int i = 0; i < 7; i++) {
		ck_assert_int_eq(rte_umsg_send(app.ep, &to, noise(), 32, 0), 0);
		pass(ROUND_TRIP / 10);
		app_kick();
		snprintf(expected, sizeof(expected), "%u+36 B", 4 + 36 * i);
		SENT(expected);
	}
	ck_assert_uint_eq(app.ep->commands_written, 1 + 2 + 1);
	IN("A", .delivered = 4 + 7 * 36);
	ck_assert_int_eq(rte_umsg_flush(app.ep, 0), 0);
}

/* The library may append while the confirmation of all before is on its way to it. */
START_TEST(a_run_that_was_confirmed_can_still_grow)
{
	open_stream();
	post_run(3, 10, RTE_UMSG_OP_QUIET);
	app_kick();
	IN("A", .delivered = 46);
	sent();

	const uint32_t completion = app.channel.completions[1];

	app.channel.completions[1] = 0;
	post_run(1, 10, 0);
	app.channel.completions[1] = completion;
	app_kick();
	ck_assert_uint_eq(app.ep->commands_written, 2);
	SENT("46+14 B");
	IN("A", .delivered = 60);
	TOLD("sent");
}

START_TEST(frames_split_no_header_and_no_short_message)
{
	static const struct {
		unsigned int count, len, first;
		const char *frames, *repair;
	} cases[] = {
		{50, 31, 1435, "4+1435 BM, 1439+315 B", "4+1435 BU"},
		{4, 715, 1438, "4+1438 BM, 1442+1438 B", "4+1438 BU"},
		{3, 900, 1440, "4+1440 BM, 1444+1272", "4+1440 BU"},
	};

	open_stream();
	post_run(cases[_i].count, cases[_i].len, RTE_UMSG_OP_QUIET);
	app_kick();
	SENT(cases[_i].frames);
	pass(ROUND_TRIP);
	IN("A", .delivered = 4, .ranges = {{4 + cases[_i].first, seen.end}});
	pass(ROUND_TRIP / 2);
	SENT(cases[_i].repair);
}

START_TEST(a_message_that_is_too_long_fails_alone)
{
	struct rte_umsg_event events[4];

	open_stream();
	post_run(4, 10, RTE_UMSG_OP_QUIET);
	app_kick();
	sent();
	IN("N", .reason = WIRE_TOO_LONG, .delivered = 4 + 14);
	ck_assert_int_eq(rte_umsg_poll(app.ep, events, RTE_DIM(events), 0), 1);
	ck_assert_int_eq(events[0].status, -EMSGSIZE);
	ck_assert_uint_eq(events[0].cookie, 1);
	ck_assert_uint_eq(events[0].msg.from.port, PEER_PORT);
	SENT("0+28 OB");
	IN("N", .reason = WIRE_REFUSED, .delivered = 14);
	ck_assert_int_eq(rte_umsg_poll(app.ep, events, RTE_DIM(events), 0), 1);
	ck_assert_int_eq(events[0].status, -ECONNREFUSED);
	ck_assert_uint_eq(events[0].cookie, 3);
}

START_TEST(nonsense_fails_its_stream_and_the_endpoint_carries_on)
{
	open_stream();
	run_put_header(post_run(3, 10, 0) + 14, _i == 0 ? 1000 : WIRE_RECORD_TOKEN);
	app_kick();
	SENT("4+42 B, abort 0");
	TOLD("EBADMSG, EBADMSG, EBADMSG");
	app_send(10);
	SENT("0+14 OB");
}

/* Nonsense that is written later can reach the peer in a repair, and leave a record open there. */
START_TEST(the_next_holder_of_a_port_has_a_stream_of_its_own)
{
	open_stream();

	const uint64_t stream = seen.stream;

	app_open((struct rte_umsg_conf){0});
	app_send(10);
	SENT("0+14 OB");
	ck_assert_uint_ne(seen.stream, stream);
}

START_TEST(a_frame_of_messages_is_one_slot_and_each_counts_towards_the_queue)
{
	struct rte_umsg_msg msg;

	app_open((struct rte_umsg_conf){.queue_depth = 64});
	for (unsigned int i = 0; i < 70; i++)
		put(i % 10 == 0 ? 49 + i : i % 7);
	IN("DOB", 0, peer.end);
	COUNTED("messages_delivered", 64);
	for (unsigned int i = 0; i < 70; i++) {
		ck_assert_int_eq(rte_umsg_recv(app.ep, &msg, 0), 0);
		ck_assert_uint_eq(msg.len, i % 10 == 0 ? 49 + i : i % 7);
		ck_assert(memcmp(msg.data, noise(), msg.len) == 0 && (uintptr_t)msg.data % 16 == 0);
		rte_umsg_release(app.ep, &msg);
		ck_assert(i >= 64 || app.ep->slots_read == 1);
		pass(MILLISECOND / 10);
	}
	ck_assert_int_eq(rte_umsg_recv(app.ep, &msg, 0), -EAGAIN);
}

UNIT_TESTS("runs")
{
	use_script(tcase);
	tcase_add_test(tcase, a_burst_is_one_command_and_its_messages_are_confirmed_as_they_arrive);
	tcase_add_test(tcase, a_stream_of_sends_takes_no_more_slots_and_none_waits_for_the_next);
	tcase_add_test(tcase, a_run_that_was_confirmed_can_still_grow);
	tcase_add_loop_test(tcase, frames_split_no_header_and_no_short_message, 0, 3);
	tcase_add_test(tcase, a_message_that_is_too_long_fails_alone);
	tcase_add_loop_test(tcase, nonsense_fails_its_stream_and_the_endpoint_carries_on, 0, 2);
	tcase_add_test(tcase, the_next_holder_of_a_port_has_a_stream_of_its_own);
	tcase_add_test(tcase, a_frame_of_messages_is_one_slot_and_each_counts_towards_the_queue);
}
