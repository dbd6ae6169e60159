/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * usage: soaker ID PORT PAUSE-MS TIMEOUT-MS PEER...
 *
 * Sends numbered messages to random peers and checks those that come. SIGUSR1 ends the sending,
 * and SIGTERM the program. Each line of output is written at once, so it survives SIGKILL:
 *
 *   sent NUMBER PEER NS | ended NUMBER ERRNO NS | received ID NUMBER | settled
 *
 * With $SOAKER_REATTACH it outlives its node.
 */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>

#include <rte_umsg.h>

#include "common.h"

#define MESSAGE_MAX (256 << 10)
#define NS_PER_MS 1000000

struct label {
	uint64_t id, number;
};

static volatile sig_atomic_t last_signal;
static struct rte_umsg_ep *ep;
static uint64_t id, sent, ended;

static void
note_signal(int number)
{
	last_signal = number;
}

/* Returns the message, which its label determines. */
static struct iovec
make_message(struct label label)
{
	static uint8_t data[MESSAGE_MAX];
	uint64_t state = label.id << 32 | label.number;
	size_t limit = (MESSAGE_MAX - sizeof(label)) >> next_random(&state) % 16;
	size_t len = sizeof(label) + next_random(&state) % limit;

	fill_random(data, len, state);
	memcpy(data, &label, sizeof(label));
	return (struct iovec){data, len};
}

static void
send_next(const char *peer)
{
	const struct iovec message = make_message((struct label){id, sent});
	struct rte_umsg_addr to;
	const struct rte_umsg_op op = {.to = &to, .iov = &message, .iovcnt = 1, .cookie = sent};

	MUST(rte_umsg_addr_parse(peer, &to));
	printf("sent %" PRIu64 " %s %" PRIu64 "\n", sent, peer, now_ns());

	/* With no room, a later line for the same number replaces this one. */
	int result = rte_umsg_post(ep, &op, 1);

	if (result != -EAGAIN)
		sent += must(result, "rte_umsg_post");
}

static void
check_message(const struct rte_umsg_msg *msg)
{
	struct label label;

	if (msg->len < sizeof(label))
		errx(1, "a message is too short");
	memcpy(&label, msg->data, sizeof(label));

	const struct iovec expected = make_message(label);

	if (msg->len != expected.iov_len || memcmp(msg->data, expected.iov_base, msg->len) != 0)
		errx(1, "a message is damaged");
	printf("received %" PRIu64 " %" PRIu64 "\n", label.id, label.number);
}

static bool
handle_event(int timeout_ms)
{
	struct rte_umsg_event event;
	int result = rte_umsg_poll(ep, &event, 1, timeout_ms);

	if (result == -EAGAIN)
		return false;
	must(result, "rte_umsg_poll");
	if (event.type == RTE_UMSG_EV_SENT) {
		printf("ended %" PRIu64 " %d %" PRIu64 "\n", event.cookie, -event.status, now_ns());
		ended++;
	} else {
		check_message(&event.msg);
		rte_umsg_release(ep, &event.msg);
	}
	return true;
}

int
main(int argc, char **argv)
{
	const struct sigaction action = {.sa_handler = note_signal};

	if (argc < 6)
		errx(2, "usage: soaker ID PORT PAUSE-MS TIMEOUT-MS PEER...");

	const struct rte_umsg_conf conf = {
		.flags = getenv("SOAKER_REATTACH") != NULL ? RTE_UMSG_F_REATTACH : 0,
		.max_message = MESSAGE_MAX,
		.timeout_ms = number(argv[4])};
	uint64_t pause_ms = number(argv[3]), state = id = number(argv[1]);

	sigaction(SIGUSR1, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	setlinebuf(stdout);
	MUST(rte_umsg_open(NULL, argv[2], &conf, &ep));

	while (last_signal == 0) {
		uint64_t next = now_ns() + pause_ms * NS_PER_MS;
		const char *peer = argv[5 + next_random(&state) % (argc - 5)];

		for (int burst = 1 + next_random(&state) % 4; burst > 0; burst--)
			send_next(peer);
		while (now_ns() < next)
			handle_event(pause_ms);
	}
	while (ended < sent)
		handle_event(-1);
	puts("settled");
	while (last_signal != SIGTERM)
		handle_event(pause_ms);
	while (handle_event(0))
		;
	return 0;
}
