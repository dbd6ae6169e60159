/* SPDX-License-Identifier: BSD-3-Clause */
#include "fabric/send.h"

#include <errno.h>
#include <stdlib.h>

#include "fabric/completion.h"
#include "fabric/counter.h"
#include "fabric/provider.h"

/* A header that waits for room in its peer's share of the send queue. */
struct deferred {
	STAILQ_ENTRY(deferred) link;
	struct wire header;
	char result[];
};

static uint64_t
cookie(const struct peer *peer, enum cookie_kind kind)
{
	return (uint64_t)peer->epoch * COOKIE_KINDS + kind;
}

/* `message` lacks only its peer and its bytes. */
static inline int
post(struct endpoint *ep, struct peer *peer, struct rte_umsg_op message, const struct wire *header,
     const struct iovec *payload, unsigned int count)
{
	struct iovec iov[1 + PAYLOAD_PIECES];

	iov[0] = (struct iovec){(void *)header, wire_size(header->kind)};
	for (unsigned int i = 0; i < count; i++)
		iov[1 + i] = payload[i];
	message.to = &peer->addr;
	message.iov = iov;
	message.iovcnt = 1 + count;

	int status = rte_umsg_post(ep->umsg, &message, 1);

	if (status == -EPIPE)
		endpoint_failed(ep, status);
	return status < 0 ? status : 0;
}

/* Only a failure is heard of. */
static struct rte_umsg_op
quietly(const struct peer *peer, enum cookie_kind kind)
{
	return (struct rte_umsg_op){.flags = RTE_UMSG_OP_QUIET, .cookie = cookie(peer, kind)};
}

static void
enlist(struct endpoint *ep, struct peer *peer, struct op *op, enum awaited awaits)
{
	op->peer = peer;
	op->epoch = peer->epoch;
	op->awaits = awaits;
	TAILQ_INSERT_TAIL(&ep->sends, op, link);
}

static void
delist(struct endpoint *ep, struct op *op)
{
	TAILQ_REMOVE(&ep->sends, op, link);
	op->id = 0;
	if (op->copy != NULL) {
		ep->copied -= op->len;
		free(op->copy);
		op->copy = NULL;
	}
}

void
send_await(struct endpoint *ep, struct peer *peer, struct op *op, enum awaited awaits)
{
	struct domain *domain = ep->domain;

	op->id = (domain->next_id++ * OPS_MAX + (op - domain->sends.ops)) | UINT64_C(1) << 63;
	enlist(ep, peer, op, awaits);
}

int
send_request(struct endpoint *ep, struct peer *peer, struct op *op, enum awaited awaits,
	     struct wire header, const struct iovec *payload, unsigned int count)
{
	send_await(ep, peer, op, awaits);
	header.version = WIRE_VERSION;
	header.id = op->id;

	int status = post(ep, peer, quietly(peer, COOKIE_CONTROL), &header, payload, count);

	if (status < 0) {
		delist(ep, op);
		op_free(ep->domain, op);
	} else if (op->flags & (FI_READ | FI_WRITE)) {
		peer_count_access(peer, op, 1);
	}
	return status;
}

int
send_copy_buffer(struct endpoint *ep, struct op *op)
{
	if (ep->copied + op->len > BUFFERED_LIMIT)
		return -FI_EAGAIN;
	op->copy = malloc(op->len + 1);
	if (op->copy == NULL)
		return -FI_ENOMEM;
	iov_gather(op->copy, op->iov, op->iov_count);
	op->iov[0] = (struct iovec){op->copy, op->len};
	op->iov_count = 1;
	ep->copied += op->len;
	return 0;
}

static int
announce(struct endpoint *ep, struct peer *peer, struct op *op, struct wire header, uint64_t flags)
{
	int status = flags & FI_INJECT ? send_copy_buffer(ep, op) : 0;

	if (status < 0) {
		op_free(ep->domain, op);
		return status;
	}
	header.kind = WIRE_ANNOUNCE;
	header.len = op->len;
	return send_request(ep, peer, op, AWAITS_PULLS, header, op->iov,
			    header.with_bytes ? op->iov_count : 0);
}

int
send_message(struct endpoint *ep, struct peer *peer, const struct fi_msg_tagged *msg, size_t len,
	     uint64_t flags)
{
	struct rte_umsg_op message =
		quietly(peer, flags & FI_TAGGED ? COOKIE_TAGGED_INJECT : COOKIE_INJECT);
	struct wire header = wire_with_data(msg->data, flags);
	const bool eager =
		len <= WIRE_EAGER_MAX && !peer->throttles_us && !(flags & FI_MATCH_COMPLETE);
	const bool done_at_once = (flags & COMPLETION_LEVELS) == FI_INJECT_COMPLETE;

	header.kind = header.data_high != 0 ? WIRE_EAGER_WIDE : WIRE_EAGER;
	header.tagged = (flags & FI_TAGGED) != 0;
	header.tag = msg->tag;
	if (eager && !(flags & FI_COMPLETION) && msg->context == NULL &&
	    ep->counters[role_index(FI_SEND)] == NULL)
		return post(ep, peer, message, &header, msg->msg_iov, msg->iov_count);

	struct op *op = op_start(&ep->domain->sends, msg, len, flags);

	if (op == NULL)
		return -FI_EAGAIN;
	if (!eager || flags & FI_DELIVERY_COMPLETE) {
		header.with_bytes = eager;
		return announce(ep, peer, op, header, flags);
	}
	if (!done_at_once)
		message = (struct rte_umsg_op){.cookie = (uintptr_t)op};

	int status = post(ep, peer, message, &header, msg->msg_iov, msg->iov_count);

	if (status < 0)
		op_free(ep->domain, op);
	else if (done_at_once)
		op_finish(ep, op, 0);
	else
		enlist(ep, peer, op, AWAITS_CONFIRMATION);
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
	delist(ep, op);
	if (status < 0 && parameters.defer_inject_errors && op->context == NULL &&
	    (op->flags & (FI_SEND | FI_COMPLETION)) == FI_SEND) {
		op->peer->unreported = status;
		counter_add(ep->counters[role_index(FI_SEND)], -status);
		op_free(ep->domain, op);
	} else {
		op_finish(ep, op, status);
	}
}

