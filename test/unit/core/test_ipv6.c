/* SPDX-License-Identifier: BSD-3-Clause */
/* IPv6 peers, whose addresses lie beside the channel's rings. */
#include <stdio.h>
#include <stdlib.h>

#include "fixture.h"

#define DEPTH 64

static struct rte_umsg_addr
at(const char *host, uint16_t port)
{
	char text[RTE_UMSG_ADDR_STRLEN];
	struct rte_umsg_addr addr;

	snprintf(text, sizeof(text), "%.48s:%u", host, port);
	ck_assert_int_eq(rte_umsg_addr_parse(text, &addr), 0);
	return addr;
}

static int
post(const struct rte_umsg_addr *to, uint64_t cookie, size_t len)
{
	const struct iovec piece = {noise, len};

	return rte_umsg_post(
		alice.ep,
		&(struct rte_umsg_op){.to = to, .iov = &piece, .iovcnt = 1, .cookie = cookie}, 1);
}

/* The node's addresses take turns, so each message needs another entry, for many laps. */
START_TEST(every_message_and_event_names_its_own_peer)
{
	char hosts[3][48] = {"10.0.0.1", "[fd00::1]"}, link_local[40], *json;

	ck_assert_int_eq(rte_umsg_stat(NULL, &json), 0);
	ck_assert_int_eq(sscanf(strstr(json, "fe80:"), "%39[^\"]", link_local), 1);
	sprintf(hosts[2], "[%s]", link_local);
	free(json);
	open_side(&alice, (struct rte_umsg_conf){.queue_depth = DEPTH});
	open_side(&bob, (struct rte_umsg_conf){.queue_depth = DEPTH});
	for (unsigned int round = 0; round < 30; round++) {
		/* Enough for each peer to have some alone, and some in a run. */
		for (unsigned int i = 0; i < 21; i++) {
			const struct rte_umsg_addr to = at(hosts[i % 3], bob.addr.port);

			ck_assert_int_eq(post(&to, i % 3, round * 9 + i % 3), 1);
		}
		for (unsigned int i = 0; i < 21; i++) {
			struct rte_umsg_event got = expect_event(&bob, RTE_UMSG_EV_MESSAGE);
			const struct rte_umsg_event sent = expect_event(&alice, RTE_UMSG_EV_SENT);
			const struct rte_umsg_addr from =
				at(hosts[got.msg.len % 3], alice.addr.port);
			const struct rte_umsg_addr to = at(hosts[sent.cookie], bob.addr.port);

			ck_assert_int_eq(sent.status, 0);
			ck_assert_mem_eq(&got.msg.from, &from, sizeof(from));
			ck_assert_mem_eq(&sent.msg.from, &to, sizeof(to));
			rte_umsg_release(bob.ep, &got.msg);
		}
	}
}
END_TEST

START_TEST(peers_that_differ_only_in_their_last_bytes_fail_apart)
{
	struct rte_umsg_addr peer = at("[2001:db8::]", 7000);
	struct rte_umsg_failure failure;

	open_side(&alice, (struct rte_umsg_conf){.queue_depth = DEPTH});
	for (unsigned int i = 0; i < 4 * DEPTH; i++) {
		peer.ip[15] = i;
		ck_assert_int_eq(rte_umsg_send(alice.ep, &peer, "lost", 4, PATIENCE_MS), 0);
		ck_assert_int_eq(rte_umsg_flush(alice.ep, PATIENCE_MS), -EHOSTUNREACH);
	}
	for (unsigned int i = 3 * DEPTH; i < 4 * DEPTH; i++) {
		peer.ip[15] = i;
		ck_assert_int_eq(rte_umsg_failures(alice.ep, &failure, 1), 1);
		ck_assert_mem_eq(&failure.peer, &peer, sizeof(peer));
	}
}
END_TEST

START_TEST(a_failure_at_the_loopback_address_is_the_nodes)
{
	const struct rte_umsg_addr here = at("[::1]", 9), node = at("[fd00::1]", 9);

	ck_assert_int_eq(rte_umsg_send(alice.ep, &here, "", 0, PATIENCE_MS), 0);
	ck_assert_int_eq(rte_umsg_flush_peer(alice.ep, &node, PATIENCE_MS), -ECONNREFUSED);
}
END_TEST

UNIT_TESTS("ipv6")
{
	tcase_add_checked_fixture(tcase, fixture_setup, fixture_teardown);
	tcase_add_test(tcase, every_message_and_event_names_its_own_peer);
	tcase_add_test(tcase, peers_that_differ_only_in_their_last_bytes_fail_apart);
	tcase_add_test(tcase, a_failure_at_the_loopback_address_is_the_nodes);
}
