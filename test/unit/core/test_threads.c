/* SPDX-License-Identifier: BSD-3-Clause */
/* Interrupts, and endpoints that threads share. */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "fixture.h"

#define EACH 2000
#define CALLERS 3
/* Long enough for a waiting thread to have fallen asleep, as a rule. No test depends on that. */
#define DOZE_US 20000

static const struct rte_umsg_conf thread_safe = {.flags = RTE_UMSG_F_THREAD_SAFE,
						 .queue_depth = 64};

struct job {
	pthread_t thread;
	int (*run)(struct job *job);
	size_t number;
	int result;
};

static void *
run_job(void *arg)
{
	struct job *job = arg;

	job->result = job->run(job);
	return NULL;
}

static void
start(struct job *job, int (*run)(struct job *job), size_t number)
{
	*job = (struct job){.run = run, .number = number};
	ck_assert_int_eq(pthread_create(&job->thread, NULL, run_job, job), 0);
}

static int
finish(struct job *job)
{
	pthread_join(job->thread, NULL);
	return job->result;
}

static int
receive_one(struct job *job __attribute__((unused)))
{
	struct rte_umsg_msg msg;

	return rte_umsg_recv(alice.ep, &msg, -1);
}

/* Bob's inbox and Alice's queue fill up. */
static int
send_for_ever(struct job *job __attribute__((unused)))
{
	int result;

	while ((result = rte_umsg_send(alice.ep, &bob.addr, "x", 1, -1)) == 0)
		;
	return result;
}

static int
call_for_ever(struct job *job __attribute__((unused)))
{
	struct rte_umsg_msg msg;

	return rte_umsg_call(alice.ep, &bob.addr, "?", 1, &msg, -1);
}

static void
interrupt_alice(int signal __attribute__((unused)))
{
	rte_umsg_interrupt(alice.ep);
}

START_TEST(a_thread_or_a_signal_handler_ends_a_wait)
{
	static int (*const waits[])(struct job *) = {receive_one, send_for_ever, call_for_ever};
	struct job job;

	open_side(&alice, (struct rte_umsg_conf){.queue_depth = 64});
	open_side(&bob, (struct rte_umsg_conf){.queue_depth = 64});
	start(&job, waits[_i / 2], 0);
	usleep(DOZE_US);
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = interrupt_alice}, NULL);
	if (_i % 2 == 0)
		ck_assert_int_eq(rte_umsg_interrupt(alice.ep), 0);
	else
		pthread_kill(job.thread, SIGUSR1);
	ck_assert_int_eq(finish(&job), -EINTR);
}
END_TEST

START_TEST(an_interrupt_is_kept_for_one_wait)
{
	struct rte_umsg_msg msg;

	rte_umsg_interrupt(alice.ep);
	ck_assert_int_eq(rte_umsg_recv(alice.ep, &msg, 0), -EAGAIN);
	ck_assert_int_eq(rte_umsg_recv(alice.ep, &msg, -1), -EINTR);
	ck_assert_int_eq(rte_umsg_recv(alice.ep, &msg, 1), -EAGAIN);
	ck_assert_int_eq(rte_umsg_send(alice.ep, &bob.addr, noise, 1 << 20, 0), 0);
	rte_umsg_interrupt(alice.ep);
	ck_assert_int_eq(rte_umsg_close(alice.ep), 0);
	alice.ep = NULL;
}
END_TEST

/* As a server's threads would stop. */
static int
wait_and_pass_on(struct job *job)
{
	int result = job->number == 0 ? call_for_ever(job) : receive_one(job);

	rte_umsg_interrupt(alice.ep);
	return result;
}

START_TEST(an_interrupt_reaches_every_thread)
{
	struct job jobs[3];
	struct rte_umsg_msg request;

	open_side(&alice, thread_safe);
	for (size_t i = 0; i < 3; i++)
		start(&jobs[i], wait_and_pass_on, i);
	ck_assert_int_eq(rte_umsg_recv(bob.ep, &request, PATIENCE_MS), 0);
	ck_assert_int_eq(rte_umsg_close(alice.ep), -EUSERS);
	rte_umsg_interrupt(alice.ep);
	for (size_t i = 0; i < 3; i++)
		ck_assert_int_eq(finish(&jobs[i]), -EINTR);
}
END_TEST

/* Until it is interrupted. Its pauses let the others fall asleep. */
static int
echo_as_bob(struct job *job __attribute__((unused)))
{
	struct rte_umsg_msg msg;
	int result;

	for (int i = 0; (result = rte_umsg_recv(bob.ep, &msg, -1)) == 0; i++) {
		if (i % 100 == 0)
			usleep(500);
		result = rte_umsg_reply(bob.ep, &msg, msg.data, msg.len, -1);
		rte_umsg_release(bob.ep, &msg);
		if (result < 0)
			break;
	}
	return result;
}

static int
send_all(struct job *job __attribute__((unused)))
{
	int result = 0;

	for (size_t i = 0; i < EACH && result == 0; i++)
		result = rte_umsg_send(alice.ep, &bob.addr, noise + i, i % 300, -1);
	return result;
}

static int
call_all(struct job *job)
{
	for (size_t i = 0; i < EACH / 10; i++) {
		const uint8_t *data = noise + job->number * EACH + i;
		struct rte_umsg_msg reply;
		int result = rte_umsg_call(alice.ep, &bob.addr, data, 8 + i, &reply, -1);

		if (result < 0)
			return result;
		if (reply.len != 8 + i || memcmp(reply.data, data, reply.len) != 0)
			return -EBADMSG;
		rte_umsg_release(alice.ep, &reply);
	}
	return 0;
}

