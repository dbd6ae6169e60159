/* SPDX-License-Identifier: BSD-3-Clause */
/* The fast tier: bursts, gather lists, registered memory and pipelining. */
#include <unistd.h>

#include "fixture.h"

#define MEGABYTE (1u << 20)

static uint8_t *
shared_noise(size_t offset, size_t len)
{
	void *buffer;

	ck_assert_int_eq(rte_umsg_alloc(alice.ep, len, &buffer, PATIENCE_MS), 0);
	memcpy(buffer, noise + offset, len);
	return buffer;
}

START_TEST(a_burst_completes_with_its_cookies_unless_quiet)
{
	struct rte_umsg_op ops[100];
	struct iovec pieces[100];

	for (size_t i = 0; i < 100; i++) {
		pieces[i] = (struct iovec){noise + i, i};
		ops[i] = (struct rte_umsg_op){.to = &bob.addr,
					      .iov = &pieces[i],
					      .iovcnt = 1,
					      .cookie = i,
					      .flags = i % 2 ? 0 : RTE_UMSG_OP_QUIET};
	}
	ck_assert_int_eq(rte_umsg_post(alice.ep, ops, 100), 100);
	for (size_t i = 0; i < 100; i++)
		expect_message(&bob, noise + i, i);
	for (size_t i = 1; i < 100; i += 2)
		ck_assert_uint_eq(expect_event(&alice, RTE_UMSG_EV_SENT).cookie, i);
	rte_umsg_close(bob.ep);
	bob.ep = NULL;
	ck_assert_int_eq(rte_umsg_post(alice.ep, ops, 1), 1);
	ck_assert_int_eq(expect_event(&alice, RTE_UMSG_EV_SENT).status, -ECONNREFUSED);
}
END_TEST

START_TEST(recv_frees_unpolled_completions_though_its_inbox_is_never_empty)
{
	open_side(&alice, (struct rte_umsg_conf){.queue_depth = 64});
	for (int i = 0; i < 200; i++)
		ck_assert_int_eq(rte_umsg_send(bob.ep, &alice.addr, "in", 2, PATIENCE_MS), 0);
	for (int i = 0; i < 100; i++) {
		ck_assert_int_eq(post_to_bob((struct rte_umsg_op){0}, "out", 3), 1);
		ck_assert_int_eq(rte_umsg_flush(alice.ep, PATIENCE_MS), 0);
		expect_message(&alice, "in", 2);
	}
	rte_umsg_close(alice.ep);
	alice.ep = NULL;
}
END_TEST

/* Each bit of `mix` puts one of five pieces in shared memory. _i is the second piece's length. */
START_TEST(any_mix_of_pieces_is_gathered)
{
	static const size_t cuts[] = {0, 7, 7, 3000, 3001, 70000};
	struct iovec pieces[5];
	struct rte_umsg_op op = {
		.to = &bob.addr, .iov = pieces, .iovcnt = 5, .flags = RTE_UMSG_OP_IN_PLACE};

	for (int mix = 0; mix < 32; mix++) {
		for (int i = 0; i < 5; i++) {
			size_t from = cuts[i] + (i == 2 ? _i : 0),
			       to = cuts[i + 1] + (i == 1 ? _i : 0);

			pieces[i] = (struct iovec){mix >> i & 1 ? shared_noise(from, to - from)
								: noise + from,
						   to - from};
		}
		ck_assert_int_eq(rte_umsg_post(alice.ep, &op, 1), 1);
		expect_message(&bob, noise, 70000);
	}
}
END_TEST

START_TEST(given_buffers_come_back)
{
	struct rte_umsg_op op = {.flags = RTE_UMSG_OP_FREE | RTE_UMSG_OP_QUIET};

	open_side(&alice, (struct rte_umsg_conf){.max_message = 65536, .send_memory = 65536});
	for (size_t i = 0; i < 20; i++) {
		size_t len = i % 2 ? 65536 : 10;

		ck_assert_int_eq(post_to_bob(op, shared_noise(i, len), len), 1);
		expect_message(&bob, noise + i, len);
	}
	ck_assert_int_eq(post_to_bob(op, noise, 100), -EINVAL);
}
END_TEST

START_TEST(registered_memory_stays_while_a_message_uses_it)
{
	struct rte_umsg_op op = {.flags = RTE_UMSG_OP_IN_PLACE};
	void *memory;

	open_side(&bob, (struct rte_umsg_conf){.max_message = MEGABYTE, .recv_memory = MEGABYTE});
	ck_assert_int_eq(rte_umsg_mem_register(alice.ep, MEGABYTE, &memory), 0);
	memcpy(memory, noise, MEGABYTE);
	for (int i = 0; i < 2; i++)
		ck_assert_int_eq(post_to_bob(op, memory, MEGABYTE), 1);
	ck_assert_int_eq(rte_umsg_mem_unregister(alice.ep, memory), -EBUSY);
	for (int i = 0; i < 2; i++)
		expect_message(&bob, noise, MEGABYTE);
	ck_assert_int_eq(rte_umsg_flush(alice.ep, PATIENCE_MS), 0);
	ck_assert_int_eq(rte_umsg_mem_unregister(alice.ep, memory), 0);
	ck_assert_int_eq(rte_umsg_mem_unregister(alice.ep, memory), -EINVAL);
}
END_TEST

