/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Sends and verifies seeded messages, both at once, with the simple tier of the API.
 *
 *   --local=ADDR        the port to bind on $UMSG_NODE
 *   --to=ADDR --send=N  send N messages
 *   --receive=N         receive N in all, checking each sender's for size, bytes and order
 *   --seed=N --min=B --max=B --uniform
 *                       the messages, which both ends must agree on; unless they are uniform,
 *                       sizes are mostly small, and start with the smallest and the largest
 *   --hold              wait for a line on stdin before sending, so that both ends can bind first
 *   --linger            stay until killed, and fail if anything more arrives
 *   --timeout-ms=N --memory=B --depth=N
 *                       as in rte_umsg_conf
 *
 * Prints "ready" once bound, and a line of JSON once all is confirmed and received.
 */
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/param.h>

#include <rte_umsg.h>

#include "common.h"

#define SENDERS_MAX 1024
#define BURST 64

static const char *local;
static struct rte_umsg_addr to;
static struct rte_umsg_conf conf;
static uint64_t to_send, to_receive, seed = 1, min_size, max_size = 1024;
static int uniform, hold, linger;

static struct rte_umsg_ep *ep;
static uint8_t *outgoing, *expected;
static uint64_t sent, received, bytes_sent, bytes_received;

/* Writes message number `index` and returns its size. */
static size_t
make_message(uint64_t index, uint8_t *data)
{
	uint64_t random = seed << 40 ^ index;
	uint64_t span = max_size - min_size, rank = next_random(&random) % 1000;

	if (!uniform && rank == 0)
		span >>= next_random(&random) % 8;
	else if (!uniform)
		span = MIN(span, rank < 100 ? 8192u : 256u);

	size_t len = min_size + next_random(&random) % (span + 1);

	if (!uniform && index < 2)
		len = index == 0 ? min_size : max_size;
	fill_random(data, len, next_random(&random));
	return len;
}

static uint64_t *
count_of(const struct rte_umsg_addr *from)
{
	static struct {
		struct rte_umsg_addr addr;
		uint64_t count;
	} senders[SENDERS_MAX];

	for (size_t i = 0; i < SENDERS_MAX; i++) {
		if (senders[i].count == 0)
			senders[i].addr = *from;
		if (memcmp(&senders[i].addr, from, sizeof(*from)) == 0)
			return &senders[i].count;
	}
	errx(1, "too many senders");
}

static bool
receive_one(int timeout_ms)
{
	struct rte_umsg_msg msg;
	int result = rte_umsg_recv(ep, &msg, timeout_ms);

	if (result == -EAGAIN)
		return false;
	must(result, "rte_umsg_recv");

	uint64_t index = (*count_of(&msg.from))++;
	size_t len = make_message(index, expected);

	if (msg.len != len || memcmp(msg.data, expected, len) != 0)
		errx(1, "message %" PRIu64 " from port %u is wrong: %zu bytes, expected %zu", index,
		     msg.from.port, msg.len, len);
	if (++received > to_receive)
		errx(1, "a message too many");
	bytes_received += len;
	rte_umsg_release(ep, &msg);
	return true;
}

static bool
send_one(int timeout_ms)
{
	static bool made;
	static size_t len;

	if (sent == to_send)
		return false;
	if (!made)
		len = make_message(sent, outgoing);

	int result = rte_umsg_send(ep, &to, outgoing, len, timeout_ms);

	made = result == -EAGAIN;
	if (made)
		return false;
	must(result, "rte_umsg_send");
	sent++;
	bytes_sent += len;
	return true;
}

static void
exchange(void)
{
	while (sent < to_send && received < to_receive) {
		int done = 0;

		for (int i = 0; i < BURST && receive_one(0); i++)
			done++;
		for (int i = 0; i < BURST && send_one(0); i++)
			done++;
		if (done == 0)
			poll(&(struct pollfd){MUST(rte_umsg_fd(ep)), POLLIN, 0}, 1, -1);
	}
	while (sent < to_send)
		send_one(-1);
	while (received < to_receive)
		receive_one(-1);
	MUST(rte_umsg_flush(ep, -1));
	receive_one(0);
}

static void
parse_options(int argc, char **argv)
{
	static const struct option options[] = {
		{"local", required_argument, NULL, 'l'},
		{"to", required_argument, NULL, 't'},
		{"send", required_argument, NULL, 's'},
		{"receive", required_argument, NULL, 'r'},
		{"seed", required_argument, NULL, 'S'},
		{"min", required_argument, NULL, 'm'},
		{"max", required_argument, NULL, 'M'},
		{"timeout-ms", required_argument, NULL, 'T'},
		{"memory", required_argument, NULL, 'b'},
		{"depth", required_argument, NULL, 'd'},
		{"uniform", no_argument, &uniform, 1},
		{"hold", no_argument, &hold, 1},
		{"linger", no_argument, &linger, 1},
		{0},
	};

	for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
		switch (option) {
		case 'l':
			local = optarg;
			break;
		case 't':
			MUST(rte_umsg_addr_parse(optarg, &to));
			break;
		case 's':
			to_send = number(optarg);
			break;
		case 'r':
			to_receive = number(optarg);
			break;
		case 'S':
			seed = number(optarg);
			break;
		case 'm':
			min_size = number(optarg);
			break;
		case 'M':
			max_size = number(optarg);
			break;
		case 'T':
			conf.timeout_ms = number(optarg);
			break;
		case 'b':
			conf.send_memory = conf.recv_memory = number(optarg);
			break;
		case 'd':
			conf.queue_depth = number(optarg);
			break;
		case '?':
			exit(2);
		}
	}
	if (min_size > max_size)
		errx(2, "--min is above --max");
	conf.max_message = MAX(max_size, 1 << 16);
}

int
main(int argc, char **argv)
{
	parse_options(argc, argv);
	outgoing = malloc(conf.max_message);
	expected = malloc(conf.max_message);
	if (outgoing == NULL || expected == NULL)
		err(1, "malloc");
	MUST(rte_umsg_open(NULL, local, &conf, &ep));
	setlinebuf(stdout);
	puts("ready");
	if (hold)
		getchar();

	exchange();
	printf("{\"sent\": %" PRIu64 ", \"received\": %" PRIu64 ", \"bytes_sent\": %" PRIu64
	       ", \"bytes_received\": %" PRIu64 "}\n",
	       sent, received, bytes_sent, bytes_received);
	while (linger)
		receive_one(-1);
	MUST(rte_umsg_close(ep));
	return 0;
}
