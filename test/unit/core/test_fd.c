/* SPDX-License-Identifier: BSD-3-Clause */
/* When the descriptor is readable, and when it is quiet. */
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "fixture.h"

static bool
readable(const struct side *side, int timeout_ms)
{
	struct pollfd entry = {.fd = rte_umsg_fd(side->ep), .events = POLLIN};

	return poll(&entry, 1, timeout_ms) == 1;
}

/*
 * A wake-up can come just after its news has been taken, and leaves the descriptor readable for
 * nothing. So a test that expects quiet first lets the engine finish, without calling an endpoint.
 */
static void
wait_until_all_is_confirmed(void)
{
	for (int tries = 0, clean = 0; clean < 2; tries++) {
		const char *key = "\"unconfirmed\":";
		bool unconfirmed = false;
		char *json;

		ck_assert_int_lt(tries, PATIENCE_MS);
		ck_assert_int_eq(rte_umsg_stat(NULL, &json), 0);
		for (char *at = strstr(json, key); at != NULL; at = strstr(at + 1, key))
			unconfirmed |= at[strlen(key)] != '0';
		clean = unconfirmed ? 0 : clean + 1;
		free(json);
		poll(NULL, 0, 1);
	}
}

static void
expect_nothing(const struct side *side)
{
	struct rte_umsg_msg msg;

	ck_assert_int_eq(rte_umsg_recv(side->ep, &msg, 0), -EAGAIN);
}

START_TEST(readable_while_a_message_waits)
{
	bool asked_before = _i;

	ck_assert(!asked_before || !readable(&bob, 0));
	rte_umsg_send(alice.ep, &bob.addr, "one", 3, 0);
	rte_umsg_send(alice.ep, &bob.addr, "two", 3, 0);
	ck_assert_int_eq(rte_umsg_flush(alice.ep, PATIENCE_MS), 0);
	ck_assert(readable(&bob, PATIENCE_MS));
	expect_message(&bob, "one", 3);
	ck_assert(readable(&bob, 0));
	expect_message(&bob, "two", 3);
	ck_assert(!readable(&bob, 0));
}
END_TEST

START_TEST(a_blocking_call_does_not_swallow_the_wakeup)
{
	ck_assert(!readable(&alice, 0));
	rte_umsg_send(alice.ep, &alice.addr, noise, 4 << 20, 0);
	ck_assert_int_eq(rte_umsg_flush(alice.ep, PATIENCE_MS), 0);
	ck_assert(readable(&alice, PATIENCE_MS));
}
END_TEST

START_TEST(a_confirmation_alone_wakes_only_for_an_event)
{
	ck_assert(!readable(&alice, 0));
	rte_umsg_send(alice.ep, &bob.addr, "one", 3, 0);
	expect_message(&bob, "one", 3);
	ck_assert(!readable(&alice, 50));
	ck_assert_int_eq(post_to_bob((struct rte_umsg_op){0}, "two", 3), 1);
	ck_assert(readable(&alice, PATIENCE_MS));
	expect_event(&alice, RTE_UMSG_EV_SENT);
}
END_TEST

START_TEST(a_failure_wakes_and_then_goes_quiet)
{
	struct rte_umsg_addr nobody;
	bool flushes = _i;

	rte_umsg_addr_parse("9", &nobody);
	ck_assert(!readable(&alice, 0));
	rte_umsg_send(alice.ep, &nobody, "one", 3, 0);
	ck_assert(readable(&alice, PATIENCE_MS));
	expect_nothing(&alice);
	if (flushes)
		ck_assert_int_eq(rte_umsg_flush(alice.ep, 0), -ECONNREFUSED);
	else
		expect_nothing(&alice);
	ck_assert(!readable(&alice, 20));
}
END_TEST

static void
fill_the_way_to_bob(void)
{
	open_side(&alice, (struct rte_umsg_conf){.queue_depth = 64});
	open_side(&bob, (struct rte_umsg_conf){.queue_depth = 64});
	/* Bob's inbox takes 64, and one peer may have half of Alice's queue. */
	for (int i = 0; i < 64 + 32; i++)
		ck_assert_int_eq(rte_umsg_send(alice.ep, &bob.addr, "one", 3, PATIENCE_MS), 0);
	ck_assert_int_eq(rte_umsg_send(alice.ep, &bob.addr, "one", 3, 0), -EAGAIN);
	ck_assert(!readable(&alice, 0));
}

START_TEST(send_space_wakes_even_after_an_empty_read)
{
	fill_the_way_to_bob();
	for (int i = 0; i < 65; i++)
		expect_message(&bob, "one", 3);
	wait_until_all_is_confirmed();
	ck_assert(readable(&alice, PATIENCE_MS));
	expect_nothing(&alice);
	ck_assert(readable(&alice, 0));
	ck_assert_int_eq(rte_umsg_send(alice.ep, &bob.addr, "one", 3, 0), 0);
	ck_assert(!readable(&alice, 0));
}
END_TEST

START_TEST(sends_to_another_peer_do_not_cancel_the_wakeup)
{
	struct side carol = {0};

	open_side(&carol, (struct rte_umsg_conf){0});
	fill_the_way_to_bob();
	for (int i = 0; i < 65; i++)
		expect_message(&bob, "one", 3);
	wait_until_all_is_confirmed();
	ck_assert(readable(&alice, PATIENCE_MS));
	ck_assert_int_eq(rte_umsg_send(alice.ep, &carol.addr, "one", 3, 0), 0);
	expect_nothing(&alice);
	ck_assert(readable(&alice, 0));
	rte_umsg_close(carol.ep);
}
END_TEST

