/* SPDX-License-Identifier: BSD-3-Clause */
/* Calls, in both tiers. test/system/test_calls.py has loss, dead nodes and release 0.1.0. */
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "channel/channel.h"
#include "fixture.h"

static const size_t lengths[] = {0, 1, 40, 41, 48, 49, 1400, 5000, 100000, 16u << 20};

static struct rte_umsg_msg
next_request(void)
{
	struct rte_umsg_msg request;

	ck_assert_int_eq(rte_umsg_recv(bob.ep, &request, PATIENCE_MS), 0);
	return request;
}

static void
echo(struct rte_umsg_msg request)
{
	ck_assert_int_eq(rte_umsg_reply(bob.ep, &request, request.data, request.len, PATIENCE_MS),
			 0);
	rte_umsg_release(bob.ep, &request);
}

/* Sends `*arg` plain messages of 1,000 B and less before the reply. */
static void *
serve_one(void *arg)
{
	const struct rte_umsg_msg request = next_request();

	for (size_t i = 0; i < *(size_t *)arg; i++)
		ck_assert_int_eq(rte_umsg_send(bob.ep, &alice.addr, noise + i, i % 1001, -1), 0);
	echo(request);
	return NULL;
}

/* Returns the call's result. */
static int
call_bob(size_t len, size_t others)
{
	struct rte_umsg_msg reply;
	pthread_t server;

	ck_assert_int_eq(pthread_create(&server, NULL, serve_one, &others), 0);

	int result = rte_umsg_call(alice.ep, &bob.addr, noise, len, &reply, -1);

	if (result == 0) {
		ck_assert_uint_eq(reply.len, len);
		ck_assert(memcmp(reply.data, noise, len) == 0);
		ck_assert(memcmp(&reply.from, &bob.addr, sizeof(bob.addr)) == 0);
		rte_umsg_release(alice.ep, &reply);
	}
	pthread_join(server, NULL);
	return result;
}

static void
post_call(uint64_t cookie, size_t len, int timeout_ms)
{
	const struct rte_umsg_op op = {
		.flags = RTE_UMSG_OP_CALL, .cookie = cookie, .timeout_ms = timeout_ms};

	ck_assert_int_eq(post_to_bob(op, noise + cookie, len), 1);
}

static void
expect_reply(uint64_t cookie, int status, size_t len)
{
	struct rte_umsg_event event = expect_event(&alice, RTE_UMSG_EV_REPLY);

	ck_assert_int_eq(event.status, status);
	ck_assert_uint_eq(event.cookie, cookie);
	ck_assert_uint_eq(event.msg.from.port, bob.addr.port);
	ck_assert_uint_eq(event.msg.len, len);
	ck_assert(len == 0 || memcmp(event.msg.data, noise + cookie, len) == 0);
	rte_umsg_release(alice.ep, &event.msg);
}

/* Memory holds one message, so one that was not given back would stop the next. */
START_TEST(a_call_gets_its_reply)
{
	const size_t len = lengths[_i];
	const struct rte_umsg_conf tight = {.max_message = len + 1, .recv_memory = len + 1};

	open_side(&alice, tight);
	open_side(&bob, tight);
	for (int i = 0; i < 3; i++)
		ck_assert_int_eq(call_bob(len, 0), 0);
}
END_TEST

START_TEST(other_messages_wait_for_recv)
{
	const size_t others = 500;

	open_side(&alice, (struct rte_umsg_conf){.queue_depth = 64});

	struct pollfd fd = {.fd = rte_umsg_fd(alice.ep), .events = POLLIN};

	ck_assert_int_eq(call_bob(32, others), 0);
	ck_assert_int_eq(poll(&fd, 1, 0), 1);
	for (size_t i = 0; i < others; i++)
		expect_message(&alice, noise + i, i);
}
END_TEST

START_TEST(a_reply_that_unread_messages_keep_out_is_not_waited_for)
{
	open_side(&alice, (struct rte_umsg_conf){.max_message = 1000, .recv_memory = 32 << 10});
	ck_assert_int_eq(call_bob(32, 500), -ENOBUFS);
	for (size_t i = 0; i < 500; i++)
		expect_message(&alice, noise + i, i);
}
END_TEST

/* More short messages than an endpoint can lend. */
#define FLOOD 70000u

static void *
flood_alice(void *unused)
{
	for (uint32_t i = 0;
	     i < FLOOD && rte_umsg_send(bob.ep, &alice.addr, &i, sizeof(i), -1) == 0;)
		i++;
	return unused;
}

