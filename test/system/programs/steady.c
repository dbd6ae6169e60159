/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * usage: steady NODE NODE LOCAL
 *
 * Opens LOCAL on both nodes, and has the two trade checked messages at a gentle pace, sleeping on
 * their descriptors. It answers a line on stdin with "moving N" once more have arrived each way. At
 * the end of stdin it checks that all have, but for datagrams, and prints "done".
 */
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#include <rte_umsg.h>

#include "common.h"

#define LONGEST 200000
#define LONGEST_DATAGRAM 4000
#define UNREAD_MAX 500000 /* bytes */
#define BURST 12
#define TICK_NS 4000000
#define TIMEOUT_MS 60000
#define PATTERN_PERIOD 1000003

/* The messages are consecutive pieces of an endless pattern. Each datagram says where it is. */
struct end {
	struct rte_umsg_ep *ep;
	struct rte_umsg_addr addr;
	uint64_t sent, bytes_sent;
	uint64_t received, bytes_received, mark;
};

static uint8_t pattern[PATTERN_PERIOD + LONGEST];
static struct end ends[2];

static size_t
len_of(uint64_t index)
{
	const uint64_t dice = next_random(&index);

	return 1 + (dice >> 8) % (dice % 64 == 0 ? LONGEST : dice % 4 == 0 ? 4000 : 100);
}

static void
send_datagram(struct end *from, const struct end *to)
{
	uint64_t words[LONGEST_DATAGRAM / sizeof(uint64_t) + 1] = {from->sent};
	const size_t len = len_of(from->sent) % LONGEST_DATAGRAM;

	memcpy(words + 1, pattern + from->sent % PATTERN_PERIOD, len);
	MUST(rte_umsg_send(from->ep, &to->addr, words, sizeof(uint64_t) + len, -1));
	from->sent++;
}

static void
check_datagram(struct end *end, const struct rte_umsg_msg *msg)
{
	const uint64_t *words = msg->data;

	if (msg->len != sizeof(uint64_t) + len_of(words[0]) % LONGEST_DATAGRAM ||
	    memcmp(words + 1, pattern + words[0] % PATTERN_PERIOD, msg->len - sizeof(uint64_t)) !=
		    0)
		errx(1, "datagram %" PRIu64 " is wrong", words[0]);
	end->received++;
}

static void
send_burst(struct end *from, const struct end *to)
{
	if (from->addr.transport == RTE_UMSG_UDP) {
		send_datagram(from, to);
		return;
	}
	for (int i = 0; i < BURST && from->bytes_sent - to->bytes_received < UNREAD_MAX; i++) {
		const size_t len = len_of(from->sent);
		int result = rte_umsg_send(from->ep, &to->addr,
					   pattern + from->bytes_sent % PATTERN_PERIOD, len, 0);

		if (result == -EAGAIN)
			return;
		must(result, "rte_umsg_send");
		from->sent++;
		from->bytes_sent += len;
	}
}

static void
check_message(struct end *end, const struct rte_umsg_msg *msg)
{
	if ((end->addr.transport != RTE_UMSG_STREAM && msg->len != len_of(end->received)) ||
	    memcmp(msg->data, pattern + end->bytes_received % PATTERN_PERIOD, msg->len) != 0)
		errx(1, "message %" PRIu64 " is wrong, with %zu bytes", end->received, msg->len);
	end->received++;
	end->bytes_received += msg->len;
}

static void
receive_all(struct end *end)
{
	struct rte_umsg_msg msg;
	int result;

	while ((result = rte_umsg_recv(end->ep, &msg, 0)) != -EAGAIN) {
		must(result, "rte_umsg_recv");
		if (end->addr.transport == RTE_UMSG_UDP)
			check_datagram(end, &msg);
		else
			check_message(end, &msg);
		rte_umsg_release(end->ep, &msg);
	}
}

static bool
all_arrived(void)
{
	return ends[0].bytes_sent == ends[1].bytes_received &&
	       ends[1].bytes_sent == ends[0].bytes_received;
}

/* Only a descriptor that is readable is read from, so a lost wake-up is a hang. */
static void
trade(void)
{
	struct pollfd fds[] = {{MUST(rte_umsg_fd(ends[0].ep)), POLLIN, 0},
			       {MUST(rte_umsg_fd(ends[1].ep)), POLLIN, 0},
			       {STDIN_FILENO, POLLIN, 0}};
	unsigned int asked = 0, answered = 0;
	char line[64];

	for (uint64_t due = 0; fds[2].fd >= 0 || !all_arrived();) {
		if (fds[2].fd >= 0 && now_ns() >= due) {
			send_burst(&ends[0], &ends[1]);
			send_burst(&ends[1], &ends[0]);
			due = now_ns() + TICK_NS;
		}
		poll(fds, 3, TICK_NS / 1000000);
		for (int i = 0; i < 2; i++) {
			if (fds[i].revents != 0)
				receive_all(&ends[i]);
		}
		if (fds[2].revents != 0 && read(STDIN_FILENO, line, sizeof(line)) <= 0)
			fds[2].fd = -1;
		if (fds[2].revents != 0) {
			asked++;
			for (int i = 0; i < 2; i++)
				ends[i].mark = ends[i].addr.transport == RTE_UMSG_UDP
						       ? ends[i].received
						       : ends[!i].bytes_sent;
		}
		if (asked > answered &&
		    (ends[0].bytes_received ?: ends[0].received) > ends[0].mark &&
		    (ends[1].bytes_received ?: ends[1].received) > ends[1].mark)
			printf("moving %u\n", answered = asked);
	}
}

int
main(int argc, char **argv)
{
	if (argc != 4)
		errx(2, "usage: steady NODE NODE LOCAL");
	fill_random(pattern, PATTERN_PERIOD, 1);
	for (size_t i = PATTERN_PERIOD; i < PATTERN_PERIOD + LONGEST; i++)
		pattern[i] = pattern[i - PATTERN_PERIOD];
	setlinebuf(stdout);
	for (int i = 0; i < 2; i++) {
		const struct rte_umsg_conf conf = {.max_message = LONGEST,
						   .timeout_ms = TIMEOUT_MS};

		MUST(rte_umsg_open(argv[1 + i], argv[3], &conf, &ends[i].ep));
		MUST(rte_umsg_local(ends[i].ep, &ends[i].addr));
	}
	trade();
	for (int i = 0; i < 2; i++) {
		MUST(rte_umsg_flush(ends[i].ep, -1));
		receive_all(&ends[i]);
	}
	if (!all_arrived())
		errx(1, "more has arrived than was sent");
	puts("done");
	return 0;
}
