/* SPDX-License-Identifier: BSD-3-Clause */
/* An endpoint in the wrong hands: a forked child, a second thread, or after its node. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <rte_dev.h>
#include <rte_ethdev.h>
#include <rte_pmd_umsg.h>

#include "fixture.h"

#define EACH 20000

/* Returns the number of the first call that is not refused, or 0. */
static int
try_everything(struct rte_umsg_ep *ep, struct rte_umsg_msg *held, void *region)
{
	struct iovec piece = {region, 100};
	struct rte_umsg_op op = {.to = &bob.addr, .iov = &piece, .iovcnt = 1};
	struct rte_umsg_token token = {0};
	struct rte_umsg_failure failure;
	struct rte_umsg_event event;
	void *buffer;

	rte_umsg_release(ep, held);

	const int results[] = {
		rte_umsg_send(ep, &bob.addr, "child", 5, 0),
		rte_umsg_recv(ep, &event.msg, 0),
		rte_umsg_call(ep, &bob.addr, "child", 5, &event.msg, 0),
		rte_umsg_call_cancel(ep, 0),
		rte_umsg_poll(ep, &event, 1, 0),
		rte_umsg_post(ep, &op, 1),
		rte_umsg_begin(ep, &op),
		rte_umsg_advance(ep, 0, 1),
		rte_umsg_flush(ep, 0),
		rte_umsg_flush_peer(ep, &bob.addr, 0),
		rte_umsg_failures(ep, &failure, 1),
		rte_umsg_alloc(ep, 1, &buffer, 0),
		rte_umsg_token_post(ep, region, 1, 0, &token),
		rte_umsg_token_cancel(ep, &token),
		rte_umsg_mem_register(ep, 1, &buffer),
		rte_umsg_mem_unregister(ep, region),
		rte_umsg_peer(ep, &bob.addr, RTE_UMSG_PEER_RESET),
		rte_umsg_process_headers(ep),
		rte_umsg_local(ep, &failure.peer),
		rte_umsg_fd(ep),
		rte_umsg_interrupt(ep),
	};

	for (size_t i = 0; i < sizeof(results) / sizeof(results[0]); i++) {
		if (results[i] != -ECHILD)
			return 1 + (int)i;
	}
	return memcmp(held->data, noise, held->len) == 0 && rte_umsg_close(ep) == -ECHILD ? 0 : 99;
}

START_TEST(a_forked_child_is_refused_and_harms_nothing)
{
	struct rte_umsg_msg held;
	void *region;
	int status;

	ck_assert_int_eq(rte_umsg_mem_register(alice.ep, 1, &region), 0);
	ck_assert_int_eq(rte_umsg_send(bob.ep, &alice.addr, noise, 100000, 0), 0);
	ck_assert_int_eq(rte_umsg_recv(alice.ep, &held, PATIENCE_MS), 0);

	pid_t child = fork();

	if (child == 0)
		_exit(try_everything(alice.ep, &held, region));
	ck_assert_int_eq(waitpid(child, &status, 0), child);
	ck_assert_int_eq(status, 0);
	ck_assert_int_eq(rte_umsg_send(alice.ep, &bob.addr, "parent", 6, 0), 0);
	expect_message(&bob, "parent", 6);
	ck_assert_int_eq(rte_umsg_send(bob.ep, &alice.addr, noise + 1, 100000, 0), 0);
	expect_message(&alice, noise + 1, 100000);
	ck_assert_mem_eq(held.data, noise, 100000);
	ck_assert_int_eq(rte_umsg_mem_unregister(alice.ep, region), 0);
}
END_TEST

static void *
receive_one(void *msg)
{
	while (rte_umsg_recv(alice.ep, msg, -1) == -EUSERS)
		;
	return NULL;
}

/* Returns when the thread is inside its call. */
static pthread_t
start_receiver(struct rte_umsg_msg *msg)
{
	struct rte_umsg_failure failure;
	pthread_t thread;

	ck_assert_int_eq(pthread_create(&thread, NULL, receive_one, msg), 0);
	for (int waited = 0; waited < PATIENCE_MS; waited++) {
		usleep(1000);
		if (rte_umsg_failures(alice.ep, &failure, 1) == -EUSERS)
			return thread;
	}
	ck_abort_msg("a second thread was never refused");
	return thread;
}

