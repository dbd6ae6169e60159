/* SPDX-License-Identifier: BSD-3-Clause */
/* Which errors a run has earned. A message that fails with any other is a bug. */
#include "app.h"

/* How old the news in a frame can be. */
static uint64_t
slack(void)
{
	return 2 * network.longest_delay + 50 * MILLISECOND;
}

static uint64_t
before(uint64_t time, uint64_t by)
{
	return time > by ? time - by : 0;
}

static const struct app *
receiver_of(const struct flow *flow)
{
	return app_latest(flow->node, flow->sender->conf.proto, flow->port);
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

static bool
too_long(const struct message *message)
{
	for (const struct app *app = receiver_of(message->flow); app != NULL; app = app->previous)
		if (message->len > app->socket.max_message &&
		    app->closed_at >= before(message->sent_at, slack()))
			return true;
	return false;
}

/* The holders of a port share its streams, so one that is killed takes them down. */
static bool
a_holder_just_went(const struct app *sender)
{
	for (const struct app *app =
		     app_latest(sender->node, sender->conf.proto, sender->conf.port);
	     app != NULL; app = app->previous)
		if (app->gone_at == sim_now)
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

	for (struct app *app = app_latest(sender->node, sender->conf.proto, sender->conf.port);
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

	if (sender->conf.proto != ENGINE_TCP)
		return false;
	STAILQ_FOREACH(earlier, &flow->messages, link)
	if (earlier->delivered_at != NEVER && earlier->index < message->index)
		since = before(earlier->sent_at, slack() + sender->socket.timeout);

	uint64_t out =
		node_outage_since(sender->node, since) + node_outage_since(flow->node, since);

	for (const struct app *app = receiver_of(flow); app != NULL; app = app->previous)
		if (app->closed_at != NEVER && app->gone_at >= since)
			return true;
	return sender->state != APP_OPEN ||
	       (sender->previous != NULL && sender->opened_at >= since) ||
	       out + slack() >= sender->socket.timeout / 2;
}

bool
failure_has_cause(const struct message *message)
{
	const struct flow *flow = message->flow;
	uint64_t since = before(queue_started_at(message), slack());

	switch (message->status) {
	case -ECANCELED:
		return flow->sender->state == APP_GONE;
	case -EMSGSIZE:
		return too_long(message);
	case -ECONNREFUSED:
		/* TCP says so too when an earlier connection's SYN crosses the new one. */
		return port_was_closed_since(flow, since) || connection_may_have_ended(message);
	case -ECONNRESET:
		return port_was_closed_since(flow, since) || a_holder_just_went(flow->sender) ||
		       connection_may_have_ended(message);
	case -ETIMEDOUT:
	case -EHOSTUNREACH:
		return path_was_out(flow, flow->sender->socket.timeout);
	default:
		return false;
	}
}

bool
loss_has_cause(const struct message *message)
{
	return port_was_closed_since(message->flow, message->sent_at);
}
