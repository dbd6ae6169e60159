/* SPDX-License-Identifier: BSD-3-Clause */
/* What peers that have stopped reading leave for the others. */
#include <stdio.h>
#include <unistd.h>

#include "fixture.h"

#define STOPPED 150
#define SILENT 800
#define LONGEST (16u << 20)
/* The rings and the heaps of two endpoints, in the node and in the library. */
#define MAPPINGS_AT_FIRST 8

static struct side stopped[STOPPED];

/* A receiver that has room for nothing more, so that all else stays with its senders. */
static void
stop_receiver(struct side *side)
{
	open_side(side, (struct rte_umsg_conf){.queue_depth = 64, .recv_memory = LONGEST});
	for (int i = 0; i < 64; i++)
		ck_assert_int_eq(rte_umsg_send(bob.ep, &side->addr, NULL, 0, PATIENCE_MS), 0);
	ck_assert_int_eq(rte_umsg_flush(bob.ep, PATIENCE_MS), 0);
}

static size_t
fill(const struct rte_umsg_addr *to, size_t len)
{
	size_t count = 0;
	int result;

	while ((result = rte_umsg_send(alice.ep, to, noise, len, 0)) == 0)
		count++;
	ck_assert_int_eq(result, -EAGAIN);
	return count;
}

static void
close_stopped(void)
{
	for (struct side *side = stopped; side < stopped + STOPPED; side++) {
		rte_umsg_close(side->ep);
		side->ep = NULL;
	}
}

/* The node and the library each map every region. */
static unsigned int
shared_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	unsigned int count = 0;
	char line[512];

	ck_assert_ptr_nonnull(maps);
	while (fgets(line, sizeof(line), maps) != NULL)
		count += strstr(line, "memfd:umsg") != NULL;
	fclose(maps);
	return count;
}

/* The library does that only within a call. */
static void
wait_until_memory_is_given_back(void)
{
	struct rte_umsg_msg msg;

	for (int waited = 0; shared_mappings() > MAPPINGS_AT_FIRST; waited += 20) {
		ck_assert_int_lt(waited, PATIENCE_MS);
		ck_assert_int_eq(rte_umsg_recv(alice.ep, &msg, 20), -EAGAIN);
	}
}

static const struct {
	size_t peers, len;
} crowds[] = {{STOPPED, 32}, {STOPPED, 4097}, {STOPPED, 1 << 20}, {8, LONGEST}};

START_TEST(many_stopped_peers_leave_room_for_every_size)
{
	static const size_t sizes[] = {32, 100, 5000, 1 << 20, 3 << 20, LONGEST};

	for (size_t i = 0; i < crowds[_i].peers; i++) {
		stop_receiver(&stopped[i]);
		ck_assert_uint_gt(fill(&stopped[i].addr, crowds[_i].len), 0);
	}
	for (size_t i = 0; i < 2 * sizeof(sizes) / sizeof(sizes[0]); i++) {
		struct iovec halves[] = {{noise + i, 7}, {noise + i + 7, sizes[i / 2] - 7}};
		struct rte_umsg_op op = {.to = &bob.addr, .iov = halves, .iovcnt = 2};

		if (i % 2 == 0)
			ck_assert_int_eq(rte_umsg_send(alice.ep, &bob.addr, noise + i, sizes[i / 2],
						       PATIENCE_MS),
					 0);
		else
			ck_assert_int_eq(rte_umsg_post(alice.ep, &op, 1), 1);
		expect_message(&bob, noise + i, sizes[i / 2]);
		ck_assert_int_eq(rte_umsg_flush_peer(alice.ep, &bob.addr, PATIENCE_MS), 0);
	}
	close_stopped();
	ck_assert_int_ne(rte_umsg_flush(alice.ep, PATIENCE_MS), -EAGAIN);
	wait_until_memory_is_given_back();
}
END_TEST

START_TEST(stopped_peers_leave_the_application_its_buffers)
{
	void *buffers[3];

	for (size_t i = 0; i < 2; i++) {
		stop_receiver(&stopped[i]);
		ck_assert_uint_eq(fill(&stopped[i].addr, LONGEST), 1);
	}
	for (int round = 0; round < 3; round++) {
		const int timeout_ms = round == 0 ? 0 : PATIENCE_MS;

		ck_assert_int_eq(rte_umsg_alloc(alice.ep, LONGEST, &buffers[0], timeout_ms), 0);
		ck_assert_int_eq(rte_umsg_alloc(alice.ep, LONGEST, &buffers[1], 0), 0);
		/* Its own buffers are no reason to grow. */
		ck_assert_int_eq(rte_umsg_alloc(alice.ep, LONGEST, &buffers[2], 0), -EAGAIN);
		rte_umsg_free(alice.ep, buffers[0]);
		memcpy(buffers[1], noise + round, LONGEST);
		ck_assert_int_eq(post_to_bob((struct rte_umsg_op){.flags = RTE_UMSG_OP_FREE},
					     buffers[1], LONGEST),
				 1);
		expect_message(&bob, noise + round, LONGEST);
		/* A poll would not wait, since calls that were pushed back are worth another try.
		 */
		ck_assert_int_eq(rte_umsg_flush_peer(alice.ep, &bob.addr, PATIENCE_MS), 0);
		ck_assert_int_eq(expect_event(&alice, RTE_UMSG_EV_SENT).status, 0);
	}
	close_stopped();
	wait_until_memory_is_given_back();
	ck_assert_int_eq(rte_umsg_mem_register(alice.ep, 1, &buffers[0]), 0);
}
END_TEST

