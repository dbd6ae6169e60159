/* SPDX-License-Identifier: BSD-3-Clause */
#include "token.h"

#include "app.h"

/* The chance that a token is stale on arrival, and that it is cancelled partway. */
#define TOKEN_TROUBLE 0.1
/* Each takes an operation, and the application needs some for its own sends. */
#define TOKENS_MAX 32

/* Its buffer is a region of its own, so that a write after its end is a crash. */
struct token {
	LIST_ENTRY(token) link;
	struct app *app;
	struct message *message;
	struct rte_umsg_token key;
	void *buffer;
	struct event cancel;
	bool cancelled;
};

void seeded_random(void *bytes, size_t len) __asm__("__wrap_arc4random_buf");

/* The library's keys travel in frames, so they too must come from the seed. */
void
seeded_random(void *bytes, size_t len)
{
	random_fill(bytes, len);
}

static void
cancel(struct event *event)
{
	struct token *token = container_of(event, struct token, cancel);

	if (token->app->state != APP_OPEN)
		return;
	token->cancelled = true;
	if (rte_umsg_token_cancel(token->app->attachment.ep, &token->key) == -EAGAIN)
		sim_schedule(event, sim_now + MILLISECOND);
	app_kick(token->app);
}

static void
forget(struct token *token)
{
	struct app *app = token->app;

	if (app->state == APP_OPEN &&
	    rte_umsg_mem_unregister(app->attachment.ep, token->buffer) != 0)
		sim_fail("a token's buffer is still in use after its event");
	sim_cancel(&token->cancel);
	token->message->token = NULL;
	app->token_count--;
	LIST_REMOVE(token, link);
	free(token);
}

struct rte_umsg_token
token_offer(struct message *message)
{
	const struct flow *flow = message->flow;
	struct app *app = app_latest(flow->node, RTE_UMSG_NATIVE, flow->port);
	struct rte_umsg_token stale = {random_word() | 1};

	if (app == NULL || app->state != APP_OPEN || app->token_count == TOKENS_MAX ||
	    random_chance(TOKEN_TROUBLE))
		return stale;

	struct token *token = sim_alloc(sizeof(*token));
	struct rte_umsg_ep *ep = app->attachment.ep;

	*token = (struct token){.app = app, .message = message, .cancel.fire = cancel};
	LIST_INSERT_HEAD(&app->tokens, token, link);
	app->token_count++;
	message->token = token;
	if (rte_umsg_mem_register(ep, message->placed + 1, &token->buffer) != 0)
		sim_fail("there is no region for a token");
	if (rte_umsg_token_post(ep, token->buffer, message->placed, (uintptr_t)token,
				&token->key) != 0) {
		forget(token);
		return stale;
	}
	app_kick(app);
	if (random_chance(TOKEN_TROUBLE))
		sim_schedule(&token->cancel, sim_now + random_scale(1, 10 * MILLISECOND));
	return token->key;
}

void
token_withdraw(struct message *message)
{
	if (message->token != NULL && message->status != 0)
		sim_schedule(&message->token->cancel, sim_now);
}

void
token_take_message(struct app *app, struct message *message, const struct rte_umsg_event *event)
{
	struct token *token = (struct token *)(uintptr_t)event->cookie;

	if (message != NULL && event->status != 0) {
		if (message->token != NULL && message->token->app == app)
			ledger_fail(message, "was refused a token that is good");
	} else if (message != NULL && (token == NULL || token != message->token)) {
		ledger_fail(message, "came with the wrong token");
	} else if (message != NULL &&
		   (event->placed != message->placed ||
		    memcmp(token->buffer, message->bytes + event->msg.len, event->placed) != 0)) {
		ledger_fail(message, "left the wrong bytes in its token's buffer");
	}
	if (token == NULL)
		return;
	forget(token);
	/* It has given back an operation. */
	if (app->state == APP_OPEN)
		sim_schedule(&app->outbox.post, sim_now);
}

void
token_take_end(struct app *app, const struct rte_umsg_event *event)
{
	struct token *token = (struct token *)(uintptr_t)event->cookie;

	if (event->status != -ECONNRESET && !(event->status == -ECANCELED && token->cancelled))
		sim_fail("a token ended for no reason: %s", strerror(-event->status));
	forget(token);
	if (app->state == APP_OPEN)
		sim_schedule(&app->outbox.post, sim_now);
}

void
tokens_close(struct app *app)
{
	struct token *token, *next;

	LIST_FOREACH_SAFE(token, &app->tokens, link, next)
		forget(token);
}
