/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Matching messages with receives, each in the order in which they came.
 *
 * An unexpected message is copied to private memory, so that it never holds the endpoint's receive
 * memory. Past BUFFERED_LIMIT its sender is asked to keep the bytes of later ones until they match.
 */
#include <stdlib.h>
#include <string.h>

#include "fabric/provider.h"

static bool
matches(const struct op *op, const struct peer *peer, const struct wire *header)
{
	return ((op->tag ^ header->tag) & ~op->ignore) == 0 &&
	       (op->peer == NULL || op->peer == peer);
}

static size_t
eager_len(const struct wire *header)
{
	return header->kind == WIRE_ANNOUNCE ? 0 : header->len;
}

/* Gives a receive all that its completion says about the message, apart from the length. */
static void
describe(struct endpoint *ep, struct op *op, struct peer *peer, const struct wire *header)
{
	op->peer = peer;
	op->tag = header->tag;
	if (header->has_data) {
		op->flags |= FI_REMOTE_CQ_DATA;
		op->data = (uint64_t)header->data_high << 32 | header->data_low;
	}
	if (ep->caps & FI_SOURCE)
		op->source = peer->fi_addr = av_find(ep, peer);
}

static void
deliver(struct endpoint *ep, struct op *op, struct peer *peer, const struct wire *header,
	const char *bytes)
{
	describe(ep, op, peer, header);
	if (header->len > op->len)
		op->overflow = header->len - op->len;
	else
		op->len = header->len;
	if (header->kind == WIRE_ANNOUNCE) {
		op->id = header->id;
		pull_start(ep, op);
	} else {
		op_fill(op, 0, bytes, op->len);
		op_finish(ep, op, 0);
	}
}

static void
keep(struct endpoint *ep, struct peer *peer, const struct wire *header, const char *bytes)
{
	struct unexpected *message = malloc(sizeof(*message) + eager_len(header));

	if (message == NULL) {
		endpoint_failed(ep, -FI_ENOMEM);
		return;
	}
	message->peer = peer;
	message->header = *header;
	memcpy(message->bytes, bytes, eager_len(header));
	TAILQ_INSERT_TAIL(&ep->queues[header->tagged].unexpected, message, link);
	ep->buffered += sizeof(*message) + eager_len(header);
	if (ep->buffered > BUFFERED_LIMIT && !peer->throttled) {
		peer->throttled = true;
		SLIST_INSERT_HEAD(&ep->throttled, peer, throttled_link);
		send_control(ep, peer, (struct wire){.kind = WIRE_THROTTLE});
	}
}

static void
forget(struct endpoint *ep, struct unexpected_list *list, struct unexpected *message)
{
	TAILQ_REMOVE(list, message, link);
	ep->buffered -= sizeof(*message) + eager_len(&message->header);
	free(message);
	while (!SLIST_EMPTY(&ep->throttled) && ep->buffered < BUFFERED_LIMIT / 2) {
		struct peer *peer = SLIST_FIRST(&ep->throttled);

		SLIST_REMOVE_HEAD(&ep->throttled, throttled_link);
		peer->throttled = false;
		send_control(ep, peer, (struct wire){.kind = WIRE_RESUME});
	}
}

void
match_arrival(struct endpoint *ep, struct peer *peer, const struct wire *header, const char *bytes)
{
	struct op_list *posted = &ep->queues[header->tagged].posted;
	struct op *op;

	TAILQ_FOREACH(op, posted, link) {
		if (matches(op, peer, header)) {
			TAILQ_REMOVE(posted, op, link);
			deliver(ep, op, peer, header, bytes);
			return;
		}
	}
	keep(ep, peer, header, bytes);
}

/* Ends a peek or a discard, which report the whole length and take no bytes. */
static void
inspect(struct endpoint *ep, struct op *op, struct unexpected_list *list,
	struct unexpected *message, uint64_t flags)
{
	const struct wire *header = &message->header;

	describe(ep, op, message->peer, header);
	op->len = header->len;
	if (flags & FI_DISCARD) {
		if (header->kind == WIRE_ANNOUNCE)
			send_control(ep, op->peer,
				     (struct wire){.kind = WIRE_DONE, .id = header->id});
		forget(ep, list, message);
	} else if (flags & FI_CLAIM) {
		message->claimant = op->context;
		TAILQ_REMOVE(list, message, link);
		TAILQ_INSERT_TAIL(&ep->claimed, message, link);
	}
	op_finish(ep, op, 0);
}

int
match_receive(struct endpoint *ep, const struct fi_msg_tagged *msg, size_t len, uint64_t flags)
{
	struct match_queue *queue = &ep->queues[(flags & FI_TAGGED) != 0];
	bool claimed = (flags & (FI_CLAIM | FI_PEEK)) == FI_CLAIM;
	struct unexpected_list *list = claimed ? &ep->claimed : &queue->unexpected;
	struct unexpected *message;
	struct peer *from = NULL;
	struct op *op;

	if (ep->error < 0)
		return ep->error;
	if (ep->caps & FI_DIRECTED_RECV && msg->addr != FI_ADDR_UNSPEC && !claimed) {
		int status = peer_at(ep, msg->addr, &from);

		if (status < 0)
			return status;
	}
	op = op_start(&ep->domain->receives, msg, len, flags);
	if (op == NULL)
		return -FI_EAGAIN;
	op->peer = from;
	TAILQ_FOREACH(message, list, link)
		if (claimed ? message->claimant == op->context
			    : matches(op, message->peer, &message->header))
			break;

	if (message != NULL && flags & (FI_PEEK | FI_DISCARD)) {
		inspect(ep, op, list, message, flags);
	} else if (message != NULL) {
		deliver(ep, op, message->peer, &message->header, message->bytes);
		forget(ep, list, message);
	} else if (claimed) {
		op_free(ep->domain, op);
		return -FI_EINVAL;
	} else if (flags & FI_PEEK) {
		op_finish(ep, op, -FI_ENOMSG);
	} else {
		TAILQ_INSERT_TAIL(&queue->posted, op, link);
	}
	return 0;
}

void
match_cancel(struct endpoint *ep, void *context)
{
	for (int tagged = 0; tagged < 2; tagged++) {
		struct op_list *posted = &ep->queues[tagged].posted;
		struct op *op;

		TAILQ_FOREACH(op, posted, link) {
			if (op->context == context) {
				TAILQ_REMOVE(posted, op, link);
				op_finish(ep, op, -FI_ECANCELED);
				return;
			}
		}
	}
}

static bool
list_holds(const struct unexpected_list *list, const struct peer *peer, uint64_t id)
{
	const struct unexpected *message;

	TAILQ_FOREACH(message, list, link)
		if (message->peer == peer && message->header.id == id)
			return true;
	return false;
}

bool
match_holds(struct endpoint *ep, const struct peer *peer, uint64_t id)
{
	return list_holds(&ep->queues[0].unexpected, peer, id) ||
	       list_holds(&ep->queues[1].unexpected, peer, id) ||
	       list_holds(&ep->claimed, peer, id);
}

static void
free_list(struct unexpected_list *list)
{
	struct unexpected *message, *next;

	TAILQ_FOREACH_SAFE(message, list, link, next)
		free(message);
}

void
match_close(struct endpoint *ep)
{
	free_list(&ep->queues[0].unexpected);
	free_list(&ep->queues[1].unexpected);
	free_list(&ep->claimed);
}
