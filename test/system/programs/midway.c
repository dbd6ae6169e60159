/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * usage: midway NODE NODE
 *
 * Leaves things half done between an endpoint on each node: a lent message, a token in a registered
 * region, a message that is half written and half delivered, and a descriptor in epoll. It prints
 * "ready", waits for a line on stdin, and then finishes and checks them all.
 */
#include <stdio.h>
#include <sys/epoll.h>

#include <rte_umsg.h>

#include "common.h"

#define LEN 100000
#define CHECK(condition) ((condition) ? (void)0 : errx(1, "not so: %s", #condition))

static struct rte_umsg_ep *sender, *receiver;
static struct rte_umsg_addr to;
static uint8_t bytes[LEN];

static struct rte_umsg_event
next_event(enum rte_umsg_event_type type)
{
	struct rte_umsg_event event;

	do
		MUST(rte_umsg_poll(receiver, &event, 1, -1));
	while (event.type == RTE_UMSG_EV_PARTIAL && type != RTE_UMSG_EV_PARTIAL);
	CHECK(event.type == type && event.status == 0);
	return event;
}

static struct rte_umsg_msg
next_message(void)
{
	const struct rte_umsg_msg msg = next_event(RTE_UMSG_EV_MESSAGE).msg;

	CHECK(msg.len == LEN && memcmp(msg.data, bytes, LEN) == 0);
	return msg;
}

static void
use_token(struct rte_umsg_token token, const uint8_t *place)
{
	const struct rte_umsg_op op = {.to = &to,
				       .iov = &(struct iovec){bytes, LEN},
				       .iovcnt = 1,
				       .token = token,
				       .placed = LEN};

	MUST(rte_umsg_post(sender, &op, 1));

	const struct rte_umsg_event event = next_event(RTE_UMSG_EV_MESSAGE);

	CHECK(event.cookie == 7 && event.placed == LEN && memcmp(place, bytes, LEN) == 0);
}

int
main(int argc, char **argv)
{
	const struct rte_umsg_conf conf = {.flags = RTE_UMSG_F_PARTIAL,
					   .max_message = LEN,
					   .recv_memory = 1 << 20,
					   .timeout_ms = 60000};
	struct epoll_event watched = {.events = EPOLLIN};
	struct iovec half_written = {.iov_len = LEN};
	struct rte_umsg_token token;
	struct rte_umsg_event event;
	int epoll = epoll_create1(0);
	void *place;

	CHECK(argc == 3);
	fill_random(bytes, LEN, 1);
	MUST(rte_umsg_open(argv[1], "0", &conf, &sender));
	MUST(rte_umsg_open(argv[2], "0", &conf, &receiver));
	MUST(rte_umsg_local(receiver, &to));
	MUST(rte_umsg_send(sender, &to, bytes, LEN, -1));

	const struct rte_umsg_msg lent = next_message();

	MUST(rte_umsg_mem_register(receiver, LEN, &place));
	MUST(rte_umsg_token_post(receiver, place, LEN, 7, &token));
	MUST(rte_umsg_mem_register(sender, LEN, &half_written.iov_base));

	int ticket = MUST(rte_umsg_begin(
		sender, &(struct rte_umsg_op){.to = &to, .iov = &half_written, .iovcnt = 1}));

	memcpy(half_written.iov_base, bytes, LEN / 2);
	MUST(rte_umsg_advance(sender, ticket, LEN / 2));
	next_event(RTE_UMSG_EV_PARTIAL);
	CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, MUST(rte_umsg_fd(receiver)), &watched) == 0);
	while (rte_umsg_poll(receiver, &event, 1, 0) == 1)
		CHECK(event.type == RTE_UMSG_EV_PARTIAL);
	puts("ready");
	fflush(stdout);
	getchar();

	memcpy(half_written.iov_base, bytes, LEN);
	MUST(rte_umsg_advance(sender, ticket, LEN));
	CHECK(epoll_wait(epoll, &watched, 1, -1) == 1);
	CHECK(next_message().data != lent.data && memcmp(lent.data, bytes, LEN) == 0);
	use_token(token, place);
	MUST(rte_umsg_mem_unregister(receiver, place));
	MUST(rte_umsg_mem_register(receiver, LEN, &place));
	MUST(rte_umsg_close(sender));
	MUST(rte_umsg_close(receiver));
	return 0;
}