/* The queues are short, so the sender stops unless the receiver runs. Run 1 uses the descriptor. */
START_TEST(one_thread_receives_while_others_send_and_call)
{
	struct job server, jobs[1 + CALLERS];

	open_side(&alice, thread_safe);
	open_side(&bob, (struct rte_umsg_conf){.queue_depth = 64});

	struct pollfd fd = {.fd = _i == 1 ? rte_umsg_fd(alice.ep) : -1, .events = POLLIN};

	start(&server, echo_as_bob, 0);
	for (size_t i = 0; i <= CALLERS; i++)
		start(&jobs[i], i == 0 ? send_all : call_all, i);
	for (size_t i = 0; i < EACH; i++) {
		struct rte_umsg_msg msg;

		while (rte_umsg_recv(alice.ep, &msg, _i == 1 ? 0 : -1) == -EAGAIN)
			ck_assert_int_eq(poll(&fd, 1, PATIENCE_MS), 1);
		ck_assert(msg.len == i % 300 && memcmp(msg.data, noise + i, msg.len) == 0);
		rte_umsg_release(alice.ep, &msg);
	}
	for (size_t i = 0; i <= CALLERS; i++)
		ck_assert_int_eq(finish(&jobs[i]), 0);
	rte_umsg_interrupt(bob.ep);
	ck_assert_int_eq(finish(&server), -EINTR);
}
END_TEST

static int
allocate_all(struct job *job)
{
	void *buffer;

	return rte_umsg_alloc(alice.ep, job->number, &buffer, -1);
}

static int
poll_one(struct job *job __attribute__((unused)))
{
	struct rte_umsg_event event;

	return rte_umsg_poll(alice.ep, &event, 1, -1) == 1 ? event.status : 0;
}

START_TEST(a_sleeper_learns_what_the_engine_does_not_announce)
{
	const size_t size = 1 << 20;
	struct job job;
	void *buffer;

	open_side(&alice, (struct rte_umsg_conf){.flags = RTE_UMSG_F_THREAD_SAFE,
						 .max_message = size,
						 .send_memory = size});
	ck_assert_int_eq(rte_umsg_alloc(alice.ep, size, &buffer, 0), 0);
	start(&job, allocate_all, size);
	usleep(100000 + DOZE_US); /* it tries once more by itself */
	rte_umsg_free(alice.ep, buffer);
	ck_assert_int_eq(finish(&job), 0);

	start(&job, poll_one, 0);
	usleep(DOZE_US);
	post_to_bob((struct rte_umsg_op){.flags = RTE_UMSG_OP_CALL, .timeout_ms = 10}, "?", 1);
	ck_assert_int_eq(finish(&job), -EAGAIN);
}
END_TEST

static int
call_though_cancelled(struct job *job __attribute__((unused)))
{
	/* A wait checks on the node every 100 ms, by a system call that is a cancellation point. */
	const int timeout_ms = 250;

	pthread_cancel(pthread_self());
	return rte_umsg_call(alice.ep, &bob.addr, "?", 1, &(struct rte_umsg_msg){0}, timeout_ms);
}

START_TEST(a_thread_that_waits_for_a_reply_is_not_cancelled)
{
	struct job job;

	open_side(&alice, thread_safe);
	start(&job, call_though_cancelled, 0);
	ck_assert_int_eq(finish(&job), -EAGAIN);
}
END_TEST

/* The call is interrupted, so that no completion announces room in its place. */
START_TEST(the_end_of_a_blocking_call_announces_room_for_a_posted_one)
{
	const struct rte_umsg_op op = {.flags = RTE_UMSG_OP_CALL, .timeout_ms = -1};
	struct job job;

	open_side(&alice, thread_safe);

	struct pollfd fd = {.fd = rte_umsg_fd(alice.ep), .events = POLLIN};

	start(&job, call_for_ever, 0);
	expect_message(&bob, "?", 1);
	do
		ck_assert_int_eq(rte_umsg_flush(alice.ep, PATIENCE_MS), 0);
	while (post_to_bob(op, "", 0) == 1);
	rte_umsg_interrupt(alice.ep);
	ck_assert_int_eq(finish(&job), -EINTR);
	ck_assert_int_eq(poll(&fd, 1, 0), 1);
	ck_assert_int_eq(rte_umsg_flush(alice.ep, PATIENCE_MS), 0);
	ck_assert_int_eq(post_to_bob(op, "", 0), 1);
}
END_TEST

UNIT_TESTS("threads")
{
	tcase_add_checked_fixture(tcase, fixture_setup, fixture_teardown);
	tcase_add_loop_test(tcase, a_thread_or_a_signal_handler_ends_a_wait, 0, 6);
	tcase_add_test(tcase, an_interrupt_is_kept_for_one_wait);
	tcase_add_test(tcase, an_interrupt_reaches_every_thread);
	tcase_add_loop_test(tcase, one_thread_receives_while_others_send_and_call, 0, 2);
	tcase_add_test(tcase, a_sleeper_learns_what_the_engine_does_not_announce);
	tcase_add_test(tcase, a_thread_that_waits_for_a_reply_is_not_cancelled);
	tcase_add_test(tcase, the_end_of_a_blocking_call_announces_room_for_a_posted_one);
}
