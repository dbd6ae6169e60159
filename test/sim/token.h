/* SPDX-License-Identifier: BSD-3-Clause */
/* Payload tokens, which a sender gets from its receiver without a message. */
#ifndef UMSG_SIM_TOKEN_H
#define UMSG_SIM_TOKEN_H

#include "ledger.h"

/* Has the message's receiver post a token for it. Now and then it is stale, or soon cancelled. */
struct rte_umsg_token token_offer(struct message *message);

/* The message has ended, so if it failed its token is of no more use. */
void token_withdraw(struct message *message);

/* Checks the event that brought a message with a token. */
void token_take_message(struct app *app, struct message *message,
			const struct rte_umsg_event *event);
void token_take_end(struct app *app, const struct rte_umsg_event *event);
void tokens_close(struct app *app);

#endif