START_TEST(a_call_that_a_flood_ends_leaves_it_in_order)
{
	struct rte_umsg_msg msg;
	pthread_t server;
	uint32_t in_order = 0;

	ck_assert_int_eq(pthread_create(&server, NULL, flood_alice, NULL), 0);
	ck_assert_int_eq(rte_umsg_call(alice.ep, &bob.addr, "", 0, &msg, -1), -ENOBUFS);
	for (uint32_t i = 0; i < FLOOD && rte_umsg_recv(alice.ep, &msg, PATIENCE_MS) == 0; i++) {
		in_order += memcmp(msg.data, &i, sizeof(i)) == 0;
		rte_umsg_release(alice.ep, &msg);
	}
	pthread_join(server, NULL);
	ck_assert_uint_eq(in_order, FLOOD);
}
END_TEST

START_TEST(a_late_reply_is_dropped)
{
	struct rte_umsg_msg msg;

	ck_assert_int_eq(rte_umsg_call(alice.ep, &bob.addr, noise + 1, lengths[_i], &msg, 1),
			 -EAGAIN);
	echo(next_request());
	ck_assert_int_eq(call_bob(7, 0), 0);
	ck_assert_int_eq(rte_umsg_recv(alice.ep, &msg, 0), -EAGAIN);
}
END_TEST

START_TEST(a_reply_to_the_ports_last_holder_is_dropped)
{
	post_call(1, 10, -1);

	const struct rte_umsg_msg old = next_request();

	reopen_side(&alice);
	post_call(2, 20, -1);

	const struct rte_umsg_msg new = next_request();

	echo(old);
	echo(new);
	expect_reply(2, 0, 20);
}
END_TEST

START_TEST(many_calls_are_answered_in_any_order)
{
	struct rte_umsg_msg requests[64];

	open_side(&alice, (struct rte_umsg_conf){.queue_depth = 128});
	for (size_t i = 0; i < 64; i++) {
		post_call(i, 3 * i, PATIENCE_MS);
		requests[i] = next_request();
		ck_assert_int_eq(rte_umsg_flush(alice.ep, PATIENCE_MS), 0);
	}
	ck_assert_int_eq(post_to_bob((struct rte_umsg_op){.flags = RTE_UMSG_OP_CALL}, "", 0),
			 -EAGAIN);
	for (size_t turn = 0; turn < 64; turn++) {
		const size_t i = turn * 37 % 64;
		const struct iovec piece = {requests[i].data, requests[i].len};
		const struct rte_umsg_op reply = {.to = &requests[i].from,
						  .iov = &piece,
						  .iovcnt = 1,
						  .flags = RTE_UMSG_OP_IN_PLACE,
						  .request = &requests[i]};

		ck_assert_int_eq(rte_umsg_post(bob.ep, &reply, 1), 1);
		ck_assert_int_eq(expect_event(&bob, RTE_UMSG_EV_SENT).status, 0);
		rte_umsg_release(bob.ep, &requests[i]);
		expect_reply(i, 0, 3 * i);
	}
}
END_TEST

START_TEST(a_server_that_does_not_answer_leaves_room_for_calls_to_others)
{
	const struct rte_umsg_op to_bob = {.flags = RTE_UMSG_OP_CALL, .timeout_ms = -1};
	const struct rte_umsg_op to_self = {
		.to = &alice.addr, .flags = RTE_UMSG_OP_CALL, .timeout_ms = -1};
	int posted = 0;

	open_side(&alice, (struct rte_umsg_conf){.queue_depth = 64});
	for (; post_to_bob(to_bob, "", 0) == 1; posted++)
		ck_assert_int_eq(rte_umsg_flush(alice.ep, PATIENCE_MS), 0);
	ck_assert_int_eq(posted, 32);
	ck_assert_int_eq(rte_umsg_post(alice.ep, &to_self, 1), 1);
	expect_message(&alice, "", 0);
}
END_TEST

