/* SPDX-License-Identifier: BSD-3-Clause */
/* Which call reports a failure, and for which peer. */
#include <poll.h>
#include <stdio.h>

#include "fixture.h"

static struct rte_umsg_addr
address(const char *text)
{
	struct rte_umsg_addr addr;

	ck_assert_int_eq(rte_umsg_addr_parse(text, &addr), 0);
	return addr;
}

/* Returns when the engine has failed the message, which the library has yet to see. */
static void
send_in_vain(const char *text)
{
	struct rte_umsg_addr to = address(text);
	struct pollfd failed = {.fd = rte_umsg_fd(alice.ep), .events = POLLIN};
	struct rte_umsg_msg none;

	while (poll(&failed, 1, 0) > 0)
		ck_assert_int_eq(rte_umsg_recv(alice.ep, &none, 0), -EAGAIN);
	ck_assert_int_eq(rte_umsg_send(alice.ep, &to, "one", 3, 0), 0);
	ck_assert_int_eq(poll(&failed, 1, PATIENCE_MS), 1);
}

static void
expect_failure(const char *text, int error)
{
	struct rte_umsg_addr peer = address(text);
	struct rte_umsg_failure failure;

	ck_assert_int_eq(rte_umsg_failures(alice.ep, &failure, 1), 1);
	ck_assert_mem_eq(&failure.peer, &peer, sizeof(peer));
	ck_assert_int_eq(failure.error, error);
}

static int
close_alice(void)
{
	struct rte_umsg_ep *ep = alice.ep;

	alice.ep = NULL;
	return rte_umsg_close(ep);
}

static const char *const spellings[] = {":7000", "127.0.0.1:7000", "10.0.0.1:7000"};

START_TEST(a_peer_that_writes_is_back_however_it_was_spelt)
{
	struct rte_umsg_addr to = address(spellings[_i / 2]);
	struct rte_umsg_msg none;

	send_in_vain(spellings[_i / 2]);
	if (_i % 2 == 1) /* the library sees the failure before the peer starts */
		ck_assert_int_eq(rte_umsg_recv(alice.ep, &none, 0), -EAGAIN);
	rte_umsg_close(bob.ep);
	ck_assert_int_eq(rte_umsg_open(NULL, "7000", NULL, &bob.ep), 0);
	ck_assert_int_eq(rte_umsg_send(bob.ep, &alice.addr, "here", 4, 0), 0);
	ck_assert_int_eq(rte_umsg_flush(bob.ep, PATIENCE_MS), 0);
	expect_message(&alice, "here", 4);
	ck_assert_int_eq(rte_umsg_send(alice.ep, &to, "two", 3, 0), 0);
	expect_message(&bob, "two", 3);
	ck_assert_int_eq(rte_umsg_flush(alice.ep, PATIENCE_MS), -ECONNREFUSED);
}
END_TEST

START_TEST(failed_peers_are_named)
{
	struct rte_umsg_failure more[2];

	send_in_vain(":9");
	send_in_vain("10.9.9.9:9");
	if (_i == 1)
		ck_assert_int_eq(rte_umsg_flush(alice.ep, PATIENCE_MS), -ECONNREFUSED);
	expect_failure("10.0.0.1:9", -ECONNREFUSED);
	expect_failure("10.9.9.9:9", -EHOSTUNREACH);
	ck_assert_int_eq(rte_umsg_failures(alice.ep, more, 2), 0);
	ck_assert_int_eq(poll(&(struct pollfd){rte_umsg_fd(alice.ep), POLLIN, 0}, 1, 0), 0);
	ck_assert_int_eq(rte_umsg_flush(alice.ep, PATIENCE_MS), 0);
	ck_assert_int_eq(rte_umsg_failures(alice.ep, NULL, 1), -EINVAL);
}
END_TEST

START_TEST(the_list_keeps_the_latest_and_flush_forgets_none)
{
	struct rte_umsg_failure failures[100];
	char text[32];

	open_side(&alice, (struct rte_umsg_conf){.queue_depth = 64});
	send_in_vain("10.9.9.9:9");
	for (int port = 1; port <= 300; port++) {
		snprintf(text, sizeof(text), ":%d", port);
		send_in_vain(text);
	}
	ck_assert_int_eq(rte_umsg_failures(alice.ep, failures, 100), 64);
	for (int i = 0; i < 64; i++)
		ck_assert_int_eq(failures[i].peer.port, 237 + i);
	ck_assert_int_eq(rte_umsg_flush(alice.ep, PATIENCE_MS), -EHOSTUNREACH);
	ck_assert_int_eq(rte_umsg_flush(alice.ep, PATIENCE_MS), 0);
}
END_TEST

