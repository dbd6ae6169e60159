/* SPDX-License-Identifier: BSD-3-Clause */
/* Bytes and completions: sizes, gather lists, truncation, inject and completion data. */
#include <malloc.h>
#include <pthread.h>

#include <rte_umsg.h>

#include "fixture.h"

static const size_t sizes[] = {0, 1, 32, 33, INJECT_MAX, PIECE, PIECE + 1, LONG_LEN, 40 << 20};
static const size_t short_and_long[] = {100, LONG_LEN};

START_TEST(every_size_arrives_expected_and_unexpected)
{
	size_t len = sizes[_i];
	char *sent = pattern(len, 1), *first = pattern(len + 1, 2), *second = pattern(len, 3);
	char guard = first[len];
	struct fi_cq_err_entry entry;

	OK(fi_recv(b->ep, first, len + 1, NULL, FI_ADDR_UNSPEC, CONTEXT(1)));
	OK(fi_send(a->ep, sent, len, NULL, B, CONTEXT(2)));
	entry = expect(b->rx, 1, 0);
	ck_assert_uint_eq(entry.flags, FI_RECV | FI_MSG);
	ck_assert_uint_eq(entry.len, len);
	ck_assert(memcmp(first, sent, len) == 0 && first[len] == guard);
	ck_assert_uint_eq(expect(a->tx, 2, 0).flags, FI_SEND | FI_MSG);

	OK(fi_tsend(a->ep, sent, len, NULL, B, 7, CONTEXT(3)));
	settle(A, B);
	OK(fi_trecv(b->ep, second, len, NULL, A, 7, 0, CONTEXT(4)));
	entry = expect(b->rx, 4, 0);
	ck_assert_uint_eq(entry.flags, FI_RECV | FI_TAGGED);
	ck_assert_uint_eq(entry.len, len);
	ck_assert(memcmp(second, sent, len) == 0);
	ck_assert_uint_eq(expect(a->tx, 3, 0).flags, FI_SEND | FI_TAGGED);
}
END_TEST

START_TEST(an_endpoint_sends_to_itself)
{
	size_t len = short_and_long[_i];
	char *sent = pattern(len, 1), *got = pattern(len, 2);

	OK(fi_send(a->ep, sent, len, NULL, A, CONTEXT(1)));
	OK(fi_recv(a->ep, got, len, NULL, A, CONTEXT(2)));
	expect(a->rx, 2, 0);
	expect(a->tx, 1, 0);
	ck_assert(memcmp(got, sent, len) == 0);
}
END_TEST

/* mpi4py's tests poll only a few times for one. */
START_TEST(a_message_to_itself_arrives_within_the_call_and_after_earlier_writes)
{
	struct fi_cq_tagged_entry entry;
	char got[4], memory = 0;

	OK(fi_recv(a->ep, got, 4, NULL, A, CONTEXT(1)));
	OK(fi_sendv(a->ep, (struct iovec[]){{"a", 1}, {"bc", 3}}, NULL, 2, A, CONTEXT(2)));
	ck_assert_mem_eq(got, "abc", 4);
	ck_assert(fi_cq_read(a->rx, &entry, 1) == 1 && fi_cq_read(a->tx, &entry, 1) == 1);
	share(a, &memory, 1, ANY_ACCESS, 1);
	OK(fi_inject_write(a->ep, "x", 1, A, 0, 1));
	RETRY(fi_inject(a->ep, NULL, 0, A));
	ck_assert_int_eq(memory, 'x');
}
END_TEST

START_TEST(lists_are_gathered_and_scattered)
{
	size_t len = short_and_long[_i], half = len / 2;
	char *sent = pattern(len, 1), *got = pattern(len, 2);
	struct iovec from[5] = {
		{sent + half, len - half}, {NULL, 0}, {sent, 3}, {sent + 3, half - 3}};
	struct iovec into[] = {{got + half, 9}, {got + half + 9, len - half - 9}, {got, half}};

	ck_assert_int_eq(fi_sendv(a->ep, from, NULL, 5, B, NULL), -FI_EINVAL);
	OK(fi_recvv(b->ep, into, NULL, 3, A, CONTEXT(1)));
	OK(fi_sendv(a->ep, from, NULL, 4, B, CONTEXT(2)));
	ck_assert_uint_eq(expect(b->rx, 1, 0).len, len);
	ck_assert(memcmp(got, sent, len) == 0);
}
END_TEST