START_TEST(a_refusal_cannot_pass_for_another_failure)
{
	static const int errors[][2] = {{-EBUSY, -EBUSY},
					{-ENOSPC, -ENOSPC},
					{-EBADRQC, -EBADRQC},
					{-EPIPE, -EREMOTE},
					{-EAGAIN, -EREMOTE}};
	struct rte_umsg_msg request;

	for (size_t i = 0; i < sizeof(errors) / sizeof(errors[0]); i++) {
		post_call(i, 100 * i, -1);
		request = next_request();
		ck_assert_int_eq(rte_umsg_refuse(bob.ep, &request, EBUSY, 0), -EINVAL);
		ck_assert_int_eq(rte_umsg_refuse(bob.ep, &request, errors[i][0], PATIENCE_MS), 0);
		expect_reply(i, errors[i][1], 0);
		echo(request); /* too late */
	}
	ck_assert_int_eq(call_bob(7, 0), 0);
	ck_assert_int_eq(rte_umsg_send(alice.ep, &bob.addr, "", 0, PATIENCE_MS), 0);
	request = next_request();
	ck_assert_int_eq(rte_umsg_refuse(bob.ep, &request, -EBUSY, 0), -EINVAL);
}
END_TEST

static void *
refuse_one(void *unused)
{
	const struct rte_umsg_msg request = next_request();

	ck_assert_int_eq(rte_umsg_refuse(bob.ep, &request, -EBUSY, PATIENCE_MS), 0);
	return unused;
}

START_TEST(a_refusal_ends_a_call_that_blocks)
{
	struct rte_umsg_msg reply;
	pthread_t server;

	ck_assert_int_eq(pthread_create(&server, NULL, refuse_one, NULL), 0);
	ck_assert_int_eq(rte_umsg_call(alice.ep, &bob.addr, "?", 1, &reply, -1), -EBUSY);
	pthread_join(server, NULL);
}
END_TEST

/* A short request's id lies after its bytes, where its server can read it. */
static uint64_t
id_of(struct rte_umsg_msg request)
{
	return ((const struct tagged_bytes *)request.data)->id;
}

START_TEST(one_servers_ids_say_nothing_of_anothers)
{
	const struct rte_umsg_op to_self = {
		.to = &alice.addr, .flags = RTE_UMSG_OP_CALL, .timeout_ms = -1};

	post_call(1, 0, -1);
	ck_assert_int_eq(rte_umsg_post(alice.ep, &to_self, 1), 1);

	const uint64_t own = id_of(expect_event(&alice, RTE_UMSG_EV_MESSAGE).msg);

	ck_assert(llabs((long long)(own - id_of(next_request()))) > 1 << 24);
}
END_TEST

START_TEST(a_posted_call_with_no_time_ends_at_once)
{
	post_call(1, 10, 0);
	expect_reply(1, -EAGAIN, 0);
}
END_TEST

/* Bob's inbox is full, so nothing more is confirmed. In the second run a message waits too. */
START_TEST(close_waits_for_messages_but_not_for_requests)
{
	struct rte_umsg_msg reply;

	open_side(&alice, (struct rte_umsg_conf){.timeout_ms = _i == 0 ? PATIENCE_MS : 100});
	open_side(&bob, (struct rte_umsg_conf){.queue_depth = 64});
	for (int i = 0; i < 64 + _i; i++)
		ck_assert_int_eq(rte_umsg_send(alice.ep, &bob.addr, "", 0, PATIENCE_MS), 0);
	ck_assert_int_eq(rte_umsg_call(alice.ep, &bob.addr, "?", 1, &reply, 1), -EAGAIN);

	const int result = rte_umsg_close(alice.ep);

	alice.ep = NULL;
	ck_assert_int_eq(result == 0, _i == 0);
}
END_TEST

START_TEST(deadlines_wake_the_descriptor_in_their_order)
{
	struct pollfd fd = {.fd = rte_umsg_fd(alice.ep), .events = POLLIN};
	struct rte_umsg_event event;

	post_call(1, 10, -1);
	post_call(2, 10, 60);
	post_call(3, 10, 120);
	for (uint64_t cookie = 2; cookie <= 3; cookie++) {
		do
			ck_assert_int_eq(poll(&fd, 1, PATIENCE_MS), 1);
		while (rte_umsg_poll(alice.ep, &event, 1, 0) == -EAGAIN);
		ck_assert(event.type == RTE_UMSG_EV_REPLY && event.cookie == cookie);
		ck_assert_int_eq(event.status, -EAGAIN);
	}
	for (int i = 0; i < 3; i++)
		echo(next_request());
	expect_reply(1, 0, 10);
	ck_assert_int_eq(rte_umsg_flush(bob.ep, PATIENCE_MS), 0);
	ck_assert_int_eq(rte_umsg_poll(alice.ep, &event, 1, 60), -EAGAIN);
	ck_assert_int_eq(poll(&fd, 1, 60), 0);
}
END_TEST

