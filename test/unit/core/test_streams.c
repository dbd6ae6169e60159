/* SPDX-License-Identifier: BSD-3-Clause */
/* Streams of short messages through both tiers, with the engine on a thread of its own. */
#include "fixture.h"

#define PEERS 5
#define MESSAGES 20000u

static size_t
len_of(unsigned int index)
{
	static const size_t limits[] = {33, 49, 300, 49, 2100, 20, 5000};

	return index * 7919u % limits[index / 97 % (sizeof(limits) / sizeof(limits[0]))];
}

/* Each peer in turn gets a `row` of messages. */
static unsigned int
peer_of(unsigned int index, unsigned int row)
{
	return index / row % PEERS;
}

static int
send_one(const struct side *to, unsigned int index)
{
	const size_t len = len_of(index);
	const struct iovec halves[] = {{noise + index, len / 2},
				       {noise + index + len / 2, len - len / 2}};
	const struct rte_umsg_op op = {.to = &to->addr,
				       .iov = halves,
				       .iovcnt = 2,
				       .flags = index % 3 == 1 ? RTE_UMSG_OP_QUIET : 0,
				       .cookie = index};

	if (index % 3 == 0)
		return rte_umsg_send(alice.ep, &to->addr, noise + index, len, PATIENCE_MS);
	return rte_umsg_post(alice.ep, &op, 1) == 1 ? 0 : -EAGAIN;
}

START_TEST(the_tiers_share_runs_and_each_peer_keeps_its_order)
{
	const unsigned int row = _i, window = 500;
	struct side peers[PEERS] = {0};

	for (unsigned int i = 0; i < PEERS; i++)
		open_side(&peers[i], (struct rte_umsg_conf){0});
	for (unsigned int first = 0; first < MESSAGES; first += window) {
		unsigned int latest[PEERS] = {0};

		for (unsigned int i = first; i < first + window; i++)
			ck_assert_int_eq(send_one(&peers[peer_of(i, row)], i), 0);
		for (unsigned int i = first; i < first + window; i++)
			expect_message(&peers[peer_of(i, row)], noise + i, len_of(i));
		ck_assert_int_eq(rte_umsg_flush(alice.ep, PATIENCE_MS), 0);
		for (unsigned int i = first; i < first + window; i++) {
			if (i % 3 != 2)
				continue;

			const struct rte_umsg_event event = expect_event(&alice, RTE_UMSG_EV_SENT);
			const unsigned int peer = peer_of(event.cookie, row);

			ck_assert(event.status == 0 && event.cookie % 3 == 2 &&
				  event.cookie > latest[peer] &&
				  event.msg.from.port == peers[peer].addr.port);
			latest[peer] = event.cookie;
		}
	}
	for (unsigned int i = 0; i < PEERS; i++)
		ck_assert_int_eq(rte_umsg_close(peers[i].ep), 0);
}

START_TEST(short_messages_for_a_stopped_peer_take_none_of_the_send_memory)
{
	struct side stopped = {0};
	const uint32_t longest = 1 << 20;

	open_side(&alice, (struct rte_umsg_conf){.max_message = longest, .send_memory = longest});
	open_side(&stopped, (struct rte_umsg_conf){.queue_depth = 64});
	for (unsigned int i = 0; i < 1000; i++)
		ck_assert_int_eq(rte_umsg_send(alice.ep, &stopped.addr, noise, 48, 0), 0);
	ck_assert_int_eq(rte_umsg_send(alice.ep, &bob.addr, noise, longest, 0), 0);
	expect_message(&bob, noise, longest);
	rte_umsg_close(stopped.ep);
}

/* The peers are hosts that never answer. */
START_TEST(runs_for_many_silent_peers_leave_room_for_a_healthy_one)
{
	static struct rte_umsg_addr silent[128];
	static struct rte_umsg_op ops[4 * 128];
	const struct iovec piece = {noise, 100};
	const uint32_t memory = 1 << 20;

	open_side(&alice, (struct rte_umsg_conf){.max_message = memory, .send_memory = memory});
	for (unsigned int i = 0; i < 4 * 128; i++) {
		rte_umsg_addr_parse("10.0.0.2:1", &silent[i / 4]);
		silent[i / 4].port += i / 4;
		ops[i] = (struct rte_umsg_op){.to = &silent[i / 4], .iov = &piece, .iovcnt = 1};
	}
	ck_assert_int_eq(rte_umsg_post(alice.ep, ops, 4 * 128), 4 * 128);
	ck_assert_int_eq(rte_umsg_send(alice.ep, &bob.addr, noise, memory / 4 * 3, 0), 0);
	expect_message(&bob, noise, memory / 4 * 3);
	for (unsigned int i = 0; i < 128; i++)
		rte_umsg_peer(alice.ep, &silent[i], RTE_UMSG_PEER_RESET);
}

static void
count_step(void *arg, int receive)
{
	(void)receive;
	++*(unsigned int *)arg;
}

/* The engine has its own thread here, so the endpoint's steps need only be counted. */
START_TEST(an_inline_sender_steps_for_every_message_of_a_short_burst)
{
	unsigned int steps = 0;

	open_side(&alice, (struct rte_umsg_conf){.step = count_step, .step_arg = &steps});
	for (unsigned int burst = 0; burst < 20; burst++) {
		steps = 0;
		for (unsigned int i = 0; i < 400; i++)
			ck_assert_int_eq(rte_umsg_send(alice.ep, &bob.addr, noise, 32, 0), 0);
		ck_assert_uint_eq(steps, 400);
		for (unsigned int i = 0; i < 400; i++)
			expect_message(&bob, noise, 32);
		ck_assert_int_eq(rte_umsg_recv(alice.ep, &(struct rte_umsg_msg){0}, 0), -EAGAIN);
		ck_assert_int_eq(rte_umsg_flush(alice.ep, PATIENCE_MS), 0);
	}
	rte_umsg_close(alice.ep);
	alice.ep = NULL;
}

UNIT_TESTS("streams")
{
	tcase_add_checked_fixture(tcase, fixture_setup, fixture_teardown);
	tcase_add_loop_test(tcase, the_tiers_share_runs_and_each_peer_keeps_its_order, 1, 2);
	tcase_add_loop_test(tcase, the_tiers_share_runs_and_each_peer_keeps_its_order, 150, 151);
	tcase_add_test(tcase, short_messages_for_a_stopped_peer_take_none_of_the_send_memory);
	tcase_add_test(tcase, runs_for_many_silent_peers_leave_room_for_a_healthy_one);
	tcase_add_test(tcase, an_inline_sender_steps_for_every_message_of_a_short_burst);
}
