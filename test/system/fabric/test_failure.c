/* SPDX-License-Identifier: BSD-3-Clause */
/* Peers that close, or start again at the same address. */
#include <unistd.h>

#include <rte_umsg.h>

#include "fabric/wire.h"
#include "fixture.h"

/* More than can be under way at once, so the transfer is caught in the middle. */
#define HUGE_LEN (8 << 20)
#define PROBE_INTERVAL_US 520000

static bool
means_gone(int error)
{
	return error == FI_ECONNREFUSED || error == FI_ECONNRESET;
}

/* Returns the context of the operation that failed. */
static uintptr_t
expect_gone(struct fid_cq *cq)
{
	struct fi_cq_err_entry entry = next(cq).entry;

	ck_assert_msg(means_gone(entry.err), "error %d", entry.err);
	return (uintptr_t)entry.op_context;
}

static void
lose_b(bool restart)
{
	if (restart)
		reopen(b, 0);
	else
		close_endpoint(b);
}

/* What `a` has sent to the other node shares a wire with this, and so has had its answer. */
static void
wait_until_confirmed_or_refused(void)
{
	struct rte_umsg_addr to = {.port = 9, .family = 4};
	struct rte_umsg_ep *other;

	memcpy(to.ip, &b->name.sin_addr, sizeof(b->name.sin_addr));
	OK(rte_umsg_open("a", NULL, NULL, &other));
	OK(rte_umsg_send(other, &to, NULL, 0, -1));
	ck_assert_int_eq(rte_umsg_flush(other, -1), -ECONNREFUSED);
	OK(rte_umsg_close(other));
}

START_TEST(sends_to_a_closed_peer_fail)
{
	close_endpoint(b);
	OK(fi_send(a->ep, "x", 1, NULL, B, CONTEXT(1)));
	ck_assert_uint_eq(expect_gone(a->tx), 1);
	OK(fi_send(a->ep, pattern(LONG_LEN, 1), LONG_LEN, NULL, B, CONTEXT(2)));
	ck_assert_uint_eq(expect_gone(a->tx), 2);
	settle(A, C);
}
END_TEST

/* The second time, the peer has run before, and the refusal of a probe lies unread. */
START_TEST(a_peer_may_start_late)
{
	char *sent = pattern(LONG_LEN, 1), *got = pattern(LONG_LEN, 2);

	if (_i == 1)
		settle(B, A);
	close_endpoint(b);
	OK(fi_recv(a->ep, NULL, 0, NULL, B, CONTEXT(1)));
	a->paused = true;
	usleep(_i == 1 ? PROBE_INTERVAL_US : 0);
	fi_cq_read(a->tx, NULL, 0);
	wait_until_confirmed_or_refused();
	reopen(b, 0);
	OK(fi_send(a->ep, sent, LONG_LEN, NULL, B, CONTEXT(2)));
	a->paused = false;
	OK(fi_recv(b->ep, got, LONG_LEN, NULL, A, CONTEXT(3)));
	expect(a->tx, 2, 0);
	OK(fi_inject(b->ep, NULL, 0, A));
	expect(a->rx, 1, _i == 1 ? FI_ECONNREFUSED : 0);
}
END_TEST

/* Only a probe can tell, and it is the first thing that `a` ever hears of that peer. */
START_TEST(a_silent_peer_is_missed_once_it_has_been_sent_to)
{
	a->paused = b->paused = true;
	OK(fi_send(a->ep, pattern(LONG_LEN, 1), LONG_LEN, NULL, B, CONTEXT(1)));
	wait_until_confirmed_or_refused();
	close_endpoint(b);
	ck_assert_uint_eq(expect_gone(a->tx), 1);
}
END_TEST

START_TEST(accesses_fail_when_their_target_goes)
{
	char *memory = pattern(HUGE_LEN, 1), *local = pattern(HUGE_LEN, 2);

	share(b, memory, HUGE_LEN, ANY_ACCESS, 1);
	OK(fi_read(a->ep, local, HUGE_LEN, NULL, B, 0, 1, CONTEXT(1)));
	OK(fi_write(a->ep, local, HUGE_LEN, NULL, B, 0, 1, CONTEXT(1)));
	settle(A, B);
	b->paused = true;
	OK(fi_write(a->ep, local, 1, NULL, B, 0, 1, CONTEXT(1)));
	OK(fi_fetch_atomic(a->ep, local, 1, NULL, local, NULL, B, 0, 1, FI_INT8, FI_SUM,
			   CONTEXT(1)));
	OK(fi_send(a->ep, NULL, 0, NULL, B, CONTEXT(2)));
	expect(a->tx, 2, 0);
	lose_b(_i);
	b->paused = false;
	for (int i = 0; i < 4; i++)
		ck_assert_uint_eq(expect_gone(a->tx), 1);
}
END_TEST

