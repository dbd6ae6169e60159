/* SPDX-License-Identifier: BSD-3-Clause */
#include "inbox.h"

#include "app.h"

/* The chance that a token is stale on arrival, and that it is cancelled partway. */
#define TOKEN_TROUBLE 0.1

struct reservation {
	struct arrival *arrival;
	uint32_t len;
	uint32_t shown_len;
	uint8_t *shown; /* a copy of what progress() announced, which must not change afterwards */
	uint8_t *place;
	struct event cancel_token;
};

static unsigned int reservations;

static struct app *
app_of(struct socket *socket)
{
	struct app *app = (struct app *)socket;

	if (app->state != APP_OPEN)
		sim_fail("%u:%u is offered a message after closing", app->node->index,
			 socket->port);
	return app;
}

static void
read_all(struct event *event)
{
	struct inbox *inbox = container_of(event, struct inbox, read);

	if (sim_now < inbox->stalled_until) {
		sim_schedule(event, inbox->stalled_until);
		return;
	}
	inbox->unread = 0;
	inbox->unread_bytes = 0;
}

void
inbox_stall(struct inbox *inbox, uint64_t duration)
{
	const struct app *app = container_of(inbox, struct app, inbox);

	sim_trace("%u:%u stalls for %.6f s", app->node->index, app->conf.port,
		  (double)duration / SECOND);
	inbox->stalled_until = RTE_MAX(inbox->stalled_until, sim_now + duration);
}

void
inbox_close(struct inbox *inbox)
{
	sim_cancel(&inbox->read);
	if (inbox->reservations != 0)
		sim_fail("%u reservations outlive their socket", inbox->reservations);
	reservations -= inbox->reservations;
}

unsigned int
inbox_reservations(void)
{
	return reservations;
}

static uint64_t
free_bytes(const struct app *app)
{
	return app->conf.memory - app->inbox.reserved_bytes - app->inbox.unread_bytes;
}

uint64_t
inbox_room(struct socket *socket)
{
	const struct app *app = app_of(socket);

	return app->inbox.unread == app->conf.slots
		       ? 0
		       : RTE_MAX(free_bytes(app), SEND_INLINE_MAX * UINT64_C(1));
}

static void
credit_sender(struct peer from, uint32_t bytes)
{
	struct node *origin = node_with_address(from.ip);

	if (origin != NULL)
		origin->bytes_arrived += bytes;
}

static void
take(struct app *app, const struct delivery *delivery, uint32_t memory)
{
	ledger_delivered(app, delivery);
	app->inbox.unread++;
	app->inbox.unread_bytes += memory;
	app->inbox.read.fire = read_all;
	sim_schedule(&app->inbox.read, sim_now + app->conf.read_delay);
}

bool
inbox_deliver(struct socket *socket, struct peer from, const uint8_t *data, uint32_t len)
{
	struct app *app = app_of(socket);
	uint32_t memory = len <= SEND_INLINE_MAX ? 0 : len;

	if (app->inbox.unread == app->conf.slots || memory > free_bytes(app))
		return false;
	take(app, &(struct delivery){.from = from, .data = data, .len = len}, memory);
	credit_sender(from, len);
	return true;
}

static void
cancel_token(struct event *event)
{
	struct reservation *reservation = container_of(event, struct reservation, cancel_token);

	free(reservation->place);
	reservation->place = NULL;
	reservation->arrival->place = NULL;
}

bool
inbox_reserve(struct socket *socket, struct arrival *arrival)
{
	struct app *app = app_of(socket);

	if (arrival->len > socket->max_message)
		sim_fail("a reservation of %u bytes is over the socket's limit", arrival->len);
	if (arrival->len > free_bytes(app))
		return false;

	struct reservation *reservation = sim_alloc(sizeof(*reservation));

	reservation->arrival = arrival;
	reservation->len = arrival->len;
	reservation->cancel_token.fire = cancel_token;
	if (socket->partial)
		reservation->shown = sim_alloc(arrival->len);
	if (arrival->token != 0 && !random_chance(TOKEN_TROUBLE)) {
		reservation->place = sim_alloc(arrival->placed);
		if (random_chance(TOKEN_TROUBLE))
			sim_schedule(&reservation->cancel_token,
				     sim_now + random_scale(1, MILLISECOND));
	}
	arrival->data = sim_alloc(arrival->len);
	arrival->place = reservation->place;
	arrival->handle = (uintptr_t)reservation;
	app->inbox.reserved_bytes += arrival->len;
	app->inbox.reservations++;
	reservations++;
	return true;
}

void
inbox_progress(struct socket *socket, struct arrival *arrival, uint32_t filled)
{
	struct reservation *reservation = (struct reservation *)arrival->handle;

	if (!socket->partial || filled < reservation->shown_len || filled > reservation->len) {
		sim_fail("progress went from %u to %u bytes of %u", reservation->shown_len, filled,
			 reservation->len);
		return;
	}
	memcpy(reservation->shown + reservation->shown_len, arrival->data + reservation->shown_len,
	       filled - reservation->shown_len);
	credit_sender(arrival->from, filled - reservation->shown_len);
	reservation->shown_len = filled;
}

void
inbox_abandon(struct socket *socket, struct arrival *arrival)
{
	struct reservation *reservation = (struct reservation *)arrival->handle;
	struct app *app = app_of(socket);

	if (reservation->arrival != arrival)
		sim_fail("an arrival moved");
	if (reservation->shown_len != 0 &&
	    memcmp(reservation->shown, arrival->data, reservation->shown_len) != 0)
		sim_fail("bytes changed after they were shown to the application");
	app->inbox.reserved_bytes -= reservation->len;
	app->inbox.reservations--;
	reservations--;
	sim_cancel(&reservation->cancel_token);
	free(arrival->data);
	free(reservation->shown);
	free(reservation->place);
	free(reservation);
}

bool
inbox_commit(struct socket *socket, struct arrival *arrival)
{
	struct app *app = app_of(socket);
	struct delivery delivery = {
		.from = arrival->from,
		.data = arrival->data,
		.len = arrival->len,
		.place = arrival->place,
		.placed = arrival->placed,
		.token = arrival->token,
	};

	if (app->inbox.unread == app->conf.slots)
		return false;
	take(app, &delivery, arrival->len);
	credit_sender(arrival->from,
		      arrival->len - ((struct reservation *)arrival->handle)->shown_len);
	inbox_abandon(socket, arrival);
	return true;
}
