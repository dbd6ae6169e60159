/* SPDX-License-Identifier: BSD-3-Clause */
/* Counters and descriptors. */
#include <poll.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fixture.h"

static void
count(struct side *side, uint64_t roles)
{
	side->counted = roles;
	reopen(side, 0);
}

static void
reach(struct fid_cntr *counter, uint64_t value, uint64_t errors)
{
	RETRY(fi_cntr_read(counter) >= value && fi_cntr_readerr(counter) >= errors ? 0
										   : -FI_EAGAIN);
	ck_assert_uint_eq(fi_cntr_read(counter), value);
	ck_assert_uint_eq(fi_cntr_readerr(counter), errors);
}

/* Each role is played a different number of times. */
START_TEST(a_counter_counts_the_role_that_it_is_bound_to)
{
	static const struct {
		uint64_t ours, theirs, done, failed;
	} roles[] = {{FI_SEND, FI_RECV, 2, 0},
		     {FI_WRITE, FI_REMOTE_WRITE, 3, 1},
		     {FI_READ, FI_REMOTE_READ, 4, 0}};
	char *memory = pattern(LONG_LEN, 1), *local = pattern(LONG_LEN, 2), word[8];

	count(a, roles[_i].ours);
	count(b, roles[_i].theirs);
	share(b, memory, LONG_LEN, ANY_ACCESS, 1);
	for (int i = 0; i < 2; i++)
		OK(fi_recv(b->ep, NULL, 0, NULL, A, NULL));
	OK(receive_flagged(b, NULL, 0, 5, 1, FI_PEEK));
	OK(fi_inject(a->ep, NULL, 0, B));
	OK(fi_send(a->ep, NULL, 0, NULL, B, NULL));
	OK(fi_inject_write(a->ep, local, 8, B, 0, 2));
	OK(fi_inject_write(a->ep, local, 8, B, 0, 1));
	OK(fi_write(a->ep, local, LONG_LEN, NULL, B, 0, 1, NULL));
	OK(fi_inject_atomic(a->ep, local, 1, B, 0, 1, FI_INT8, FI_SUM));
	OK(fi_read(a->ep, local, LONG_LEN, NULL, B, 0, 1, NULL));
	OK(fi_read(a->ep, word, 8, NULL, B, 0, 1, NULL));
	OK(fi_fetch_atomic(a->ep, local, 1, NULL, word, NULL, B, 0, 1, FI_INT8, FI_SUM, NULL));
	OK(fi_compare_atomic(a->ep, local, 1, NULL, local, NULL, word, NULL, B, 0, 1, FI_INT8,
			     FI_CSWAP, NULL));
	for (int i = 0; i < 7; i++)
		next(a->tx);
	reach(a->counter, roles[_i].done, roles[_i].failed);
	reach(b->counter, roles[_i].done, 0);
	ck_assert_int_eq(fi_close(&a->counter->fid), -FI_EBUSY);
}
END_TEST

START_TEST(a_wait_ends_at_its_threshold_an_error_or_its_timeout)
{
	char memory[2];

	OK(fi_mr_bind(share(b, memory, 1, ANY_ACCESS, 1), &b->counter->fid, FI_REMOTE_WRITE));
	share(b, memory + 1, 1, ANY_ACCESS, 2);
	OK(fi_cntr_set(b->counter, 10));
	OK(fi_cntr_add(b->counter, 1));
	OK(fi_inject_write(a->ep, "x", 1, B, 0, 2));
	OK(fi_inject_write(a->ep, "y", 1, B, 0, 1));
	OK(fi_cntr_wait(b->counter, 12, LIMIT_MS));
	ck_assert_mem_eq(memory, "yx", 2);
	ck_assert_int_eq(fi_cntr_wait(b->counter, 13, 2), -FI_ETIMEDOUT);

	/* Even with no wait object. */
	close_endpoint(c);
	OK(fi_close(&c->counter->fid));
	OK(fi_cntr_open(c->domain, &(struct fi_cntr_attr){0}, &c->counter, NULL));
	count(c, FI_SEND);
	close_endpoint(a);
	OK(fi_inject(c->ep, NULL, 0, A));
	ck_assert_int_eq(fi_cntr_wait(c->counter, 1, LIMIT_MS), -FI_EAVAIL);
}
END_TEST