START_TEST(a_second_thread_is_refused)
{
	struct rte_umsg_msg held, msg;

	ck_assert_int_eq(rte_umsg_send(bob.ep, &alice.addr, "held", 4, 0), 0);
	ck_assert_int_eq(rte_umsg_recv(alice.ep, &held, PATIENCE_MS), 0);

	pthread_t thread = start_receiver(&msg);

	ck_assert_int_eq(rte_umsg_send(alice.ep, &bob.addr, "one", 3, 0), -EUSERS);
	ck_assert_int_eq(rte_umsg_close(alice.ep), -EUSERS);
	ck_assert_ptr_nonnull(strstr(rte_umsg_strerror(-EUSERS), "two threads"));
	rte_umsg_release(alice.ep, &held);
	ck_assert_ptr_nonnull(held.data);
	ck_assert_int_eq(rte_umsg_send(bob.ep, &alice.addr, "wake", 4, 0), 0);
	pthread_join(thread, NULL);
	ck_assert_mem_eq(msg.data, "wake", 4);
	rte_umsg_release(alice.ep, &msg);
	ck_assert_ptr_null(msg.data);
	ck_assert_int_eq(rte_umsg_flush(alice.ep, 0), -EUSERS); /* for the first release */
	ck_assert_int_eq(rte_umsg_flush(alice.ep, 0), 0);
}
END_TEST

START_TEST(a_cancelled_thread_has_left_the_endpoint)
{
	struct rte_umsg_msg msg;
	pthread_t thread = start_receiver(&msg);

	pthread_cancel(thread);
	pthread_join(thread, NULL);
	ck_assert_int_eq(rte_umsg_send(alice.ep, &bob.addr, "one", 3, 0), 0);
	expect_message(&bob, "one", 3);
}
END_TEST

static void *
call_bob(void *unused)
{
	rte_umsg_call(alice.ep, &bob.addr, "?", 1, &(struct rte_umsg_msg){0}, -1);
	return unused;
}

/* Her memory holds one reply. In the second run it is read before her next call. */
START_TEST(a_cancelled_threads_call_gives_back_its_place_and_its_reply)
{
	const size_t len = 16384;
	struct rte_umsg_msg request;
	pthread_t thread;

	open_side(&alice, (struct rte_umsg_conf){
				  .queue_depth = 64, .max_message = len, .recv_memory = len});
	for (int i = 0; i <= 64; i++) {
		ck_assert_int_eq(pthread_create(&thread, NULL, call_bob, NULL), 0);
		ck_assert_int_eq(rte_umsg_recv(bob.ep, &request, PATIENCE_MS), 0);
		pthread_cancel(thread);
		pthread_join(thread, NULL);
		if (_i == 0)
			continue;
		ck_assert_int_eq(rte_umsg_reply(bob.ep, &request, noise, len, PATIENCE_MS), 0);
		ck_assert_int_eq(rte_umsg_flush(bob.ep, PATIENCE_MS), 0);
		ck_assert_int_eq(rte_umsg_recv(alice.ep, &request, 0), -EAGAIN);
	}
}
END_TEST

static void *
poll_until_cancelled(void *arg __rte_unused)
{
	struct rte_umsg_msg msg;

	pthread_cancel(pthread_self());
	while (rte_umsg_recv(alice.ep, &msg, 0) == -EAGAIN)
		;
	return NULL;
}

/* With a descriptor, every empty read makes system calls. */
START_TEST(a_thread_that_never_sleeps_can_be_cancelled)
{
	pthread_t thread;
	void *result;

	if (_i == 1)
		ck_assert_int_ge(rte_umsg_fd(alice.ep), 0);
	ck_assert_int_eq(rte_umsg_recv(alice.ep, &(struct rte_umsg_msg){0}, 0), -EAGAIN);
	ck_assert_int_eq(pthread_create(&thread, NULL, poll_until_cancelled, NULL), 0);
	pthread_join(thread, &result);
	ck_assert_ptr_eq(result, PTHREAD_CANCELED);
	ck_assert_int_eq(rte_umsg_send(alice.ep, &bob.addr, "one", 3, 0), 0);
	expect_message(&bob, "one", 3);
}
END_TEST

