/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An application: the real library on a real channel. It sends what a test tells it to.
 *
 *   outbox.c --> library --> channel --> engine --> channel --> library --> reader.c
 *                                                      `--> inbox.c, which tells the ledger
 */
#ifndef UMSG_SIM_APP_H
#define UMSG_SIM_APP_H

#include "inbox.h"
#include "ledger.h"
#include "outbox.h"
#include "reader.h"
#include "support/attach.h"

#define APP_TIMEOUT (5 * SECOND)
#define DATAGRAM_MAX 65507u

/* 0 is each field's default. */
struct app_conf {
	enum rte_umsg_transport transport;
	uint16_t port;
	uint64_t timeout;     /* APP_TIMEOUT */
	uint32_t max_message; /* MESSAGE_MAX, or all of `memory` */
	uint64_t memory;      /* for received messages: twice the longest, and 2 MiB */
	uint64_t send_memory; /* the same */
	uint32_t slots;       /* for unread messages, and for sends: 4096 */
	uint64_t read_delay;  /* before it reads what has arrived */
	uint32_t read_batch;  /* messages that it reads then: all */
	uint64_t hold;        /* the longest that it keeps a message that it has read */
	uint8_t headers;
	bool old_channel; /* of version 1, which has no runs */
	bool partial;
	bool in_place; /* it sends each message in one piece, with no copy */
};

enum app_state {
	APP_OPEN,
	APP_CLOSED, /* its sends carry on */
	APP_GONE,
};

struct app {
	struct attachment attachment;
	struct app_conf conf;
	struct node *node;
	enum app_state state;
	bool killed;
	bool watched; /* it is in its core's list */
	uint64_t opened_at;
	uint64_t closed_at;   /* NEVER while it is open */
	uint64_t gone_at;     /* NEVER until the engine has let go of it */
	struct app *previous; /* the holder of the port before this one */
	LIST_ENTRY(app) of_node;
	TAILQ_ENTRY(app) of_core;
	LIST_HEAD(, flow) flows;
	LIST_HEAD(, token) tokens;
	unsigned int token_count;
	struct outbox outbox;
	struct inbox inbox;
	struct reader reader;
};

/* The node must be running and the port free. The app can be read until sim_end(). */
struct app *app_open(struct node *node, const struct app_conf *conf);

/* Exits without a flush. What the library has taken carries on, for a time. */
void app_close(struct app *app);

/* Writes over its channel as it dies, so that what was sent is cancelled. */
void app_kill(struct app *app);

/* The last to have held a port, or NULL. */
struct app *app_latest(const struct node *node, enum rte_umsg_transport transport, uint16_t port);

/* Call it after the library has been given a command. */
void app_kick(struct app *app);

/* Acts on an event from rte_umsg_poll(). */
void app_take_event(struct app *app, struct rte_umsg_event *event);

static inline bool
app_uses_tcp(const struct app *app)
{
	return app->conf.transport == RTE_UMSG_TCP || app->conf.transport == RTE_UMSG_STREAM;
}

/* For node.c. */

extern const struct engine_hooks app_hooks;

/* Optional. Called within a step, which is where a real node can be killed. */
extern void (*app_being_woken)(const struct app *app);

/* The node is about to be stopped. */
void apps_doom(struct node *node);
/* Looks at the channels in which the engine has just written. */
void apps_attend(struct core *core);
void apps_free(void);

#endif
