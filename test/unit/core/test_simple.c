/* SPDX-License-Identifier: BSD-3-Clause */
/* The simple tier, through a real driver and engine. */
#include <stdio.h>
#include <unistd.h>

#include "fixture.h"

static const size_t sizes[] = {0,    1,    15,   16,   33,    48,    49,      256,
			       1444, 1445, 4096, 4097, 16384, 65536, 1 << 20, 16 << 20};

START_TEST(messages_of_each_size_arrive_and_name_their_sender)
{
	struct rte_umsg_msg msg;

	ck_assert_int_eq(rte_umsg_send(alice.ep, &bob.addr, noise, sizes[_i], PATIENCE_MS), 0);
	ck_assert_int_eq(rte_umsg_recv(bob.ep, &msg, PATIENCE_MS), 0);
	ck_assert_mem_eq(&msg.from, &alice.addr, sizeof(msg.from));
	ck_assert_uint_eq((uintptr_t)msg.data % 16, 0);
	ck_assert_int_eq(rte_umsg_send(bob.ep, &msg.from, msg.data, msg.len, PATIENCE_MS), 0);
	rte_umsg_release(bob.ep, &msg);
	expect_message(&alice, noise, sizes[_i]);
	ck_assert_int_eq(rte_umsg_flush(alice.ep, PATIENCE_MS), 0);
}
END_TEST

START_TEST(bad_calls_are_refused)
{
	struct rte_umsg_conf newer = {.reserved[3] = 1}, huge = {.max_message = (1u << 30) + 1};
	struct rte_umsg_addr other;
	struct rte_umsg_ep *ep;
	struct rte_umsg_msg msg;
	char taken[16];

	snprintf(taken, sizeof(taken), "%u", bob.addr.port);
	ck_assert_int_eq(rte_umsg_open(NULL, taken, NULL, &ep), -EADDRINUSE);
	ck_assert_int_eq(rte_umsg_open("absent", NULL, NULL, &ep), -ENOENT);
	ck_assert_int_eq(rte_umsg_open("../default", NULL, NULL, &ep), -EINVAL);
	ck_assert_int_eq(rte_umsg_open(NULL, "10.0.0.9:1", NULL, &ep), -EADDRNOTAVAIL);
	ck_assert_int_eq(rte_umsg_open(NULL, NULL, &newer, &ep), -EINVAL);
	ck_assert_int_eq(rte_umsg_open(NULL, NULL, &huge, &ep), -EINVAL);
	ck_assert_int_eq(rte_umsg_send(alice.ep, &bob.addr, noise, (16 << 20) + 1, 0), -EMSGSIZE);
	ck_assert_int_eq(rte_umsg_addr_parse("tcp://10.0.0.1:80", &other), 0);
	ck_assert_int_eq(rte_umsg_send(alice.ep, &other, noise, 1, 0), -EINVAL);
	ck_assert_int_eq(rte_umsg_recv(bob.ep, &msg, 0), -EAGAIN);
	ck_assert_int_eq(rte_umsg_recv(bob.ep, &msg, 5), -EAGAIN);
}
END_TEST

START_TEST(flush_reports_a_failure_once)
{
	struct rte_umsg_addr nobody, unroutable;

	rte_umsg_addr_parse("9", &nobody);
	rte_umsg_addr_parse("10.9.9.9:9", &unroutable);
	ck_assert_int_eq(rte_umsg_send(alice.ep, &nobody, noise, 100000, PATIENCE_MS), 0);
	ck_assert_int_eq(rte_umsg_flush(alice.ep, PATIENCE_MS), -ECONNREFUSED);
	ck_assert_int_eq(rte_umsg_flush(alice.ep, PATIENCE_MS), 0);
	ck_assert_int_eq(rte_umsg_send(alice.ep, &unroutable, noise, 1, PATIENCE_MS), 0);
	ck_assert_int_eq(rte_umsg_close(alice.ep), -EHOSTUNREACH);
	alice.ep = NULL;
}
END_TEST

START_TEST(a_sender_that_never_flushes_hears_of_a_failure)
{
	struct rte_umsg_addr nobody;
	int result = 0;

	rte_umsg_addr_parse("9", &nobody);
	for (int i = 0; i < 100000 && result == 0; i++)
		result = rte_umsg_send(alice.ep, &nobody, noise, 1, PATIENCE_MS);
	ck_assert_int_eq(result, -ECONNREFUSED);
	ck_assert_int_eq(rte_umsg_send(alice.ep, &bob.addr, noise, 1, PATIENCE_MS), 0);
}
END_TEST