static void *
send_numbers(void *first)
{
	for (uintptr_t number = (uintptr_t)first; number < 2 * EACH;) {
		int result = rte_umsg_send(alice.ep, &bob.addr, &number, sizeof(number), 0);

		if (result == 0)
			number += 2;
		else if (result != -EUSERS && result != -EAGAIN)
			break;
	}
	return NULL;
}

START_TEST(colliding_threads_damage_nothing_when_checked)
{
	uintptr_t next[] = {0, 1};
	pthread_t threads[2];

	setenv("UMSG_CHECK_THREADS", "1", 1);
	open_side(&alice, (struct rte_umsg_conf){0});
	unsetenv("UMSG_CHECK_THREADS");
	for (uintptr_t i = 0; i < 2; i++)
		ck_assert_int_eq(pthread_create(&threads[i], NULL, send_numbers, (void *)i), 0);
	for (int i = 0; i < 2 * EACH; i++) {
		struct rte_umsg_msg msg;

		ck_assert_int_eq(rte_umsg_recv(bob.ep, &msg, PATIENCE_MS), 0);

		uintptr_t number = *(uintptr_t *)msg.data;

		ck_assert_uint_eq(number, next[number % 2]);
		next[number % 2] += 2;
		rte_umsg_release(bob.ep, &msg);
	}
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
}
END_TEST

static void *
wait_for_the_end(void *ep)
{
	return (void *)(intptr_t)rte_umsg_recv(ep, &(struct rte_umsg_msg){0}, PATIENCE_MS);
}

START_TEST(an_inline_endpoint_outlives_its_port)
{
	struct rte_umsg_conf conf = {.max_message = 1000};
	struct rte_umsg_ep *ep, *waiting;
	struct rte_umsg_addr self;
	struct rte_umsg_msg msg;
	pthread_t thread;
	uint16_t port;
	void *result;

	ck_assert_int_eq(rte_dev_probe("net_umsg1,dev=[net_null1,no-rx=1],ip=10.0.0.1/24,name=i"),
			 0);
	ck_assert_int_eq(rte_eth_dev_get_port_by_name("net_umsg1", &port), 0);
	ck_assert_int_eq(rte_pmd_umsg_inline(port, &conf), 0);
	ck_assert_int_eq(rte_umsg_open("i", NULL, &conf, &ep), 0);
	ck_assert_int_eq(rte_umsg_open("i", NULL, &conf, &waiting), 0);
	ck_assert_int_eq(pthread_create(&thread, NULL, wait_for_the_end, waiting), 0);
	rte_umsg_local(ep, &self);
	ck_assert_int_eq(rte_umsg_send(ep, &self, noise, 1000, 0), 0);
	ck_assert_int_eq(rte_umsg_flush(ep, PATIENCE_MS), 0);
	ck_assert_int_eq(rte_eth_dev_close(port), 0);

	ck_assert_int_eq(rte_umsg_send(ep, &self, "one", 3, 0), -EPIPE);
	ck_assert_int_eq(rte_umsg_recv(ep, &msg, 0), 0);
	ck_assert_mem_eq(msg.data, noise, 1000);
	ck_assert_int_eq(rte_umsg_recv(ep, &msg, 0), -EPIPE);
	ck_assert_int_eq(rte_umsg_close(ep), 0);
	pthread_join(thread, &result);
	ck_assert_int_eq((intptr_t)result, -EPIPE);
	rte_umsg_close(waiting);
	ck_assert_int_eq(rte_eal_hotplug_remove("vdev", "net_umsg1"), 0);
}
END_TEST

UNIT_TESTS("misuse")
{
	tcase_add_checked_fixture(tcase, fixture_setup, fixture_teardown);
	tcase_add_test(tcase, a_forked_child_is_refused_and_harms_nothing);
	tcase_add_test(tcase, a_second_thread_is_refused);
	tcase_add_test(tcase, a_cancelled_thread_has_left_the_endpoint);
	tcase_add_loop_test(tcase, a_cancelled_threads_call_gives_back_its_place_and_its_reply, 0,
			    2);
	tcase_add_loop_test(tcase, a_thread_that_never_sleeps_can_be_cancelled, 0, 2);
	tcase_add_test(tcase, colliding_threads_damage_nothing_when_checked);
	tcase_add_test(tcase, an_inline_endpoint_outlives_its_port);
}
