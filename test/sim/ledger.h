/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The record of every message, against which the promise is checked: whole, once and in order, or
 * the sender is told; confirmed means delivered; and no failure without a cause.
 */
#ifndef UMSG_SIM_LEDGER_H
#define UMSG_SIM_LEDGER_H

#include <rte_umsg.h>

#include "node.h"

#define MESSAGE_MAX (16u << 20)
/* Every message's bytes are a stretch of one random pattern. */
#define PATTERN_SIZE (MESSAGE_MAX + (2u << 20))
/* Two stretches of this length are as good as certain to differ. */
#define DISTINCT_LEN 8
/* TCP takes a sender for stalled until it gets this much further in a message. */
#define WRITE_STRIDE 4096

struct app;

struct address {
	rte_be32_t ip;
	uint16_t port;
};

/* What a message is to a call. All zeros is nothing. */
struct tag {
	uint64_t id;
	uint8_t part; /* CHANNEL_REQUEST or CHANNEL_REPLY */
};

struct message {
	STAILQ_ENTRY(message) link;
	struct flow *flow;
	const uint8_t *bytes;
	uint32_t len;
	uint32_t index; /* in its flow */
	uint32_t placed;
	struct tag tag;
	bool has_token;
	struct token *token; /* while its receiver has a good one */
	bool unwritten;      /* in part, though it has been posted */
	uint32_t written;
	uint64_t stride_at; /* when its writing began, or last passed a multiple of WRITE_STRIDE */
	struct period slowest_stride;
	uint64_t sent_at;
	uint64_t posted_at;    /* when the library took it, or NEVER */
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
	struct rte_umsg_addr to;
	STAILQ_HEAD(, message) messages;
	struct message *last_delivered;
	uint32_t sent, delivered, confirmed, failed;
	uint64_t pushed_back_in; /* which of the outbox's passes */
	bool endless;            /* each message that is confirmed is followed by another */
};

/* A message as a receiver was given it. */
struct delivery {
	struct address from;
	const uint8_t *data;
	uint32_t len;
	bool has_token;
	struct tag tag;
};

const uint8_t *ledger_pattern(void);

/* Finds or starts a flow. */
struct flow *ledger_flow(struct app *sender, struct node *node, uint16_t port);

/* The first of all flows, which are linked through `link`. */
const struct flow *ledger_flows(void);

/* Makes a message, a little longer than `len` if that is needed to tell it from the others. */
struct message *ledger_add(struct flow *flow, uint32_t len);

/* `count` more bytes have been written of a message that is posted. */
void ledger_written(struct message *message, uint32_t count);
/* Returns NULL if it is no message that may arrive now. */
struct message *ledger_delivered(const struct app *receiver, const struct delivery *delivery);
void ledger_ended(struct message *message, int status);

void ledger_fail(const struct message *message, const char *what);

/* Whether these are the first bytes of a message of `len` bytes that may arrive now. */
bool ledger_knows_start(const struct app *receiver, const struct delivery *start, uint32_t len);
/* The next of the flow's messages that the library took, or NULL. */
const struct message *ledger_next_posted(const struct message *message);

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
