/* SPDX-License-Identifier: BSD-3-Clause */
#include "ledger.h"

#include "app.h"

/* A message's bytes are a stretch of one random pattern, starting anywhere below this. */
#define PATTERN_STARTS (1u << 20)
/* Two stretches of this length are as good as certain to differ. */
#define DISTINCT_LEN 8

bool ledger_checking = true;
uint64_t ledger_outcomes[UINT8_MAX + 1];

static LIST_HEAD(, flow) all_flows;
static uint64_t unsettled;
static uint32_t next_start;

static const uint8_t *
pattern(void)
{
	static uint64_t words[(MESSAGE_MAX + PATTERN_STARTS) / sizeof(uint64_t)];

	if (words[0] == 0)
		for (uint64_t i = 0; i < RTE_DIM(words); i++)
			words[i] = random_mix(i + 1);
	return (const uint8_t *)words;
}

static void
fail_message(const struct message *message, const char *what)
{
	const struct flow *flow = message->flow;

	if (!ledger_checking)
		return;
	sim_fail("message %u of %u bytes from %u:%u to %u:%u, sent at %.9f s, %s", message->index,
		 message->len, flow->sender->node->index, flow->sender->socket.port,
		 flow->node->index, flow->port, (double)message->sent_at / SECOND, what);
}

static void
trace_message(const struct message *message, const char *what)
{
	const struct flow *flow = message->flow;

	sim_trace("%u:%u > %u:%u message %u of %u bytes: %s", flow->sender->node->index,
		  flow->sender->socket.port, flow->node->index, flow->port, message->index,
		  message->len, what);
}

struct flow *
ledger_flow(struct app *sender, struct node *node, uint16_t port)
{
	struct flow *flow;

	LIST_FOREACH(flow, &sender->flows, of_sender)
		if (flow->node == node && flow->port == port)
			return flow;
	flow = sim_alloc(sizeof(*flow));
	flow->sender = sender;
	flow->node = node;
	flow->port = port;
	STAILQ_INIT(&flow->messages);
	LIST_INSERT_HEAD(&sender->flows, flow, of_sender);
	LIST_INSERT_HEAD(&all_flows, flow, link);
	return flow;
}

static bool
matches(const struct message *message, const struct delivery *delivery)
{
	return message->len - message->placed == delivery->len &&
	       message->placed == delivery->placed && message->token == delivery->token &&
	       memcmp(message->bytes, delivery->data, delivery->len) == 0 &&
	       (delivery->place == NULL ||
		memcmp(message->bytes + delivery->len, delivery->place, delivery->placed) == 0);
}

/* Searches the flows of every holder of the sender's port, whole or past their last delivery. */
static struct message *
find(const struct delivery *delivery, enum engine_proto proto, const struct node *node,
     uint16_t port, bool whole)
{
	const struct node *origin = node_with_address(delivery->from.ip);
	struct app *sender = origin == NULL ? NULL : app_latest(origin, proto, delivery->from.port);

	for (; sender != NULL; sender = sender->previous) {
		struct flow *flow = ledger_flow(sender, (struct node *)node, port);
		struct message *message = whole || flow->last_delivered == NULL
						  ? STAILQ_FIRST(&flow->messages)
						  : STAILQ_NEXT(flow->last_delivered, link);

		for (; message != NULL; message = STAILQ_NEXT(message, link))
			if (matches(message, delivery))
				return message;
	}
	return NULL;
}

struct message *
ledger_add(struct flow *flow, uint32_t len)
{
	const struct app *sender = flow->sender;
	struct message *message = sim_alloc(sizeof(*message));
	struct delivery twin = {.from = {sender->node->ip, sender->socket.port}, .len = len};

	next_start = (next_start + 7919) % PATTERN_STARTS;
	twin.data = pattern() + next_start;
	while (twin.len < DISTINCT_LEN &&
	       find(&twin, sender->conf.proto, flow->node, flow->port, true) != NULL)
		twin.len++;
	*message = (struct message){
		.flow = flow,
		.bytes = twin.data,
		.len = twin.len,
		.index = flow->sent++,
		.sent_at = sim_now,
		.delivered_at = NEVER,
		.ended_at = NEVER,
	};
	STAILQ_INSERT_TAIL(&flow->messages, message, link);
	unsettled++;
	trace_message(message, "sent");
	return message;
}

void
ledger_delivered(const struct app *receiver, const struct delivery *delivery)
{
	enum engine_proto proto = receiver->conf.proto;
	uint16_t port = receiver->socket.port;

	if (!ledger_checking)
		return;

	struct message *message = find(delivery, proto, receiver->node, port, false);

	if (message == NULL) {
		message = find(delivery, proto, receiver->node, port, true);
		if (message == NULL)
			sim_fail("%u:%u received %u bytes that nobody sent", receiver->node->index,
				 port, delivery->len);
		else if (message->delivered_at != NEVER)
			fail_message(message, "arrived twice");
		else
			fail_message(message, "arrived after a later one");
		return;
	}
	trace_message(message, "delivered");
	if (message->len > receiver->socket.max_message)
		fail_message(message, "is over the receiver's limit, yet arrived");
	message->delivered_at = sim_now;
	message->flow->last_delivered = message;
	message->flow->delivered++;
	message->flow->delivered_bytes += message->len;
}

void
ledger_ended(struct message *message, int status)
{
	struct flow *flow = message->flow;
	char what[80];

	trace_message(message, status == 0 ? "confirmed" : strerror(-status));
	message->ended_at = sim_now;
	message->status = status;
	ledger_outcomes[-status & UINT8_MAX]++;
	unsettled--;
	if (status == 0) {
		flow->confirmed++;
		/* TCP confirms what the other engine holds, so ledger_audit() checks that. */
		if (message->delivered_at == NEVER && flow->sender->conf.proto == ENGINE_NATIVE)
			fail_message(message, "was confirmed but not delivered");
		return;
	}
	flow->failed++;
	if (!failure_has_cause(message)) {
		snprintf(what, sizeof(what), "failed for no reason: %s", strerror(-status));
		fail_message(message, what);
	}
}

bool
ledger_settled(void)
{
	return unsettled == 0;
}

void
ledger_report_hang(void)
{
	const struct flow *flow;
	const struct message *message;

	LIST_FOREACH(flow, &all_flows, link)
		STAILQ_FOREACH(message, &flow->messages, link)
	if (message->ended_at == NEVER)
		fail_message(message, "hangs");
}

void
ledger_audit(void)
{
	const struct flow *flow;
	const struct message *message;

	LIST_FOREACH(flow, &all_flows, link)
		STAILQ_FOREACH(message, &flow->messages, link)
	if (message->status == 0 && message->delivered_at == NEVER && !loss_has_cause(message))
		fail_message(message, "was confirmed and never delivered");
}

void
ledger_free(void)
{
	struct flow *flow, *next_flow;
	struct message *message, *next;

	LIST_FOREACH_SAFE(flow, &all_flows, link, next_flow) {
		STAILQ_FOREACH_SAFE(message, &flow->messages, link, next)
		free(message);
		free(flow);
	}
	LIST_INIT(&all_flows);
	unsettled = 0;
	next_start = 0;
}
