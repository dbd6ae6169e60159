/* SPDX-License-Identifier: BSD-3-Clause */
#include <err.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "cli.h"
#include "knock.h"

#define COUNT_MAX 10000000
#define SIZE_LIMIT (16 << 20)
#define INTERVAL_MS_MAX 3600000
/* Longer than the node's own timeout, whose error says more. */
#define REPLY_SECONDS 7
#define UDP_REPLY_SECONDS 1

struct ping {
	struct rte_umsg_ep *ep;
	struct rte_umsg_addr to;
	bool to_node; /* and not to an echo server */
	struct knocker knocker;
	size_t count, size;
	int interval_ms;
	bool quiet;
	uint8_t *request;
	double *round_trips; /* in microseconds */
	size_t sent, answered;
};

/* Adds a message to the `matched` bytes of the reply, and returns whether that is whole. */
static bool
match_reply(const struct ping *ping, const struct rte_umsg_msg *msg, size_t *matched)
{
	size_t missing = ping->size - *matched;
	bool fits =
		ping->to.transport == RTE_UMSG_STREAM ? msg->len <= missing : msg->len == missing;

	if (fits && memcmp(msg->data, ping->request + *matched, msg->len) == 0) {
		*matched += msg->len;
		return *matched == ping->size;
	}
	/* On UDP this can be the late reply to an earlier request. */
	if (ping->to.transport != RTE_UMSG_UDP)
		errx(EXIT_FAILURE, "the reply from %s differs from the request: is it umsg echo?",
		     address_text(&ping->to));
	return false;
}

static bool
wait_for_reply(const struct ping *ping, double deadline)
{
	struct rte_umsg_event event;
	size_t matched = 0;
	bool whole = false;

	while (!whole && !interrupted && ms_until(deadline) > 0) {
		if (!next_event(ping->ep, &event, SIGNAL_CHECK_MS))
			continue;
		if (event.status != 0)
			peer_error(&ping->to, event.status);
		if (event.type == RTE_UMSG_EV_MESSAGE) {
			whole = same_address(&event.msg.from, &ping->to) &&
				match_reply(ping, &event.msg, &matched);
			rte_umsg_release(ping->ep, &event.msg);
		}
	}
	return whole;
}

static void
ping_once(struct ping *ping)
{
	bool udp = ping->to.transport == RTE_UMSG_UDP;
	size_t number = ping->sent + 1;

	memcpy(ping->request, &number, MIN(sizeof(number), ping->size));

	double start = now_seconds();
	bool replied = post_message(ping->ep, &ping->to, ping->request, ping->size) &&
		       wait_for_reply(ping, start + (udp ? UDP_REPLY_SECONDS : REPLY_SECONDS));
	double round_trip = (now_seconds() - start) * 1e6;

	if (!replied && interrupted)
		return;
	ping->sent++;
	if (replied) {
		ping->round_trips[ping->answered++] = round_trip;
		if (!ping->quiet)
			printf("%zu bytes from %s: seq=%zu time=%.1f us\n", ping->size,
			       address_text(&ping->to), number, round_trip);
	} else if (udp) {
		warnx("no reply to seq=%zu", number);
	} else {
		errx(EXIT_FAILURE, "no reply from %s: is it umsg echo?", address_text(&ping->to));
	}
}

static void
knock_once(struct ping *ping)
{
	double round_trip = knock(&ping->knocker) * 1e6;

	if (round_trip < 0)
		return;
	ping->sent++;
	ping->round_trips[ping->answered++] = round_trip;
	if (!ping->quiet)
		printf("answer from the node at %s: seq=%zu time=%.1f us\n", ping->knocker.host,
		       ping->sent, round_trip);
}

static int
compare_times(const void *a, const void *b)
{
	double first = *(const double *)a, second = *(const double *)b;

	return (first > second) - (first < second);
}

static void
print_summary(struct ping *ping)
{
	double *times = ping->round_trips;
	size_t count = ping->answered;

	printf("%zu sent, %zu answered", ping->sent, count);
	if (count > 0) {
		qsort(times, count, sizeof(*times), compare_times);
		printf("; round trip min/median/max = %.1f/%.1f/%.1f us", times[0],
		       times[count / 2], times[count - 1]);
	}
	putchar('\n');
}

static void
parse_arguments(struct ping *ping, int argc, char **argv)
{
	static const struct option options[] = {
		{"count", required_argument, NULL, 'c'},
		{"size", required_argument, NULL, 's'},
		{"interval-ms", required_argument, NULL, 'i'},
		{"quiet", no_argument, NULL, 'q'},
		COMMON_OPTIONS,
	};
	bool sized = false;

	for (int option; (option = next_option(argc, argv, "c:s:qh", options)) != -1;) {
		sized |= option == 's';
		if (option == 'c')
			ping->count = parse_number("--count", optarg, 1, COUNT_MAX);
		else if (option == 's')
			ping->size = parse_number("--size", optarg, 0, SIZE_LIMIT);
		else if (option == 'i')
			ping->interval_ms =
				parse_number("--interval-ms", optarg, 0, INTERVAL_MS_MAX);
		else
			ping->quiet = true;
	}

	const char *target = operands(argc, argv, 1, 1)[0];

	ping->to_node = parse_host(target, &ping->to);
	if (!ping->to_node)
		ping->to = parse_remote(target);
	if (ping->to_node && sized)
		usage_error("--size needs the port of umsg echo: a node alone takes no data");
	if (ping->size == 0 && ping->to.transport == RTE_UMSG_STREAM)
		usage_error("stream:// has no empty messages: give --size 1 or more");
}

static int
run(int argc, char **argv)
{
	struct ping ping = {.count = 5, .size = 32};

	parse_arguments(&ping, argc, argv);
	ping.request = calloc(ping.size + 1, 1);
	ping.round_trips = calloc(ping.count, sizeof(*ping.round_trips));
	if (ping.request == NULL || ping.round_trips == NULL)
		err(EXIT_FAILURE, "cannot allocate memory");
	for (size_t i = 0; i < ping.size; i++)
		ping.request[i] = i ^ i >> 8 ^ i >> 16;
	catch_signals();
	setlinebuf(stdout);
	ping.ep = open_client(&ping.to, &(struct rte_umsg_conf){
						.flags = ping.to_node ? RTE_UMSG_F_HOST_DOWN : 0});
	if (ping.to_node)
		knocker_init(&ping.knocker, ping.ep, &ping.to);

	while (ping.sent < ping.count && !interrupted) {
		if (ping.to_node)
			knock_once(&ping);
		else
			ping_once(&ping);
		if (ping.interval_ms > 0 && ping.sent < ping.count && !interrupted)
			poll(NULL, 0, ping.interval_ms);
	}
	print_summary(&ping);
	rte_umsg_close(ping.ep);
	free(ping.round_trips);
	free(ping.request);
	return ping.answered > 0 && ping.answered == ping.sent ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct subcommand ping_command = {
	.name = "ping",
	.operands = "HOST | ADDR",
	.summary = "time round trips to a host's node, or to umsg echo",
	.options = "    -c, --count N           requests to send (5)\n"
		   "    -s, --size BYTES        size of each, to umsg echo (32)\n"
		   "    --interval-ms N         pause between them (0)\n"
		   "    -q, --quiet             print only the summary\n",
	.run = run,
};
