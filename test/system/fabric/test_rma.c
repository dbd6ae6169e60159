/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads, writes and atomics. */
#include <complex.h>

#include "fixture.h"

#define KEY 77
#define HUGE_LEN (8 << 20)

static const size_t sizes[] = {0, 1, 32 << 10, (32 << 10) + 1, LONG_LEN};

START_TEST(every_size_is_written_and_read)
{
	for (const size_t *len = sizes; len < sizes + LENGTH(sizes); len++) {
		char *memory = pattern(*len + 20, 1), *expected = pattern(*len + 20, 1);
		char *sent = pattern(*len, 2), *got = pattern(*len, 3);
		struct fid_mr *region = share(&sides[_i], memory, *len + 10, ANY_ACCESS, KEY);

		OK(fi_writedata(a->ep, sent, *len, NULL, UINT64_MAX - 1, _i, 10, KEY, CONTEXT(1)));

		struct outcome event = next(sides[_i].rx);

		memcpy(expected + 10, sent, *len);
		ck_assert(memcmp(memory, expected, *len + 20) == 0);
		ck_assert_uint_eq(event.entry.flags, FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA);
		ck_assert(event.entry.data == UINT64_MAX - 1 && event.entry.len == *len &&
			  event.source == A);
		ck_assert_uint_eq(expect(a->tx, 1, 0).flags, FI_RMA | FI_WRITE);
		OK(fi_read(a->ep, got, *len, NULL, _i, 10, KEY, CONTEXT(2)));
		ck_assert_uint_eq(expect(a->tx, 2, 0).flags, FI_RMA | FI_READ);
		ck_assert(memcmp(got, sent, *len) == 0);
		release(region);
	}
}
END_TEST

static void
expect_refusal(uintptr_t context, const char *cause)
{
	struct fi_cq_err_entry entry = expect(a->tx, context, FI_EACCES);

	ck_assert(strstr(fi_cq_strerror(a->tx, entry.prov_errno, NULL, NULL, 0), cause) != NULL);
}

START_TEST(a_wrong_key_range_or_right_changes_nothing_and_gives_an_error)
{
	const size_t len = _i == 0 ? 16 : LONG_LEN;
	const struct {
		uint64_t key, address;
		const char *cause;
	} wrongs[] = {
		{KEY + 9, 0, "key"},      {KEY, 9, "within"},          {KEY, len + 9, "within"},
		{KEY, -len, "within"},    {KEY, UINT64_MAX, "within"}, {KEY + 1, 0, "within"},
		{KEY + 2, 0, "that key"},
	};
	char *memory = pattern(3 * len, 1), *local = pattern(len, 2);

	share(b, memory + len, len + 8, ANY_ACCESS, KEY);
	share(b, memory + len, len - 1, ANY_ACCESS, KEY + 1);
	share(b, memory + len, len, FI_SEND | FI_RECV, KEY + 2);
	share(b, memory + len, len, FI_REMOTE_READ, KEY + 3);
	share(b, memory + len, len, FI_REMOTE_WRITE, KEY + 4);
	for (size_t i = 0; i < LENGTH(wrongs); i++) {
		const uint64_t key = wrongs[i].key, address = wrongs[i].address;

		OK(fi_writedata(a->ep, local, len, NULL, 1, B, address, key, CONTEXT(1)));
		expect_refusal(1, wrongs[i].cause);
		OK(fi_read(a->ep, local, len, NULL, B, address, key, CONTEXT(2)));
		expect_refusal(2, wrongs[i].cause);
		if (len == LONG_LEN)
			continue;
		OK(fi_inject_write(a->ep, local, len, B, address, key));
		expect_refusal(0, wrongs[i].cause);
		OK(fi_fetch_atomic(a->ep, local, 2, NULL, local, NULL, B, address, key, FI_UINT64,
				   FI_SUM, CONTEXT(3)));
		expect_refusal(3, wrongs[i].cause);
	}
	OK(fi_write(a->ep, local, len, NULL, B, 0, KEY + 3, CONTEXT(4)));
	OK(fi_atomic(a->ep, local, 1, NULL, B, 0, KEY + 3, FI_INT8, FI_SUM, CONTEXT(4)));
	OK(fi_read(a->ep, local, len, NULL, B, 0, KEY + 4, CONTEXT(4)));
	OK(fi_fetch_atomic(a->ep, local, 1, NULL, local, NULL, B, 0, KEY + 4, FI_INT8, FI_SUM,
			   CONTEXT(4)));
	for (int i = 0; i < 4; i++)
		expect_refusal(4, "allow");
	ck_assert(memcmp(memory, pattern(3 * len, 1), 3 * len) == 0);
	ck_assert(memcmp(local, pattern(len, 2), len) == 0);
	ck_assert_int_eq(fi_cq_read(b->rx, NULL, 0), -FI_EAGAIN);
}
END_TEST