START_TEST(a_message_over_the_receivers_limit_fails_alone)
{
	open_side(&bob, (struct rte_umsg_conf){.max_message = 1000});
	ck_assert_int_eq(post_to_bob((struct rte_umsg_op){0}, noise, 1001), 1);
	ck_assert_int_eq(post_to_bob((struct rte_umsg_op){0}, noise, 1000), 1);
	ck_assert_int_eq(expect_event(&alice, RTE_UMSG_EV_SENT).status, -EMSGSIZE);
	ck_assert_int_eq(expect_event(&alice, RTE_UMSG_EV_SENT).status, 0);
	expect_message(&bob, noise, 1000);
}
END_TEST

START_TEST(held_messages_do_not_hold_up_later_ones)
{
	struct rte_umsg_msg held[2];

	open_side(&bob, (struct rte_umsg_conf){
				.queue_depth = 64, .max_message = 65536, .recv_memory = 131072});
	for (int i = 0; i < 2; i++) {
		rte_umsg_send(alice.ep, &bob.addr, noise + i, i == 0 ? 8 : 800, PATIENCE_MS);
		ck_assert_int_eq(rte_umsg_recv(bob.ep, &held[i], PATIENCE_MS), 0);
	}
	for (size_t i = 0; i < 300; i++)
		ck_assert_int_eq(
			rte_umsg_send(alice.ep, &bob.addr, noise + i, i * i % 65536, PATIENCE_MS),
			0);
	for (size_t i = 0; i < 300; i++)
		expect_message(&bob, noise + i, i * i % 65536);
	ck_assert_mem_eq(held[0].data, noise, 8);
	ck_assert_mem_eq(held[1].data, noise + 1, 800);
}
END_TEST

START_TEST(a_message_that_cannot_fit_lets_shorter_ones_pass)
{
	const size_t longest = 1 << 20, shorter = 100000;
	struct rte_umsg_msg held;

	open_side(&bob, (struct rte_umsg_conf){.max_message = longest, .recv_memory = longest});
	ck_assert_int_eq(rte_umsg_send(alice.ep, &bob.addr, noise, shorter, PATIENCE_MS), 0);
	ck_assert_int_eq(rte_umsg_send(alice.ep, &bob.addr, noise, longest, PATIENCE_MS), 0);
	ck_assert_int_eq(rte_umsg_flush(alice.ep, 50), -EAGAIN);
	ck_assert_int_eq(rte_umsg_recv(bob.ep, &held, PATIENCE_MS), 0);
	for (size_t i = 0; i < 5; i++) {
		ck_assert_int_eq(rte_umsg_send(bob.ep, &bob.addr, noise + i, shorter, PATIENCE_MS),
				 0);
		expect_message(&bob, noise + i, shorter);
	}
	rte_umsg_release(bob.ep, &held);
	expect_message(&bob, noise, longest);
}
END_TEST

/* Alice and Carol send steadily to a slow reader, who sends himself one message. */
static const struct {
	size_t alices, carols, bobs;
} mixes[] = {{20000, 20000, 100},
	     {60000, 20000, 100},
	     {100000, 20000, 60000},
	     {60000, 20000, 100000},
	     {10000, 10000, 100000}};

START_TEST(no_length_is_starved_at_a_slow_reader)
{
	const size_t each = 300;
	struct side carol = {0};
	struct rte_umsg_msg msg;
	size_t ahead = 0;

	open_side(&carol, (struct rte_umsg_conf){0});
	open_side(&alice, (struct rte_umsg_conf){.send_memory = 64 << 20});
	open_side(&bob, (struct rte_umsg_conf){.max_message = 100000, .recv_memory = 15 << 14});
	for (size_t i = 0; i < each; i++) {
		ck_assert_int_eq(rte_umsg_send(alice.ep, &bob.addr, noise, mixes[_i].alices, 0), 0);
		ck_assert_int_eq(rte_umsg_send(carol.ep, &bob.addr, noise, mixes[_i].carols, 0), 0);
	}
	for (; ahead < each; ahead++) {
		ck_assert_int_eq(rte_umsg_recv(bob.ep, &msg, PATIENCE_MS), 0);
		usleep(2000);
		rte_umsg_release(bob.ep, &msg);
		if (msg.from.port == bob.addr.port)
			break;
		if (ahead == 10)
			ck_assert_int_eq(rte_umsg_send(bob.ep, &bob.addr, noise, mixes[_i].bobs, 0),
					 0);
	}
	fixture_teardown();
	rte_umsg_close(carol.ep);
	ck_assert_uint_lt(ahead, each);
}
END_TEST