START_TEST(a_reply_that_has_arrived_beats_the_deadline)
{
	post_call(1, 10, 1);
	echo(next_request());
	ck_assert_int_eq(rte_umsg_flush(bob.ep, PATIENCE_MS), 0);
	usleep(2000);
	expect_reply(1, 0, 10);
}
END_TEST

/* In the second run another endpoint has the port before any probe is sent. */
START_TEST(a_call_fails_when_its_server_goes)
{
	post_call(1, 10, -1);
	next_request();
	ck_assert_int_eq(rte_umsg_flush(alice.ep, PATIENCE_MS), 0);
	rte_umsg_close(bob.ep);
	bob.ep = NULL;
	if (_i == 0) {
		expect_reply(1, -ECONNREFUSED, 0);
	} else {
		reopen_side(&bob);
		post_call(2, 10, -1);
		expect_reply(1, -ECONNRESET, 0);
		echo(next_request());
		expect_reply(2, 0, 10);
	}
	ck_assert_int_eq(rte_umsg_flush(alice.ep, PATIENCE_MS), 0);
}
END_TEST

START_TEST(a_call_fails_when_its_reply_is_given_up)
{
	open_side(&alice, (struct rte_umsg_conf){.queue_depth = 64});
	post_call(1, 10, -1);

	const struct rte_umsg_msg request = next_request();

	/* Her full inbox keeps the reply unconfirmed. */
	for (int i = 0; i < 64; i++)
		ck_assert_int_eq(rte_umsg_send(bob.ep, &alice.addr, "", 0, PATIENCE_MS), 0);
	ck_assert_int_eq(rte_umsg_flush(bob.ep, PATIENCE_MS), 0);
	echo(request);
	ck_assert_int_eq(rte_umsg_peer(bob.ep, &alice.addr, RTE_UMSG_PEER_RESET), 0);
	ck_assert_int_eq(rte_umsg_flush(bob.ep, PATIENCE_MS), -ECANCELED);
	/* Through the same engine, so the notice has come by the time that this has. */
	ck_assert_int_eq(rte_umsg_send(bob.ep, &bob.addr, "", 0, PATIENCE_MS), 0);
	expect_message(&bob, "", 0);
	for (int i = 0; i < 64; i++)
		expect_message(&alice, "", 0);
	expect_reply(1, -ECONNRESET, 0);
}
END_TEST

START_TEST(a_message_that_is_too_long_fails_its_call)
{
	struct rte_umsg_msg msg;

	open_side(&alice, (struct rte_umsg_conf){.max_message = 200});
	open_side(&bob, (struct rte_umsg_conf){.max_message = 100});
	ck_assert_int_eq(rte_umsg_call(alice.ep, &bob.addr, noise, 101, &msg, -1), -EMSGSIZE);
	open_side(&bob, (struct rte_umsg_conf){0});
	post_call(1, 10, -1);
	post_call(2, 10, -1);
	msg = next_request();
	ck_assert_int_eq(rte_umsg_reply(bob.ep, &msg, noise, 201, PATIENCE_MS), 0);
	expect_reply(1, -EMSGSIZE, 0);
	echo(next_request());
	expect_reply(2, 0, 10);
	ck_assert_int_eq(rte_umsg_flush(bob.ep, PATIENCE_MS), -EMSGSIZE);
}
END_TEST

START_TEST(what_takes_no_calls_says_so)
{
	static const char *const others[] = {"tcp://:0", "stream://:0", "udp://:0"};
	struct rte_umsg_msg msg;

	open_side(&bob, (struct rte_umsg_conf){.flags = RTE_UMSG_F_NO_CALLS});
	ck_assert_int_eq(rte_umsg_call(alice.ep, &bob.addr, "?", 1, &msg, -1), -EOPNOTSUPP);
	ck_assert_int_eq(rte_umsg_send(alice.ep, &bob.addr, "plain", 5, PATIENCE_MS), 0);
	echo(next_request());
	expect_message(&alice, "plain", 5);
	for (size_t i = 0; i < 3; i++) {
		rte_umsg_close(bob.ep);
		ck_assert_int_eq(rte_umsg_open(NULL, others[i], NULL, &bob.ep), 0);
		rte_umsg_local(bob.ep, &bob.addr);
		ck_assert_int_eq(rte_umsg_call(bob.ep, &bob.addr, "?", 1, &msg, -1), -EOPNOTSUPP);
	}
}
END_TEST

