/* SPDX-License-Identifier: BSD-3-Clause */
#include "app.h"

#include <search.h>

#define RETRY_DELAY_MAX (10 * MILLISECOND)
#define LINGER (30 * SECOND)
#define WRITE_STEPS 4
/* With a token, this much stays in the message, by which the ledger knows it. */
#define TOKEN_HEAD_MIN 8

/* Freed as soon as it completes, so that a sanitizer sees any later use. */
struct outgoing {
	struct send send;
	STAILQ_ENTRY(outgoing) link;
	struct message *message;
	bool offered;
	struct event write;
	uint64_t write_time;
	uint8_t written[]; /* only for a message that is still being written */
};

/* The latest holder of each port, as a search tree. */
static void *holders;

static uint64_t
port_key(const struct app *app)
{
	return (uint64_t)app->node->index << 24 | app->conf.proto << 16 | app->conf.port;
}

static int
compare_ports(const void *one, const void *other)
{
	return (port_key(one) > port_key(other)) - (port_key(one) < port_key(other));
}

struct app *
app_latest(const struct node *node, enum engine_proto proto, uint16_t port)
{
	struct app key = {.node = (struct node *)node, .conf = {.proto = proto, .port = port}};
	struct app **found = tfind(&key, &holders, compare_ports);

	return found == NULL ? NULL : *found;
}

static struct proto *
enter(struct app *app)
{
	return node_enter(app->node, app->conf.proto, app->conf.port);
}

static void
complete(struct send *send, int status)
{
	struct outgoing *outgoing = (struct outgoing *)send;
	struct message *message = outgoing->message;
	struct app *app = message->flow->sender;

	if (ledger_checking && status == 0 && send->ready != send->len)
		sim_fail("a message was confirmed before it was written");
	sim_cancel(&outgoing->write);
	free(outgoing);
	ledger_ended(message, status);
	if (--app->unended == 0 && app->state == APP_CLOSED)
		sim_schedule(&app->work, sim_now);
	if (status == 0 && message->flow->endless)
		app_send(message->flow, message->len, NULL);
}

static const struct socket_ops app_ops = {
	.deliver = inbox_deliver,
	.reserve = inbox_reserve,
	.progress = inbox_progress,
	.commit = inbox_commit,
	.abandon = inbox_abandon,
	.room = inbox_room,
	.fits = socket_fits_room,
	.complete = complete,
};

static void
work(struct event *event)
{
	struct app *app = container_of(event, struct app, work);
	struct proto *proto = enter(app);
	struct outgoing *outgoing;

	while ((outgoing = STAILQ_FIRST(&app->backlog)) != NULL) {
		STAILQ_REMOVE_HEAD(&app->backlog, link);
		outgoing->offered = true;
		outgoing->message->offered_at = sim_now;
		if (!proto->ops->send(proto, &outgoing->send)) {
			outgoing->offered = false;
			STAILQ_INSERT_HEAD(&app->backlog, outgoing, link);
			app->retry_delay =
				RTE_MIN(2 * app->retry_delay + MICROSECOND, RETRY_DELAY_MAX);
			sim_schedule(event, sim_now + app->retry_delay);
			break;
		}
		app->retry_delay = 0;
	}
	if (app->state != APP_CLOSED)
		return;
	if (app->unended == 0 || sim_now >= app->closed_at + LINGER)
		app_kill(app);
	else
		sim_schedule(event, app->closed_at + LINGER);
}

struct app *
app_open(struct node *node, const struct app_conf *conf)
{
	struct app *app = sim_alloc(sizeof(*app));
	uint32_t max_message = conf->max_message ?: MESSAGE_MAX;

	sim_trace("%u:%u opens", node->index, conf->port);
	*app = (struct app){
		.socket = {.ops = &app_ops,
			   .timeout = conf->timeout ?: APP_TIMEOUT,
			   .max_message = max_message,
			   .port = conf->port,
			   .headers = conf->headers,
			   .partial = conf->partial},
		.conf = *conf,
		.node = node,
		.opened_at = sim_now,
		.closed_at = NEVER,
		.gone_at = NEVER,
		.previous = app_latest(node, conf->proto, conf->port),
		.work.fire = work,
	};
	app->conf.memory = conf->memory ?: 2 * (uint64_t)max_message + (2u << 20);
	app->conf.slots = conf->slots ?: 4096;
	STAILQ_INIT(&app->backlog);
	*(struct app **)tsearch(app, &holders, compare_ports) = app;
	LIST_INSERT_HEAD(&node->apps, app, of_node);
	struct proto *proto = enter(app);

	proto_bind(proto, &app->socket, proto->netif->now);
	return app;
}