/* A progress thread, or any call in between, can see the failure before the wait begins. */
START_TEST(a_wait_ends_at_an_earlier_error_that_the_program_has_not_seen)
{
	count(a, FI_SEND);
	close_endpoint(b);
	for (int i = 0; i < 2; i++) {
		OK(fi_send(a->ep, NULL, 0, NULL, B, CONTEXT(1)));
		ck_assert_int_ne(next(a->tx).entry.err, 0);
		if (i == 0)
			ck_assert_int_eq(fi_cntr_wait(a->counter, 1, 2), -FI_EAVAIL);
		else
			ck_assert_uint_eq(fi_cntr_readerr(a->counter), 2);
		ck_assert_int_eq(fi_cntr_wait(a->counter, 1, 2), -FI_ETIMEDOUT);
	}
}
END_TEST

static int
try_to_wait(struct fid *fid)
{
	return fi_trywait(b->fabric, &fid, 1);
}

static bool
is_readable(struct fid *fid, int timeout_ms)
{
	struct pollfd fd = {.events = POLLIN};

	OK(fi_control(fid, FI_GETWAIT, &fd.fd));
	return poll(&fd, 1, timeout_ms) == 1;
}

/* The descriptor also ticks, so news counts only if it comes before a tick could. */
START_TEST(a_descriptor_is_quiet_until_there_is_news)
{
	struct fid *fid = _i == 0 ? &b->rx->fid : &b->counter->fid;
	unsigned int quiet = 0, prompt = 0;
	struct fi_cq_tagged_entry entry;

	count(b, FI_RECV);
	for (uint64_t i = 0; i < 10; i++) {
		OK(fi_recv(b->ep, NULL, 0, NULL, FI_ADDR_UNSPEC, CONTEXT(1)));
		RETRY(try_to_wait(fid));
		quiet += !is_readable(fid, 0);
		OK(fi_inject(a->ep, NULL, 0, B));
		prompt += is_readable(fid, 400);
		while (try_to_wait(fid) == 0)
			is_readable(fid, LIMIT_MS);
		ck_assert_int_eq(fi_cq_sread(b->rx, &entry, 1, NULL, LIMIT_MS), 1);
		ck_assert_uint_eq(fi_cntr_read(b->counter), i + 1);
	}
	ck_assert(quiet > 5 && prompt > 5);
	/* News that another call makes. */
	OK(fi_recv(b->ep, NULL, 0, NULL, FI_ADDR_UNSPEC, CONTEXT(1)));
	RETRY(try_to_wait(fid));
	OK(fi_cancel(&b->ep->fid, CONTEXT(1)));
	ck_assert(is_readable(fid, 0));
	ck_assert_int_eq(try_to_wait(fid), -FI_EAGAIN);
}
END_TEST

START_TEST(a_program_that_sleeps_on_a_descriptor_learns_of_a_dead_peer)
{
	settle(A, B);
	OK(fi_recv(b->ep, NULL, 0, NULL, A, CONTEXT(1)));
	close_endpoint(a);
	while (fi_cq_read(b->rx, NULL, 0) == -FI_EAGAIN)
		ck_assert(try_to_wait(&b->rx->fid) != 0 || is_readable(&b->rx->fid, LIMIT_MS));
	expect(b->rx, 1, FI_ECONNREFUSED);
}
END_TEST

static unsigned int yields;

/* The provider gets this one. */
int
sched_yield(void)
{
	__atomic_add_fetch(&yields, 1, __ATOMIC_RELAXED);
	return (int)syscall(SYS_sched_yield);
}

/* MPI_Probe() does this, and would keep the engine off a shared core for a whole time slice. */
START_TEST(a_loop_of_peeks_yields)
{
	const unsigned int before = __atomic_load_n(&yields, __ATOMIC_RELAXED);
	struct fi_cq_err_entry entry = {0};

	for (int i = 0; i < 20; i++) {
		OK(receive_flagged(b, NULL, 0, 5, 1, FI_PEEK));
		ck_assert_int_eq(fi_cq_readerr(b->rx, &entry, 0), 1);
	}
	ck_assert_uint_gt(__atomic_load_n(&yields, __ATOMIC_RELAXED), before);
}
END_TEST

UNIT_TESTS("waiting")
{
	tcase_add_checked_fixture(tcase, fixture_setup, fixture_teardown);
	tcase_add_loop_test(tcase, a_counter_counts_the_role_that_it_is_bound_to, 0, 3);
	tcase_add_test(tcase, a_wait_ends_at_its_threshold_an_error_or_its_timeout);
	tcase_add_test(tcase, a_wait_ends_at_an_earlier_error_that_the_program_has_not_seen);
	tcase_add_loop_test(tcase, a_descriptor_is_quiet_until_there_is_news, 0, 2);
	tcase_add_test(tcase, a_program_that_sleeps_on_a_descriptor_learns_of_a_dead_peer);
	tcase_add_test(tcase, a_loop_of_peeks_yields);
}
