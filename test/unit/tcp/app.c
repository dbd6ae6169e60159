/* SPDX-License-Identifier: BSD-3-Clause */
#include "app.h"

#include <stdio.h>
#include <stdlib.h>

#define QUOTED_MAX 20

static struct app *
app_of(struct socket *socket)
{
	return container_of(socket, struct app, socket);
}

static void
note(struct app *app, const char *word, int status)
{
	size_t len = strlen(app->log);

	if (app->on_message == NULL)
		snprintf(app->log + len, sizeof(app->log) - len, "%s%s%s%s", len > 0 ? " " : "",
			 word, status != 0 ? ":" : "", status != 0 ? strerrorname_np(-status) : "");
}

static bool
take_room(struct app *app, uint32_t len)
{
	if (app->room < RTE_MAX(len, 1u))
		return false;
	app->room -= RTE_MAX(len, 1u);
	return true;
}

static void
note_message(struct app *app, struct peer from, const uint8_t *data, uint32_t len)
{
	char word[QUOTED_MAX + 3];

	if (app->on_message != NULL) {
		app->on_message(app, from, data, len);
		return;
	}
	if (len <= QUOTED_MAX)
		snprintf(word, sizeof(word), "'%.*s'", (int)len, data);
	else
		snprintf(word, sizeof(word), "<%u>", len);
	note(app, word, 0);
}

static bool
deliver(struct socket *socket, struct peer from, const uint8_t *data, uint32_t len)
{
	if (len > socket->max_message)
		ck_abort_msg("a message over the limit");
	if (!take_room(app_of(socket), len))
		return false;
	note_message(app_of(socket), from, data, len);
	return true;
}

static bool
reserve(struct socket *socket, struct arrival *arrival)
{
	ck_assert_uint_le(arrival->len, socket->max_message);
	if (!take_room(app_of(socket), arrival->len))
		return false;
	app_of(socket)->arrivals++;
	arrival->data = malloc(arrival->len);
	arrival->handle = (uintptr_t)arrival;
	return true;
}

static void
progress(struct socket *socket, struct arrival *arrival __rte_unused, uint32_t filled)
{
	ck_assert(socket->partial);
	app_of(socket)->filled = filled;
}

static void
end_arrival(struct app *app, struct arrival *arrival)
{
	ck_assert_uint_eq(arrival->handle, (uintptr_t)arrival);
	app->arrivals--;
	free(arrival->data);
}

static bool
commit(struct socket *socket, struct arrival *arrival)
{
	if (app_of(socket)->room == 0)
		return false;
	note_message(app_of(socket), arrival->from, arrival->data, arrival->len);
	end_arrival(app_of(socket), arrival);
	return true;
}

static void
abandon(struct socket *socket, struct arrival *arrival)
{
	app_of(socket)->room += arrival->len;
	end_arrival(app_of(socket), arrival);
}

static uint64_t
room(struct socket *socket)
{
	return app_of(socket)->room;
}

static bool
event(struct socket *socket, struct peer peer __rte_unused, enum peer_event what, int status)
{
	static const char *const words[] = {"opened", "closed", "reset"};

	if (!socket->peer_events)
		ck_abort_msg("an event that was not asked for");
	if (app_of(socket)->room == 0)
		return false;
	note(app_of(socket), words[what], status);
	return true;
}

static void
complete(struct send *send, int status)
{
	struct app *app = app_of(send->socket);

	app->unconfirmed--;
	app->failures += status != 0;
	note(app, "sent", status);
	free(send);
}

void
app_bind(struct app *app, struct stack *stack, uint16_t port)
{
	static const struct socket_ops ops = {
		.deliver = deliver,
		.reserve = reserve,
		.progress = progress,
		.commit = commit,
		.abandon = abandon,
		.room = room,
		.event = event,
		.complete = complete,
	};

	*app = (struct app){
		.socket = {.ops = &ops,
			   .timeout = 5 * SECOND,
			   .max_message = sizeof(noise),
			   .port = port,
			   .peer_events = true},
		.stack = stack,
		.room = PLENTY,
	};
	proto_bind(stack->proto, &app->socket, stack->proto->netif->now);
}

void
app_unbind(struct app *app)
{
	if (app->stack->proto->ports[app->socket.port] == &app->socket)
		proto_unbind(app->stack->proto, &app->socket);
}

void
app_release(struct app *app)
{
	if (app->stack == NULL)
		return;
	app_unbind(app);
	tcp_ops.release(app->stack->proto, &app->socket);
	app->stack = NULL;
	app->socket.ops = NULL;
	ck_assert_uint_eq(app->arrivals, 0);
	ck_assert_uint_eq(app->unconfirmed, 0);
}

static struct peer
peer_at(struct app *app, struct address address)
{
	ck_assert(host_switch(&app->stack->netif, &app->last_host, address.ip));
	return (struct peer){app->last_host, address.port};
}

struct send *
app_begin(struct app *app, struct address to, const void *data, uint32_t len, uint32_t ready)
{
	struct send *send = malloc(sizeof(*send));

	*send = (struct send){
		.socket = &app->socket,
		.to = peer_at(app, to),
		.len = len,
		.ready = ready,
		.pieces = 2,
		.piece = {.base = {data, (const uint8_t *)data + len / 3},
			  .len = {len / 3, len - len / 3}},
	};
	app->unconfirmed++;
	app->stack->busy = true;
	if (tcp_ops.send(app->stack->proto, send))
		return send;
	app->unconfirmed--;
	free(send);
	return NULL;
}

void
app_request(struct app *app, enum proto_request request, struct address peer)
{
	app->stack->busy = true;
	ck_assert(tcp_ops.request(app->stack->proto, &app->socket, request, peer_at(app, peer)));
}

const char *
app_told(struct app *app)
{
	memcpy(app->told, app->log, sizeof(app->told));
	app->log[0] = '\0';
	return app->told;
}
