/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * usage: crowd NODE NODE LOCAL COUNT
 *
 * Opens COUNT endpoints on each node and has every one on the first greet every one on the second,
 * so each node has COUNT squared peers. It prints "ready", and plays ping-pong between two of them.
 * For each line on stdin it prints the longest round trip since the last, in microseconds. At the
 * end of stdin all greet again.
 */
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include <rte_umsg.h>

#include "common.h"

#define COUNT_MAX 1000
#define REST_NS 200000

static struct rte_umsg_ep *eps[2][COUNT_MAX];
static struct rte_umsg_addr addrs[2][COUNT_MAX];

static void
take(struct rte_umsg_ep *ep, uint64_t expected)
{
	struct rte_umsg_msg msg;

	MUST(rte_umsg_recv(ep, &msg, -1));
	if (msg.len != sizeof(expected) || *(const uint64_t *)msg.data != expected)
		errx(1, "message %" PRIu64 " is wrong", expected);
	rte_umsg_release(ep, &msg);
}

static void
greet(uint64_t count)
{
	for (uint64_t from = 0; from < count; from++) {
		for (uint64_t to = 0; to < count; to++)
			MUST(rte_umsg_send(eps[0][from], &addrs[1][to], &from, sizeof(from), -1));
		for (uint64_t to = 0; to < count; to++)
			take(eps[1][to], from);
		MUST(rte_umsg_flush(eps[0][from], -1));
	}
}

static void
play(void)
{
	struct pollfd input = {STDIN_FILENO, POLLIN, 0};
	unsigned int lines = 0;
	char line[64];

	for (uint64_t round = 0, longest = 0;; round++) {
		const uint64_t start = now_ns();

		for (int side = 0; side < 2; side++) {
			MUST(rte_umsg_send(eps[side][0], addrs[!side], &round, sizeof(round), -1));
			take(eps[!side][0], round);
		}

		const uint64_t took = now_ns() - start;

		longest = took > longest ? took : longest;
		if (ppoll(&input, 1, &(struct timespec){.tv_nsec = REST_NS}, NULL) <= 0)
			continue;
		if (read(STDIN_FILENO, line, sizeof(line)) <= 0)
			return;
		printf("%u %" PRIu64 "\n", ++lines, longest / 1000);
		longest = 0;
	}
}

int
main(int argc, char **argv)
{
	const uint64_t count = argc == 5 ? number(argv[4]) : 0;

	if (count == 0 || count > COUNT_MAX)
		errx(2, "usage: crowd NODE NODE LOCAL COUNT");
	setlinebuf(stdout);
	for (uint64_t i = 0; i < 2 * count; i++) {
		MUST(rte_umsg_open(argv[1 + i % 2], argv[3],
				   &(struct rte_umsg_conf){.timeout_ms = 60000},
				   &eps[i % 2][i / 2]));
		MUST(rte_umsg_local(eps[i % 2][i / 2], &addrs[i % 2][i / 2]));
	}
	greet(count);
	puts("ready");
	play();
	greet(count);
	return 0;
}
