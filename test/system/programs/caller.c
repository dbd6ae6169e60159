/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Makes or answers calls until it is killed. Both ends outlive their nodes.
 *
 * usage: caller PORT              prints each request's number, and answers them out of order
 *        caller PORT SERVER SEED  prints how each call ended, and exits on a wrong reply
 */
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>

#include <rte_umsg.h>

#include "common.h"

#define BATCH 8
#define LONGEST 4000
#define REFUSED_EVERY 7

static struct rte_umsg_ep *ep;

/* A request is its number and a filling. Its reply depends on that number in every byte. */
static size_t
make_reply(uint64_t request, uint8_t *reply)
{
	uint64_t state = request;
	size_t len = sizeof(request) + next_random(&state) % (request % 2 != 0 ? 48 : LONGEST - 8);

	fill_random(reply, len, state);
	return len;
}

static uint64_t
number_of(const struct rte_umsg_msg *request)
{
	uint64_t number;

	memcpy(&number, request->data, sizeof(number));
	return number;
}

static void
serve_batch(void)
{
	struct rte_umsg_msg requests[BATCH];
	uint8_t reply[LONGEST];
	int count = 0;

	while (count < BATCH && rte_umsg_recv(ep, &requests[count], count == 0 ? -1 : 1) == 0)
		printf("%" PRIu64 "\n", number_of(&requests[count++]));
	while (count-- > 0) {
		const uint64_t number = number_of(&requests[count]);
		const size_t len = make_reply(number, reply);

		if (number % REFUSED_EVERY == 0)
			MUST(rte_umsg_refuse(ep, &requests[count], -EBUSY, -1));
		else
			MUST(rte_umsg_reply(ep, &requests[count], reply, len, -1));
		rte_umsg_release(ep, &requests[count]);
	}
}

static void
check(uint64_t request, int status, struct rte_umsg_msg *reply)
{
	uint8_t expected[LONGEST];
	size_t len = make_reply(request, expected);

	if (status == (request % REFUSED_EVERY == 0 ? 0 : -EBUSY))
		errx(1, "request %" PRIu64 " got another's answer", request);
	if (status == 0 && (reply->len != len || memcmp(reply->data, expected, len) != 0))
		errx(1, "request %" PRIu64 " got another's reply", request);
	if (status == 0)
		rte_umsg_release(ep, reply);
	puts(status == 0 ? "answered" : strerrorname_np(-status));
}

/* Half of the calls have no deadline, and the others one that their replies often miss. */
static void
call_batch(const struct rte_umsg_addr *server, uint64_t *number)
{
	static uint64_t request[LONGEST / sizeof(uint64_t)];
	struct rte_umsg_event event;

	for (int i = 0; i < BATCH - 1; i++) {
		const struct iovec piece = {request, *number % 3 != 0 ? 32 : sizeof(request)};
		const struct rte_umsg_op op = {.to = server,
					       .iov = &piece,
					       .iovcnt = 1,
					       .flags = RTE_UMSG_OP_CALL,
					       .cookie = request[0] = ++*number,
					       .timeout_ms = i % 2 != 0 ? 1 : -1};

		while (rte_umsg_post(ep, &op, 1) == -EAGAIN)
			rte_umsg_flush(ep, -1);
	}
	request[0] = ++*number;
	check(request[0],
	      rte_umsg_call(ep, server, request, 32, &event.msg, *number / BATCH % 2 != 0 ? -1 : 1),
	      &event.msg);
	for (int left = BATCH - 1; left > 0;) {
		if (rte_umsg_poll(ep, &event, 1, -1) == -EAGAIN)
			continue;
		if (event.type != RTE_UMSG_EV_REPLY)
			errx(1, "an event of type %u came", event.type);
		check(event.cookie, event.status, &event.msg);
		left--;
	}
	poll(NULL, 0, 2);
}

int
main(int argc, char **argv)
{
	const struct rte_umsg_conf conf = {
		.flags = RTE_UMSG_F_REATTACH, .max_message = LONGEST, .timeout_ms = 1000};
	struct rte_umsg_addr server;

	setlinebuf(stdout);
	MUST(rte_umsg_open(NULL, argv[1], &conf, &ep));
	if (argc == 2) {
		for (;;)
			serve_batch();
	}
	MUST(rte_umsg_addr_parse(argv[2], &server));
	for (uint64_t next = number(argv[3]) << 32;;)
		call_batch(&server, &next);
}
