/* SPDX-License-Identifier: BSD-3-Clause */
#include "ledger.h"

#include "app.h"

#define PATTERN_STARTS (1u << 20)

bool ledger_checking = true;
uint64_t ledger_outcomes[UINT8_MAX + 1];

static LIST_HEAD(, flow) all_flows;
static uint64_t unsettled;
static uint32_t next_start;

const uint8_t *
ledger_pattern(void)
{
	static uint64_t words[PATTERN_SIZE / sizeof(uint64_t)];

	if (words[0] == 0)
		for (uint64_t i = 0; i < RTE_DIM(words); i++)
			words[i] = random_mix(i + 1);
	return (const uint8_t *)words;
}

void
ledger_fail(const struct message *message, const char *what)
{
	const struct flow *flow = message->flow;

	if (!ledger_checking)
		return;
	sim_fail("message %u of %u bytes from %u:%u to %u:%u, sent at %.9f s, %s", message->index,
		 message->len, flow->sender->node->index, flow->sender->conf.port,
		 flow->node->index, flow->port, (double)message->sent_at / SECOND, what);
}

static void
trace_message(const struct message *message, const char *what)
{
	const struct flow *flow = message->flow;

	sim_trace("%u:%u > %u:%u message %u of %u bytes: %s", flow->sender->node->index,
		  flow->sender->conf.port, flow->node->index, flow->port, message->index,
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
	flow->to = (struct rte_umsg_addr){
		.port = port, .family = 4, .transport = sender->conf.transport};
	if (network.ipv6) {
		flow->to.family = 6;
		memcpy(flow->to.ip, network_ipv6(node->ip).bytes, sizeof(flow->to.ip));
	} else {
		memcpy(flow->to.ip, &node->ip, sizeof(node->ip));
	}
	STAILQ_INIT(&flow->messages);
	LIST_INSERT_HEAD(&sender->flows, flow, of_sender);
	LIST_INSERT_HEAD(&all_flows, flow, link);
	return flow;
}

const struct flow *
ledger_flows(void)
{
	return LIST_FIRST(&all_flows);
}

static bool
matches(const struct message *message, const struct delivery *delivery)
{
	return message->len - message->placed == delivery->len &&
	       message->has_token == delivery->has_token &&
	       memcmp(message->bytes, delivery->data, delivery->len) == 0;
}

static struct message *
first_undelivered(const struct flow *flow)
{
	return flow->last_delivered == NULL ? STAILQ_FIRST(&flow->messages)
					    : STAILQ_NEXT(flow->last_delivered, link);
}

/* Searches the flows of every holder of the sender's port, whole or past their last delivery. */
static struct message *
find(const struct delivery *delivery, enum rte_umsg_transport transport, const struct node *node,
     uint16_t port, bool whole)
{
	const struct node *origin = node_with_address(delivery->from.ip);
	struct app *sender =
		origin == NULL ? NULL : app_latest(origin, transport, delivery->from.port);

	for (; sender != NULL; sender = sender->previous) {
		struct flow *flow = ledger_flow(sender, (struct node *)node, port);
		struct message *message =
			whole ? STAILQ_FIRST(&flow->messages) : first_undelivered(flow);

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
	struct delivery twin = {.from = {sender->node->ip, sender->conf.port}, .len = len};

	next_start = (next_start + 7919) % PATTERN_STARTS;
	twin.data = ledger_pattern() + next_start;
	while (twin.len < DISTINCT_LEN &&
	       find(&twin, sender->conf.transport, flow->node, flow->port, true) != NULL)
		twin.len++;
	*message = (struct message){
		.flow = flow,
		.bytes = twin.data,
		.len = twin.len,
		.index = flow->sent++,
		.sent_at = sim_now,
		.posted_at = NEVER,
		.delivered_at = NEVER,
		.ended_at = NEVER,
	};
	STAILQ_INSERT_TAIL(&flow->messages, message, link);
	unsettled++;
	trace_message(message, "sent");
	return message;
}

void
ledger_written(struct message *message, uint32_t count)
{
	struct period *slowest = &message->slowest_stride;
	bool strides = message->written % WRITE_STRIDE + count >= WRITE_STRIDE;

	if (!message->unwritten)
		message->stride_at = sim_now;
	message->written += count;
	message->unwritten = message->written < message->len;
	if (message->unwritten && !strides)
		return;
	if (sim_now - message->stride_at > slowest->until - slowest->from)
		*slowest = (struct period){message->stride_at, sim_now};
	message->stride_at = sim_now;
}

/* A datagram may be late, and comes twice if the network has copied it. */
static bool
may_come_out_of_turn(const struct message *message)
{
	return message->flow->sender->conf.transport == RTE_UMSG_UDP &&
	       (message->delivered_at == NEVER || network.copies > 0);
}

struct message *
ledger_delivered(const struct app *receiver, const struct delivery *delivery)
{
	enum rte_umsg_transport transport = receiver->conf.transport;
	uint16_t port = receiver->conf.port;

	if (!ledger_checking)
		return NULL;

	struct message *message = find(delivery, transport, receiver->node, port, false);

	if (message != NULL) {
		message->flow->last_delivered = message;
	} else {
		message = find(delivery, transport, receiver->node, port, true);
		if (message == NULL) {
			sim_fail("%u:%u received %u bytes that nobody sent", receiver->node->index,
				 port, delivery->len);
			return NULL;
		}
		if (!may_come_out_of_turn(message)) {
			ledger_fail(message, message->delivered_at != NEVER
						     ? "arrived twice"
						     : "arrived after a later one");
			return NULL;
		}
	}
	trace_message(message, "delivered");
	if (message->tag.id != delivery->tag.id || message->tag.part != delivery->tag.part)
		ledger_fail(message, "arrived as part of another call");
	if (message->len > receiver->conf.max_message)
		ledger_fail(message, "is over the receiver's limit, yet arrived");
	if (message->delivered_at == NEVER) {
		message->delivered_at = sim_now;
		message->flow->delivered++;
	}
	return message;
}

bool
ledger_knows_start(const struct app *receiver, const struct delivery *start, uint32_t len)
{
	const struct node *origin = node_with_address(start->from.ip);
	struct app *sender =
		origin == NULL ? NULL
			       : app_latest(origin, receiver->conf.transport, start->from.port);

	for (; sender != NULL; sender = sender->previous) {
		const struct flow *flow = ledger_flow(sender, receiver->node, receiver->conf.port);
		const struct message *message;

		/* The port's next holder may have had later ones by now. */
		STAILQ_FOREACH(message, &flow->messages, link)
			if (message->delivered_at == NEVER && message->len == len &&
			    memcmp(message->bytes, start->data, start->len) == 0)
				return true;
	}
	return false;
}

const struct message *
ledger_next_posted(const struct message *message)
{
	do
		message = STAILQ_NEXT(message, link);
	while (message != NULL && message->posted_at == NEVER);
	return message;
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
		if (message->delivered_at == NEVER &&
		    flow->sender->conf.transport == RTE_UMSG_NATIVE)
			ledger_fail(message, "was confirmed but not delivered");
		return;
	}
	flow->failed++;
	if (!failure_has_cause(message)) {
		snprintf(what, sizeof(what), "failed for no reason: %s", strerror(-status));
		ledger_fail(message, what);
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
				ledger_fail(message, "hangs");
}

void
ledger_audit(void)
{
	const struct flow *flow;
	const struct message *message;

	LIST_FOREACH(flow, &all_flows, link)
		STAILQ_FOREACH(message, &flow->messages, link)
			if (message->status == 0 && message->delivered_at == NEVER &&
			    !loss_has_cause(message))
				ledger_fail(message, "was confirmed and never delivered");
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
