/* SPDX-License-Identifier: BSD-3-Clause */
/* Records that name a buffer. */
#include <sys/mman.h>
#include <unistd.h>

#include "engine/endpoint.h"
#include "script.h"

#define BUFFER_LEN 3000

static uint8_t *buffer;
static struct rte_umsg_token token;

static void
post_token(void)
{
	ck_assert_int_eq(rte_umsg_alloc(app.ep, BUFFER_LEN + 1, (void **)&buffer, 0), 0);
	ck_assert_int_eq(rte_umsg_token_post(app.ep, buffer, BUFFER_LEN, 0, &token), 0);
	app_kick();
}

static void
expect_untouched_from(uint32_t offset)
{
	static const uint8_t zeros[BUFFER_LEN + 1];

	ck_assert_mem_eq(buffer + offset, zeros, sizeof(zeros) - offset);
}

START_TEST(a_token_goes_in_a_longer_header)
{
	app_post(100, (struct rte_umsg_op){.token = {0x0102030405060708}, .placed = 70});
	app_kick();
	SENT("0+116 OB");
	ck_assert_mem_eq(heard, "\200\0\0\36\0\0\0\106\1\2\3\4\5\6\7\10", 16);
	ck_assert_mem_eq(heard + 16, noise(), 100);
	IN("A", .delivered = 115);
	TOLD("");
	IN("A", .delivered = 116);
	TOLD("sent");
}

START_TEST(the_last_bytes_go_to_the_buffer_in_any_order)
{
	post_token();
	put_with_token(10, BUFFER_LEN, token.key);
	IN("DO", 2000, peer.end - 2000);
	IN("DOB", 0, 1000);
	TOLD("");
	IN("DO", 1000, 1000);
	TOLD("got 10+3000");
	ck_assert_mem_eq(buffer, noise() + 10, BUFFER_LEN);
	expect_untouched_from(BUFFER_LEN);
}

START_TEST(a_token_works_once)
{
	post_token();
	put_with_token(0, 100, token.key);
	put_with_token(0, 200, token.key);
	IN("DOB", 0, peer.end);
	SENT("ack 332");
	TOLD("got 0+100, got 0 ENOKEY");
	expect_untouched_from(100);
}

START_TEST(a_token_that_is_wrong_or_too_small_changes_nothing)
{
	post_token();
	put_with_token(10, BUFFER_LEN + _i, _i == 0 ? token.key ^ UINT64_C(1) << 40 : token.key);
	stream_in("DO", 0, peer.end);
	TOLD("got 10 ENOKEY");
	expect_untouched_from(0);

	uint64_t start = peer.end;

	put_with_token(10, 5, token.key);
	stream_in("D", start, peer.end);
	TOLD("got 10+5");
}

START_TEST(a_token_that_is_cancelled_partway_takes_no_more)
{
	post_token();
	put_with_token(10, BUFFER_LEN, token.key);
	IN("DOB", 0, 1026);
	ck_assert_int_eq(rte_umsg_token_cancel(app.ep, &token), 0);
	app_kick();
	TOLD("token ECANCELED");
	stream_in("D", 1026, peer.end);
	TOLD("got 10 ENOKEY");
	expect_untouched_from(1000);
}

START_TEST(a_sender_that_gives_up_partway_ends_the_token)
{
	post_token();
	put_with_token(10, BUFFER_LEN, token.key);
	IN("DOB", 0, 1026);
	IN("N", .reason = WIRE_ABORT);
	TOLD("token ECONNRESET");
}

START_TEST(placed_bytes_count_towards_the_limit)
{
	app_open((struct rte_umsg_conf){.max_message = 1000});
	post_token();
	put_with_token(10, 991, token.key);
	IN("DOB", 0, peer.end);
	SENT("too-long 0");
	TOLD("");
	expect_untouched_from(0);
}

