/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The record of every message, against which the promise is checked: whole, once and in order, or
 * the sender is told; confirmed means delivered; and no failure without a cause.
 */
#ifndef UMSG_SIM_LEDGER_H
#define UMSG_SIM_LEDGER_H

#include "node.h"

#define MESSAGE_MAX (16u << 20)

struct app;

struct message {
	STAILQ_ENTRY(message) link;
	struct flow *flow;
	const uint8_t *bytes;
	uint32_t len;
	uint32_t index; /* in its flow */
	uint32_t placed;
	uint64_t token;
	uint64_t sent_at;
	uint64_t offered_at;   /* when the protocol took it */
	uint64_t delivered_at; /* NEVER until then */
	uint64_t ended_at;     /* when the sender was told, or NEVER */
	int status;
};

/* The messages from one application to one address. */
struct flow {
	LIST_ENTRY(flow) link;
	LIST_ENTRY(flow) of_sender;
	struct app *sender;
	struct node *node;
	uint16_t port;
	STAILQ_HEAD(, message) messages;
	struct message *last_delivered;
	uint32_t sent, delivered, confirmed, failed;
	uint64_t delivered_bytes;
	bool endless; /* each message that is confirmed is followed by another */
};

/* A message as a receiver was given it. */
struct delivery {
	struct peer from;
	const uint8_t *data;
	uint32_t len;
	const uint8_t *place; /* NULL if the placed bytes were thrown away */
	uint32_t placed;
	uint64_t token;
};

/* Finds or starts a flow. */
struct flow *ledger_flow(struct app *sender, struct node *node, uint16_t port);

/* Makes a message, a little longer than `len` if that is needed to tell it from the others. */
struct message *ledger_add(struct flow *flow, uint32_t len);

void ledger_delivered(const struct app *receiver, const struct delivery *delivery);
void ledger_ended(struct message *message, int status);

bool ledger_settled(void);
void ledger_report_hang(void);

/* The checks that must wait for the end of a run. */
void ledger_audit(void);
void ledger_free(void);

/* Whether something that the run did accounts for the error with which a message just ended. */
bool failure_has_cause(const struct message *message);
/* The same for a message that TCP confirmed and the application never got. */
bool loss_has_cause(const struct message *message);

/* Cleared where frames are tampered with by someone who sees them, which voids the promise. */
extern bool ledger_checking;

/* Over all runs: how many messages ended with each errno, and with 0. */
extern uint64_t ledger_outcomes[UINT8_MAX + 1];

#endif