START_TEST(only_receives_directed_at_a_closed_peer_fail)
{
	OK(fi_recv(a->ep, NULL, 0, NULL, FI_ADDR_UNSPEC, CONTEXT(1)));
	OK(fi_recv(a->ep, NULL, 0, NULL, C, CONTEXT(2)));
	OK(fi_trecv(a->ep, NULL, 0, NULL, B, 1, 0, CONTEXT(3)));
	OK(fi_trecv(a->ep, NULL, 0, NULL, B, 2, 0, CONTEXT(4)));
	a->paused = true;
	OK(fi_tinject(b->ep, NULL, 0, A, 1));
	close_endpoint(b);
	expect(a->rx, 3, 0);
	ck_assert_uint_eq(expect_gone(a->rx), 4);
	OK(fi_inject(c->ep, NULL, 0, A));
	OK(fi_inject(c->ep, NULL, 0, A));
	expect(a->rx, 1, 0);
	expect(a->rx, 2, 0);
}
END_TEST

START_TEST(long_sends_fail_when_their_receiver_goes)
{
	char *sent = pattern(HUGE_LEN, 1);

	for (int i = 1; i <= 5; i++)
		OK(fi_tsend(a->ep, sent, HUGE_LEN, NULL, B, i, CONTEXT(1)));
	settle(A, B);
	lose_b(_i);
	for (int i = 1; i <= 5; i++)
		ck_assert_uint_eq(expect_gone(a->tx), 1);
	if (b->ep != NULL)
		settle(A, B);
}
END_TEST

/* Often enough that pieces which were never given back would run out. */
START_TEST(long_receives_fail_when_their_sender_goes)
{
	char *sent = pattern(HUGE_LEN, 1), *got = pattern(HUGE_LEN, 2);

	for (int round = 0; round < 40; round++) {
		OK(fi_tsend(b->ep, sent, HUGE_LEN, NULL, A, 1, NULL));
		settle(B, A);
		lose_b(_i);
		OK(fi_trecv(a->ep, got, HUGE_LEN, NULL, FI_ADDR_UNSPEC, 1, 0, CONTEXT(1)));
		ck_assert_uint_eq(expect_gone(a->rx), 1);
		reopen(b, 0);
	}
	OK(fi_tsend(c->ep, sent, HUGE_LEN, NULL, A, 1, NULL));
	OK(fi_trecv(a->ep, got, HUGE_LEN, NULL, C, 1, 0, CONTEXT(2)));
	expect(a->rx, 2, 0);
	ck_assert(memcmp(got, sent, HUGE_LEN) == 0);
}
END_TEST

/* The sender's node has confirmed the pulls, so only a probe can tell. */
START_TEST(a_receive_fails_when_its_sender_goes_with_the_pulls_unanswered)
{
	OK(fi_tsend(b->ep, pattern(HUGE_LEN, 1), HUGE_LEN, NULL, A, 1, NULL));
	settle(B, A);
	b->paused = true;
	OK(fi_trecv(a->ep, pattern(HUGE_LEN, 2), HUGE_LEN, NULL, FI_ADDR_UNSPEC, 1, 0, CONTEXT(1)));
	OK(fi_send(a->ep, NULL, 0, NULL, B, CONTEXT(2)));
	expect(a->tx, 2, 0);
	lose_b(_i);
	b->paused = false;
	ck_assert_uint_eq(expect_gone(a->rx), 1);
}
END_TEST

/* Another program's messages, of every kind and of lengths around both header sizes. */
START_TEST(foreign_messages_do_no_harm)
{
	struct rte_umsg_addr to = {.port = ntohs(b->name.sin_port), .family = 4};
	char *sent = pattern(LONG_LEN, 1), *got = pattern(LONG_LEN, 2);
	struct rte_umsg_ep *stranger;
	uint8_t bytes[64];

	share(b, pattern(64, 3), 64, ANY_ACCESS, 0);
	OK(fi_tsend(b->ep, sent, LONG_LEN, NULL, A, 1, CONTEXT(1)));
	memcpy(to.ip, &b->name.sin_addr, sizeof(b->name.sin_addr));
	OK(rte_umsg_open("a", NULL, NULL, &stranger));
	for (unsigned int i = 0; i < 2000; i++) {
		fill_random(bytes, sizeof(bytes), i);
		bytes[0] = i % 7 != 0; /* the version */
		bytes[1] %= 23;        /* the kind */
		bytes[2] %= 3;         /* whether it is tagged */
		/* Half have the key, and an operation, a length and an address that nearly fit. */
		for (unsigned int at = 8; at < 48 && i / sizeof(bytes) % 2 == 0; at++)
			bytes[at] %= at == 20 || at == 21 || at == 32 || at == 40 ? 20 : 1;
		RETRY(rte_umsg_send(stranger, &to, bytes, i % sizeof(bytes), 0));
	}
	RETRY(rte_umsg_flush(stranger, 0));
	OK(rte_umsg_close(stranger));
	settle(A, B);
	OK(fi_trecv(a->ep, got, LONG_LEN, NULL, B, 1, 0, CONTEXT(2)));
	expect(a->rx, 2, 0);
	expect(b->tx, 1, 0);
	ck_assert(memcmp(got, sent, LONG_LEN) == 0);
}
END_TEST

