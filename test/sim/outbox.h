/* SPDX-License-Identifier: BSD-3-Clause */
/* The sending half of an application: it posts each message in one of the library's many ways. */
#ifndef UMSG_SIM_OUTBOX_H
#define UMSG_SIM_OUTBOX_H

#include "ledger.h"

/* How a message is sent. All zeros is the plain way. */
struct manner {
	uint64_t write_time; /* it is written piece by piece, after it is sent */
	uint64_t pause;      /* or half is written at once, and the rest after this long */
	uint64_t drip;       /* or one byte is written, again and again, after this long */
	double placed;       /* or this part of it goes to a token's buffer */
	uint8_t part;        /* or it is this part of a call */
};

TAILQ_HEAD(outgoings, outgoing);

struct outbox {
	struct outgoings backlog; /* that the library has not yet taken */
	struct outgoings posted;
	uint64_t events; /* SENT ones */
	uint64_t last_event_at;
	struct event post;
};

/* `manner` may be NULL. */
struct message *app_send(struct flow *flow, uint32_t len, const struct manner *manner);

void outbox_open(struct app *app);
/* Gives the library as much of the backlog as it takes. */
void outbox_post(struct app *app);
void outbox_take_end(struct app *app, const struct rte_umsg_event *event);
/* Nothing more is posted or written. */
void outbox_stop(struct app *app);
/* The engine has let go, so what it never read is cancelled. */
void outbox_close(struct app *app);

#endif
