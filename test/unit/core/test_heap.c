/* SPDX-License-Identifier: BSD-3-Clause */
#include <stdlib.h>

#include "channel/heap.h"
#include "support/unit.h"

#define PAGES 200
#define SIZE ((uint64_t)PAGES * HEAP_PAGE)

static struct heap heap;

static void
setup(void)
{
	ck_assert_int_eq(heap_init(&heap, SIZE), 0);
}

static void
teardown(void)
{
	heap_destroy(&heap);
}

START_TEST(the_whole_heap_is_one_buffer_once_short_ones_are_back)
{
	uint64_t first = heap_alloc(&heap, 0);
	uint64_t second = heap_alloc(&heap, 100);

	ck_assert_uint_eq(second - first, HEAP_ALIGN);
	ck_assert_uint_eq(heap_alloc(&heap, SIZE), HEAP_NONE);
	ck_assert(heap_free(&heap, first));
	ck_assert_uint_eq(heap_alloc(&heap, SIZE), HEAP_NONE);
	ck_assert(heap_free(&heap, second));
	ck_assert_uint_eq(heap_alloc(&heap, SIZE), 0);
	ck_assert_uint_eq(heap_alloc(&heap, 1), HEAP_NONE);
}
END_TEST

START_TEST(bad_offsets_and_lengths_change_nothing)
{
	uint64_t run = heap_alloc(&heap, 3 * HEAP_PAGE);

	ck_assert(!heap_free(&heap, run + HEAP_PAGE));
	ck_assert(!heap_free(&heap, SIZE));
	ck_assert(!heap_free(&heap, HEAP_NONE));
	ck_assert_uint_eq(heap_alloc(&heap, UINT64_MAX), HEAP_NONE);
	ck_assert(heap_free(&heap, run));
	ck_assert(!heap_free(&heap, run));
	ck_assert_uint_eq(heap_room(&heap), SIZE);
}
END_TEST

START_TEST(random_buffers_never_overlap)
{
	struct {
		uint64_t offset, len;
	} live[64] = {0};
	unsigned int seed = _i;

	for (int round = 0; round < 5000; round++) {
		int slot = rand_r(&seed) % 64;
		uint64_t len = 1 + rand_r(&seed) % (round % 4 == 0 ? 70 * HEAP_PAGE : 5000);
		bool sound = live[slot].len == 0 || heap_free(&heap, live[slot].offset);
		uint64_t offset = heap_alloc(&heap, len);

		live[slot].len = 0;
		if (offset == HEAP_NONE)
			continue;
		for (int i = 0; i < 64; i++)
			sound &= live[i].len == 0 || offset + len <= live[i].offset ||
				 live[i].offset + live[i].len <= offset;
		ck_assert(sound && offset + len <= SIZE);
		live[slot].offset = offset;
		live[slot].len = len;
	}
	for (int i = 0; i < 64; i++)
		ck_assert(live[i].len == 0 || heap_free(&heap, live[i].offset));
	ck_assert_uint_eq(heap_alloc(&heap, SIZE), 0);
}
END_TEST

UNIT_TESTS("heap")
{
	tcase_add_checked_fixture(tcase, setup, teardown);
	tcase_add_test(tcase, the_whole_heap_is_one_buffer_once_short_ones_are_back);
	tcase_add_test(tcase, bad_offsets_and_lengths_change_nothing);
	tcase_add_loop_test(tcase, random_buffers_never_overlap, 0, 3);
}