START_TEST(regions_and_buffers_may_be_in_pieces)
{
	const size_t len = _i == 0 ? 100 : LONG_LEN, half = len / 2;
	char *memory = pattern(len, 1), *sent = pattern(len, 2), *got = pattern(len, 3);
	struct iovec pieces[] = {{memory + half, len - half}, {NULL, 0}, {memory, half}};
	struct fid_mr *region, *second;

	OK(fi_mr_regv(b->domain, pieces, 3, ANY_ACCESS, 0, KEY, 0, &region, NULL));
	ck_assert_int_eq(fi_mr_reg(b->domain, got, 1, ANY_ACCESS, 0, KEY, 0, &second, NULL),
			 -FI_ENOKEY);
	OK(fi_writev(a->ep, (struct iovec[]){{sent + half, len - half}, {sent, half}}, NULL, 2, B,
		     0, KEY, CONTEXT(1)));
	expect(a->tx, 1, 0);
	ck_assert(memcmp(memory, sent, len) == 0);
	OK(fi_readv(a->ep,
		    (struct iovec[]){{got + half, len - half}, {got, 3}, {got + 3, half - 3}}, NULL,
		    3, B, 0, KEY, CONTEXT(2)));
	expect(a->tx, 2, 0);
	ck_assert(memcmp(got, sent, len) == 0);
	OK(fi_atomic(a->ep, sent, 1, NULL, B, len - half - 1, KEY, FI_INT32, FI_SUM, CONTEXT(3)));
	expect(a->tx, 3, FI_EINVAL);
	OK(fi_close(&region->fid));
}
END_TEST

/* The second is how MPICH registers a dynamic window. */
START_TEST(bytes_may_be_named_by_their_addresses)
{
	struct fi_info *hints = new_hints();
	char memory[8] = "";

	hints->domain_attr->mr_mode = _i == 0 ? 1 /* FI_MR_BASIC */ : 0;
	remake_sides(hints);

	uint64_t key = fi_mr_key(_i == 0 ? share(b, memory, 8, ANY_ACCESS, KEY)
					 : share(b, NULL, SIZE_MAX, ANY_ACCESS, KEY));

	ck_assert((key == KEY) == (_i == 1));
	OK(fi_write(a->ep, "hello", 6, NULL, B, (uintptr_t)memory + 1, key, CONTEXT(1)));
	expect(a->tx, 1, 0);
	ck_assert_str_eq(memory + 1, "hello");
}
END_TEST

START_TEST(a_closed_region_is_left_alone_at_once)
{
	char *memory = pattern(HUGE_LEN, 1), *local = pattern(HUGE_LEN, 2);
	char *snapshot = pattern(HUGE_LEN, 3);
	struct fid_mr *region = share(b, memory, HUGE_LEN, ANY_ACCESS, KEY);

	a->paused = true;
	OK(fi_write(a->ep, local, HUGE_LEN, NULL, B, 0, KEY, CONTEXT(1)));
	OK(fi_read(a->ep, pattern(HUGE_LEN, 4), HUGE_LEN, NULL, B, 0, KEY, CONTEXT(1)));
	settle(A, B);
	release(region);
	memcpy(snapshot, memory, HUGE_LEN);
	a->paused = false;
	expect_refusal(1, "key");
	expect_refusal(1, "key");
	settle(A, B);
	ck_assert(memcmp(memory, snapshot, HUGE_LEN) == 0);
}
END_TEST

START_TEST(nothing_overtakes_a_long_write_if_order_is_asked_for)
{
	struct fi_info *hints = new_hints();

	hints->tx_attr->msg_order = _i == 0 ? FI_ORDER_SAW : FI_ORDER_RMA_WAW;
	remake_sides(hints);

	char *memory = pattern(HUGE_LEN, 1), *sent = pattern(HUGE_LEN, 2);

	share(b, memory, HUGE_LEN, ANY_ACCESS, KEY);
	OK(fi_recv(b->ep, NULL, 0, NULL, A, NULL));
	OK(fi_write(a->ep, sent, HUGE_LEN, NULL, B, 0, KEY, CONTEXT(1)));
	RETRY(_i == 0 ? fi_inject(a->ep, NULL, 0, B)
		      : fi_inject_writedata(a->ep, NULL, 0, 1, B, 0, KEY));
	expect(b->rx, 0, 0);
	ck_assert(memcmp(memory, sent, HUGE_LEN) == 0);
}
END_TEST

