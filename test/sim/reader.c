/* SPDX-License-Identifier: BSD-3-Clause */
#include "reader.h"

#include "app.h"
#include "token.h"

#define EVENTS_MAX 16u

/* A message, from its delivery to its release. */
struct loan {
	TAILQ_ENTRY(loan) link;
	struct app *app;
	struct message *message;
	struct delivery delivery;
	struct rte_umsg_msg msg;
	struct event release;
	uint8_t copy[]; /* of bytes that the ledger does not have */
};

void
reader_expect(struct app *app, const struct delivery *delivery, struct message *message)
{
	struct loan *loan = sim_alloc(sizeof(*loan) + (message == NULL ? delivery->len : 0));

	loan->app = app;
	loan->message = message;
	loan->delivery = *delivery;
	loan->delivery.data = message != NULL ? message->bytes
					      : memcpy(loan->copy, delivery->data, delivery->len);
	TAILQ_INSERT_TAIL(&app->reader.unread, loan, link);
}

/* 0 unless it is of the family that the run uses. */
static rte_be32_t
sender_of(const struct rte_umsg_msg *msg)
{
	rte_be32_t ip;

	memcpy(&ip, msg->from.ip, sizeof(ip));
	if (msg->from.family != (network.ipv6 ? 6 : 4))
		return 0;
	return network.ipv6 ? network_ipv4(msg->from.ip) : ip;
}

static void
release(struct event *event)
{
	struct loan *loan = container_of(event, struct loan, release);
	struct app *app = loan->app;

	if (loan->msg.len != loan->delivery.len ||
	    memcmp(loan->msg.data, loan->delivery.data, loan->msg.len) != 0)
		sim_fail("a message at %u:%u changed between its delivery and its release",
			 app->node->index, app->conf.port);
	rte_umsg_release(app->attachment.ep, &loan->msg);
	sim_cancel(event);
	TAILQ_REMOVE(&app->reader.held, loan, link);
	free(loan);
}

static void
take_message(struct app *app, const struct rte_umsg_event *event)
{
	struct reader *reader = &app->reader;
	struct loan *loan = TAILQ_FIRST(&reader->unread);
	uint64_t until = sim_now + (app->conf.hold == 0 ? 0 : random_below(app->conf.hold));

	if (loan == NULL || event->msg.from.port != loan->delivery.from.port ||
	    sender_of(&event->msg) != loan->delivery.from.ip) {
		sim_fail("%u:%u read what was not delivered", app->node->index, app->conf.port);
		return;
	}
	if (loan->delivery.has_token)
		token_take_message(app, loan->message, event);
	TAILQ_REMOVE(&reader->unread, loan, link);
	TAILQ_INSERT_TAIL(&reader->held, loan, link);
	loan->msg = event->msg;
	loan->release.fire = release;
	if (until < reader->hoarding_until && random_chance(0.5))
		until = reader->hoarding_until;
	if (until == sim_now)
		release(&loan->release);
	else
		sim_schedule(&loan->release, until);
}

/* With peer events, closing this end is left to the application. */
static void
hang_up(struct app *app, const struct rte_umsg_addr *peer)
{
	rte_umsg_peer(app->attachment.ep, peer, RTE_UMSG_PEER_CLOSE);
	app_kick(app);
}

void
reader_take(struct app *app, struct rte_umsg_event *event)
{
	if (event->type == RTE_UMSG_EV_MESSAGE)
		take_message(app, event);
	else if (event->type == RTE_UMSG_EV_ABANDONED)
		rte_umsg_release(app->attachment.ep, &event->msg);
	else if (event->type == RTE_UMSG_EV_PEER_CLOSED && app->state == APP_OPEN)
		hang_up(app, &event->msg.from);
}

/* Takes up to `max` events. Returns whether there may be more. */
static bool
read_events(struct app *app, uint32_t max)
{
	struct rte_umsg_event events[EVENTS_MAX];

	while (max > 0) {
		int count = rte_umsg_poll(app->attachment.ep, events, RTE_MIN(max, EVENTS_MAX), 0);

		if (count < 0) {
			if (!TAILQ_EMPTY(&app->reader.unread))
				sim_fail("%u:%u cannot read what was delivered: %s",
					 app->node->index, app->conf.port, strerror(-count));
			return false;
		}
		for (int i = 0; i < count; i++)
			app_take_event(app, &events[i]);
		max -= count;
	}
	return true;
}

static void
read_some(struct event *event)
{
	struct app *app = container_of(event, struct app, reader.read);

	if (app->state != APP_OPEN)
		return;
	if (sim_now < app->reader.stalled_until)
		sim_schedule(event, app->reader.stalled_until);
	else if (read_events(app, app->conf.read_batch ?: UINT32_MAX))
		reader_wake(app);
}

void
reader_wake(struct app *app)
{
	sim_schedule(&app->reader.read, sim_now + app->conf.read_delay);
}

void
reader_glance(struct app *app)
{
	if (sim_pending(&app->reader.read) ||
	    app->attachment.channel.header->inbox_read == app->inbox.shown)
		return;
	if (app->conf.read_delay != 0 || sim_now < app->reader.stalled_until)
		reader_wake(app);
	else
		read_events(app, UINT32_MAX);
}

void
reader_stall(struct app *app, uint64_t duration)
{
	sim_trace("%u:%u stalls for %.6f s", app->node->index, app->conf.port,
		  (double)duration / SECOND);
	app->reader.stalled_until = RTE_MAX(app->reader.stalled_until, sim_now + duration);
}

void
reader_stall_with(struct app *app, uint64_t duration, uint32_t slots)
{
	struct flow *to_itself = ledger_flow(app, app->node, app->conf.port);

	reader_stall(app, duration);
	for (; slots < app->attachment.channel.depth; slots++)
		app_send(to_itself, DISTINCT_LEN, NULL);
}

void
reader_hoard(struct app *app, uint64_t duration)
{
	sim_trace("%u:%u hoards for %.6f s", app->node->index, app->conf.port,
		  (double)duration / SECOND);
	app->reader.hoarding_until = RTE_MAX(app->reader.hoarding_until, sim_now + duration);
}

void
reader_open(struct app *app)
{
	TAILQ_INIT(&app->reader.unread);
	TAILQ_INIT(&app->reader.held);
	app->reader.read.fire = read_some;
}

void
reader_close(struct app *app)
{
	struct loan *loan, *next;

	sim_cancel(&app->reader.read);
	read_events(app, UINT32_MAX);
	TAILQ_FOREACH_SAFE(loan, &app->reader.held, link, next)
		release(&loan->release);
	TAILQ_FOREACH_SAFE(loan, &app->reader.unread, link, next)
		free(loan);
}
