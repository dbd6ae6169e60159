/* SPDX-License-Identifier: BSD-3-Clause */
/* Peer events and the keepalive: on the node that watches, and on the one that is watched. */
#include "script.h"

#define FROM 62000
#define MARK 0x1111
#define KEEPALIVE SECOND

static void
start_node(struct rte_umsg_conf conf)
{
	restart((struct node_conf){0});
	show_paths();
	app_open(conf);
	pass(3 * SECOND);
	put(0);
}

static void
start_watching(uint32_t keepalive_ms)
{
	start_node((struct rte_umsg_conf){
		.flags = RTE_UMSG_F_PEER_EVENTS, .keepalive_ms = keepalive_ms, .queue_depth = 64});
}

static void
answer(enum wire_reason reason, uint64_t mark)
{
	IN("N", .reason = reason, .stream = seen.notice_stream, .cookie = mark, .from = FROM);
}

/* The first question may be lost to ARP. */
static void
await_question(void)
{
	while (strstr(sent(), "ask") == NULL)
		ck_assert_uint_lt(await_frame(TIMEOUT), TIMEOUT);
}

static void
meet(void)
{
	IN("DOB", 0, 4, .from = FROM);
	await_question();
	answer(WIRE_HERE, MARK);
	TOLD("opened, got 0");
}

static void
replace_stream(uint64_t stream, uint16_t from)
{
	play(PEER_PORT, stream);
	put(0);
	IN("DOB", 0, 4, .from = from);
	ck_assert_ptr_nonnull(strstr(sent(), "challenge"));
	IN("DOB", 0, 4, .cookie = seen.notice_cookie, .from = from);
}

static uint32_t
pairs(void)
{
	return engine_proto(engine, ENGINE_NATIVE)->peers;
}

START_TEST(a_quiet_peer_is_kept_until_its_node_says_that_it_has_gone)
{
	start_watching(0);
	meet();
	pass(200 * SECOND);
	SENT("");
	/* Anyone can say this, and answer a question unseen. */
	IN("N", .reason = WIRE_LEAVING, .from = FROM);
	await_question();
	IN("N", .reason = WIRE_REFUSED, .stream = seen.notice_stream ^ 2, .from = FROM);
	TOLD("");
	answer(WIRE_REFUSED, 0);
	TOLD("closed");
	answer(WIRE_REFUSED, 0);
	pass(80 * SECOND);
	TOLD("");
	ck_assert_uint_eq(pairs(), 0);
}

START_TEST(a_silent_peer_is_given_up_and_loses_nothing_if_it_returns)
{
	start_watching(KEEPALIVE / MILLISECOND);
	meet();
	for (unsigned int i = 0; i < 10; i++) {
		ck_assert_uint_eq(await_frame(TIMEOUT), KEEPALIVE);
		SENT("[62000] ask 0");
		answer(WIRE_HERE, MARK);
	}
	pass(KEEPALIVE + TIMEOUT - 100 * MILLISECOND);
	TOLD("");
	ck_assert_ptr_nonnull(strstr(sent(), "[new] ask"));
	pass(100 * MILLISECOND);
	TOLD("reset ETIMEDOUT");

	const uint64_t old_question = seen.notice_stream;

	IN("DU", 4, .from = FROM);
	SENT("[62000] reset 4");
	replace_stream(1ull << 40 | MARK, FROM);
	IN("N", .reason = WIRE_REFUSED, .stream = old_question, .from = FROM);
	TOLD("opened, got 0");
}

START_TEST(only_a_new_holders_stream_is_a_restart)
{
	start_watching(0);
	meet();
	replace_stream(1ull << 40 | MARK, FROM);
	TOLD("got 0");
	sent();
	replace_stream(MARK + 1, FROM);
	TOLD("reset ECONNRESET, opened, got 0");
}

START_TEST(a_question_finds_a_new_holder_that_says_nothing)
{
	start_watching(KEEPALIVE / MILLISECOND);
	meet();
	await_question();
	answer(WIRE_HERE, MARK + 1);
	TOLD("reset ECONNRESET");
}

START_TEST(events_wait_for_room_and_no_message_passes_them)
{
	start_watching(0);
	meet();
	for (unsigned int i = 1; i <= 64; i++) {
		put(0);
		IN("DB", 4 * i, 4, .from = FROM);
	}
	sent();
	replace_stream(MARK + 1, FROM);
	ck_assert_ptr_nonnull(strstr(sent(), "ack 0 shut"));
	answer(WIRE_HERE, MARK + 1);
	ck_assert_ptr_null(strstr(told(), "reset"));
	IN("DB", 0, 4, .from = FROM);
	pass(10 * MILLISECOND);
	IN("DB", 0, 4, .from = FROM);
	TOLD("reset ECONNRESET, opened, got 0");
}

