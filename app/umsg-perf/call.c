/* SPDX-License-Identifier: BSD-3-Clause */
/* Round trips as calls: rte_umsg_call(), or with USE_BURSTS a posted one, and rte_umsg_reply(). */
#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

#include <rte_pmd_umsg.h>

#include "bench.h"
#include "traffic.h"

#define MAX_MESSAGE_MIN (4 * KIB)

struct call_end {
	struct end end;
	struct rte_umsg_ep *ep;
	struct rte_umsg_addr to;
	struct rte_umsg_msg held; /* a request that is yet to be answered, or a reply */
	bool posts;
};

/* Returns false for -EAGAIN. */
static bool
succeeded(int result, const char *action)
{
	if (result < 0 && result != -EAGAIN)
		errx(1, "cannot %s: %s", action, rte_umsg_strerror(result));
	return result >= 0;
}

static void
call_open(struct session *session, size_t size, enum shape shape, struct end **ends)
{
	const bool is_inline = session->figure->setup.layout == LAYOUT_INLINE;
	static struct nodes nodes;

	if (nodes.name[CLIENT][0] == '\0')
		bench_add_nodes(&nodes, "");
	if (!is_inline && !bench_has_services())
		session->step = rte_pmd_umsg_step;
	for (int side = 0; side < SIDES; side++) {
		struct call_end *self = end_create(sizeof(*self), size, shape);
		struct rte_umsg_conf conf = {.max_message = MAX(size, MAX_MESSAGE_MIN)};

		session->engine_port[side] = nodes.port[side];
		if (is_inline)
			succeeded(rte_pmd_umsg_inline(nodes.port[side], &conf),
				  "run an engine inline");
		succeeded(rte_umsg_open(nodes.name[side], NULL, &conf, &self->ep),
			  "open an endpoint");
		/* A call that waits would keep a server on its core from answering. */
		self->posts = (session->contender->flags & USE_BURSTS) != 0 || !is_inline;
		end_map(&self->end);
		ends[side] = &self->end;
	}
	rte_umsg_local(((struct call_end *)ends[SERVER])->ep,
		       &((struct call_end *)ends[CLIENT])->to);
}

static void
call_close(struct end **ends)
{
	for (int side = 0; side < SIDES; side++) {
		succeeded(rte_umsg_close(((struct call_end *)ends[side])->ep), "close an endpoint");
		end_unmap(ends[side]);
		free(ends[side]);
	}
}

static unsigned int
call_send(struct end *end, unsigned int count __attribute__((unused)))
{
	struct call_end *self = (struct call_end *)end;
	const struct iovec piece = {end->source + end_offset(end, end->sent), end->size};

	if (end->side == SERVER) {
		if (!succeeded(rte_umsg_reply(self->ep, &self->held, piece.iov_base, end->size, 0),
			       "reply"))
			return 0;
		rte_umsg_release(self->ep, &self->held);
		return 1;
	}
	if (self->posts) {
		const struct rte_umsg_op op = {.to = &self->to,
					       .iov = &piece,
					       .iovcnt = 1,
					       .flags = RTE_UMSG_OP_CALL,
					       .timeout_ms = PATIENCE_SECONDS * UINT64_C(1000)};

		return succeeded(rte_umsg_post(self->ep, &op, 1), "post a call");
	}
	if (!succeeded(rte_umsg_call(self->ep, &self->to, piece.iov_base, end->size, &self->held,
				     PATIENCE_SECONDS * 1000),
		       "call"))
		errx(1, "a call got no reply");
	return 1;
}

static unsigned int
call_receive(struct end *end)
{
	struct call_end *self = (struct call_end *)end;
	struct rte_umsg_event event;

	if (end->side == SERVER) {
		if (!succeeded(rte_umsg_recv(self->ep, &self->held, 0), "receive"))
			return 0;
	} else if (self->held.data == NULL) {
		if (!succeeded(rte_umsg_poll(self->ep, &event, 1, 0), "poll"))
			return 0;
		if (!succeeded(event.status, "call"))
			errx(1, "a call got no reply");
		self->held = event.msg;
	}
	if (end->checking)
		end_check(end, end->received, self->held.data, self->held.len);
	if (end->side == CLIENT)
		rte_umsg_release(self->ep, &self->held);
	return 1;
}

static bool
call_flush(struct end *end)
{
	return succeeded(rte_umsg_flush(((struct call_end *)end)->ep, 0), "deliver a message");
}

const struct kind call_kind = {
	.open = call_open,
	.close = call_close,
	.send = call_send,
	.receive = call_receive,
	.flush = call_flush,
};
