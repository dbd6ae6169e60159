/* SPDX-License-Identifier: BSD-3-Clause */
#include "fabric/progress.h"

#include <errno.h>
#include <string.h>

#include "fabric/clock.h"
#include "fabric/liveness.h"
#include "fabric/match.h"
#include "fabric/provider.h"
#include "fabric/pull.h"
#include "fabric/send.h"
#include "fabric/target.h"

#define BURST 32
#define CACHE_LINE 64
#define PREFETCH_MAX 2048
/* Enough bursts to empty the endpoint's queues of all that was in them at the start. */
#define DRAIN_BURSTS (2 * QUEUE_DEPTH / BURST)
/* Only senders that ignore THROTTLE get this far. Then umsg holds all senders back. */
#define BUFFERED_CEILING (8 * BUFFERED_LIMIT)

static bool
parse(const struct rte_umsg_msg *msg, struct wire *header)
{
	if (msg->len < WIRE_SHORT_SIZE)
		return false;
	*header = (struct wire){0};
	memcpy(header, msg->data, WIRE_SHORT_SIZE);
	if (header->version != WIRE_VERSION || header->tagged > 1 ||
	    msg->len < wire_size(header->kind))
		return false;
	if (header->kind != WIRE_EAGER)
		memcpy(header, msg->data, sizeof(*header));
	if (header->kind == WIRE_ANNOUNCE && header->with_bytes)
		header->kind = WIRE_EAGER_WIDE;
	if (header->kind == WIRE_EAGER || header->kind == WIRE_EAGER_WIDE)
		header->len = msg->len - wire_size(header->kind);
	return true;
}

static void
answer_pull(struct endpoint *ep, struct peer *peer, struct wire header)
{
	struct op *op = send_find(ep, peer, header.id);
	bool valid = op != NULL && op->awaits == AWAITS_PULLS && header.token != 0 &&
		     header.len <= WIRE_PIECE_MAX && header.len <= op->len &&
		     header.offset <= op->len - header.len;

	header.kind = valid ? WIRE_PIECE : WIRE_SEND_GONE;
	send_control(ep, peer, header);
}

/* A DONE, a RESULT with `len` bytes, or an OFFER. */
static void
on_answer(struct endpoint *ep, struct peer *peer, const struct wire *header, const char *bytes,
	  size_t len)
{
	const bool offered = header->kind == WIRE_OFFER;
	struct op *op = send_find(ep, peer, offered ? header->read_id : header->id);

	if (op == NULL)
		return;
	if ((op->awaits == AWAITS_RESULT) == (header->kind == WIRE_DONE) ||
	    (header->kind == WIRE_RESULT && len != op->len)) {
		send_finish(ep, op, -FI_EIO);
	} else if (offered) {
		TAILQ_REMOVE(&ep->sends, op, link);
		op->id = 0;
		pull_start(ep, op, header->id);
	} else {
		if (header->kind == WIRE_RESULT)
			iov_fill(op->iov, 0, bytes, len);
		send_finish(ep, op, 0);
	}
}

static void
on_refusal(struct endpoint *ep, struct peer *peer, const struct wire *header)
{
	const int error = header->refusal >= REFUSED_KEY && header->refusal < REFUSALS_END
				  ? (int)header->refusal
				  : FI_EIO;
	struct op *op = send_find(ep, peer, header->id);

	if (op != NULL)
		send_finish(ep, op, -error);
	else if ((op = pull_find(peer, header->id)) != NULL)
		pull_fail(ep, op, -error);
}

/* `bytes` follow the header. */
static void
on_control(struct endpoint *ep, struct peer *peer, const struct wire *header, const char *bytes,
	   size_t len)
{
	uint64_t id = header->id;
	struct op *op;

	switch (header->kind) {
	case WIRE_PULL:
		answer_pull(ep, peer, *header);
		break;
	case WIRE_DONE:
	case WIRE_RESULT:
	case WIRE_OFFER:
		on_answer(ep, peer, header, bytes, len);
		break;
	case WIRE_REFUSED:
		on_refusal(ep, peer, header);
		break;
	case WIRE_WRITE:
	case WIRE_LONG_WRITE:
	case WIRE_READ:
	case WIRE_ATOMIC:
		target_serve(ep, peer, header, bytes, len);
		break;
	case WIRE_THROTTLE:
	case WIRE_RESUME:
		peer->throttles_us = header->kind == WIRE_THROTTLE;
		break;
	case WIRE_CHECK_SEND:
		if (send_find(ep, peer, id) == NULL)
			send_control(ep, peer, (struct wire){.kind = WIRE_SEND_GONE, .id = id});
		break;
	case WIRE_CHECK_RECEIVE:
		if (pull_find(peer, id) == NULL && !match_holds(ep, peer, id))
			send_control(ep, peer, (struct wire){.kind = WIRE_RECEIVE_GONE, .id = id});
		break;
	case WIRE_SEND_GONE:
		op = pull_find(peer, id);
		if (op != NULL) {
			pull_fail(ep, op, -FI_ECONNRESET);
			ep->next_probe_ms = 0; /* others may have gone with it */
		}
		break;
	case WIRE_RECEIVE_GONE:
		op = send_find(ep, peer, id);
		if (op != NULL) {
			send_finish(ep, op, -FI_ECONNRESET);
			ep->next_probe_ms = 0;
		}
		break;
	default: /* a PROBE, or a PIECE whose token was withdrawn */
		break;
	}
}