START_TEST(a_short_buffer_truncates)
{
	size_t len = short_and_long[_i % 2], room = _i < 2 ? len / 2 : 0;
	char *sent = pattern(len, 1), *got = pattern(len, 2), *untouched = pattern(len, 2);
	struct fi_cq_err_entry entry;

	OK(fi_trecv(b->ep, got, room, NULL, A, 5, 0, CONTEXT(1)));
	OK(fi_tsenddata(a->ep, sent, len, NULL, 77, B, 5, CONTEXT(2)));
	entry = expect(b->rx, 1, FI_ETRUNC);
	ck_assert(entry.len == room && entry.olen == len - room && entry.tag == 5 &&
		  entry.data == 77);
	ck_assert(memcmp(got, sent, room) == 0);
	ck_assert(memcmp(got + room, untouched + room, len - room) == 0);
	expect(a->tx, 2, 0);
}
END_TEST

START_TEST(completion_data_has_64_bits)
{
	static const uint64_t values[] = {0, UINT32_MAX, UINT64_C(0x8877665544332211)};
	size_t len = short_and_long[_i];
	char *sent = pattern(len, 1), *got = pattern(len, 2);

	for (size_t i = 0; i < LENGTH(values); i++) {
		struct fi_cq_err_entry entry;

		OK(fi_recv(b->ep, got, len, NULL, A, CONTEXT(1)));
		OK(fi_senddata(a->ep, sent, len, NULL, values[i], B, CONTEXT(2)));
		entry = expect(b->rx, 1, 0);
		ck_assert(entry.flags & FI_REMOTE_CQ_DATA && entry.data == values[i]);
		ck_assert(entry.len == len && memcmp(got, sent, len) == 0);
	}
}
END_TEST

START_TEST(inject_frees_the_buffer_and_completes_silently)
{
	size_t len = a->info->tx_attr->inject_size;
	char *sent = pattern(len + 1, 1), *got = pattern(len, 2);

	ck_assert_int_eq(fi_inject(a->ep, sent, len + 1, B), -FI_EMSGSIZE);
	OK(fi_tinjectdata(a->ep, sent, len, 9, B, 1));
	memset(sent, 0, len);
	OK(fi_trecv(b->ep, got, len, NULL, A, 1, 0, CONTEXT(1)));
	ck_assert_uint_eq(expect(b->rx, 1, 0).data, 9);
	ck_assert(memcmp(got, pattern(len, 1), len) == 0);
	OK(fi_send(a->ep, NULL, 0, NULL, B, CONTEXT(2)));
	expect(a->tx, 2, 0);
}
END_TEST

START_TEST(selective_completion_reports_what_is_asked_for_and_errors)
{
	char got[8];

	reopen(b, FI_SELECTIVE_COMPLETION);
	for (int tag = 1; tag <= 3; tag++)
		OK(fi_tinject(a->ep, "8 bytes", 8, B, tag));
	settle(A, B);
	OK(receive_flagged(b, NULL, 0, 1, 9, FI_PEEK));
	ck_assert_uint_eq(expect(b->rx, 9, 0).flags, FI_RECV | FI_TAGGED);
	OK(receive_flagged(b, got, 8, 1, 1, 0));
	OK(receive_flagged(b, got, 4, 2, 2, 0));
	OK(receive_flagged(b, got, 8, 3, 3, FI_COMPLETION));
	expect(b->rx, 2, FI_ETRUNC);
	expect(b->rx, 3, 0);
	OK(send_flagged(b, A, got, 8, 0, 4, 0));
	OK(send_flagged(b, A, got, 8, 0, 5, FI_COMPLETION));
	expect(b->tx, 5, 0);
}
END_TEST

