/* SPDX-License-Identifier: BSD-3-Clause */
/* Messages between two endpoints of one engine, which need no frames. */
#include <stdlib.h>

#include "fixture.h"

#define LONGEST (256u << 10)
#define DEPTH 64

static uint64_t
counter(const char *quoted_name)
{
	char *json;

	ck_assert_int_eq(rte_umsg_stat(NULL, &json), 0);

	const char *found = strstr(strstr(json, "\"native\":"), quoted_name);
	uint64_t value = strtoull(strchr(found, ':') + 1, NULL, 10);

	free(json);
	return value;
}

static void
send_one(struct rte_umsg_op op, size_t len)
{
	op.flags = RTE_UMSG_OP_QUIET;
	ck_assert_int_eq(post_to_bob(op, noise, len), 1);
	ck_assert_int_eq(rte_umsg_flush(alice.ep, PATIENCE_MS), 0);
}

/* The first message goes by frames, as does one after a rest. So the tests allow for a few. */
static void
open_stream(void)
{
	send_one((struct rte_umsg_op){0}, 1);
	expect_message(&bob, noise, 1);
}

START_TEST(messages_of_every_size_take_no_frames)
{
	static const size_t sizes[] = {0, 48, 49, 5000, LONGEST};
	const uint64_t shortcuts = counter("\"shortcuts\""), frames = counter("\"frames_sent\"");

	for (int i = 0; i < 100; i++) {
		send_one((struct rte_umsg_op){0}, sizes[_i]);
		expect_message(&bob, noise, sizes[_i]);
	}
	ck_assert_uint_gt(counter("\"shortcuts\"") - shortcuts, 80);
	ck_assert_uint_lt(counter("\"frames_sent\"") - frames, 50 + sizes[_i] / 50);
}
END_TEST

START_TEST(a_payload_is_placed_and_a_stale_token_is_not)
{
	const uint64_t shortcuts = counter("\"shortcuts\"");
	struct rte_umsg_token token;
	uint8_t *buffer;

	ck_assert_int_eq(rte_umsg_mem_register(bob.ep, 10000, (void **)&buffer), 0);
	for (size_t control = 0; control < 20; control++) {
		ck_assert_int_eq(rte_umsg_token_post(bob.ep, buffer, 10000, 1, &token), 0);
		/* As if this carried the token, so that the engine has seen it. */
		ck_assert_int_eq(rte_umsg_send(bob.ep, &alice.addr, noise, 1, 0), 0);
		expect_message(&alice, noise, 1);
		for (int stale = 0; stale < 2; stale++) {
			memset(buffer, 0, 10000);
			send_one((struct rte_umsg_op){.token = token, .placed = 9000},
				 control + 9000);

			struct rte_umsg_event event = expect_event(&bob, RTE_UMSG_EV_MESSAGE);

			ck_assert_int_eq(event.status, stale ? -ENOKEY : 0);
			ck_assert(event.msg.len == control &&
				  memcmp(event.msg.data, noise, control) == 0);
			ck_assert((memcmp(buffer, noise + control, 9000) == 0) == !stale);
			ck_assert_uint_eq(buffer[9000], 0);
			rte_umsg_release(bob.ep, &event.msg);
		}
	}
	ck_assert_uint_gt(counter("\"shortcuts\"") - shortcuts, 10);
}
END_TEST

/* Runs are cut where the inbox fills, and what follows a long message waits behind it. */
START_TEST(order_holds_while_the_way_changes)
{
	enum {
		BURST = 3 * DEPTH / 2
	};
	const uint64_t shortcuts = counter("\"shortcuts\"");
	struct rte_umsg_op ops[BURST];
	struct iovec pieces[BURST];

	open_side(&bob, (struct rte_umsg_conf){.queue_depth = DEPTH});
	for (size_t round = 0; round < 20; round++) {
		open_stream();
		for (size_t i = 0; i < BURST; i++) {
			size_t len = round % 2 == 1 && i == round ? LONGEST + 1 : i * round % 150;

			pieces[i] = (struct iovec){noise + i, len};
			ops[i] = (struct rte_umsg_op){&bob.addr, &pieces[i], 1, .cookie = i};
		}
		ck_assert_int_eq(rte_umsg_post(alice.ep, ops, BURST), BURST);
		ck_assert_uint_eq(expect_event(&alice, RTE_UMSG_EV_SENT).cookie, 0);
		for (size_t i = 0; i < BURST; i++)
			expect_message(&bob, noise + i, pieces[i].iov_len);
		for (size_t i = 1; i < BURST; i++) {
			struct rte_umsg_event event = expect_event(&alice, RTE_UMSG_EV_SENT);

			ck_assert(event.cookie == i && event.status == 0);
		}
	}
	ck_assert_uint_gt(counter("\"shortcuts\"") - shortcuts, 5 * DEPTH);
}
END_TEST

START_TEST(failures_are_those_of_frames)
{
	open_side(&bob, (struct rte_umsg_conf){.max_message = 100});
	open_stream();
	ck_assert_int_eq(rte_umsg_send(alice.ep, &bob.addr, noise, 101, 0), 0);
	ck_assert_int_eq(rte_umsg_flush(alice.ep, PATIENCE_MS), -EMSGSIZE);
	open_stream();

	const struct rte_umsg_addr closed = bob.addr;

	open_side(&bob, (struct rte_umsg_conf){0});
	ck_assert_int_eq(rte_umsg_send(alice.ep, &closed, noise, 1, 0), 0);
	ck_assert_int_eq(rte_umsg_flush(alice.ep, PATIENCE_MS), -ECONNREFUSED);
}
END_TEST

UNIT_TESTS("shortcut")
{
	tcase_add_checked_fixture(tcase, fixture_setup, fixture_teardown);
	tcase_add_loop_test(tcase, messages_of_every_size_take_no_frames, 0, 5);
	tcase_add_test(tcase, a_payload_is_placed_and_a_stale_token_is_not);
	tcase_add_test(tcase, order_holds_while_the_way_changes);
	tcase_add_test(tcase, failures_are_those_of_frames);
}
