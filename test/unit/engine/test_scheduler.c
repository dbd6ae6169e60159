/* SPDX-License-Identifier: BSD-3-Clause */
/* The rule for a socket's room, with a made-up protocol and a reader that the test plays. */
#include <string.h>

#include <rte_common.h>

#include "engine/scheduler.h"
#include "proto/delivery.h"
#include "proto/proto.h"
#include "support/unit.h"

#define MEMORY 1000000
#define LONG 600000
#define MEDIUM 100000
#define SHORT 1000
#define TINY 32

static struct sender {
	struct waiter waiter;
	struct arrival arrival;
	uint32_t len;
	unsigned int left; /* messages */
	bool stopped;
} senders[200];

static struct timers timers;
static struct proto proto;
static struct socket holder;
static uint64_t now;
static uint32_t memory, written, taken;
static struct {
	uint32_t len;
	uint16_t from;
} inbox[1000];

static bool
take_memory(uint32_t len)
{
	if (len > SEND_INLINE_MAX && len > memory)
		return false;
	memory -= len > SEND_INLINE_MAX ? len : 0;
	return true;
}

static bool
deliver(struct socket *to __rte_unused, struct peer from, const uint8_t *data __rte_unused,
	uint32_t len)
{
	if (!take_memory(len))
		return false;
	inbox[written].len = len;
	inbox[written++].from = from.port;
	return true;
}

static bool
reserve(struct socket *to __rte_unused, struct arrival *arrival)
{
	return take_memory(arrival->len);
}

static void
abandon(struct socket *to __rte_unused, struct arrival *arrival)
{
	memory += arrival->len;
}

static uint64_t
room(struct socket *to __rte_unused)
{
	return memory + 1;
}

static uint32_t
unread(struct socket *to __rte_unused, uint32_t *read)
{
	*read = taken;
	return written - taken;
}

static bool
retry(struct proto *self __rte_unused, struct waiter *waiter)
{
	struct sender *sender = container_of(waiter, struct sender, waiter);
	struct peer from = {1, sender - senders};
	unsigned int before = sender->left;

	while (sender->left > 0 && socket_deliver(&holder, waiter, from, NULL, sender->len))
		sender->left--;
	if (sender->left == 0)
		socket_stop_waiting(waiter);
	return sender->left != before;
}

static bool
evict(struct proto *self __rte_unused, struct arrival *arrival, uint64_t waited)
{
	if (!container_of(arrival, struct sender, arrival)->stopped || waited < SECOND)
		return false;
	socket_abandon(&holder, arrival);
	return true;
}

static void
pass(uint64_t time)
{
	uint64_t end = now + time;

	while (timers_next(&timers) <= end) {
		now = RTE_MAX(now, timers_next(&timers));
		scheduler_run(&timers, now);
	}
	now = end;
}

static void
offer(unsigned int index, uint32_t len, unsigned int count)
{
	senders[index].len = len;
	senders[index].left = count;
	retry(&proto, &senders[index].waiter);
	pass(0);
}

/* Takes a millisecond over the next message, and returns who sent it. */
static unsigned int
read_one(void)
{
	ck_assert_uint_lt(taken, written);

	uint32_t len = inbox[taken++].len;

	pass(MILLISECOND);
	memory += len > SEND_INLINE_MAX ? len : 0;
	pass(MILLISECOND);
	return inbox[taken - 1].from;
}

static void
set_up(void)
{
	static const struct socket_ops ops = {.deliver = deliver,
					      .reserve = reserve,
					      .abandon = abandon,
					      .room = room,
					      .unread = unread};
	static const struct proto_ops proto_ops = {.retry = retry, .evict = evict};

	ck_assert_int_eq(timers_init(&timers, 1), 0);
	memset(senders, 0, sizeof(senders));
	proto.ops = &proto_ops;
	proto.now = &now;
	proto.room_timers = &timers;
	holder = (struct socket){.ops = &ops, .timeout = 5 * SECOND};
	now = SECOND;
	memory = MEMORY;
	written = taken = 0;
	proto_bind(&proto, &holder, now);
}

static void
tear_down(void)
{
	for (size_t i = 0; i < RTE_DIM(senders); i++)
		socket_stop_waiting(&senders[i].waiter);
	pass(MILLISECOND);
	ck_assert_uint_le(timers.count, memory == 0);
	proto_unbind(&proto, &holder);
	ck_assert_uint_eq(timers.count, 0);
	timers_free(&timers);
}

START_TEST(waiters_get_room_in_the_order_that_they_came)
{
	static const uint32_t lens[] = {LONG, SHORT, MEDIUM};

	offer(0, MEMORY, 1);
	for (unsigned int i = 1; i < 100; i++)
		offer(i, lens[i % RTE_DIM(lens)], 1);
	for (unsigned int i = 0; i < 100; i++)
		ck_assert_uint_eq(read_one(), i);
}