START_TEST(completion_levels_are_kept)
{
	char sent[] = "early", got[8];
	struct fi_cq_tagged_entry entry;

	OK(send_flagged(a, B, sent, 6, 1, 1, FI_MATCH_COMPLETE | FI_INJECT));
	sent[0] = 'x';
	OK(send_flagged(a, B, sent, 6, 2, 2, FI_INJECT_COMPLETE));
	ck_assert(fi_cq_read(a->tx, &entry, 1) == 1 && entry.op_context == CONTEXT(2));
	OK(send_flagged(a, B, sent, 6, 3, 3, FI_TRANSMIT_COMPLETE));
	expect(a->tx, 3, 0);
	/* Delivery takes the peer's progress, and no receive. */
	b->paused = true;
	OK(send_flagged(a, B, sent, 6, 5, 5, FI_DELIVERY_COMPLETE));
	OK(send_flagged(a, B, sent, 6, 6, 6, FI_TRANSMIT_COMPLETE));
	expect(a->tx, 6, 0);
	b->paused = false;
	expect(a->tx, 5, 0);
	OK(receive_flagged(b, got, 8, 1, 4, 0));
	expect(a->tx, 1, 0);
	ck_assert_str_eq(got, "early");
}
END_TEST

/* The engine counts no other message of under 48 B as copied. */
START_TEST(short_messages_take_runs)
{
	static const char field[] = "\"engine_copied_bytes\":";
	char *json;

	for (int i = 0; i < 5000; i++)
		RETRY(fi_tinject(a->ep, "8 bytes", 8, B, 1));
	settle(A, B);
	OK(rte_umsg_stat("a", &json));

	uint64_t copied = 0;

	for (const char *at = json; (at = strstr(at, field)) != NULL; at++)
		copied += strtoull(at + strlen(field), NULL, 10);
	free(json);
	ck_assert_uint_gt(copied, 5000 * 8);
}
END_TEST

static size_t
heap_bytes(void)
{
	struct mallinfo2 info = mallinfo2();

	return info.uordblks + info.hblkhd;
}

START_TEST(unexpected_long_messages_cost_no_memory_and_block_nothing)
{
	size_t len = 16 << 20, count = 1000;
	char *sent = pattern(len, 1), *got = pattern(len, 2);
	size_t before = heap_bytes();

	for (size_t i = 1; i <= count; i++)
		RETRY(fi_tsend(a->ep, sent, len, NULL, B, i, CONTEXT(i)));
	settle(A, B);
	ck_assert_uint_le(heap_bytes(), before + (1 << 20));
	OK(fi_trecv(b->ep, got, len, NULL, A, count, 0, CONTEXT(1)));
	expect(b->rx, 1, 0);
	expect(a->tx, count, 0);
	ck_assert(memcmp(got, sent, len) == 0);
}
END_TEST

START_TEST(a_flood_of_unexpected_short_messages_stays_with_its_sender)
{
	size_t limit = b->info->rx_attr->total_buffered_recv, count = 3 * limit / INJECT_MAX;
	char *sent = pattern(INJECT_MAX + count, 1), *got = pattern(INJECT_MAX, 2);
	size_t before = heap_bytes();

	for (size_t i = 0; i < count; i++)
		RETRY(fi_tsend(a->ep, sent + i, INJECT_MAX, NULL, B, 1, CONTEXT(1)));
	settle(A, B);
	settle(C, B);
	ck_assert_uint_le(heap_bytes(), before + limit + (16 << 20));
	for (size_t i = 0; i < count; i++) {
		OK(fi_trecv(b->ep, got, INJECT_MAX, NULL, A, 1, 0, CONTEXT(2)));
		expect(b->rx, 2, 0);
		ck_assert(memcmp(got, sent + i, INJECT_MAX) == 0);
	}
	for (size_t i = 0; i < count; i++)
		expect(a->tx, 1, 0);
	/* Short messages are eager again: this one completes with no receive. */
	OK(fi_tsend(a->ep, sent, 1, NULL, B, 1, CONTEXT(3)));
	expect(a->tx, 3, 0);
}
END_TEST

