/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * usage: vandal kill|scribble ECHO-ADDR ROUNDS SEED
 *
 * In each round a child takes every kind of resource from its node, with messages under way in
 * both directions, and is killed. With "scribble" it first writes random bytes over its channel,
 * for which it looks inside the library.
 */
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"
#include "umsg/rings.h"

#define MESSAGE_MAX (256 << 10)
#define MESSAGES 8
#define TIMEOUT_MS 300
#define PASSES 20

static struct rte_umsg_addr echo;
static uint64_t state;

static uint64_t
below(uint64_t limit)
{
	return next_random(&state) % limit;
}

static void
take_resources(struct rte_umsg_ep *ep)
{
	static const char data[MESSAGE_MAX];
	struct iovec piece = {.iov_len = MESSAGE_MAX};
	struct rte_umsg_token token;
	struct rte_umsg_addr self;
	struct rte_umsg_msg held;
	void *region;

	MUST(rte_umsg_local(ep, &self));
	MUST(rte_umsg_mem_register(ep, MESSAGE_MAX, &region));
	if (self.transport == RTE_UMSG_NATIVE)
		MUST(rte_umsg_token_post(ep, region, MESSAGE_MAX, 0, &token));
	MUST(rte_umsg_alloc(ep, piece.iov_len, &piece.iov_base, -1));
	MUST(rte_umsg_send(ep, &self, data, below(MESSAGE_MAX), -1));
	MUST(rte_umsg_recv(ep, &held, -1));
	for (int i = 0; i < MESSAGES; i++)
		MUST(rte_umsg_send(ep, i % 2 ? &self : &echo, data, below(MESSAGE_MAX >> i), -1));

	int ticket = MUST(
		rte_umsg_begin(ep, &(struct rte_umsg_op){.to = &echo, .iov = &piece, .iovcnt = 1}));

	MUST(rte_umsg_advance(ep, ticket, below(MESSAGE_MAX)));
}

/* Noise seldom passes the engine's first check, so these commands are only a little wrong. */
static void
forge_command(struct rte_umsg_ep *ep)
{
	struct command *command = ep_command(ep);

	*command = (struct command){
		.lap = command->lap,
		.kind = below(COMMAND_GROWTH + 1),
		.count = 1,
		.op = below(ep->channel.depth),
		.ip = addr_ipv4(&echo),
		.port = echo.port,
		.len = below(MESSAGE_MAX >> below(16)),
	};
	command->pieces.address[0] = below(2) << CHANNEL_REGION_SHIFT | below(ep->channel.size);
	command->pieces.len[0] = command->len;
	((uint8_t *)command)[1 + below(sizeof(*command) - 1)] = next_random(&state);
	ep_publish(ep, command);
}

static void
scribble(struct rte_umsg_ep *ep)
{
	uint8_t *base = (uint8_t *)ep->channel.header;
	size_t rings = ep->channel.inbox_runs - base;

	for (int pass = 0; pass < PASSES; pass++) {
		switch (below(4)) {
		case 0:
			fill_random(base + below(sizeof(struct channel_header)), 4,
				    below(UINT64_MAX));
			break;
		case 1:
			ep->channel.releases[ep->releases_written++] = below(1 << below(20));
			ep->channel.header->releases_written = ep->releases_written;
			break;
		case 2:
			fill_random(base + below(rings), below(4096), below(UINT64_MAX));
			break;
		default:
			forge_command(ep);
		}
		eventfd_write(ep->doorbell_fd, 1);
		usleep(below(200));
	}
	fill_random(base, rings, below(UINT64_MAX));
	fill_random(ep->regions[0].base, ep->channel.size, below(UINT64_MAX));
	eventfd_write(ep->doorbell_fd, 1);
}

static void
live_and_die(const char *local, bool scribbles)
{
	const struct rte_umsg_conf conf = {.max_message = MESSAGE_MAX, .timeout_ms = TIMEOUT_MS};
	struct rte_umsg_ep *ep;

	MUST(rte_umsg_open(NULL, local, &conf, &ep));
	take_resources(ep);
	if (scribbles)
		scribble(ep);
	usleep(below(1000));
	raise(SIGKILL);
}

int
main(int argc, char **argv)
{
	if (argc != 5)
		errx(2, "usage: vandal kill|scribble ECHO-ADDR ROUNDS SEED");
	MUST(rte_umsg_addr_parse(argv[2], &echo));
	for (uint64_t round = 0; round < number(argv[3]); round++) {
		pid_t child = fork();
		int status;

		state = number(argv[4]) << 32 | round;
		if (child == 0)
			live_and_die(local_for(argv[2]), strcmp(argv[1], "scribble") == 0);
		if (child < 0 || waitpid(child, &status, 0) < 0)
			err(1, "fork");
		if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL)
			errx(1, "a child ended with status %#x", status);
	}
	return 0;
}