START_TEST(a_stopped_peer_leaves_room_for_others)
{
	size_t len = _i == 0 ? 8 : 1 << 20;
	size_t queued = 0;

	while (rte_umsg_send(alice.ep, &bob.addr, noise + queued, len, 100) == 0)
		queued++;
	ck_assert_int_eq(rte_umsg_send(alice.ep, &alice.addr, noise, len, 0), 0);
	expect_message(&alice, noise, len);
	for (size_t i = 0; i < queued; i++)
		expect_message(&bob, noise + i, len);
	ck_assert_int_eq(rte_umsg_flush(alice.ep, PATIENCE_MS), 0);
}
END_TEST

/* Enough peers that some are sure to hash as Bob does. */
START_TEST(a_stopped_peer_holds_up_no_other_peer)
{
	struct rte_umsg_addr other = bob.addr;

	open_side(&alice, (struct rte_umsg_conf){.queue_depth = 64});
	open_side(&bob, (struct rte_umsg_conf){.queue_depth = 64});
	for (int i = 0; i < 64 + 32; i++)
		ck_assert_int_eq(rte_umsg_send(alice.ep, &bob.addr, "one", 3, PATIENCE_MS), 0);
	for (other.port = 1; other.port < 1000; other.port++)
		ck_assert_int_eq(rte_umsg_send(alice.ep, &other, "one", 3, PATIENCE_MS), 0);
}
END_TEST

START_TEST(each_peers_failure_is_reported_by_the_next_send_to_it)
{
	struct rte_umsg_addr nobody = bob.addr;

	for (nobody.port = 1; nobody.port <= 20; nobody.port++)
		ck_assert_int_eq(rte_umsg_send(alice.ep, &nobody, "one", 3, 0), 0);
	/* Its refusal comes after theirs. */
	ck_assert_int_eq(rte_umsg_post(alice.ep, &(struct rte_umsg_op){.to = &nobody}, 1), 1);
	expect_event(&alice, RTE_UMSG_EV_SENT);
	for (nobody.port = 1; nobody.port <= 20; nobody.port++)
		ck_assert_int_eq(rte_umsg_send(alice.ep, &nobody, "two", 3, 0), -ECONNREFUSED);
}
END_TEST

START_TEST(a_new_holder_of_a_port_gets_new_messages_and_no_old_ones)
{
	bool leaves_unread = _i;

	open_side(&bob, (struct rte_umsg_conf){.queue_depth = 64});
	for (int i = 0; i < (leaves_unread ? 100 : 1); i++)
		ck_assert_int_eq(rte_umsg_send(alice.ep, &bob.addr, "old", 3, PATIENCE_MS), 0);
	ck_assert_int_eq(rte_umsg_flush(alice.ep, leaves_unread ? 100 : PATIENCE_MS),
			 leaves_unread ? -EAGAIN : 0);
	reopen_side(&bob);

	int result = rte_umsg_flush(alice.ep, PATIENCE_MS);

	ck_assert(leaves_unread ? result == -ECONNREFUSED || result == -ECONNRESET : result == 0);
	ck_assert_int_eq(rte_umsg_send(alice.ep, &bob.addr, "new", 3, PATIENCE_MS), 0);
	ck_assert_int_eq(rte_umsg_flush(alice.ep, PATIENCE_MS), 0);
	expect_message(&bob, "new", 3);
}
END_TEST

UNIT_TESTS("simple")
{
	tcase_add_checked_fixture(tcase, fixture_setup, fixture_teardown);
	tcase_add_loop_test(tcase, messages_of_each_size_arrive_and_name_their_sender, 0,
			    sizeof(sizes) / sizeof(sizes[0]));
	tcase_add_test(tcase, bad_calls_are_refused);
	tcase_add_test(tcase, flush_reports_a_failure_once);
	tcase_add_test(tcase, a_sender_that_never_flushes_hears_of_a_failure);
	tcase_add_test(tcase, a_message_over_the_receivers_limit_fails_alone);
	tcase_add_test(tcase, held_messages_do_not_hold_up_later_ones);
	tcase_add_test(tcase, a_message_that_cannot_fit_lets_shorter_ones_pass);
	tcase_add_loop_test(tcase, no_length_is_starved_at_a_slow_reader, 0,
			    sizeof(mixes) / sizeof(mixes[0]));
	tcase_add_loop_test(tcase, a_stopped_peer_leaves_room_for_others, 0, 2);
	tcase_add_test(tcase, a_stopped_peer_holds_up_no_other_peer);
	tcase_add_test(tcase, each_peers_failure_is_reported_by_the_next_send_to_it);
	tcase_add_loop_test(tcase, a_new_holder_of_a_port_gets_new_messages_and_no_old_ones, 0, 2);
}
