/* SPDX-License-Identifier: BSD-3-Clause */
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"
#include "transfer.h"

/* Silence after which the sender is probed. */
#define QUIET_SECONDS 1
/* UDP cannot tell a quiet sender from a dead one, or from a lost end. */
#define UDP_QUIET_SECONDS 10

struct receiver {
	struct rte_umsg_ep *ep;
	struct rte_umsg_addr sender;
	struct progress progress;
	double heard;
	bool started;
	bool probing;
	int probe_error;
};

static noreturn void
cut_off(const struct receiver *receiver, const char *cause)
{
	errx(EXIT_FAILURE, "the transfer from %s was cut off after %" PRIu64 " bytes: %s",
	     address_text(&receiver->sender), receiver->progress.bytes, cause);
}

static void
probe(struct receiver *receiver)
{
	if (receiver->sender.transport == RTE_UMSG_NATIVE && !receiver->probing)
		receiver->probing = post_message(receiver->ep, &receiver->sender, "", 0);
}

static void
refuse(struct receiver *receiver, const struct rte_umsg_event *event)
{
	const struct rte_umsg_addr *other = &event->msg.from;

	if (event->type == RTE_UMSG_EV_PEER_OPENED)
		rte_umsg_peer(receiver->ep, other, RTE_UMSG_PEER_RESET);
	else if (event->type == RTE_UMSG_EV_MESSAGE && other->transport == RTE_UMSG_NATIVE)
		post_message(receiver->ep, other, TRANSFER_REFUSAL, strlen(TRANSFER_REFUSAL));
}

/* Returns whether the event ends the transfer. */
static bool
take(struct receiver *receiver, const struct rte_umsg_event *event)
{
	const struct rte_umsg_msg *msg = &event->msg;

	receiver->heard = now_seconds();
	switch (event->type) {
	case RTE_UMSG_EV_MESSAGE:
		if (fwrite(msg->data, 1, msg->len, stdout) != msg->len)
			err(EXIT_FAILURE, "cannot write the output");
		progress_add(&receiver->progress, msg->len);
		return msg->len == 0;
	case RTE_UMSG_EV_SENT:
		receiver->probing = false;
		receiver->probe_error = event->status;
		return false;
	case RTE_UMSG_EV_PEER_CLOSED:
		if (event->status != 0)
			cut_off(receiver, "the connection closed inside a message");
		return true;
	case RTE_UMSG_EV_PEER_RESET:
		cut_off(receiver, rte_umsg_strerror(event->status));
	default:
		return false;
	}
}

static void
check_quiet_sender(struct receiver *receiver)
{
	if (receiver->probe_error == -ECONNREFUSED)
		cut_off(receiver, "the sender is gone");
	if (receiver->probe_error != 0)
		cut_off(receiver, rte_umsg_strerror(receiver->probe_error));
	if (receiver->sender.transport == RTE_UMSG_UDP &&
	    ms_until(receiver->heard + UDP_QUIET_SECONDS) == 0)
		cut_off(receiver, "no end came, and UDP cannot tell why");
	probe(receiver);
}

static bool
step(struct receiver *receiver)
{
	struct rte_umsg_event event;
	bool ended = false;

	/* A probe also fails when the sender has finished, so first take all that has arrived. */
	if (!next_event(receiver->ep, &event,
			receiver->probe_error != 0 ? 0 : QUIET_SECONDS * MS_PER_SECOND)) {
		if (receiver->started)
			check_quiet_sender(receiver);
		return false;
	}
	if (!receiver->started) {
		receiver->started = true;
		receiver->sender = event.msg.from;
		progress_start(&receiver->progress, 0);
		probe(receiver);
	}
	if (same_address(&event.msg.from, &receiver->sender)) {
		ended = take(receiver, &event);
	} else {
		refuse(receiver, &event);
		if (ms_until(receiver->heard + QUIET_SECONDS) == 0)
			check_quiet_sender(receiver);
	}
	if (event.type == RTE_UMSG_EV_MESSAGE)
		rte_umsg_release(receiver->ep, &event.msg);
	return ended;
}

static int
run(int argc, char **argv)
{
	const struct rte_umsg_addr local = parse_local(operands(argc, argv, 1, 1)[0]);
	const struct rte_umsg_conf tcp_conf = {
		.flags = RTE_UMSG_F_PEER_EVENTS | RTE_UMSG_F_RESET_UNCLOSED,
		.keepalive_ms = QUIET_SECONDS * MS_PER_SECOND,
	};
	struct receiver receiver = {.ep = open_server(&local, over_tcp(&local) ? &tcp_conf : NULL)};

	if (local.transport == RTE_UMSG_UDP)
		warnx("UDP can lose and reorder data unnoticed");
	setbuf(stdout, NULL);
	while (!step(&receiver))
		;
	progress_end(&receiver.progress);
	if (over_tcp(&local))
		rte_umsg_peer(receiver.ep, &receiver.sender, RTE_UMSG_PEER_CLOSE);
	/* The data is whole, whatever becomes of the last probe. */
	rte_umsg_close(receiver.ep);
	return EXIT_SUCCESS;
}

const struct subcommand recv_command = {
	.name = "recv",
	.operands = "LOCAL",
	.summary = "write one sender's transfer to standard output",
	.run = run,
};