START_TEST(a_request_is_told_from_a_plain_message)
{
	post_call(1, lengths[_i], -1);
	ck_assert_int_eq(rte_umsg_send(alice.ep, &bob.addr, noise, lengths[_i], PATIENCE_MS), 0);
	for (int is_request = 1; is_request >= 0; is_request--) {
		struct rte_umsg_msg msg = next_request();

		ck_assert_int_eq(rte_umsg_is_request(&msg), is_request);
		rte_umsg_release(bob.ep, &msg);
		ck_assert_int_eq(rte_umsg_is_request(&msg), 0);
	}
}
END_TEST

START_TEST(a_cancelled_call_ends_alone_and_its_reply_is_dropped)
{
	struct pollfd fd = {.fd = rte_umsg_fd(alice.ep), .events = POLLIN};

	post_call(1, 10, -1);
	post_call(2, 10, -1);
	ck_assert_int_eq(rte_umsg_call_cancel(alice.ep, 3), -ENOENT);
	ck_assert_int_eq(rte_umsg_call_cancel(alice.ep, 1), 0);
	ck_assert_int_eq(poll(&fd, 1, 0), 1);
	ck_assert_int_eq(rte_umsg_call_cancel(alice.ep, 1), -ENOENT);
	expect_reply(1, -ECANCELED, 0);
	echo(next_request());
	echo(next_request());
	expect_reply(2, 0, 10);
	ck_assert_int_eq(rte_umsg_call_cancel(alice.ep, 2), -ENOENT);
}
END_TEST

START_TEST(misuse_is_refused)
{
	struct rte_umsg_msg request;

	post_call(1, 10, -1);
	request = next_request();

	const struct rte_umsg_op wrong[] = {{.flags = RTE_UMSG_OP_CALL, .request = &request},
					    {.flags = RTE_UMSG_OP_CALL, .token = {1}},
					    {.timeout_ms = 1}};

	for (size_t i = 0; i < 3; i++)
		ck_assert_int_eq(post_to_bob(wrong[i], "", 0), -EINVAL);
	ck_assert_int_eq(rte_umsg_call(alice.ep, &bob.addr, "", 0, NULL, 0), -EINVAL);
	rte_umsg_release(bob.ep, &request);
	ck_assert_int_eq(rte_umsg_reply(bob.ep, &request, "", 0, 0), -EINVAL);
}
END_TEST

UNIT_TESTS("calls")
{
	tcase_add_checked_fixture(tcase, fixture_setup, fixture_teardown);
	tcase_add_loop_test(tcase, a_call_gets_its_reply, 0, sizeof(lengths) / sizeof(lengths[0]));
	tcase_add_test(tcase, other_messages_wait_for_recv);
	tcase_add_test(tcase, a_reply_that_unread_messages_keep_out_is_not_waited_for);
	tcase_add_test(tcase, a_call_that_a_flood_ends_leaves_it_in_order);
	tcase_add_loop_test(tcase, a_late_reply_is_dropped, 2, 4);
	tcase_add_test(tcase, a_reply_to_the_ports_last_holder_is_dropped);
	tcase_add_test(tcase, many_calls_are_answered_in_any_order);
	tcase_add_test(tcase, a_server_that_does_not_answer_leaves_room_for_calls_to_others);
	tcase_add_test(tcase, a_refusal_cannot_pass_for_another_failure);
	tcase_add_test(tcase, a_refusal_ends_a_call_that_blocks);
	tcase_add_test(tcase, one_servers_ids_say_nothing_of_anothers);
	tcase_add_test(tcase, a_posted_call_with_no_time_ends_at_once);
	tcase_add_loop_test(tcase, close_waits_for_messages_but_not_for_requests, 0, 2);
	tcase_add_test(tcase, deadlines_wake_the_descriptor_in_their_order);
	tcase_add_test(tcase, a_reply_that_has_arrived_beats_the_deadline);
	tcase_add_loop_test(tcase, a_call_fails_when_its_server_goes, 0, 2);
	tcase_add_test(tcase, a_call_fails_when_its_reply_is_given_up);
	tcase_add_test(tcase, a_message_that_is_too_long_fails_its_call);
	tcase_add_test(tcase, what_takes_no_calls_says_so);
	tcase_add_loop_test(tcase, a_request_is_told_from_a_plain_message, 0, 7);
	tcase_add_test(tcase, a_cancelled_call_ends_alone_and_its_reply_is_dropped);
	tcase_add_test(tcase, misuse_is_refused);
}