static void *
close_a(void *unused)
{
	(void)unused;
	return CONTEXT(fi_close(&a->ep->fid));
}

START_TEST(closing_waits_for_injects_that_a_throttled_sender_still_holds)
{
	size_t count = b->info->rx_attr->total_buffered_recv / INJECT_MAX + 1;
	char *sent = pattern(INJECT_MAX, 1), *got = pattern(INJECT_MAX, 2);
	pthread_t thread;
	void *result;

	for (size_t i = 0; i < count; i++)
		RETRY(fi_inject(a->ep, sent, INJECT_MAX, B));
	settle(A, B);
	settle(B, A);
	OK(fi_tinject(a->ep, sent, INJECT_MAX, B, 1));
	memset(sent, 0, INJECT_MAX);
	a->paused = true;
	OK(pthread_create(&thread, NULL, close_a, NULL));
	OK(fi_trecv(b->ep, got, INJECT_MAX, NULL, A, 1, 0, CONTEXT(1)));
	expect(b->rx, 1, 0);
	OK(pthread_join(thread, &result));
	a->ep = NULL;
	ck_assert(result == NULL && memcmp(got, pattern(INJECT_MAX, 1), INJECT_MAX) == 0);
}
END_TEST

START_TEST(a_paused_peer_holds_up_no_other)
{
	size_t len = 16 << 20;
	char *sent = pattern(len, 1), *got = pattern(len, 2), *later = pattern(len, 3);

	OK(fi_tsend(c->ep, sent, len, NULL, A, 1, CONTEXT(1)));
	settle(C, A);
	c->paused = true;
	OK(fi_trecv(a->ep, later, len, NULL, C, 1, 0, CONTEXT(2)));
	while (fi_inject(a->ep, sent, INJECT_MAX, C) == 0)
		progress();

	OK(fi_trecv(a->ep, got, len, NULL, B, 1, 0, CONTEXT(3)));
	OK(fi_tsend(b->ep, sent, len, NULL, A, 1, CONTEXT(4)));
	expect(a->rx, 3, 0);
	settle(A, B);
	c->paused = false;
	expect(a->rx, 2, 0);
	expect(c->tx, 1, 0);
	ck_assert(memcmp(got, sent, len) == 0 && memcmp(later, sent, len) == 0);
}
END_TEST

UNIT_TESTS("transfer")
{
	tcase_add_checked_fixture(tcase, fixture_setup, fixture_teardown);
	tcase_add_loop_test(tcase, every_size_arrives_expected_and_unexpected, 0, LENGTH(sizes));
	tcase_add_loop_test(tcase, an_endpoint_sends_to_itself, 0, 2);
	tcase_add_loop_test(tcase, lists_are_gathered_and_scattered, 0, 2);
	tcase_add_loop_test(tcase, a_short_buffer_truncates, 0, 4);
	tcase_add_loop_test(tcase, completion_data_has_64_bits, 0, 2);
	tcase_add_test(tcase, inject_frees_the_buffer_and_completes_silently);
	tcase_add_test(tcase, selective_completion_reports_what_is_asked_for_and_errors);
	tcase_add_test(tcase, a_message_to_itself_arrives_within_the_call_and_after_earlier_writes);
	tcase_add_test(tcase, completion_levels_are_kept);
	tcase_add_test(tcase, short_messages_take_runs);
	tcase_add_test(tcase, unexpected_long_messages_cost_no_memory_and_block_nothing);
	tcase_add_test(tcase, a_flood_of_unexpected_short_messages_stays_with_its_sender);
	tcase_add_test(tcase, closing_waits_for_injects_that_a_throttled_sender_still_holds);
	tcase_add_test(tcase, a_paused_peer_holds_up_no_other);
}