START_TEST(a_send_after_an_empty_read_does_not_cancel_the_wakeup)
{
	struct side carol = {0};

	open_side(&carol, (struct rte_umsg_conf){0});
	fill_the_way_to_bob();
	for (int i = 0; i < 64 + 32; i++)
		expect_message(&bob, "one", 3);
	ck_assert_int_eq(rte_umsg_flush(alice.ep, PATIENCE_MS), 0);
	expect_nothing(&alice);
	ck_assert_int_eq(rte_umsg_send(alice.ep, &carol.addr, "one", 3, 0), 0);
	rte_umsg_close(carol.ep);
	ck_assert(readable(&alice, 0));
}
END_TEST

/* _i says whether the flush or the send is retried first. Alice never reads. */
START_TEST(each_call_that_was_pushed_back_keeps_its_own_wakeup)
{
	void *buffer;

	fill_the_way_to_bob();
	ck_assert_int_eq(rte_umsg_flush(alice.ep, 0), -EAGAIN);
	for (int i = 0; i < 64 + 32; i++)
		expect_message(&bob, "one", 3);
	wait_until_all_is_confirmed();
	ck_assert(readable(&alice, PATIENCE_MS));
	/* Any other call may be the one that takes the completions in. */
	ck_assert_int_eq(rte_umsg_alloc(alice.ep, 1, &buffer, 0), 0);
	for (int turn = 0; turn < 2; turn++) {
		wait_until_all_is_confirmed();
		ck_assert(readable(&alice, 0));
		if (turn == _i)
			ck_assert_int_eq(rte_umsg_flush(alice.ep, PATIENCE_MS), 0);
		else
			ck_assert_int_eq(rte_umsg_send(alice.ep, &bob.addr, "1", 1, PATIENCE_MS),
					 0);
	}
	expect_message(&bob, "1", 1);
	wait_until_all_is_confirmed();
	ck_assert_int_eq(rte_umsg_flush(alice.ep, PATIENCE_MS), 0);
	ck_assert(!readable(&alice, 0));
}
END_TEST

static int
watch_edges(const struct side *side)
{
	struct epoll_event event = {.events = EPOLLIN | EPOLLET};
	int epoll = epoll_create1(EPOLL_CLOEXEC);

	ck_assert_int_eq(epoll_ctl(epoll, EPOLL_CTL_ADD, rte_umsg_fd(side->ep), &event), 0);
	return epoll;
}

static bool
edge(int epoll, int timeout_ms)
{
	return epoll_wait(epoll, &(struct epoll_event){0}, 1, timeout_ms) == 1;
}

START_TEST(a_message_after_a_failure_makes_an_edge)
{
	struct rte_umsg_addr nobody;
	int epoll = watch_edges(&alice);

	rte_umsg_addr_parse("9", &nobody);
	rte_umsg_send(alice.ep, &nobody, "one", 3, 0);
	for (int i = 0; i < 2; i++) {
		ck_assert(edge(epoll, PATIENCE_MS));
		rte_umsg_send(bob.ep, &alice.addr, "one", 3, 0);
		ck_assert_int_eq(rte_umsg_flush(bob.ep, PATIENCE_MS), 0);
		edge(epoll, 0);
		expect_message(&alice, "one", 3);
	}
	do {
		expect_nothing(&alice);
	} while (edge(epoll, 20));
	rte_umsg_send(bob.ep, &alice.addr, "two", 3, 0);
	ck_assert(edge(epoll, PATIENCE_MS));
	close(epoll);
}
END_TEST

START_TEST(send_space_makes_an_edge_while_a_message_is_unread)
{
	fill_the_way_to_bob();

	int epoll = watch_edges(&alice);

	for (int i = 0; i < 2; i++) {
		rte_umsg_send(bob.ep, &alice.addr, "one", 3, 0);
		ck_assert_int_eq(rte_umsg_flush(bob.ep, PATIENCE_MS), 0);
		do {
			ck_assert_int_eq(rte_umsg_send(alice.ep, &bob.addr, "one", 3, 0), -EAGAIN);
		} while (edge(epoll, 20));
	}
	for (int i = 0; i < 65; i++)
		expect_message(&bob, "one", 3);
	ck_assert(edge(epoll, PATIENCE_MS));
	close(epoll);
}
END_TEST

UNIT_TESTS("fd")
{
	tcase_add_checked_fixture(tcase, fixture_setup, fixture_teardown);
	tcase_add_loop_test(tcase, readable_while_a_message_waits, 0, 2);
	tcase_add_test(tcase, a_blocking_call_does_not_swallow_the_wakeup);
	tcase_add_test(tcase, a_confirmation_alone_wakes_only_for_an_event);
	tcase_add_loop_test(tcase, a_failure_wakes_and_then_goes_quiet, 0, 2);
	tcase_add_test(tcase, send_space_wakes_even_after_an_empty_read);
	tcase_add_test(tcase, sends_to_another_peer_do_not_cancel_the_wakeup);
	tcase_add_test(tcase, a_send_after_an_empty_read_does_not_cancel_the_wakeup);
	tcase_add_loop_test(tcase, each_call_that_was_pushed_back_keeps_its_own_wakeup, 0, 2);
	tcase_add_test(tcase, a_message_after_a_failure_makes_an_edge);
	tcase_add_test(tcase, send_space_makes_an_edge_while_a_message_is_unread);
}