static int
begin_half_written(struct rte_umsg_event *partial)
{
	struct iovec piece = {shared_noise(0, MEGABYTE), MEGABYTE};
	struct rte_umsg_op op = {.to = &bob.addr, .iov = &piece, .iovcnt = 1};
	int ticket = rte_umsg_begin(alice.ep, &op);

	ck_assert_int_ge(ticket, 0);
	ck_assert_int_eq(rte_umsg_advance(alice.ep, ticket, MEGABYTE / 2), 0);
	*partial = expect_event(&bob, RTE_UMSG_EV_PARTIAL);
	ck_assert_uint_eq(partial->msg.len, MEGABYTE);
	ck_assert(partial->placed > 0 && partial->placed <= MEGABYTE / 2);
	ck_assert(memcmp(partial->msg.data, noise, partial->placed) == 0);
	return ticket;
}

static struct rte_umsg_event
skip_partials(void)
{
	struct rte_umsg_event event;

	do {
		ck_assert_int_eq(rte_umsg_poll(bob.ep, &event, 1, PATIENCE_MS), 1);
	} while (event.type == RTE_UMSG_EV_PARTIAL);
	return event;
}

START_TEST(a_message_is_read_while_it_is_written)
{
	struct rte_umsg_event partial;

	open_side(&bob, (struct rte_umsg_conf){.flags = RTE_UMSG_F_PARTIAL});

	int ticket = begin_half_written(&partial);

	ck_assert_int_eq(rte_umsg_advance(alice.ep, ticket, 1), -EINVAL);
	ck_assert_int_eq(rte_umsg_advance(alice.ep, ticket, MEGABYTE), 0);

	struct rte_umsg_event whole = skip_partials();

	ck_assert_int_eq(whole.type, RTE_UMSG_EV_MESSAGE);
	ck_assert_ptr_eq(whole.msg.data, partial.msg.data);
	ck_assert(memcmp(whole.msg.data, noise, MEGABYTE) == 0);
}
END_TEST

START_TEST(a_message_whose_writer_leaves_is_abandoned)
{
	struct rte_umsg_event partial;

	open_side(&bob, (struct rte_umsg_conf){.flags = RTE_UMSG_F_PARTIAL, .timeout_ms = 60000});
	begin_half_written(&partial);
	ck_assert_int_eq(rte_umsg_close(alice.ep), -ECANCELED);
	alice.ep = NULL;

	struct rte_umsg_event end = skip_partials();

	ck_assert_int_eq(end.type, RTE_UMSG_EV_ABANDONED);
	ck_assert_ptr_eq(end.msg.data, partial.msg.data);
}
END_TEST

START_TEST(an_evicted_message_is_abandoned_and_comes_again)
{
	struct rte_umsg_event partial;

	open_side(&bob, (struct rte_umsg_conf){.flags = RTE_UMSG_F_PARTIAL,
					       .max_message = MEGABYTE,
					       .recv_memory = MEGABYTE,
					       .timeout_ms = 400});

	int ticket = begin_half_written(&partial);
	struct rte_umsg_event end = skip_partials();

	ck_assert_int_eq(end.type, RTE_UMSG_EV_ABANDONED);
	rte_umsg_release(bob.ep, &end.msg);
	ck_assert_int_eq(rte_umsg_send(bob.ep, &bob.addr, noise + 1, 100, PATIENCE_MS), 0);
	expect_message(&bob, noise + 1, 100);
	ck_assert_int_eq(rte_umsg_advance(alice.ep, ticket, MEGABYTE), 0);
	expect_message(&bob, noise, MEGABYTE);
	ck_assert_int_eq(rte_umsg_flush(alice.ep, PATIENCE_MS), 0);
}
END_TEST

START_TEST(messages_ahead_of_an_abandoned_one_wait_for_a_slow_reader)
{
	open_side(&alice, (struct rte_umsg_conf){.timeout_ms = 60000});
	open_side(&bob, (struct rte_umsg_conf){.queue_depth = 64});

	struct iovec piece = {shared_noise(0, MEGABYTE), MEGABYTE};
	struct rte_umsg_op op = {.to = &bob.addr, .iov = &piece, .iovcnt = 1};

	for (size_t i = 0; i < 100; i++)
		ck_assert_int_eq(rte_umsg_send(alice.ep, &bob.addr, noise + i, 8, 0), 0);
	ck_assert_int_ge(rte_umsg_begin(alice.ep, &op), 0);
	ck_assert_int_eq(rte_umsg_close(alice.ep), -ECANCELED);
	alice.ep = NULL;
	usleep(500000);
	for (size_t i = 0; i < 100; i++)
		expect_message(&bob, noise + i, 8);
}
END_TEST

UNIT_TESTS("fast")
{
	tcase_add_checked_fixture(tcase, fixture_setup, fixture_teardown);
	tcase_add_test(tcase, a_burst_completes_with_its_cookies_unless_quiet);
	tcase_add_test(tcase, recv_frees_unpolled_completions_though_its_inbox_is_never_empty);
	tcase_add_loop_test(tcase, any_mix_of_pieces_is_gathered, 0, 2);
	tcase_add_test(tcase, given_buffers_come_back);
	tcase_add_test(tcase, registered_memory_stays_while_a_message_uses_it);
	tcase_add_test(tcase, a_message_is_read_while_it_is_written);
	tcase_add_test(tcase, a_message_whose_writer_leaves_is_abandoned);
	tcase_add_test(tcase, an_evicted_message_is_abandoned_and_comes_again);
	tcase_add_test(tcase, messages_ahead_of_an_abandoned_one_wait_for_a_slow_reader);
}