START_TEST(one_peer_is_flushed_alone)
{
	struct rte_umsg_addr refusing = address("10.0.0.1:9");

	open_side(&alice, (struct rte_umsg_conf){.queue_depth = 64});
	send_in_vain(":9");
	send_in_vain("10.9.9.9:9");
	for (int i = 0; i < 65; i++)
		ck_assert_int_eq(rte_umsg_send(alice.ep, &alice.addr, "", 0, PATIENCE_MS), 0);
	ck_assert_int_eq(rte_umsg_send(alice.ep, &bob.addr, noise, 1 << 20, PATIENCE_MS), 0);
	ck_assert_int_eq(rte_umsg_flush_peer(alice.ep, &bob.addr, PATIENCE_MS), 0);

	struct rte_umsg_msg msg;

	ck_assert_int_eq(rte_umsg_recv(bob.ep, &msg, 0), 0);
	ck_assert_int_eq(rte_umsg_flush_peer(alice.ep, &alice.addr, 10), -EAGAIN);
	ck_assert_int_eq(rte_umsg_flush_peer(alice.ep, &refusing, 0), -ECONNREFUSED);
	ck_assert_int_eq(rte_umsg_flush_peer(alice.ep, &refusing, 0), 0);
	expect_message(&alice, "", 0);
	ck_assert_int_eq(rte_umsg_flush(alice.ep, PATIENCE_MS), -EHOSTUNREACH);
	ck_assert_int_eq(rte_umsg_flush_peer(alice.ep, NULL, 0), -EINVAL);
}
END_TEST

START_TEST(close_repeats_no_failure)
{
	struct rte_umsg_addr nobody = address(":9");
	bool another_is_untold = _i / 2;

	if (_i % 2 == 0) {
		send_in_vain(":9");
		ck_assert_int_eq(rte_umsg_send(alice.ep, &nobody, "two", 3, 0), -ECONNREFUSED);
	} else {
		ck_assert_int_eq(rte_umsg_post(alice.ep, &(struct rte_umsg_op){.to = &nobody}, 1),
				 1);
		ck_assert_int_eq(expect_event(&alice, RTE_UMSG_EV_SENT).status, -ECONNREFUSED);
	}
	if (another_is_untold)
		send_in_vain("10.9.9.9:9");
	ck_assert_int_eq(close_alice(), another_is_untold ? -EHOSTUNREACH : 0);
}
END_TEST

static const struct {
	const char *name, *node, *local;
	struct rte_umsg_conf conf;
} mistakes[] = {
	{"node", .node = "a/b"},
	{"local", .local = "seven"},
	{"flags", .conf.flags = 1u << 30},
	{"max_message", .conf.max_message = (1u << 30) + 1},
	{"send_memory", .conf.send_memory = 1 << 20},
	{"send_memory", .conf.send_memory = UINT64_MAX},
	{"recv_memory", .conf.recv_memory = 1 << 20},
	{"recv_memory", .conf.recv_memory = (UINT64_C(16) << 30) + 1},
	{"queue_depth", .conf.queue_depth = 32769},
	{"headers", .conf.headers = 3},
	{"reserved", .conf.reserved[8] = 1},
};

START_TEST(a_wrong_argument_of_open_is_named)
{
	struct rte_umsg_ep *ep;

	for (size_t i = 0; i < sizeof(mistakes) / sizeof(mistakes[0]); i++) {
		const char *node = mistakes[i].node, *local = mistakes[i].local;
		const char *problem = rte_umsg_open_check(node, local, &mistakes[i].conf);

		ck_assert_int_eq(rte_umsg_open(node, local, &mistakes[i].conf, &ep), -EINVAL);
		ck_assert_ptr_nonnull(problem);
		ck_assert_ptr_eq(strstr(problem, mistakes[i].name), problem);
	}
	ck_assert_ptr_null(rte_umsg_open_check(NULL, NULL, NULL));
	ck_assert_ptr_null(rte_umsg_open_check("b", "udp://:7", &mistakes[4].conf));
	ck_assert_ptr_nonnull(strstr(rte_umsg_strerror(-EINVAL), "rte_umsg_open_check"));
}
END_TEST

UNIT_TESTS("failures")
{
	tcase_add_checked_fixture(tcase, fixture_setup, fixture_teardown);
	tcase_add_loop_test(tcase, a_peer_that_writes_is_back_however_it_was_spelt, 0, 6);
	tcase_add_loop_test(tcase, failed_peers_are_named, 0, 2);
	tcase_add_test(tcase, the_list_keeps_the_latest_and_flush_forgets_none);
	tcase_add_test(tcase, one_peer_is_flushed_alone);
	tcase_add_loop_test(tcase, close_repeats_no_failure, 0, 4);
	tcase_add_test(tcase, a_wrong_argument_of_open_is_named);
}