/* So many that results wait for room at the target, where later writes must not reach them. */
START_TEST(a_read_sees_no_later_write)
{
	enum {
		COUNT = 600,
		LEN = 32 << 10
	};
	char *memory = pattern(LEN, 1), *got = pattern((size_t)COUNT * LEN, 2);

	share(b, memory, LEN, ANY_ACCESS, KEY);
	for (size_t i = 0; i < COUNT; i++) {
		RETRY(fi_inject_write(a->ep, &i, sizeof(i), B, 0, KEY));
		RETRY(fi_read(a->ep, got + i * LEN, LEN, NULL, B, 0, KEY, CONTEXT(i)));
	}
	for (size_t i = 0; i < COUNT; i++) {
		expect(a->tx, i, 0);
		ck_assert(memcmp(got + i * LEN, &i, sizeof(i)) == 0);
	}
}
END_TEST

/* At an aligned address and at an odd one. Leaves both outcomes in `after`. */
static void
check_atomic(enum fi_datatype type, enum fi_op op, size_t size, const void *old,
	     const void *operand, const void *compared, char *after)
{
	static _Alignas(32) char memory[100];
	struct fid_mr *region = share(b, memory, sizeof(memory), ANY_ACCESS, KEY);
	char result[32];

	for (size_t at = 32; at <= 33; at++) {
		memset(memory, 0x55, sizeof(memory));
		memcpy(memory + at, old, size);
		if (op >= FI_CSWAP && op <= FI_MSWAP)
			OK(fi_compare_atomic(a->ep, operand, 1, NULL, compared, NULL, result, NULL,
					     B, at, KEY, type, op, CONTEXT(1)));
		else
			OK(fi_fetch_atomic(a->ep, operand, 1, NULL, result, NULL, B, at, KEY, type,
					   op, CONTEXT(1)));
		ck_assert_uint_eq(expect(a->tx, 1, 0).flags, FI_ATOMIC | FI_READ);
		ck_assert(memcmp(result, old, size) == 0);
		ck_assert(memory[at - 1] == 0x55 && memory[at + size] == 0x55);
		memcpy(after + (at - 32) * size, memory + at, size);
	}
	release(region);
}

#define GIVES(name, type, op, old, operand, compared, expected)                                    \
	do {                                                                                       \
		type after[2];                                                                     \
		check_atomic(name, op, sizeof(type), &(type){old}, &(type){operand},               \
			     &(type){compared}, (char *)after);                                    \
		ck_assert(after[0] == (expected) && after[1] == (expected));                       \
	} while (0)

START_TEST(integers_keep_their_width_and_sign)
{
	GIVES(FI_INT8, int8_t, FI_MIN, 1, -1, 0, -1);
	GIVES(FI_UINT8, uint8_t, FI_MIN, 1, 255, 0, 1);
	GIVES(FI_INT64, int64_t, FI_MAX, -5, 3, 0, 3);
	GIVES(FI_UINT64, uint64_t, FI_MAX, UINT64_MAX, 3, 0, UINT64_MAX);
	GIVES(FI_UINT8, uint8_t, FI_SUM, 200, 100, 0, 44);
	GIVES(FI_INT16, int16_t, FI_PROD, -3, 7, 0, -21);
	GIVES(FI_INT32, int32_t, FI_MSWAP + 1 /* FI_DIFF */, 3, 7, 0, -4);
	GIVES(FI_UINT16, uint16_t, FI_LOR, 0, 256, 0, 1);
	GIVES(FI_UINT16, uint16_t, FI_LAND, 2, 1, 0, 1);
	GIVES(FI_UINT32, uint32_t, FI_LXOR, 2, 1, 0, 0);
	GIVES(FI_UINT32, uint32_t, FI_BOR, 6, 3, 0, 7);
	GIVES(FI_UINT32, uint32_t, FI_BAND, 6, 3, 0, 2);
	GIVES(FI_UINT32, uint32_t, FI_BXOR, 6, 3, 0, 5);
	GIVES(FI_UINT32, uint32_t, FI_MSWAP, 0xaa, 0x55, 0x0f, 0xa5);
	GIVES(FI_INT32, int32_t, FI_ATOMIC_READ, 6, 3, 0, 6);
	GIVES(FI_INT32, int32_t, FI_ATOMIC_WRITE, 6, 3, 0, 3);
}
END_TEST