/* A peer with no provider, which `a` knows as `*index`. */
static struct rte_umsg_ep *
open_bare_peer(fi_addr_t *index, struct rte_umsg_addr *a_addr)
{
	struct sockaddr_in name = b->name;
	struct rte_umsg_ep *bare;

	OK(rte_umsg_open("b", NULL, NULL, &bare));
	OK(rte_umsg_local(bare, a_addr));
	name.sin_port = htons(a_addr->port);
	ck_assert_int_eq(fi_av_insert(a->av, &name, 1, index, 0, NULL), 1);
	a_addr->port = ntohs(a->name.sin_port);
	memcpy(a_addr->ip, &a->name.sin_addr, sizeof(a->name.sin_addr));
	return bare;
}

static struct wire
next_header(struct rte_umsg_ep *bare)
{
	struct rte_umsg_msg msg;
	struct wire header;

	do {
		RETRY(rte_umsg_recv(bare, &msg, 0));
		ck_assert_uint_ge(msg.len, sizeof(header));
		memcpy(&header, msg.data, sizeof(header));
		rte_umsg_release(bare, &msg);
	} while (header.kind == WIRE_CHECK_RECEIVE);
	return header;
}

/* It answers nothing but an announcement, whose bytes it pulls. */
START_TEST(delivery_to_release_0_1_completes)
{
	struct rte_umsg_addr to;
	struct rte_umsg_token token;
	struct rte_umsg_event event;
	fi_addr_t index;
	struct rte_umsg_ep *old = open_bare_peer(&index, &to);
	char sent[] = "early";
	void *got;

	OK(send_flagged(a, index, sent, 6, 5, 1, FI_DELIVERY_COMPLETE | FI_INJECT));
	sent[0] = 'x';

	struct wire header = next_header(old);

	ck_assert(header.kind == WIRE_ANNOUNCE && header.len == 6 && header.tag == 5);
	OK(rte_umsg_mem_register(old, 6, &got));
	OK(rte_umsg_token_post(old, got, 6, 1, &token));
	header.kind = WIRE_PULL;
	header.token = token.key;
	OK(rte_umsg_send(old, &to, &header, sizeof(header), -1));
	do {
		RETRY(rte_umsg_poll(old, &event, 1, 0) == 1 ? 0 : -FI_EAGAIN);
	} while (event.cookie != 1);
	ck_assert_str_eq(got, "early");
	header.kind = WIRE_DONE;
	OK(rte_umsg_send(old, &to, &header, sizeof(header), -1));
	expect(a->tx, 1, 0);
	rte_umsg_close(old);
}
END_TEST

/* Each request would cost the target 32 KiB, until it had to stop listening to everyone. */
START_TEST(a_peer_that_leaves_its_results_unread_is_refused_more)
{
	enum {
		READS = 1500
	};
	struct wire read = {.version = WIRE_VERSION, .kind = WIRE_READ, .len = WIRE_ACCESS_MAX};
	const struct wire marker = {.version = WIRE_VERSION, .kind = WIRE_EAGER};
	struct rte_umsg_addr to;
	fi_addr_t index;
	struct rte_umsg_ep *greedy = open_bare_peer(&index, &to);
	unsigned int refused = 0;

	share(a, pattern(read.len, 1), read.len, ANY_ACCESS, 0);
	OK(fi_recv(a->ep, NULL, 0, NULL, FI_ADDR_UNSPEC, CONTEXT(1)));
	for (read.id = 1; read.id <= READS; read.id++)
		RETRY(rte_umsg_send(greedy, &to, &read, sizeof(read), 0));
	RETRY(rte_umsg_send(greedy, &to, &marker, WIRE_SHORT_SIZE, 0));
	expect(a->rx, 1, 0);
	for (int i = 0; i < READS; i++)
		refused += next_header(greedy).refusal == REFUSED_BUSY;
	ck_assert(refused > 0 && refused < READS);
	OK(rte_umsg_send(greedy, &to, &read, sizeof(read), -1));
	ck_assert_uint_eq(next_header(greedy).kind, WIRE_RESULT);
	rte_umsg_close(greedy);
}
END_TEST

UNIT_TESTS("failure")
{
	tcase_add_checked_fixture(tcase, fixture_setup, fixture_teardown);
	tcase_add_test(tcase, foreign_messages_do_no_harm);
	tcase_add_test(tcase, delivery_to_release_0_1_completes);
	tcase_add_test(tcase, a_peer_that_leaves_its_results_unread_is_refused_more);
	tcase_add_test(tcase, sends_to_a_closed_peer_fail);
	tcase_add_loop_test(tcase, a_peer_may_start_late, 0, 2);
	tcase_add_test(tcase, a_silent_peer_is_missed_once_it_has_been_sent_to);
	tcase_add_loop_test(tcase, accesses_fail_when_their_target_goes, 0, 2);
	tcase_add_test(tcase, only_receives_directed_at_a_closed_peer_fail);
	tcase_add_loop_test(tcase, long_sends_fail_when_their_receiver_goes, 0, 2);
	tcase_add_loop_test(tcase, long_receives_fail_when_their_sender_goes, 0, 2);
	tcase_add_loop_test(tcase, a_receive_fails_when_its_sender_goes_with_the_pulls_unanswered,
			    0, 2);
}
