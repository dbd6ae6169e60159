/* SPDX-License-Identifier: BSD-3-Clause */
/* Which receive gets which message. */
#include "fixture.h"

static const size_t short_and_long[] = {100, LONG_LEN};

START_TEST(tags_match_outside_the_ignored_bits)
{
	uint64_t high = UINT64_C(1) << 63;

	OK(fi_trecv(b->ep, NULL, 0, NULL, A, 0x10, 0, CONTEXT(1)));
	OK(fi_trecv(b->ep, NULL, 0, NULL, A, high | 0x1f, 0xf, CONTEXT(2)));
	OK(fi_recv(b->ep, NULL, 0, NULL, A, CONTEXT(3)));
	OK(fi_tinject(a->ep, NULL, 0, B, 0));
	OK(fi_tinject(a->ep, NULL, 0, B, high | 0x10));
	OK(fi_tinject(a->ep, NULL, 0, B, 0x10));
	OK(fi_inject(a->ep, NULL, 0, B));
	ck_assert_uint_eq(expect(b->rx, 2, 0).tag, high | 0x10);
	ck_assert_uint_eq(expect(b->rx, 1, 0).tag, 0x10);
	ck_assert_uint_eq(expect(b->rx, 3, 0).flags, FI_RECV | FI_MSG);
}
END_TEST

START_TEST(a_directed_receive_takes_only_its_peer)
{
	OK(fi_recv(b->ep, NULL, 0, NULL, C, CONTEXT(1)));
	OK(fi_inject(a->ep, NULL, 0, B));
	settle(A, B);
	OK(fi_inject(c->ep, NULL, 0, B));
	ck_assert_uint_eq(next(b->rx).source, C);
	OK(fi_recv(b->ep, NULL, 0, NULL, FI_ADDR_UNSPEC, CONTEXT(2)));
	ck_assert_uint_eq(next(b->rx).source, A);
}
END_TEST

START_TEST(a_peer_on_this_node_may_be_named_by_loopback)
{
	char *sent = pattern(LONG_LEN, 1), *got = pattern(LONG_LEN, 2);
	struct sockaddr_in loopback = c->name;

	loopback.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	OK(fi_av_remove(b->av, &(fi_addr_t){C}, 1, 0));
	ck_assert_int_eq(fi_av_insert(b->av, &loopback, 1, NULL, 0, NULL), 1);
	OK(fi_recv(c->ep, got, LONG_LEN, NULL, B, CONTEXT(1)));
	OK(fi_send(b->ep, sent, LONG_LEN, NULL, C, CONTEXT(2)));
	expect(c->rx, 1, 0);
	ck_assert_mem_eq(got, sent, LONG_LEN);
	OK(fi_recv(b->ep, NULL, 0, NULL, C, CONTEXT(3)));
	OK(fi_inject(c->ep, NULL, 0, B));
	ck_assert_uint_eq(next(b->rx).source, C);
}
END_TEST

START_TEST(the_source_is_ignored_without_directed_receives)
{
	b->info->caps &= ~FI_DIRECTED_RECV;
	reopen(b, 0);
	OK(fi_recv(b->ep, NULL, 0, NULL, C, CONTEXT(1)));
	OK(fi_inject(a->ep, NULL, 0, B));
	ck_assert_uint_eq(next(b->rx).source, A);
}
END_TEST

START_TEST(a_stranger_is_heard_with_no_source)
{
	OK(fi_av_remove(b->av, &(fi_addr_t){A}, 1, 0));
	OK(fi_recv(b->ep, NULL, 0, NULL, FI_ADDR_UNSPEC, CONTEXT(1)));
	OK(fi_inject(a->ep, NULL, 0, B));
	ck_assert_uint_eq(next(b->rx).source, FI_ADDR_NOTAVAIL);
}
END_TEST

/* Short and long messages, with receives posted before and after they come. */
START_TEST(messages_match_in_the_order_sent)
{
	enum {
		COUNT = 200
	};
	char *sent = pattern(LONG_LEN + COUNT, 1), *got = pattern((size_t)COUNT * LONG_LEN, 2);
	uint64_t random = _i;
	size_t len[COUNT], sends = 0, receives = 0;

	while (sends < COUNT || receives < COUNT) {
		if (next_random(&random) % 2 == 0 && sends < COUNT) {
			len[sends] = next_random(&random) % (LONG_LEN >> next_random(&random) % 12);
			RETRY(fi_tsend(a->ep, sent + sends, len[sends], NULL, B, sends, NULL));
			sends++;
		} else if (receives < COUNT) {
			OK(fi_trecv(b->ep, got + receives * LONG_LEN, LONG_LEN, NULL, A, 0,
				    UINT64_MAX, CONTEXT(receives)));
			receives++;
		}
		progress();
	}
	for (int i = 0; i < COUNT; i++) {
		struct fi_cq_err_entry entry = next(b->rx).entry;
		size_t n = (uintptr_t)entry.op_context;

		ck_assert(entry.err == 0 && entry.tag == n && entry.len == len[n]);
		ck_assert(memcmp(got + n * LONG_LEN, sent + n, len[n]) == 0);
		expect(a->tx, 0, 0);
	}
}
END_TEST