START_TEST(swaps_compare_the_right_way_round)
{
	for (int32_t compared = -2; compared <= 0; compared++) {
		const bool less = compared == -2, equal = compared == -1, more = compared == 0;
		const bool swaps[] = {equal, !equal, !more, less, !less, more};

		for (int i = 0; i < 6; i++) {
			GIVES(FI_INT32, int32_t, FI_CSWAP + i, -1, 9, compared, swaps[i] ? 9 : -1);
			GIVES(FI_DOUBLE, double, FI_CSWAP + i, -1, 9, compared, swaps[i] ? 9 : -1);
		}
	}
}
END_TEST

START_TEST(real_and_complex_numbers_have_their_operations)
{
	static const long double third = 1.0L / 3;
	static const long double complex two = 2;
	long double sums[2];
	long double complex products[2];
	size_t count;

	GIVES(FI_FLOAT, float, FI_SUM, 1.5, 2.25, 0, 3.75);
	GIVES(FI_DOUBLE, double, FI_MIN, -1.5, -2.5, 0, -2.5);
	GIVES(FI_FLOAT_COMPLEX, float complex, FI_PROD, I, I, 0, -1);
	GIVES(FI_DOUBLE_COMPLEX, double complex, FI_CSWAP, 1 + I, 5, 1, 1 + I);
	check_atomic(FI_LONG_DOUBLE, FI_SUM, sizeof(third), &third, &third, NULL, (char *)sums);
	check_atomic(FI_LONG_DOUBLE_COMPLEX, FI_PROD, sizeof(two), &two, &two, NULL,
		     (char *)products);
	ck_assert(sums[1] == 2 * third && products[1] == 4);
	ck_assert_int_eq(fi_atomicvalid(a->ep, FI_FLOAT, FI_BOR, &count), -FI_EOPNOTSUPP);
	ck_assert_int_eq(fi_atomicvalid(a->ep, FI_FLOAT_COMPLEX, FI_MIN, &count), -FI_EOPNOTSUPP);
	ck_assert_int_eq(fi_fetch_atomicvalid(a->ep, FI_INT8, FI_CSWAP, &count), -FI_EOPNOTSUPP);
	ck_assert_int_eq(fi_inject_atomic(a->ep, sums, 1, B, 0, KEY, FI_INT8, FI_ATOMIC_READ),
			 -FI_EOPNOTSUPP);
}
END_TEST

START_TEST(two_peers_add_to_the_longest_row)
{
	struct fi_atomic_attr attr;

	OK(fi_query_atomic(a->domain, FI_UINT32, FI_SUM, &attr, 0));

	uint32_t *row = (uint32_t *)pattern(attr.count * attr.size, 1);
	uint32_t *sums = (uint32_t *)pattern(attr.count * attr.size, 1);

	share(b, sums, attr.count * attr.size, FI_REMOTE_WRITE, KEY);
	ck_assert_int_eq(
		fi_atomic(a->ep, row, attr.count + 1, NULL, B, 0, KEY, FI_UINT32, FI_SUM, NULL),
		-FI_EMSGSIZE);
	for (int i = 0; i < 10; i++) {
		RETRY(fi_atomic(a->ep, row, attr.count, NULL, B, 0, KEY, FI_UINT32, FI_SUM, NULL));
		RETRY(fi_inject_atomic(c->ep, row, attr.count, B, 0, KEY, FI_UINT32, FI_SUM));
	}
	for (int i = 0; i < 10; i++)
		ck_assert_uint_eq(expect(a->tx, 0, 0).flags, FI_ATOMIC | FI_WRITE);
	settle(C, B);
	for (size_t i = 0; i < attr.count; i++)
		row[i] *= 21;
	ck_assert(memcmp(sums, row, attr.count * attr.size) == 0);
}
END_TEST

UNIT_TESTS("rma")
{
	tcase_add_checked_fixture(tcase, fixture_setup, fixture_teardown);
	tcase_add_loop_test(tcase, every_size_is_written_and_read, A, B + 1);
	tcase_add_loop_test(tcase, a_wrong_key_range_or_right_changes_nothing_and_gives_an_error, 0,
			    2);
	tcase_add_loop_test(tcase, regions_and_buffers_may_be_in_pieces, 0, 2);
	tcase_add_loop_test(tcase, bytes_may_be_named_by_their_addresses, 0, 2);
	tcase_add_test(tcase, a_closed_region_is_left_alone_at_once);
	tcase_add_loop_test(tcase, nothing_overtakes_a_long_write_if_order_is_asked_for, 0, 2);
	tcase_add_test(tcase, a_read_sees_no_later_write);
	tcase_add_test(tcase, integers_keep_their_width_and_sign);
	tcase_add_test(tcase, swaps_compare_the_right_way_round);
	tcase_add_test(tcase, real_and_complex_numbers_have_their_operations);
	tcase_add_test(tcase, two_peers_add_to_the_longest_row);
}
