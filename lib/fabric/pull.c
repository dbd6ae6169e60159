/* SPDX-License-Identifier: BSD-3-Clause */
#include "fabric/pull.h"

#include "fabric/completion.h"
#include "fabric/send.h"

#define PIECES_PER_PEER 8

int
pull_open(struct endpoint *ep, struct rte_umsg_ep *umsg)
{
	void *memory;
	int status = rte_umsg_mem_register(umsg, PIECES * WIRE_PIECE_MAX, &memory);

	if (status < 0)
		return status;
	SLIST_INIT(&ep->free_pieces);
	for (int i = 0; i < PIECES; i++) {
		ep->pieces[i].buffer = (char *)memory + i * WIRE_PIECE_MAX;
		SLIST_INSERT_HEAD(&ep->free_pieces, &ep->pieces[i], link);
	}
	return 0;
}

/*
 * A sender that is busy computing sits on its pieces. Half of all are kept for peers that have
 * none, so that a few such senders cannot hold up the rest.
 */
static bool
may_take_piece(const struct endpoint *ep, const struct peer *peer)
{
	return peer->pieces < PIECES_PER_PEER &&
	       ep->pieces_out < (peer->pieces == 0 ? PIECES : PIECES / 2);
}

static bool
pull_piece(struct endpoint *ep, struct op *op)
{
	struct piece *piece = SLIST_FIRST(&ep->free_pieces);
	size_t left = op->len - op->pulled;

	piece->len = left < WIRE_PIECE_MAX ? left : WIRE_PIECE_MAX;
	if (rte_umsg_token_post(ep->umsg, piece->buffer, piece->len, (uintptr_t)piece,
				&piece->token) < 0) {
		ep->pull_again = true;
		return false;
	}
	SLIST_REMOVE_HEAD(&ep->free_pieces, link);
	ep->pieces_out++;
	piece->peer = op->peer;
	piece->peer->pieces++;
	piece->op = op;
	piece->offset = op->pulled;
	op->pulled += piece->len;
	send_control(ep, op->peer,
		     (struct wire){
			     .kind = WIRE_PULL,
			     .token = piece->token.key,
			     .id = op->remote_id,
			     .len = piece->len,
			     .offset = piece->offset,
		     });
	return true;
}

static void
pull_from(struct endpoint *ep, struct peer *peer)
{
	struct op *op = TAILQ_FIRST(&peer->transfers);

	while (op != NULL && may_take_piece(ep, peer)) {
		if (op->pulled == op->len)
			op = TAILQ_NEXT(op, link);
		else if (!pull_piece(ep, op))
			return;
	}
}

void
pull_more(struct endpoint *ep)
{
	struct peer *peer;

	ep->pull_again = false;
	TAILQ_FOREACH(peer, &ep->pulling, pulling_link) {
		if (ep->pieces_out == PIECES)
			return;
		pull_from(ep, peer);
	}
}

static void
finish(struct endpoint *ep, struct op *op, int status)
{
	struct peer *peer = op->peer;

	TAILQ_REMOVE(&peer->transfers, op, link);
	if (TAILQ_EMPTY(&peer->transfers))
		TAILQ_REMOVE(&ep->pulling, peer, pulling_link);
	if (status == 0)
		send_control(ep, peer, (struct wire){.kind = WIRE_DONE, .id = op->remote_id});
	op_finish(ep, op, status);
}

void
pull_start(struct endpoint *ep, struct op *op, uint64_t remote_id)
{
	struct peer *peer = op->peer;

	op->remote_id = remote_id;
	op->pulled = op->arrived = 0;
	if (TAILQ_EMPTY(&peer->transfers))
		TAILQ_INSERT_TAIL(&ep->pulling, peer, pulling_link);
	TAILQ_INSERT_TAIL(&peer->transfers, op, link);
	if (op->len == 0)
		finish(ep, op, 0);
	else
		pull_from(ep, peer);
}

void
pull_fail(struct endpoint *ep, struct op *op, int status)
{
	/* A piece stays out until its token's event, since the engine may still be writing it. */
	for (struct piece *piece = ep->pieces; piece < ep->pieces + PIECES; piece++) {
		if (piece->op == op) {
			piece->op = NULL;
			rte_umsg_token_cancel(ep->umsg, &piece->token);
		}
	}
	finish(ep, op, status);
}

void
pull_token_ended(struct endpoint *ep, const struct rte_umsg_event *event)
{
	struct piece *piece = (struct piece *)(uintptr_t)event->cookie;
	struct op *op = piece->op;

	piece->op = NULL;
	if (op != NULL && event->type == RTE_UMSG_EV_MESSAGE && event->placed == piece->len) {
		iov_fill(op->iov, piece->offset, piece->buffer, piece->len);
		op->arrived += piece->len;
		if (op->arrived == op->len)
			finish(ep, op, 0);
	} else if (op != NULL) {
		pull_fail(ep, op, event->status < 0 ? event->status : -FI_EIO);
	}
	piece->peer->pieces--;
	ep->pieces_out--;
	SLIST_INSERT_HEAD(&ep->free_pieces, piece, link);
	pull_more(ep);
}

struct op *
pull_find(const struct peer *peer, uint64_t remote_id)
{
	struct op *op;

	TAILQ_FOREACH(op, &peer->transfers, link)
		if (op->remote_id == remote_id)
			break;
	return op;
}