START_TEST(a_peer_that_only_confirms_opens_and_goes_with_its_messages)
{
	start_watching(0);
	app_send(0);
	sent();
	TOLD("");
	IN("A", .delivered = 4, .from = NATIVE_UDP_PORT, .to = seen.own_port);
	TOLD("sent, opened");
	await_question();
	answer(WIRE_HERE, MARK);
	play(PEER_PORT, MARK + 1);
	IN("DOB", 0, 4, .from = FROM);
	SENT("[62000] challenge 0");
	app_send(0);
	pass(TIMEOUT + SECOND);
	TOLD("ETIMEDOUT, reset ETIMEDOUT");
}

START_TEST(a_peer_of_version_1_is_probed)
{
	static const char *const events[] = {"", "reset ECONNRESET", "closed"};

	start_watching(KEEPALIVE / MILLISECOND);
	IN("DOB", 0, 4);
	TOLD("opened, got 0");
	pass(30 * MILLISECOND);
	sent();
	IN("N", .reason = WIRE_RESET);
	ck_assert_uint_eq(await_frame(TIMEOUT), KEEPALIVE);
	SENT("0+0 X");
	IN("N", .reason = _i == 2 ? WIRE_REFUSED : WIRE_RESET,
	   .holder_age = _i == 0 ? KEEPALIVE : KEEPALIVE / 2);
	TOLD(events[_i]);
}

START_TEST(a_holder_takes_leave_of_those_who_asked_and_of_nobody_else)
{
	const bool asked = _i;

	start_node((struct rte_umsg_conf){0});
	IN("DOB", 0, 4, .from = FROM);
	SENT("[62000] ack 4");
	app_send(0);
	sent();
	IN("A", .delivered = 4, .from = FROM);
	if (asked) {
		IN("N", .reason = WIRE_ASK, .stream = 77, .from = FROM);
		SENT("[62000] here 0");
		ck_assert_uint_eq(seen.notice_stream, 77);
		ck_assert_uint_eq(seen.notice_cookie, seen.stream & WIRE_MARK_MASK);
	}
	pass(asked ? 200 * SECOND : SECOND);
	TOLD("sent, got 0");
	app_close();
	pass(SECOND);
	ck_assert(asked == (strstr(sent(), "leaving 0, [62000] leaving 0") != NULL));
	ck_assert_uint_le(seen.frames, 4 * asked);
	IN("N", .reason = WIRE_ASK, .stream = 77, .from = FROM);
	SENT("[62000] refused 0");
	app_open((struct rte_umsg_conf){0});
	IN("N", .reason = WIRE_ASK, .stream = 77, .from = FROM);
	SENT("[62000] here 0");
	ck_assert_uint_ne(seen.notice_cookie, seen.stream & WIRE_MARK_MASK);
	pass(80 * SECOND);
	ck_assert_uint_eq(pairs(), 0);
}

START_TEST(a_holder_that_has_closed_is_there_until_its_last_message_ends)
{
	start_node((struct rte_umsg_conf){0});
	IN("DOB", 0, 4, .from = FROM);
	app_send(0);
	engine_detach(engine, app.endpoint);
	pass(0);
	sent();
	IN("N", .reason = WIRE_ASK, .stream = 77, .from = FROM);
	SENT("[62000] here 0");
	IN("A", .delivered = 4, .from = FROM);
	SENT("[62000] leaving 0");
}

UNIT_TESTS("watch")
{
	use_script(tcase);
	tcase_add_test(tcase, a_quiet_peer_is_kept_until_its_node_says_that_it_has_gone);
	tcase_add_test(tcase, a_silent_peer_is_given_up_and_loses_nothing_if_it_returns);
	tcase_add_test(tcase, only_a_new_holders_stream_is_a_restart);
	tcase_add_test(tcase, a_question_finds_a_new_holder_that_says_nothing);
	tcase_add_test(tcase, events_wait_for_room_and_no_message_passes_them);
	tcase_add_test(tcase, a_peer_that_only_confirms_opens_and_goes_with_its_messages);
	tcase_add_loop_test(tcase, a_peer_of_version_1_is_probed, 0, 3);
	tcase_add_loop_test(tcase, a_holder_takes_leave_of_those_who_asked_and_of_nobody_else, 0,
			    2);
	tcase_add_test(tcase, a_holder_that_has_closed_is_there_until_its_last_message_ends);
}