void
app_close(struct app *app)
{
	sim_trace("%u:%u closes", app->node->index, app->conf.port);
	app->closed_at = sim_now;
	proto_unbind(enter(app), &app->socket);
	app->state = APP_CLOSED;
	inbox_close(&app->inbox);
	sim_schedule(&app->work, sim_now);
}

void
app_kill(struct app *app)
{
	struct proto *proto = enter(app);
	struct outgoing *outgoing, *next;

	if (app->state == APP_OPEN)
		app_close(app);
	sim_trace("%u:%u is gone", app->node->index, app->conf.port);
	app->state = APP_GONE;
	app->gone_at = sim_now;
	proto->ops->release(proto, &app->socket);
	STAILQ_FOREACH_SAFE(outgoing, &app->backlog, link, next)
	complete(&outgoing->send, -ECANCELED);
	if (app->unended != 0)
		sim_fail("%u sends outlive their socket", app->unended);
	sim_cancel(&app->work);
	LIST_REMOVE(app, of_node);
}

static void
write_more(struct event *event)
{
	struct outgoing *outgoing = container_of(event, struct outgoing, write);
	struct send *send = &outgoing->send;
	uint32_t left = send->len - send->ready;
	bool last = outgoing->write_time == 0 || random_chance(1.0 / WRITE_STEPS);
	uint32_t more = last ? left : 1 + random_below(left);

	memcpy(outgoing->written + send->ready, outgoing->message->bytes + send->ready, more);
	send->ready += more;
	/* The pauses shrink, so that a slow writer is not taken for a hang. */
	outgoing->write_time = outgoing->write_time / 2 + 1;
	if (more < left)
		sim_schedule(event, sim_now + random_below(outgoing->write_time));
	if (outgoing->offered) {
		struct proto *proto = enter(outgoing->message->flow->sender);

		proto->ops->grown(proto, send);
	}
}

static void
describe_growing(struct outgoing *outgoing, const struct manner *manner)
{
	struct send *send = &outgoing->send;

	send->ready = manner->pause != 0 ? send->len / 2 : 0;
	send->pieces = 1;
	send->piece.base[0] = outgoing->written;
	send->piece.len[0] = send->len;
	memcpy(outgoing->written, outgoing->message->bytes, send->ready);
	outgoing->write.fire = write_more;
	outgoing->write_time = manner->write_time;
	sim_schedule(&outgoing->write,
		     sim_now + (manner->pause ?: random_below(manner->write_time)));
}

static void
describe_bytes(struct outgoing *outgoing)
{
	struct send *send = &outgoing->send;
	const uint8_t *bytes = outgoing->message->bytes;
	uint32_t left = send->len;

	if (send->len <= SEND_INLINE_MAX && send->token == 0 && random_chance(0.75)) {
		memcpy(send->data, bytes, send->len);
	} else {
		send->pieces = 1 + random_below(SEND_PIECES);
		for (unsigned int i = 0; i < send->pieces; i++) {
			send->piece.base[i] = bytes + send->len - left;
			send->piece.len[i] = i + 1 == send->pieces ? left : random_below(left + 1);
			left -= send->piece.len[i];
		}
	}
}

struct message *
app_send(struct flow *flow, uint32_t len, const struct manner *manner)
{
	struct app *app = flow->sender;
	struct message *message = ledger_add(flow, len);
	bool growing =
		manner != NULL && message->len > 0 && manner->write_time + manner->pause != 0;
	struct outgoing *outgoing = sim_alloc(sizeof(*outgoing) + (growing ? message->len : 0));

	if (manner != NULL && manner->placed > 0 && message->len >= TOKEN_HEAD_MIN) {
		message->token = random_word() | 1;
		message->placed = (uint32_t)(manner->placed * (message->len - TOKEN_HEAD_MIN));
	}
	outgoing->send = (struct send){
		.socket = &app->socket,
		.to = {flow->node->ip, flow->port},
		.len = message->len,
		.ready = message->len,
		.placed = message->placed,
		.token = message->token,
	};
	outgoing->message = message;
	if (growing)
		describe_growing(outgoing, manner);
	else
		describe_bytes(outgoing);
	STAILQ_INSERT_TAIL(&app->backlog, outgoing, link);
	app->unended++;
	sim_schedule(&app->work, sim_now);
	return message;
}

static void
free_holders(void *latest)
{
	for (struct app *app = latest, *previous; app != NULL; app = previous) {
		previous = app->previous;
		free(app);
	}
}

void
apps_free(void)
{
	tdestroy(holders, free_holders);
	holders = NULL;
}
