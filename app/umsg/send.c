/* SPDX-License-Identifier: BSD-3-Clause */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli.h"
#include "transfer.h"

#define CHUNK (256 << 10)
#define UDP_CHUNK 65507
/* How long a receiver that has confirmed everything gets to refuse it. */
#define ANSWER_SECONDS 1

struct sender {
	struct rte_umsg_ep *ep;
	struct rte_umsg_addr to;
	unsigned int unconfirmed;
	bool answered;
};

static bool
is_refusal(const struct rte_umsg_msg *msg)
{
	return msg->len == strlen(TRANSFER_REFUSAL) &&
	       memcmp(msg->data, TRANSFER_REFUSAL, msg->len) == 0;
}

static bool
handle_event(struct sender *sender, int timeout_ms)
{
	struct rte_umsg_event event;

	if (!next_event(sender->ep, &event, timeout_ms))
		return false;
	if (same_address(&event.msg.from, &sender->to)) {
		if (event.status != 0)
			peer_error(&sender->to, event.status);
		if (event.type == RTE_UMSG_EV_MESSAGE && is_refusal(&event.msg))
			errx(EXIT_FAILURE, "%s is busy with another sender",
			     address_text(&sender->to));
		sender->unconfirmed -= event.type == RTE_UMSG_EV_SENT;
		sender->answered |= event.type == (over_tcp(&sender->to) ? RTE_UMSG_EV_PEER_CLOSED
									 : RTE_UMSG_EV_MESSAGE);
	}
	if (event.type == RTE_UMSG_EV_MESSAGE)
		rte_umsg_release(sender->ep, &event.msg);
	return true;
}

static void
send_chunk(struct sender *sender, const void *data, size_t len)
{
	while (!post_message(sender->ep, &sender->to, data, len))
		handle_event(sender, -1);
	sender->unconfirmed++;
}

static void
wait_for_confirmation(struct sender *sender)
{
	while (sender->unconfirmed > 0)
		handle_event(sender, -1);
}

static void
change_connection(struct sender *sender, enum rte_umsg_peer_action action)
{
	int error = over_tcp(&sender->to) ? rte_umsg_peer(sender->ep, &sender->to, action) : 0;

	if (error != 0)
		peer_error(&sender->to, error);
}

/* Reads what there is, serving the endpoint while the input is quiet. */
static ssize_t
read_chunk(struct sender *sender, int input, void *chunk, size_t size)
{
	struct pollfd fds[] = {{input, POLLIN, 0}, {rte_umsg_fd(sender->ep), POLLIN, 0}};

	do {
		while (handle_event(sender, 0))
			;
		if (poll(fds, 2, -1) < 0)
			return -1;
	} while (fds[0].revents == 0);
	return read(input, chunk, size);
}

static void
end_transfer(struct sender *sender)
{
	wait_for_confirmation(sender);
	if (sender->to.transport != RTE_UMSG_STREAM)
		send_chunk(sender, "", 0);
	change_connection(sender, RTE_UMSG_PEER_CLOSE);
	wait_for_confirmation(sender);
	if (sender->to.transport == RTE_UMSG_UDP)
		return;

	double deadline = now_seconds() + ANSWER_SECONDS;

	while (!sender->answered && ms_until(deadline) > 0)
		handle_event(sender, ms_until(deadline));
	if (!sender->answered)
		warnx("delivered, but the program at %s has not answered",
		      address_text(&sender->to));
}

static int
run(int argc, char **argv)
{
	static char chunk[CHUNK];
	char **words = operands(argc, argv, 1, 2);
	struct sender sender = {.to = parse_remote(words[0])};
	const struct rte_umsg_conf conf = {
		.flags = over_tcp(&sender.to) ? RTE_UMSG_F_PEER_EVENTS | RTE_UMSG_F_RESET_UNCLOSED
					      : 0,
		.max_message = CHUNK,
	};
	bool piped = words[1] == NULL || strcmp(words[1], "-") == 0;
	const char *name = piped ? "standard input" : words[1];
	int input = piped ? STDIN_FILENO : open(name, O_RDONLY);
	size_t size = sender.to.transport == RTE_UMSG_UDP ? UDP_CHUNK : CHUNK;
	struct progress progress;
	struct stat file;
	ssize_t len;

	if (input < 0 || fstat(input, &file) != 0)
		err(EXIT_FAILURE, "%s", name);
	if (S_ISDIR(file.st_mode))
		errx(EXIT_FAILURE, "%s: %s", name, strerror(EISDIR));
	sender.ep = open_client(&sender.to, &conf);
	change_connection(&sender, RTE_UMSG_PEER_OPEN);

	progress_start(&progress, S_ISREG(file.st_mode) ? file.st_size : 0);
	while ((len = read_chunk(&sender, input, chunk, size)) > 0) {
		send_chunk(&sender, chunk, len);
		progress_add(&progress, len);
	}
	if (len < 0)
		err(EXIT_FAILURE, "%s", name);
	end_transfer(&sender);
	progress_end(&progress);
	rte_umsg_close(sender.ep);
	return EXIT_SUCCESS;
}

const struct subcommand send_command = {
	.name = "send",
	.operands = "ADDR [FILE]",
	.summary = "send a file, or standard input, to umsg recv",
	.run = run,
};
