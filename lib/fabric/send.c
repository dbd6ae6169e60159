/* SPDX-License-Identifier: BSD-3-Clause */
/* Everything that an endpoint sends: messages, their pieces, and control headers. */
#include <stdlib.h>
#include <string.h>

#include "fabric/provider.h"

static uint64_t
cookie(const struct peer *peer, enum cookie_kind kind)
{
	return (uint64_t)peer->epoch * COOKIE_KINDS + kind;
}

static int
post(struct endpoint *ep, struct rte_umsg_op *message)
{
	int status = rte_umsg_post(ep->umsg, message, 1);

	if (status == -EPIPE)
		endpoint_failed(ep, status);
	return status < 0 ? status : 0;
}

/* With no operation, only a failure is heard of, and the next send reports it. */
static int
post_eager(struct endpoint *ep, struct peer *peer, struct wire *header,
	   const struct fi_msg_tagged *msg, struct op *op)
{
	struct iovec iov[1 + IOV_LIMIT];
	struct rte_umsg_op message = {
		.to = &peer->addr,
		.iov = iov,
		.iovcnt = 1 + msg->iov_count,
		.flags = op != NULL ? 0 : RTE_UMSG_OP_QUIET,
		.cookie = op != NULL ? (uintptr_t)op : cookie(peer, COOKIE_UNREPORTED),
	};

	header->kind = header->data_high != 0 ? WIRE_EAGER_WIDE : WIRE_EAGER;
	iov[0] = (struct iovec){header, wire_size(header->kind)};
	for (size_t i = 0; i < msg->iov_count; i++)
		iov[1 + i] = msg->msg_iov[i];
	return post(ep, &message);
}

static int
post_control(struct endpoint *ep, struct peer *peer, struct wire *header)
{
	struct iovec iov[1 + IOV_LIMIT] = {{header, sizeof(*header)}};
	struct rte_umsg_op message = {
		.to = &peer->addr,
		.iov = iov,
		.iovcnt = 1,
		.flags = RTE_UMSG_OP_QUIET,
		.cookie = cookie(peer, COOKIE_CONTROL),
	};

	if (header->kind == WIRE_PIECE) {
		struct op *op = send_find(ep, peer, header->id);

		/* It failed while the piece waited; the receiver's next probe will learn that. */
		if (op == NULL)
			return 0;
		message.iovcnt += op_slice(op, header->offset, header->len, &iov[1]);
		message.token.key = header->token;
		message.placed = header->len;
	} else if (header->kind >= WIRE_PROBE && header->kind <= WIRE_CHECK_RECEIVE) {
		message.flags = 0;
		message.cookie = cookie(peer, COOKIE_PROBE);
	}
	return post(ep, &message);
}

/* The caller may reuse an injected buffer at once, long before the receiver pulls it. */
static int
copy_buffer(struct op *op)
{
	char *next = op->copy = malloc(op->len + 1);

	if (next == NULL)
		return -FI_ENOMEM;
	for (unsigned int i = 0; i < op->iov_count; i++)
		if (op->iov[i].iov_len > 0)
			next = mempcpy(next, op->iov[i].iov_base, op->iov[i].iov_len);
	op->iov[0] = (struct iovec){op->copy, op->len};
	op->iov_count = 1;
	return 0;
}

static int
announce(struct endpoint *ep, struct op *op, struct wire *header, uint64_t flags)
{
	struct domain *domain = ep->domain;
	int status = 0;

	if (flags & FI_INJECT) {
		if (ep->copied + op->len > BUFFERED_LIMIT)
			return -FI_EAGAIN;
		status = copy_buffer(op);
	}
	header->kind = WIRE_ANNOUNCE;
	header->len = op->len;
	header->id = (domain->next_id++ * OPS_MAX + (op - domain->sends.ops)) | UINT64_C(1) << 63;
	if (status == 0)
		status = post_control(ep, op->peer, header);
	if (status < 0) {
		free(op->copy);
		op->copy = NULL;
		return status;
	}
	op->id = header->id;
	if (op->copy != NULL)
		ep->copied += op->len;
	return 0;
}