START_TEST(a_message_waits_for_a_token_that_is_behind_many_commands)
{
	accept_stream();
	ck_assert_int_eq(rte_umsg_alloc(app.ep, 1, (void **)&buffer, 0), 0);
	for (int round = 0; round < 2; round++) {
		const uint64_t start = peer.end;

		for (int i = 0; i < 400; i++)
			ck_assert_int_eq(rte_umsg_token_post(app.ep, buffer, 1, 0, &token), 0);
		put_with_token(10, 1, token.key);
		stream_in("D", start, peer.end);
		app_kick();
		pass(MILLISECOND);
		TOLD("got 10+1");
		pass(TIMEOUT);
	}
}

/* The script has the only flow, so a send to another peer holds up the commands behind it. */
static void
hold_up_commands(void)
{
	struct rte_umsg_addr other;

	restart((struct node_conf){.limits = {.peers = 8, .active = 1}});
	put(0);
	IN("DOB", 0, 4);
	SENT("challenge 0");
	IN("DOB", 0, 4, .cookie = seen.notice_cookie);
	TOLD("got 0");
	ck_assert_int_eq(rte_umsg_addr_parse("10.0.0.2:1", &other), 0);
	app_post(10, (struct rte_umsg_op){.to = &other});
	app_kick();
	sent();
}

START_TEST(a_token_is_not_awaited_for_ever_by_the_flow_that_its_command_waits_for)
{
	hold_up_commands();
	post_token();
	put_with_token(10, 100, token.key);
	for (uint64_t waited = 0; waited < TIMEOUT; waited += TIMEOUT / 4) {
		IN("DB", 4, peer.end - 4);
		TOLD("");
		pass(TIMEOUT / 4);
	}
	pass(MILLISECOND);
	IN("DB", 4, peer.end - 4);
	TOLD("got 10 ENOKEY");
	expect_untouched_from(0);
	sent();
	await_frame(2 * TIMEOUT);
	app_kick();
	ck_assert_ptr_nonnull(strstr(sent(), "to 1: 0+14 OB"));
}

START_TEST(wrong_tokens_do_not_have_the_unread_commands_searched_again)
{
	const size_t page_size = getpagesize();

	hold_up_commands();
	ck_assert_int_eq(rte_umsg_alloc(app.ep, 1, (void **)&buffer, 0), 0);
	while (rte_umsg_token_post(app.ep, buffer, 1, 0, &token) == 0)
		;

	const struct channel *channel = &app.endpoint->channel;
	void *page = RTE_PTR_ALIGN_FLOOR(channel_command(channel, channel->depth / 2), page_size);

	for (int again = 0; again < 2; again++) {
		const uint64_t start = peer.end;

		put_with_token(10, 1, token.key ^ UINT64_C(1) << 40);
		ck_assert_int_eq(mprotect(page, page_size, again ? PROT_NONE : PROT_READ), 0);
		stream_in("D", start, peer.end);
		ck_assert_int_eq(mprotect(page, page_size, PROT_READ | PROT_WRITE), 0);
		TOLD("got 10 ENOKEY");
	}
}

UNIT_TESTS("tokens")
{
	use_script(tcase);
	tcase_add_test(tcase, a_token_goes_in_a_longer_header);
	tcase_add_test(tcase, the_last_bytes_go_to_the_buffer_in_any_order);
	tcase_add_test(tcase, a_token_works_once);
	tcase_add_loop_test(tcase, a_token_that_is_wrong_or_too_small_changes_nothing, 0, 2);
	tcase_add_test(tcase, a_token_that_is_cancelled_partway_takes_no_more);
	tcase_add_test(tcase, a_sender_that_gives_up_partway_ends_the_token);
	tcase_add_test(tcase, placed_bytes_count_towards_the_limit);
	tcase_add_test(tcase, a_message_waits_for_a_token_that_is_behind_many_commands);
	tcase_add_test(tcase,
		       a_token_is_not_awaited_for_ever_by_the_flow_that_its_command_waits_for);
	tcase_add_test(tcase, wrong_tokens_do_not_have_the_unread_commands_searched_again);
}
