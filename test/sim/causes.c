/* SPDX-License-Identifier: BSD-3-Clause */
/* Which errors a run has earned. A message that fails with any other is a bug. */
#include "app.h"
#include "meddler.h"

/* How old the news in a frame can be. */
static uint64_t
slack(void)
{
	return 2 * (network.longest_delay + network.trunks[0].delay + network.trunks[1].delay) +
	       50 * MILLISECOND;
}

static uint64_t
before(uint64_t time, uint64_t by)
{
	return time > by ? time - by : 0;
}

static const struct app *
receiver_of(const struct flow *flow)
{
	return app_latest(flow->node, flow->sender->conf.transport, flow->port);
}

static bool
port_was_closed_since(const struct flow *flow, uint64_t since)
{
	const struct app *receiver = receiver_of(flow);

	return receiver == NULL || receiver->state != APP_OPEN || receiver->opened_at >= since;
}

/* Whether the path was out for a good half of the last `span`. */
static bool
path_was_out(const struct flow *flow, uint64_t span)
{
	uint64_t since = before(sim_now, span);
	uint64_t out = node_outage_since(flow->sender->node, since);

	return out + node_outage_since(flow->node, since) + slack() >= span / 2;
}

/* Whether the first node's port cannot carry the only version that the second speaks. */
static bool
cannot_serve(const struct node *node, const struct node *old)
{
	return node->conf.fixed_source_port && old->conf.only_version_1;
}

static bool
too_long(const struct message *message)
{
	if (message->posted_at == NEVER)
		return message->len > message->flow->sender->conf.max_message;
	for (const struct app *app = receiver_of(message->flow); app != NULL; app = app->previous)
		if (message->len > app->conf.max_message &&
		    app->closed_at >= before(message->sent_at, slack()))
			return true;
	return false;
}

static bool
receiver_knows_no_calls(const struct message *message)
{
	for (const struct app *app = receiver_of(message->flow); app != NULL; app = app->previous)
		if (app->conf.old_channel && app->closed_at >= before(message->sent_at, slack()))
			return true;
	return false;
}

/* The holders of a port share its streams, so one that is killed takes them down. */
static bool
a_holder_just_went(const struct app *sender)
{
	for (const struct app *app =
		     app_latest(sender->node, sender->conf.transport, sender->conf.port);
	     app != NULL; app = app->previous)
		if (app->gone_at == sim_now || (app->killed && app->gone_at == NEVER))
			return true;
	return false;
}

/* A message shares the fate of those that it is queued behind. */
static uint64_t
queue_started_at(const struct message *message)
{
	const struct flow *flow = message->flow;
	const struct app *sender = flow->sender;
	const struct message *ahead;
	uint64_t start = message->sent_at;

	for (struct app *app = app_latest(sender->node, sender->conf.transport, sender->conf.port);
	     app != NULL; app = app->previous)
		STAILQ_FOREACH(ahead, &ledger_flow(app, flow->node, flow->port)->messages, link)
			if (ahead->ended_at == sim_now)
				start = RTE_MIN(start, ahead->sent_at);
	return start;
}

/* A TCP connection can end while it is idle, and only the next message finds out. */
static bool
connection_may_have_ended(const struct message *message)
{
	const struct flow *flow = message->flow;
	const struct app *sender = flow->sender;
	const struct message *earlier;
	uint64_t since = 0;

	if (!app_uses_tcp(sender))
		return false;
	STAILQ_FOREACH(earlier, &flow->messages, link)
		if (earlier->delivered_at != NEVER && earlier->index < message->index)
			since = before(earlier->sent_at, slack() + sender->conf.timeout);

	uint64_t out =
		node_outage_since(sender->node, since) + node_outage_since(flow->node, since);

	for (const struct app *app = receiver_of(flow); app != NULL; app = app->previous)
		if (app->closed_at != NEVER && app->gone_at >= since)
			return true;
	return sender->state != APP_OPEN ||
	       (sender->previous != NULL && sender->opened_at >= since) ||
	       out + slack() >= sender->conf.timeout / 2;
}