void
send_inject_failed(struct endpoint *ep, struct peer *peer, uint64_t kind, int status)
{
	const struct fi_msg_tagged nothing = {0};
	struct op *op = parameters.defer_inject_errors
				? NULL
				: op_start(&ep->domain->sends, &nothing, 0, FI_SEND | kind);

	if (op != NULL)
		op_finish(ep, op, status);
	else
		peer->unreported = status;
}

static int
post_control(struct endpoint *ep, struct peer *peer, const struct wire *header,
	     const struct iovec *result, unsigned int count)
{
	struct rte_umsg_op message = quietly(peer, COOKIE_CONTROL);
	struct iovec piece[IOV_LIMIT];

	if (header->kind >= WIRE_PROBE && header->kind <= WIRE_CHECK_RECEIVE)
		message = (struct rte_umsg_op){.cookie = cookie(peer, COOKIE_PROBE)};
	if (header->kind != WIRE_PIECE)
		return post(ep, peer, message, header, result, count);

	const struct op *op = send_find(ep, peer, header->id);

	/* It failed while the piece waited; the receiver's next probe will learn that. */
	if (op == NULL)
		return 0;
	message.token.key = header->token;
	message.placed = header->len;
	return post(ep, peer, message, header, piece,
		    iov_slice(op->iov, header->offset, header->len, piece));
}

/* Returns false if the header has to wait for room. */
static bool
try_control(struct endpoint *ep, struct peer *peer, const struct wire *header,
	    const struct iovec *result, unsigned int count)
{
	int status = ep->error < 0 ? 0 : post_control(ep, peer, header, result, count);

	if (status < 0 && status != -EAGAIN)
		peer_failed(ep, peer, status);
	return status != -EAGAIN;
}

static size_t
result_len(const struct wire *header)
{
	return header->kind == WIRE_RESULT ? header->len : 0;
}

static void
send_in_order(struct endpoint *ep, struct peer *peer, struct wire *header,
	      const struct iovec *result, unsigned int count)
{
	struct deferred *deferred;

	header->version = WIRE_VERSION;
	if (STAILQ_EMPTY(&peer->backlog) && try_control(ep, peer, header, result, count))
		return;
	deferred = malloc(sizeof(*deferred) + result_len(header));
	if (deferred == NULL) {
		endpoint_failed(ep, -FI_ENOMEM);
		return;
	}
	deferred->header = *header;
	iov_gather(deferred->result, result, count);
	if (STAILQ_EMPTY(&peer->backlog))
		LIST_INSERT_HEAD(&ep->backlogged, peer, backlogged_link);
	STAILQ_INSERT_TAIL(&peer->backlog, deferred, link);
	peer->results_kept += result_len(header);
	ep->buffered += sizeof(*deferred) + result_len(header);
}

void
send_control(struct endpoint *ep, struct peer *peer, struct wire header)
{
	send_in_order(ep, peer, &header, NULL, 0);
}

void
send_result(struct endpoint *ep, struct peer *peer, uint64_t id, const struct iovec *iov,
	    unsigned int count)
{
	struct wire header = {.kind = WIRE_RESULT, .id = id};

	for (unsigned int i = 0; i < count; i++)
		header.len += iov[i].iov_len;
	send_in_order(ep, peer, &header, iov, count);
}

void
send_refusal(struct endpoint *ep, struct peer *peer, uint64_t id, enum wire_refusal refusal)
{
	send_control(ep, peer, (struct wire){.kind = WIRE_REFUSED, .refusal = refusal, .id = id});
}

void
send_backlogs(struct endpoint *ep)
{
	struct peer *peer, *next;

	LIST_FOREACH_SAFE(peer, &ep->backlogged, backlogged_link, next) {
		struct deferred *first;

		while ((first = STAILQ_FIRST(&peer->backlog)) != NULL &&
		       try_control(ep, peer, &first->header,
				   ONE_PIECE(first->result, result_len(&first->header)), 1)) {
			STAILQ_REMOVE_HEAD(&peer->backlog, link);
			peer->results_kept -= result_len(&first->header);
			ep->buffered -= sizeof(*first) + result_len(&first->header);
			free(first);
		}
		if (first == NULL)
			LIST_REMOVE(peer, backlogged_link);
	}
}