START_TEST(a_peek_describes_a_message_and_leaves_it)
{
	size_t len = short_and_long[_i];
	char *sent = pattern(len, 1), *got = pattern(len, 2);
	struct outcome peeked;

	OK(receive_flagged(b, NULL, 0, 5, 1, FI_PEEK));
	expect(b->rx, 1, FI_ENOMSG);
	OK(fi_tsenddata(a->ep, sent, len, NULL, 77, B, 5, CONTEXT(2)));
	settle(A, B);
	OK(receive_flagged(b, NULL, 0, 5, 3, FI_PEEK));
	peeked = next(b->rx);
	ck_assert(peeked.entry.err == 0 && peeked.entry.len == len && peeked.entry.tag == 5);
	ck_assert(peeked.entry.data == 77 && peeked.source == A);
	OK(receive_flagged(b, got, len, 5, 4, 0));
	expect(b->rx, 4, 0);
	ck_assert(memcmp(got, sent, len) == 0);
}
END_TEST

START_TEST(a_claimed_message_goes_only_to_its_claimant)
{
	size_t len = short_and_long[_i];
	char *first = pattern(len, 1), *second = pattern(len, 2), *got = pattern(len, 3);
	struct fi_context claim;

	OK(fi_tsend(a->ep, first, len, NULL, B, 5, NULL));
	OK(fi_tsend(a->ep, second, len, NULL, B, 5, NULL));
	settle(A, B);
	ck_assert_int_eq(receive_flagged(b, got, len, 5, (uintptr_t)&claim, FI_CLAIM), -FI_EINVAL);
	OK(receive_flagged(b, NULL, 0, 5, (uintptr_t)&claim, FI_PEEK | FI_CLAIM));
	ck_assert_uint_eq(expect(b->rx, (uintptr_t)&claim, 0).len, len);
	OK(receive_flagged(b, got, len, 5, 1, 0));
	expect(b->rx, 1, 0);
	ck_assert(memcmp(got, second, len) == 0);
	OK(receive_flagged(b, got, len, 0, (uintptr_t)&claim, FI_CLAIM));
	ck_assert_uint_eq(expect(b->rx, (uintptr_t)&claim, 0).tag, 5);
	ck_assert(memcmp(got, first, len) == 0);
}
END_TEST

START_TEST(a_discarded_message_is_gone_and_its_send_completes)
{
	size_t len = short_and_long[_i % 2];
	struct fi_context claim;

	OK(fi_tsend(a->ep, pattern(len, 1), len, NULL, B, 5, CONTEXT(1)));
	settle(A, B);
	if (_i >= 2) {
		OK(receive_flagged(b, NULL, 0, 5, (uintptr_t)&claim, FI_PEEK | FI_CLAIM));
		expect(b->rx, (uintptr_t)&claim, 0);
	}
	OK(receive_flagged(b, NULL, 0, 5, (uintptr_t)&claim,
			   FI_DISCARD | (_i >= 2 ? FI_CLAIM : FI_PEEK)));
	expect(b->rx, (uintptr_t)&claim, 0);
	expect(a->tx, 1, 0);
	OK(receive_flagged(b, NULL, 0, 5, 2, FI_PEEK));
	expect(b->rx, 2, FI_ENOMSG);
}
END_TEST

START_TEST(a_cancelled_receive_takes_nothing)
{
	OK(fi_trecv(b->ep, NULL, 0, NULL, A, 5, 0, CONTEXT(1)));
	OK(fi_trecv(b->ep, NULL, 0, NULL, A, 5, 0, CONTEXT(2)));
	OK(fi_recv(b->ep, NULL, 0, NULL, A, CONTEXT(3)));
	OK(fi_cancel(&b->ep->fid, CONTEXT(1)));
	OK(fi_cancel(&b->ep->fid, CONTEXT(3)));
	OK(fi_cancel(&b->ep->fid, CONTEXT(9)));
	OK(fi_tinject(a->ep, NULL, 0, B, 5));
	ck_assert_uint_eq(expect(b->rx, 1, FI_ECANCELED).flags, FI_RECV | FI_TAGGED);
	expect(b->rx, 3, FI_ECANCELED);
	expect(b->rx, 2, 0);
}
END_TEST