static void
on_message(struct endpoint *ep, const struct rte_umsg_msg *msg)
{
	struct wire header;
	struct peer *peer;

	/* The engine's core wrote these bytes. Fetch them beside the header, not after it. */
	for (size_t at = CACHE_LINE; at < msg->len && at < PREFETCH_MAX; at += CACHE_LINE)
		__builtin_prefetch((char *)msg->data + at);
	if (!parse(msg, &header)) {
		FI_WARN(&umsg_provider, FI_LOG_EP_DATA,
			"dropped a message that is not in version %d of the provider's protocol\n",
			WIRE_VERSION);
		return;
	}
	peer = peer_get(ep, &msg->from);
	if (peer == NULL) {
		endpoint_failed(ep, -FI_ENOMEM);
		return;
	}
	peer->started = true;

	const size_t size = wire_size(header.kind);

	if (header.kind < WIRE_EAGER || header.kind > WIRE_ANNOUNCE) {
		on_control(ep, peer, &header, (char *)msg->data + size, msg->len - size);
		return;
	}
	match_arrival(ep, peer, &header, (char *)msg->data + size);
	if (header.kind == WIRE_EAGER_WIDE && header.id != 0)
		send_control(ep, peer, (struct wire){.kind = WIRE_DONE, .id = header.id});
}

static bool
means_absent(int status)
{
	return status == -ECONNREFUSED || status == -ECONNRESET || status == -EHOSTUNREACH ||
	       status == -ETIMEDOUT;
}

static void
on_sent(struct endpoint *ep, const struct rte_umsg_event *event)
{
	enum cookie_kind kind = event->cookie % COOKIE_KINDS;
	uint32_t epoch = event->cookie / COOKIE_KINDS;
	struct peer *peer;

	if (kind == COOKIE_OP) {
		struct op *op = (struct op *)(uintptr_t)event->cookie;

		peer = op->peer;
		epoch = op->epoch;
		send_finish(ep, op, event->status);
	} else {
		peer = peer_get(ep, &event->msg.from);
		if (peer == NULL) {
			endpoint_failed(ep, -FI_ENOMEM);
			return;
		}
		if (kind == COOKIE_PROBE)
			peer->probes--;
		else if (kind != COOKIE_CONTROL)
			send_inject_failed(ep, peer, kind == COOKIE_INJECT ? FI_MSG : FI_TAGGED,
					   event->status);
	}
	/* A receive may be posted before its peer starts. */
	if (kind == COOKIE_PROBE && !peer->started && means_absent(event->status))
		return;
	if (event->status == 0)
		peer->started = true;
	else if (epoch == peer->epoch)
		peer_failed(ep, peer, event->status);
}

static bool
take_events(struct endpoint *ep)
{
	struct rte_umsg_event events[BURST];
	int count;

	if (ep->error < 0 || ep->buffered > BUFFERED_CEILING)
		return false;
	count = rte_umsg_poll(ep->umsg, events, BURST, 0);
	if (count < 0 && count != -EAGAIN)
		endpoint_failed(ep, count);
	for (int i = 0; i < count; i++) {
		struct rte_umsg_event *event = &events[i];

		if (event->type == RTE_UMSG_EV_MESSAGE) {
			if (event->cookie != 0 && event->status == 0)
				pull_token_ended(ep, event);
			else
				on_message(ep, &event->msg);
			rte_umsg_release(ep->umsg, &event->msg);
		} else if (event->type == RTE_UMSG_EV_SENT) {
			on_sent(ep, event);
		} else if (event->type == RTE_UMSG_EV_TOKEN_ENDED) {
			pull_token_ended(ep, event);
		}
	}
	return count > 0;
}

void
progress_drain(struct endpoint *ep)
{
	for (int i = 0; i < DRAIN_BURSTS && take_events(ep); i++)
		;
}

bool
progress(struct endpoint *ep)
{
	bool busy = take_events(ep);
	uint64_t now = coarse_ms();

	if (!LIST_EMPTY(&ep->backlogged))
		send_backlogs(ep);
	if (ep->pull_again)
		pull_more(ep);
	if (now >= ep->next_probe_ms) {
		ep->next_probe_ms = now + PROBE_INTERVAL_MS;
		liveness_probe(ep);
	}
	if (!SLIST_EMPTY(&ep->failed) || ep->error < 0) {
		/* What a peer sent before it closed can be queued behind the news that it has. */
		progress_drain(ep);
		liveness_sweep(ep);
	}
	return busy;
}
