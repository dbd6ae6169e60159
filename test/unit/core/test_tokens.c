/* SPDX-License-Identifier: BSD-3-Clause */
#include "fixture.h"

#define BUFFER_SIZE 100000
#define COOKIE 77

static const uint8_t zeros[BUFFER_SIZE];
static struct rte_umsg_token token;
static void *buffer;

static void
setup(void)
{
	fixture_setup();
	ck_assert_int_eq(rte_umsg_mem_register(bob.ep, BUFFER_SIZE, &buffer), 0);
	ck_assert_int_eq(rte_umsg_token_post(bob.ep, buffer, BUFFER_SIZE, COOKIE, &token), 0);
}

static struct rte_umsg_event
send_with(struct rte_umsg_token used, size_t control_len, size_t placed)
{
	struct rte_umsg_op op = {.token = used, .placed = placed};

	ck_assert_int_eq(post_to_bob(op, noise, control_len + placed), 1);

	struct rte_umsg_event event = expect_event(&bob, RTE_UMSG_EV_MESSAGE);

	ck_assert_uint_eq(event.msg.len, control_len);
	ck_assert(memcmp(event.msg.data, noise, control_len) == 0);
	return event;
}

static void
expect_no_key(struct rte_umsg_token used, size_t placed)
{
	struct rte_umsg_event event = send_with(used, 10, placed);

	ck_assert_int_eq(event.status, -ENOKEY);
	ck_assert_uint_eq(event.placed, 0);
	ck_assert(memcmp(buffer, zeros, BUFFER_SIZE) == 0);
}

START_TEST(the_payload_is_placed_once)
{
	size_t control_len = (size_t[]){0, 0, 20, 20, 5000}[_i];
	size_t placed = (size_t[]){0, 5, 0, BUFFER_SIZE, 3000}[_i];
	struct rte_umsg_event event = send_with(token, control_len, placed);

	ck_assert_int_eq(event.status, 0);
	ck_assert_uint_eq(event.cookie, COOKIE);
	ck_assert_uint_eq(event.placed, placed);
	ck_assert(memcmp(buffer, noise + control_len, placed) == 0);
	ck_assert(memcmp((uint8_t *)buffer + placed, zeros, BUFFER_SIZE - placed) == 0);
	memset(buffer, 0, BUFFER_SIZE);
	expect_no_key(token, 100);
	ck_assert_int_eq(rte_umsg_token_cancel(bob.ep, &token), -ENOENT);
}
END_TEST

START_TEST(a_wrong_or_overfull_token_changes_nothing)
{
	expect_no_key((struct rte_umsg_token){token.key ^ UINT64_C(1) << 40}, 5000);
	expect_no_key(token, BUFFER_SIZE + 1);
	ck_assert_int_eq(send_with(token, 1, 1).status, 0);
}
END_TEST

START_TEST(a_cancelled_token_changes_nothing)
{
	ck_assert_int_eq(rte_umsg_mem_unregister(bob.ep, buffer), -EBUSY);
	ck_assert_int_eq(rte_umsg_token_cancel(bob.ep, &token), 0);

	struct rte_umsg_event event = expect_event(&bob, RTE_UMSG_EV_TOKEN_ENDED);

	ck_assert_int_eq(event.status, -ECANCELED);
	ck_assert_uint_eq(event.cookie, COOKIE);
	expect_no_key(token, 5000);
	ck_assert_int_eq(rte_umsg_mem_unregister(bob.ep, buffer), 0);
}
END_TEST

START_TEST(only_shared_memory_takes_a_token)
{
	ck_assert_int_eq(rte_umsg_token_post(bob.ep, noise, 10, 0, &token), -EFAULT);
	ck_assert_int_eq(rte_umsg_token_post(bob.ep, buffer, 3 << 20, 0, &token), -EFAULT);
	ck_assert_int_eq(post_to_bob((struct rte_umsg_op){.token = token, .placed = 11}, noise, 10),
			 -EINVAL);
}
END_TEST

UNIT_TESTS("tokens")
{
	tcase_add_checked_fixture(tcase, setup, fixture_teardown);
	tcase_add_loop_test(tcase, the_payload_is_placed_once, 0, 5);
	tcase_add_test(tcase, a_wrong_or_overfull_token_changes_nothing);
	tcase_add_test(tcase, a_cancelled_token_changes_nothing);
	tcase_add_test(tcase, only_shared_memory_takes_a_token);
}
