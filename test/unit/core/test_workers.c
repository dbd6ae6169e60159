/* SPDX-License-Identifier: BSD-3-Clause */
/* Workers that share a port. */
#include <stdio.h>

#include "fixture.h"

#define WORKERS 3
#define PEERS 48

static const struct rte_umsg_conf small = {.max_message = 4096, .queue_depth = 64};
static struct rte_umsg_ep *workers[WORKERS], *peers[PEERS];
static struct rte_umsg_addr address;
static char port[8];

static int
join(struct rte_umsg_ep **worker, const char *local, uint32_t flags)
{
	struct rte_umsg_conf conf = small;

	conf.flags = flags;
	return rte_umsg_open(NULL, local, &conf, worker);
}

static void
setup(void)
{
	fixture_setup();
	ck_assert_int_eq(join(&workers[0], "0", RTE_UMSG_F_SHARE_PORT), 0);
	rte_umsg_local(workers[0], &address);
	snprintf(port, sizeof(port), "%u", address.port);
	ck_assert_int_eq(join(&workers[1], port, RTE_UMSG_F_SHARE_PORT), 0);
}

static void
leave(struct rte_umsg_ep **ep)
{
	rte_umsg_close(*ep);
	*ep = NULL;
}

static void
teardown(void)
{
	for (int i = 0; i < PEERS; i++)
		leave(&peers[i]);
	for (int i = 0; i < WORKERS; i++)
		leave(&workers[i]);
	fixture_teardown();
}

/* Makes a call, and returns which worker has answered it. */
static int
worker_of(struct rte_umsg_ep *peer, size_t len)
{
	const struct iovec piece = {noise, len};
	const struct rte_umsg_op op = {.to = &address,
				       .iov = &piece,
				       .iovcnt = 1,
				       .flags = RTE_UMSG_OP_CALL,
				       .timeout_ms = -1};
	struct rte_umsg_event event;
	int found = -1;

	ck_assert_int_eq(rte_umsg_post(peer, &op, 1), 1);
	ck_assert_int_eq(rte_umsg_flush(peer, PATIENCE_MS), 0);
	for (int i = 0; i < WORKERS; i++) {
		if (workers[i] == NULL || rte_umsg_recv(workers[i], &event.msg, 0) != 0)
			continue;
		ck_assert(found == -1 && event.msg.len == len);
		ck_assert_int_eq(rte_umsg_reply(workers[i], &event.msg, "", 0, PATIENCE_MS), 0);
		rte_umsg_release(workers[i], &event.msg);
		found = i;
	}
	ck_assert_int_ne(found, -1);
	ck_assert_int_eq(rte_umsg_poll(peer, &event, 1, PATIENCE_MS), 1);
	ck_assert(event.type == RTE_UMSG_EV_REPLY && event.status == 0);
	rte_umsg_release(peer, &event.msg);
	return found;
}

START_TEST(a_peer_stays_with_its_worker_while_that_lasts)
{
	int first[PEERS], of_second = 0;

	for (int i = 0; i < PEERS; i++) {
		ck_assert_int_eq(rte_umsg_open(NULL, NULL, &small, &peers[i]), 0);
		first[i] = worker_of(peers[i], 10);
		of_second += first[i];
	}
	ck_assert(of_second > 0 && of_second < PEERS);
	ck_assert_int_eq(join(&workers[2], port, RTE_UMSG_F_SHARE_PORT), 0);
	for (int i = 0; i < PEERS; i++) {
		struct rte_umsg_addr peer;
		struct rte_umsg_msg msg;

		/* Neither another worker's message nor a new stream moves it. */
		rte_umsg_local(peers[i], &peer);
		ck_assert_int_eq(rte_umsg_send(workers[2], &peer, "", 0, PATIENCE_MS), 0);
		ck_assert_int_eq(rte_umsg_recv(peers[i], &msg, PATIENCE_MS), 0);
		ck_assert_int_eq(rte_umsg_peer(peers[i], &address, RTE_UMSG_PEER_RESET), 0);
		ck_assert_int_eq(worker_of(peers[i], 3000), first[i]);
	}
	leave(&workers[1]);
	for (int i = 0; i < PEERS; i++) {
		int next = worker_of(peers[i], 10);

		ck_assert(first[i] == 1 || next == first[i]);
	}
}
END_TEST

START_TEST(a_call_ends_with_its_worker)
{
	const struct rte_umsg_op op = {.to = &address, .flags = RTE_UMSG_OP_CALL, .timeout_ms = -1};
	const int worker = worker_of(alice.ep, 1);

	ck_assert_int_eq(rte_umsg_post(alice.ep, &op, 1), 1);
	ck_assert_int_eq(rte_umsg_flush(alice.ep, PATIENCE_MS), 0);
	leave(&workers[worker]);
	ck_assert_int_eq(expect_event(&alice, RTE_UMSG_EV_REPLY).status, -ECONNRESET);
	ck_assert_int_eq(worker_of(alice.ep, 1), !worker);
}
END_TEST

START_TEST(a_peer_belongs_to_the_worker_that_spoke_first)
{
	ck_assert_int_eq(rte_umsg_send(workers[_i], &alice.addr, "hi", 2, PATIENCE_MS), 0);
	expect_message(&alice, "hi", 2);
	ck_assert_int_eq(worker_of(alice.ep, 1), _i);
}
END_TEST

START_TEST(only_workers_share_and_the_last_frees_the_port)
{
	const uint32_t share = RTE_UMSG_F_SHARE_PORT;
	struct rte_umsg_msg msg;
	char taken[8];

	snprintf(taken, sizeof(taken), "%u", bob.addr.port);
	ck_assert_int_eq(join(&workers[2], taken, share), -EADDRINUSE);
	ck_assert_int_eq(join(&workers[2], port, share | RTE_UMSG_F_IPV4_ONLY), -EADDRINUSE);
	ck_assert_int_eq(join(&workers[2], "tcp://:0", share), -EOPNOTSUPP);
	ck_assert_int_eq(rte_umsg_call(workers[0], &bob.addr, "", 0, &msg, -1), -EOPNOTSUPP);
	for (int i = 2; i-- > 0;) {
		ck_assert_int_eq(join(&workers[2], port, 0), -EADDRINUSE);
		leave(&workers[i]);
	}
	ck_assert_int_eq(join(&workers[2], port, 0), 0);
	ck_assert_int_eq(worker_of(alice.ep, 1), 2);
}
END_TEST

UNIT_TESTS("workers")
{
	tcase_add_checked_fixture(tcase, setup, teardown);
	tcase_add_test(tcase, a_peer_stays_with_its_worker_while_that_lasts);
	tcase_add_test(tcase, a_call_ends_with_its_worker);
	tcase_add_loop_test(tcase, a_peer_belongs_to_the_worker_that_spoke_first, 0, 2);
	tcase_add_test(tcase, only_workers_share_and_the_last_frees_the_port);
}