/* Whether a message of another flow waited for the same receiver for `span`, ending in `when`. */
static bool
another_waited(const struct flow *flow, uint64_t span, struct period when)
{
	const struct message *message;

	for (const struct flow *other = ledger_flows(); other != NULL;
	     other = LIST_NEXT(other, link)) {
		if (other == flow || other->node != flow->node || other->port != flow->port)
			continue;
		STAILQ_FOREACH(message, &other->messages, link) {
			uint64_t until = RTE_MIN(message->delivered_at, when.until);

			if (message->posted_at != NEVER && until >= when.from &&
			    until >= message->posted_at + span &&
			    (message->status == 0 || message->ended_at >= when.from))
				return true;
		}
	}
	return false;
}

/*
 * On tcp://, a receiver resets a connection that has not got WRITE_STRIDE further inside a message
 * in its timeout, if another has waited that long for memory. That message fails now, and the rest
 * with it.
 */
static bool
writer_kept_memory_from_another(const struct flow *flow)
{
	const struct app *receiver = receiver_of(flow);
	const struct message *message;

	if (flow->sender->conf.transport != RTE_UMSG_TCP)
		return false;

	uint64_t timeout = receiver->conf.timeout;

	STAILQ_FOREACH(message, &flow->messages, link) {
		const struct period pauses[] = {
			message->slowest_stride,
			{message->stride_at, message->unwritten ? sim_now : message->stride_at},
		};

		for (unsigned int i = 0; message->ended_at >= sim_now && i < RTE_DIM(pauses); i++) {
			uint64_t from = pauses[i].from;
			/* The bytes that end the pause may be held up on their way. */
			uint64_t until = pauses[i].until + slack() +
					 node_outage_since(flow->sender->node, from) +
					 node_outage_since(flow->node, from);
			struct period reset = {from + timeout, RTE_MIN(until, sim_now)};

			if (pauses[i].until > from && reset.from <= reset.until &&
			    another_waited(flow, timeout, reset))
				return true;
		}
	}
	return false;
}

/* An engine sends what a closed endpoint has left, until a timeout passes with no progress. */
static bool
was_left_behind(const struct message *message)
{
	const struct app *sender = message->flow->sender;

	if (sender->state == APP_OPEN)
		return false;
	return sender->killed || message->posted_at == NEVER || message->unwritten ||
	       sim_now - RTE_MAX(sender->closed_at, sender->outbox.last_event_at) >=
		       sender->conf.timeout;
}

static bool
accepts_key_of(const struct node *node, const struct node *caller)
{
	const struct keys_conf *ours = &node->conf.keys, *theirs = &caller->conf.keys;

	if (ours->keys[0] == 0 || theirs->keys[0] == 0)
		return ours->keys[0] == theirs->keys[0] || ours->allow_plain || theirs->allow_plain;
	return theirs->keys[0] == ours->keys[0] || theirs->keys[0] == ours->keys[1];
}

/* A forger can name the error of a flow that has heard nothing for a second. */
static bool
refusal_may_be_forged(const struct flow *flow)
{
	return meddler_is_on() && (path_was_out(flow, SECOND) ||
				   path_was_out(flow, flow->sender->conf.timeout / 4 * 3));
}

bool
failure_has_cause(const struct message *message)
{
	const struct flow *flow = message->flow;
	uint64_t since = before(queue_started_at(message), slack());

	switch (message->status) {
	case -ECANCELED:
		return was_left_behind(message);
	case -EMSGSIZE:
		return too_long(message);
	case -EOPNOTSUPP:
		return message->tag.id != 0 && receiver_knows_no_calls(message);
	case -ECONNREFUSED:
		/* TCP says so too when an earlier connection's SYN crosses the new one. */
		return port_was_closed_since(flow, since) || connection_may_have_ended(message) ||
		       refusal_may_be_forged(flow);
	case -EKEYREJECTED:
		return !accepts_key_of(flow->node, flow->sender->node) ||
		       refusal_may_be_forged(flow);
	case -ECONNRESET:
		return port_was_closed_since(flow, since) || a_holder_just_went(flow->sender) ||
		       connection_may_have_ended(message) || writer_kept_memory_from_another(flow);
	case -ENOPROTOOPT:
		return cannot_serve(flow->sender->node, flow->node);
	case -ETIMEDOUT:
	case -EHOSTUNREACH:
		return path_was_out(flow, flow->sender->conf.timeout) ||
		       cannot_serve(flow->node, flow->sender->node) || refusal_may_be_forged(flow);
	default:
		return false;
	}
}

bool
loss_has_cause(const struct message *message)
{
	return message->flow->sender->conf.transport == RTE_UMSG_UDP ||
	       port_was_closed_since(message->flow, message->sent_at);
}