START_TEST(a_steady_flow_of_one_length_shuts_out_no_other)
{
	unsigned int reads = 0;

	offer(0, _i == 0 ? MEDIUM : MEMORY, 500);
	offer(1, _i == 0 ? LONG : SHORT, 1);
	while (read_one() == 0)
		reads++;
	ck_assert_uint_le(reads, 12);
}

START_TEST(a_stopped_reader_holds_back_all_that_needs_memory)
{
	offer(0, LONG, 2);
	offer(1, SHORT, 1);
	offer(2, TINY, 1);
	pass(600 * SECOND);
	ck_assert_uint_eq(written, 2);
	ck_assert_uint_eq(inbox[1].from, 2);
}

START_TEST(a_waiter_that_has_gone_delays_nobody)
{
	offer(0, LONG, 2);
	pass(SECOND);
	socket_stop_waiting(&senders[0].waiter);
	offer(1, SHORT, 1);
	ck_assert_uint_eq(senders[1].left, 0);
}

/* It may be keeping the first message until one of the others comes. */
START_TEST(shorter_messages_pass_once_the_reader_has_caught_up)
{
	for (unsigned int i = 0; i < RTE_DIM(senders) - 2; i++)
		offer(i, LONG, 1);
	offer(RTE_DIM(senders) - 2, MEDIUM, 1);
	offer(RTE_DIM(senders) - 1, SHORT, 1);
	taken = written;
	pass(5 * MILLISECOND);
	ck_assert_uint_eq(read_one(), RTE_DIM(senders) - 1);
	pass(50 * MILLISECOND);
	ck_assert_uint_eq(read_one(), RTE_DIM(senders) - 2);
	memory += LONG;
	pass(2 * MILLISECOND);
	ck_assert_uint_eq(read_one(), 1);
}

START_TEST(a_newcomer_does_not_take_the_room_that_a_waiter_is_about_to_find)
{
	offer(0, LONG, 2);
	taken = written;
	pass(SECOND);
	memory += LONG;
	offer(1, LONG, 1);
	pass(2 * MILLISECOND);
	ck_assert_uint_eq(read_one(), 0);
}

START_TEST(long_messages_do_not_pass_while_others_are_still_arriving)
{
	senders[0].arrival.len = LONG;
	ck_assert(socket_reserve(&holder, &senders[0].waiter, &senders[0].arrival));
	offer(1, LONG, 1);
	offer(2, MEDIUM, 1);
	offer(3, SHORT, 1);
	pass(4 * SECOND);
	ck_assert_uint_eq(read_one(), 3);
	ck_assert_uint_eq(senders[2].left, 1);
	pass(2 * SECOND);
	ck_assert_uint_eq(read_one(), 2);
}

START_TEST(a_wait_counts_from_joining_and_not_from_coming_first)
{
	senders[0] = (struct sender){.arrival.len = MEMORY, .stopped = true};
	ck_assert(socket_reserve(&holder, &senders[0].waiter, &senders[0].arrival));
	offer(1, LONG, 1);
	offer(2, LONG, 1);
	pass(900 * MILLISECOND);
	socket_stop_waiting(&senders[1].waiter);
	pass(200 * MILLISECOND);
	ck_assert_uint_eq(read_one(), 2);
}

START_TEST(only_as_many_stopped_senders_are_evicted_as_stand_in_the_way)
{
	for (unsigned int i = 0; i < 10; i++) {
		senders[i] = (struct sender){.arrival.len = MEDIUM, .stopped = i > 2};
		ck_assert(socket_reserve(&holder, &senders[i].waiter, &senders[i].arrival));
	}
	offer(10, 2 * MEDIUM, 1);
	pass(SECOND - MILLISECOND);
	ck_assert_uint_eq(written, 0);
	pass(SECOND);
	ck_assert_uint_eq(written, 1);
	ck_assert_uint_eq(memory, 0);
}

UNIT_TESTS("scheduler")
{
	tcase_add_checked_fixture(tcase, set_up, tear_down);
	tcase_add_test(tcase, waiters_get_room_in_the_order_that_they_came);
	tcase_add_loop_test(tcase, a_steady_flow_of_one_length_shuts_out_no_other, 0, 2);
	tcase_add_test(tcase, a_stopped_reader_holds_back_all_that_needs_memory);
	tcase_add_test(tcase, a_waiter_that_has_gone_delays_nobody);
	tcase_add_test(tcase, shorter_messages_pass_once_the_reader_has_caught_up);
	tcase_add_test(tcase, a_newcomer_does_not_take_the_room_that_a_waiter_is_about_to_find);
	tcase_add_test(tcase, long_messages_do_not_pass_while_others_are_still_arriving);
	tcase_add_test(tcase, a_wait_counts_from_joining_and_not_from_coming_first);
	tcase_add_test(tcase, only_as_many_stopped_senders_are_evicted_as_stand_in_the_way);
}
