/* SPDX-License-Identifier: BSD-3-Clause */
#include "fabric/match.h"

#include <stdlib.h>
#include <string.h>

#include "fabric/completion.h"
#include "fabric/pull.h"
#include "fabric/send.h"

/* A message that no receive has matched: all of an eager one, or an announcement. */
struct unexpected {
	TAILQ_ENTRY(unexpected) link;
	struct peer *peer;
	void *claimant;
	struct wire header;
	char bytes[];
};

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

static void
deliver(struct endpoint *ep, struct op *op, struct peer *peer, const struct wire *header,
	const char *bytes)
{
	op_describe(ep, op, peer, header);
	op->tag = header->tag;
	if (header->len > op->len)
		op->overflow = header->len - op->len;
	else
		op->len = header->len;
	if (header->kind == WIRE_ANNOUNCE) {
		pull_start(ep, op, header->id);
	} else {
		iov_fill(op->iov, 0, bytes, op->len);
		op_finish(ep, op, 0);
	}
}

/*
 * Gives a message the next part of a posted FI_MULTI_RECV buffer. Rather than truncate one that the
 * next buffer may hold whole, it ends this one early. Returns whether the message was taken.
 */
static bool
deliver_part(struct endpoint *ep, struct op *buffer, struct peer *peer, const struct wire *header,
	     const char *bytes)
{
	const size_t room = buffer->len - buffer->used;
	struct iovec rest;
	const struct fi_msg_tagged msg = {.msg_iov = &rest,
					  .iov_count =
						  iov_slice(buffer->iov, buffer->used, room, &rest),
					  .context = buffer->context};
	struct op *part = NULL;

	if (header->len <= room || buffer->used == 0)
		part = op_start(&ep->domain->receives, &msg, room, buffer->flags & ~FI_MULTI_RECV);
	if (part != NULL) {
		part->buffer = buffer;
		buffer->parts++;
		buffer->used += header->len < room ? header->len : room;
		deliver(ep, part, peer, header, bytes);
	}
	if (part == NULL || buffer->used == buffer->len ||
	    buffer->len - buffer->used < buffer->room_min) {
		TAILQ_REMOVE(&ep->queues[0].posted, buffer, link);
		op_finish(ep, buffer, 0);
	}
	return part != NULL;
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
	struct op *op, *next;

	TAILQ_FOREACH_SAFE(op, posted, link, next) {
		if (!matches(op, peer, header))
			continue;
		if (!(op->flags & FI_MULTI_RECV)) {
			TAILQ_REMOVE(posted, op, link);
			deliver(ep, op, peer, header, bytes);
			return;
		}
		if (deliver_part(ep, op, peer, header, bytes))
			return;
	}
	keep(ep, peer, header, bytes);
}

static void
post_buffer(struct endpoint *ep, struct op *buffer)
{
	struct match_queue *queue = &ep->queues[0];
	struct unexpected *message, *next;

	buffer->used = buffer->parts = 0;
	buffer->room_min = ep->multi_recv_min;
	buffer->ended = false;
	TAILQ_INSERT_TAIL(&queue->posted, buffer, link);
	TAILQ_FOREACH_SAFE(message, &queue->unexpected, link, next) {
		if (matches(buffer, message->peer, &message->header) &&
		    deliver_part(ep, buffer, message->peer, &message->header, message->bytes))
			forget(ep, &queue->unexpected, message);
		if (buffer->ended)
			break;
	}
}

/* Ends a peek or a discard, which report the whole length and take no bytes. */
static void
inspect(struct endpoint *ep, struct op *op, struct unexpected_list *list,
	struct unexpected *message, uint64_t flags)
{
	const struct wire *header = &message->header;

	op_describe(ep, op, message->peer, header);
	op->tag = header->tag;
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
	if (flags & FI_MULTI_RECV) {
		post_buffer(ep, op);
		return 0;
	}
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
		if (message->peer == peer && message->header.kind == WIRE_ANNOUNCE &&
		    message->header.id == id)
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