static void
post_buffer(void *bytes, size_t len, uintptr_t context)
{
	struct fi_msg msg = {
		&(struct iovec){bytes, len}, NULL, 1, FI_ADDR_UNSPEC, CONTEXT(context), 0};

	OK(fi_recvmsg(b->ep, &msg, FI_MULTI_RECV));
}

static void
expect_part(uintptr_t context, const char *at, const char *sent, size_t len)
{
	struct fi_cq_err_entry entry = expect(b->rx, context, 0);

	ck_assert(entry.flags == (FI_RECV | FI_MSG) && entry.buf == at && entry.len == len);
	ck_assert(memcmp(at, sent, len) == 0);
}

/* The messages come before the buffers are posted, or after. */
START_TEST(one_buffer_takes_many_messages)
{
	static const size_t lens[] = {100, 0, 850, 600, 500, 2000};
	char *sent = pattern(2000, 1), *got = pattern(4000, 2);

	OK(fi_setopt(&b->ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &(size_t){51},
		     sizeof(size_t)));
	for (int round = 0; round < 2; round++) {
		for (size_t i = 0; round == _i && i < LENGTH(lens); i++)
			OK(fi_inject(a->ep, sent, lens[i], B));
		if (round == 0 && _i == 0)
			settle(A, B);
		for (uintptr_t i = 0; round != _i && i < 4; i++)
			post_buffer(got + 1000 * i, 1000, i);
	}
	expect_part(0, got, sent, 100);
	expect_part(0, got + 100, sent, 0);
	expect_part(0, got + 100, sent, 850);
	ck_assert_uint_eq(expect(b->rx, 0, 0).flags, FI_MULTI_RECV);
	/* What does not fit the rest of a buffer goes in the next, if any could hold it. */
	expect_part(1, got + 1000, sent, 600);
	ck_assert_uint_eq(expect(b->rx, 1, 0).flags, FI_MULTI_RECV);
	expect_part(2, got + 2000, sent, 500);
	ck_assert_uint_eq(expect(b->rx, 2, 0).flags, FI_MULTI_RECV);
	ck_assert_uint_eq(expect(b->rx, 3, FI_ETRUNC).olen, 1000);
	ck_assert_uint_eq(expect(b->rx, 3, 0).flags, FI_MULTI_RECV);
}
END_TEST

START_TEST(a_buffer_is_given_back_only_after_its_last_message)
{
	char *sent = pattern(LONG_LEN, 1), *got = pattern(2 * LONG_LEN, 2);

	post_buffer(got, 2 * LONG_LEN, 1);
	a->paused = true;
	OK(fi_send(a->ep, sent, LONG_LEN, NULL, B, NULL));
	OK(fi_inject(a->ep, sent, 10, B));
	expect_part(1, got + LONG_LEN, sent, 10);
	OK(fi_cancel(&b->ep->fid, CONTEXT(1)));
	ck_assert_int_eq(fi_cq_read(b->rx, NULL, 0), -FI_EAGAIN);
	a->paused = false;
	expect_part(1, got, sent, LONG_LEN);
	ck_assert(expect(b->rx, 1, FI_ECANCELED).flags & FI_MULTI_RECV);
}
END_TEST

UNIT_TESTS("matching")
{
	tcase_add_checked_fixture(tcase, fixture_setup, fixture_teardown);
	tcase_add_test(tcase, tags_match_outside_the_ignored_bits);
	tcase_add_test(tcase, a_directed_receive_takes_only_its_peer);
	tcase_add_test(tcase, a_peer_on_this_node_may_be_named_by_loopback);
	tcase_add_test(tcase, the_source_is_ignored_without_directed_receives);
	tcase_add_test(tcase, a_stranger_is_heard_with_no_source);
	tcase_add_loop_test(tcase, messages_match_in_the_order_sent, 0, 2);
	tcase_add_loop_test(tcase, a_peek_describes_a_message_and_leaves_it, 0, 2);
	tcase_add_loop_test(tcase, a_claimed_message_goes_only_to_its_claimant, 0, 2);
	tcase_add_loop_test(tcase, a_discarded_message_is_gone_and_its_send_completes, 0, 4);
	tcase_add_test(tcase, a_cancelled_receive_takes_nothing);
	tcase_add_loop_test(tcase, one_buffer_takes_many_messages, 0, 2);
	tcase_add_test(tcase, a_buffer_is_given_back_only_after_its_last_message);
}