int
send_message(struct endpoint *ep, struct peer *peer, const struct fi_msg_tagged *msg, size_t len,
	     uint64_t flags)
{
	uint64_t data = flags & FI_REMOTE_CQ_DATA ? msg->data : 0;
	struct wire header = {
		.version = WIRE_VERSION,
		.tagged = (flags & FI_TAGGED) != 0,
		.has_data = (flags & FI_REMOTE_CQ_DATA) != 0,
		.data_low = (uint32_t)data,
		.data_high = data >> 32,
		.tag = msg->tag,
	};
	/* An announced message completes when it is in the receiver's buffer. */
	bool eager = len <= WIRE_EAGER_MAX && !peer->throttles_us &&
		     !(flags & (FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE));
	bool done_at_once = eager && (flags & COMPLETION_LEVELS) == FI_INJECT_COMPLETE;
	struct op *op;
	int status;

	if (eager && !(flags & FI_COMPLETION) && msg->context == NULL)
		return post_eager(ep, peer, &header, msg, NULL);
	op = op_start(&ep->domain->sends, msg, len, flags);
	if (op == NULL)
		return -FI_EAGAIN;
	op->peer = peer;
	op->epoch = peer->epoch;
	status = eager ? post_eager(ep, peer, &header, msg, done_at_once ? NULL : op)
		       : announce(ep, op, &header, flags);
	if (status < 0)
		op_free(ep->domain, op);
	else if (done_at_once)
		op_finish(ep, op, 0);
	else
		TAILQ_INSERT_TAIL(&ep->sends, op, link);
	return status;
}

struct op *
send_find(struct endpoint *ep, const struct peer *peer, uint64_t id)
{
	struct op *op = &ep->domain->sends.ops[id % OPS_MAX];

	return id != 0 && op->id == id && op->peer == peer ? op : NULL;
}

void
send_finish(struct endpoint *ep, struct op *op, int status)
{
	TAILQ_REMOVE(&ep->sends, op, link);
	if (op->copy != NULL) {
		ep->copied -= op->len;
		free(op->copy);
		op->copy = NULL;
	}
	/* Open MPI follows the context of every error entry, so one without any would crash it. */
	if (status < 0 && !(op->flags & FI_COMPLETION) && op->context == NULL) {
		op->peer->unreported = status;
		status = 0;
	}
	op_finish(ep, op, status);
}

/* Returns false if the header has to wait for room. */
static bool
try_control(struct endpoint *ep, struct peer *peer, struct wire *header)
{
	int status = ep->error < 0 ? 0 : post_control(ep, peer, header);

	if (status < 0 && status != -EAGAIN)
		peer_failed(ep, peer, status);
	return status != -EAGAIN;
}

void
send_control(struct endpoint *ep, struct peer *peer, struct wire header)
{
	struct deferred *deferred;

	header.version = WIRE_VERSION;
	if (STAILQ_EMPTY(&peer->backlog) && try_control(ep, peer, &header))
		return;
	deferred = malloc(sizeof(*deferred));
	if (deferred == NULL) {
		endpoint_failed(ep, -FI_ENOMEM);
		return;
	}
	deferred->header = header;
	if (STAILQ_EMPTY(&peer->backlog))
		LIST_INSERT_HEAD(&ep->backlogged, peer, backlogged_link);
	STAILQ_INSERT_TAIL(&peer->backlog, deferred, link);
	ep->buffered += sizeof(*deferred);
}

void
send_backlogs(struct endpoint *ep)
{
	struct peer *peer, *next;

	LIST_FOREACH_SAFE(peer, &ep->backlogged, backlogged_link, next) {
		struct deferred *first;

		while ((first = STAILQ_FIRST(&peer->backlog)) != NULL &&
		       try_control(ep, peer, &first->header)) {
			STAILQ_REMOVE_HEAD(&peer->backlog, link);
			ep->buffered -= sizeof(*first);
			free(first);
		}
		if (first == NULL)
			LIST_REMOVE(peer, backlogged_link);
	}
}