/* The peers are hosts that never answer, which cost the test nothing. */
START_TEST(the_default_queue_has_places_for_800_stalled_peers)
{
	struct rte_umsg_addr silent;

	rte_umsg_addr_parse("10.0.0.2:1", &silent);
	for (; silent.port <= SILENT; silent.port++)
		ck_assert_uint_gt(fill(&silent, 32), 0);
	ck_assert_int_eq(rte_umsg_send(alice.ep, &bob.addr, "one", 3, 0), 0);
	expect_message(&bob, "one", 3);
	for (silent.port = 1; silent.port <= SILENT; silent.port++)
		ck_assert_int_eq(rte_umsg_peer(alice.ep, &silent, RTE_UMSG_PEER_RESET), 0);
}
END_TEST

START_TEST(a_chosen_send_memory_does_not_grow)
{
	open_side(&alice, (struct rte_umsg_conf){.max_message = 1 << 20, .send_memory = 2 << 20});
	for (size_t i = 0; i < 3; i++) {
		stop_receiver(&stopped[i]);
		ck_assert_uint_eq(fill(&stopped[i].addr, 1 << 20), i < 2);
	}
}
END_TEST

START_TEST(a_peer_has_one_share_however_it_is_spelt)
{
	stop_receiver(&stopped[0]);

	struct rte_umsg_addr alias = stopped[0].addr;

	ck_assert_uint_eq(fill(&alias, 32), 2048);
	memset(alias.ip, 0, sizeof(alias.ip));
	ck_assert_uint_eq(fill(&alias, 32), 0);
	memcpy(alias.ip, (uint8_t[]){127, 1, 2, 3}, 4);
	ck_assert_uint_eq(fill(&alias, 32), 0);
}
END_TEST

START_TEST(a_stalled_peer_can_be_dropped)
{
	const struct side *carol = &stopped[0];
	size_t len = _i == 0 ? 32 : 1 << 20;

	stop_receiver(&stopped[0]);
	stop_receiver(&stopped[1]);
	fill(&carol->addr, len);
	ck_assert_int_eq(rte_umsg_send(alice.ep, &stopped[1].addr, "kept", 4, 0), 0);
	ck_assert_int_eq(rte_umsg_flush_peer(alice.ep, &carol->addr, 20), -EAGAIN);
	ck_assert_int_eq(rte_umsg_peer(alice.ep, &carol->addr, RTE_UMSG_PEER_OPEN), -EOPNOTSUPP);
	ck_assert_int_eq(rte_umsg_peer(alice.ep, &bob.addr, RTE_UMSG_PEER_RESET), 0);
	ck_assert_int_eq(rte_umsg_peer(alice.ep, &carol->addr, RTE_UMSG_PEER_RESET), 0);
	ck_assert_int_eq(rte_umsg_flush_peer(alice.ep, &carol->addr, PATIENCE_MS), -ECANCELED);
	ck_assert_int_eq(rte_umsg_send(alice.ep, &carol->addr, "new", 3, 0), 0);
	ck_assert_int_eq(rte_umsg_flush_peer(alice.ep, &carol->addr, 20), -EAGAIN);
	for (int i = 0; i < 2 * 64; i++)
		expect_message(&stopped[i % 2], "", 0);
	expect_message(carol, "new", 3);
	expect_message(&stopped[1], "kept", 4);
	ck_assert_int_eq(rte_umsg_flush(alice.ep, PATIENCE_MS), 0);
}
END_TEST

static void
teardown(void)
{
	close_stopped();
	fixture_teardown();
}

UNIT_TESTS("shares")
{
	tcase_add_checked_fixture(tcase, fixture_setup, teardown);
	tcase_add_loop_test(tcase, many_stopped_peers_leave_room_for_every_size, 0,
			    sizeof(crowds) / sizeof(crowds[0]));
	tcase_add_test(tcase, stopped_peers_leave_the_application_its_buffers);
	tcase_add_test(tcase, the_default_queue_has_places_for_800_stalled_peers);
	tcase_add_test(tcase, a_chosen_send_memory_does_not_grow);
	tcase_add_test(tcase, a_peer_has_one_share_however_it_is_spelt);
	tcase_add_loop_test(tcase, a_stalled_peer_can_be_dropped, 0, 2);
}
