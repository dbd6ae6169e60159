/* SPDX-License-Identifier: BSD-3-Clause */
#include "fabric/liveness.h"

#include "fabric/completion.h"
#include "fabric/pull.h"
#include "fabric/send.h"

/* Sends at most one probe of a kind in a round, and none while earlier ones are unconfirmed. */
static bool
probe(struct endpoint *ep, struct peer *peer, enum wire_kind kind, uint64_t id)
{
	if (peer->probe_round != ep->probe_round) {
		peer->probe_round = ep->probe_round;
		peer->probed_kinds = peer->probes > 0 ? UINT32_MAX : 0;
	}
	if (peer->probed_kinds & 1u << kind)
		return false;
	peer->probed_kinds |= 1u << kind | 1u << WIRE_PROBE;
	peer->probes++;
	send_control(ep, peer, (struct wire){.kind = kind, .id = id});
	return true;
}

void
liveness_probe(struct endpoint *ep)
{
	struct op *op, *next;
	struct peer *peer;

	ep->probe_round++;
	TAILQ_FOREACH_SAFE(op, &ep->sends, link, next) {
		if (op->id != 0 && probe(ep, op->peer, WIRE_CHECK_RECEIVE, op->id)) {
			/* The next round asks about another. */
			TAILQ_REMOVE(&ep->sends, op, link);
			TAILQ_INSERT_TAIL(&ep->sends, op, link);
		}
	}
	TAILQ_FOREACH(peer, &ep->pulling, pulling_link)
		probe(ep, peer, WIRE_CHECK_SEND, TAILQ_FIRST(&peer->transfers)->remote_id);
	for (int tagged = 0; tagged < 2; tagged++)
		TAILQ_FOREACH(op, &ep->queues[tagged].posted, link)
			if (op->peer != NULL)
				probe(ep, op->peer, WIRE_PROBE, 0);
}

static int
failure_of(const struct endpoint *ep, const struct peer *peer)
{
	return ep->error < 0 || peer == NULL ? ep->error : peer->failure;
}

static void
sweep_posted(struct endpoint *ep, struct op_list *posted)
{
	struct op *op, *next;

	TAILQ_FOREACH_SAFE(op, posted, link, next) {
		if (failure_of(ep, op->peer) < 0) {
			TAILQ_REMOVE(posted, op, link);
			op_finish(ep, op, failure_of(ep, op->peer));
		}
	}
}

void
liveness_sweep(struct endpoint *ep)
{
	struct peer *peer, *next_peer;
	struct op *op, *next;

	/* An eager send has an event of its own coming, as long as the endpoint works. */
	TAILQ_FOREACH_SAFE(op, &ep->sends, link, next)
		if (failure_of(ep, op->id != 0 ? op->peer : NULL) < 0)
			send_finish(ep, op, failure_of(ep, op->peer));
	TAILQ_FOREACH_SAFE(peer, &ep->pulling, pulling_link, next_peer)
		while (failure_of(ep, peer) < 0 && !TAILQ_EMPTY(&peer->transfers))
			pull_fail(ep, TAILQ_FIRST(&peer->transfers), failure_of(ep, peer));
	sweep_posted(ep, &ep->queues[0].posted);
	sweep_posted(ep, &ep->queues[1].posted);

	/* A peer may come back at the same address, so later operations start afresh. */
	SLIST_FOREACH(peer, &ep->failed, failed_link) {
		peer->failure = 0;
		peer->epoch++;
	}
	SLIST_INIT(&ep->failed);
}
