/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/held.h"
#include "support/mbufs.h"
#include "support/unit.h"

#define MTU 1500
#define LEN 60000
#define FIRST ((uint32_t)-LEN / 2) /* so that the numbers wrap */

static uint8_t bytes[LEN];
static struct rte_mempool *pool;
static uint64_t total;

static void
set_up(void)
{
	if (pool == NULL)
		pool = test_pool_create(HELD_MAX, MTU);
	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = i * 7 + i / 256;
}

static void
tear_down(void)
{
	ck_assert_uint_eq(total, 0);
	ck_assert_uint_eq(rte_mempool_in_use_count(pool), 0);
}

START_TEST(overlapping_pieces_in_any_order_come_out_as_the_stream)
{
	struct held_share share = {pool, &total, .unsplit = _i % 2};
	static bool is_edge[LEN + 1];
	struct held held = {0};
	unsigned int seed = _i;

	memset(is_edge, 0, sizeof(is_edge));
	while (held_reach(&held, FIRST) != FIRST + LEN) {
		int32_t start = rand_r(&seed) % (LEN + MTU) - MTU;
		int32_t end = start + 1 + rand_r(&seed) % MTU;

		start = RTE_MAX(start, 0);
		end = RTE_MIN(RTE_MAX(end, 1), LEN);
		is_edge[start] = is_edge[end] = true;
		ck_assert_uint_eq(
			held_insert(&held, &share, FIRST + start, bytes + start, end - start),
			end - start);
	}
	for (uint32_t done = 0; done < LEN;) {
		ck_assert_ptr_nonnull(held.first);

		uint32_t len = 1 + rand_r(&seed) % held.first->data_len;

		ck_assert_uint_eq(held_start(held.first), FIRST + done);
		ck_assert(!share.unsplit || is_edge[held_end(held.first) - FIRST]);
		ck_assert_mem_eq(rte_pktmbuf_mtod(held.first, void *), bytes + done, len);
		done += len;
		held_drop_before(&held, &share, FIRST + done);
	}
}

START_TEST(each_share_leaves_as_many_blocks_as_it_holds)
{
	struct held_share shares[2] = {{.pool = pool, .total = &total},
				       {.pool = pool, .total = &total}};
	struct held held[2] = {0};

	for (unsigned int i = 0; i < 2; i++) {
		for (uint32_t seq = 0; held_insert(&held[i], &shares[i], seq, bytes, 1) == 1;
		     seq += 2)
			;
		ck_assert_uint_eq(shares[i].blocks, HELD_MAX >> (i + 1));
	}
	for (unsigned int i = 0; i < 2; i++)
		held_drop_after(&held[i], &shares[i], NULL);
}

START_TEST(a_piece_longer_than_a_block_is_split_or_refused)
{
	struct held_share share = {pool, &total, .unsplit = _i};
	struct held held = {0};

	ck_assert_uint_eq(held_insert(&held, &share, 0, bytes, LEN), _i ? 0 : LEN);
	held_drop_after(&held, &share, NULL);
}

UNIT_TESTS("held")
{
	tcase_add_checked_fixture(tcase, set_up, tear_down);
	tcase_add_loop_test(tcase, overlapping_pieces_in_any_order_come_out_as_the_stream, 0, 6);
	tcase_add_test(tcase, each_share_leaves_as_many_blocks_as_it_holds);
	tcase_add_loop_test(tcase, a_piece_longer_than_a_block_is_split_or_refused, 0, 2);
}
