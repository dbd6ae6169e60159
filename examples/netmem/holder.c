/* SPDX-License-Identifier: BSD-3-Clause */
/* A holder lends its memory. The engine sends blocks straight out of it. */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "netmem.h"

#define JOIN_TIMEOUT_MS 10000

/* Requests that come before the welcome were meant for an earlier holder on this port. */
static int
join(struct rte_umsg_ep *ep, const struct rte_umsg_addr *directory, uint64_t frames)
{
	struct header answer;
	struct rte_umsg_msg msg;
	int status = send_header(ep, directory, (struct header){.kind = JOIN, .block = frames});

	if (status > 0)
		status = rte_umsg_flush(ep, JOIN_TIMEOUT_MS);
	while (status == 0 && (status = rte_umsg_recv(ep, &msg, JOIN_TIMEOUT_MS)) == 0) {
		bool answered = read_header(&msg, &answer) && answer.kind == WELCOME;

		rte_umsg_release(ep, &msg);
		if (answered)
			return -answer.error;
	}
	return status;
}

/* With no room to send, the answer is dropped: the client asks again. */
static void
answer_read(struct rte_umsg_ep *ep, struct header request, char *bytes)
{
	struct iovec iov[] = {{&request, sizeof(request)}, {bytes, request.len}};
	struct rte_umsg_op op = {
		.to = &request.client,
		.iov = iov,
		.iovcnt = 2,
		.flags = RTE_UMSG_OP_QUIET | RTE_UMSG_OP_IN_PLACE,
		.token = request.token,
		.placed = request.len,
	};

	request.kind = DATA;
	rte_umsg_post(ep, &op, 1);
}

static void
serve(struct rte_umsg_ep *ep, const struct rte_umsg_msg *msg, char *memory, uint64_t frames)
{
	struct header request;
	char *bytes;

	if (!read_header(msg, &request) || request.places[0].frame >= frames)
		return;
	bytes = memory + request.places[0].frame * BLOCK_BYTES + request.offset;
	if (request.kind == READ)
		answer_read(ep, request, bytes);
	else if (request.kind == WRITE && msg->len == sizeof(request) + request.len)
		memcpy(bytes, (char *)msg->data + sizeof(request), request.len);
}

int
run_holder(struct rte_umsg_ep *ep, const struct rte_umsg_addr *directory, uint64_t frames)
{
	struct rte_umsg_msg msg;
	void *memory;
	int status = rte_umsg_mem_register(ep, frames * BLOCK_BYTES, &memory);

	if (status < 0)
		return status;
	status = join(ep, directory, frames);
	if (status < 0)
		errx(EXIT_FAILURE, "cannot join the directory: %s",
		     status == -EUSERS ? "it has all its holders, and takes no replacements"
				       : rte_umsg_strerror(status));
	puts("ready");
	while ((status = rte_umsg_recv(ep, &msg, -1)) == 0) {
		serve(ep, &msg, memory, frames);
		rte_umsg_release(ep, &msg);
	}
	return status;
}
