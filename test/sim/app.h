/* SPDX-License-Identifier: BSD-3-Clause */
/* An application: a socket that sends what a test tells it to, and reports to the ledger. */
#ifndef UMSG_SIM_APP_H
#define UMSG_SIM_APP_H

#include "inbox.h"
#include "ledger.h"

#define APP_TIMEOUT (5 * SECOND)

/* 0 is each field's default. */
struct app_conf {
	enum engine_proto proto;
	uint16_t port;
	uint64_t timeout;     /* APP_TIMEOUT */
	uint32_t max_message; /* MESSAGE_MAX */
	uint64_t memory;      /* for received messages: twice the longest, and 2 MiB */
	uint32_t slots;       /* for unread messages: 4096 */
	uint64_t read_delay;  /* before it reads what has arrived */
	uint8_t headers;
	bool partial;
};

/* How a message is sent. All zeros is the plain way. */
struct manner {
	uint64_t write_time; /* it is written piece by piece, after it is sent */
	uint64_t pause;      /* or half is written at once, and the rest after this long */
	double placed;       /* the part of it that goes to a token's buffer */
};

enum app_state {
	APP_OPEN,
	APP_CLOSED, /* its sends carry on */
	APP_GONE,
};

struct app {
	struct socket socket;
	struct app_conf conf;
	struct node *node;
	enum app_state state;
	uint64_t opened_at;
	uint64_t closed_at;   /* NEVER while it is open */
	uint64_t gone_at;     /* NEVER until then */
	struct app *previous; /* the holder of the port before this one */
	LIST_ENTRY(app) of_node;
	LIST_HEAD(, flow) flows;
	STAILQ_HEAD(, outgoing) backlog; /* that the protocol has not yet taken */
	unsigned int unended;
	struct event work;
	uint64_t retry_delay;
	struct inbox inbox;
};

/* The node must be running and the port free. The app can be read until sim_end(). */
struct app *app_open(struct node *node, const struct app_conf *conf);

/* Gives up the port. What was sent carries on, for a time. */
void app_close(struct app *app);

/* Gives up the port and cancels what was sent. */
void app_kill(struct app *app);

/* The last to have held a port, or NULL. */
struct app *app_latest(const struct node *node, enum engine_proto proto, uint16_t port);

/* `manner` may be NULL. */
struct message *app_send(struct flow *flow, uint32_t len, const struct manner *manner);

void apps_free(void);

#endif
