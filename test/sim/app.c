/* SPDX-License-Identifier: BSD-3-Clause */
#include "app.h"

#include <search.h>

#include "engine/endpoint.h"
#include "stream.h"
#include "token.h"
#include "umsg/ops.h"

void (*app_being_woken)(const struct app *app);

/* The latest holder of each port, as a search tree. */
static void *holders;

static uint64_t
port_key(const struct app *app)
{
	return (uint64_t)app->node->index << 24 | app->conf.transport << 16 | app->conf.port;
}

static int
compare_ports(const void *one, const void *other)
{
	return (port_key(one) > port_key(other)) - (port_key(one) < port_key(other));
}

struct app *
app_latest(const struct node *node, enum rte_umsg_transport transport, uint16_t port)
{
	static struct app key;

	key.node = (struct node *)node;
	key.conf.transport = transport;
	key.conf.port = port;

	struct app **found = tfind(&key, &holders, compare_ports);

	return found == NULL ? NULL : *found;
}

static void
watch(struct app *app)
{
	if (!app->watched)
		TAILQ_INSERT_TAIL(&node_core(app->node, app->conf.port)->watched, app, of_core);
	app->watched = true;
}

/* The simulator sleeps in the application's place, so a wake-up that is lost shows as a hang. */
static void
ask_for_wakeup(struct app *app)
{
	uint32_t *asleep = &app->attachment.channel.header->app_asleep;

	*asleep = (*asleep + WAKE_NUMBER_STEP) | WAKE_ON_INBOX | WAKE_ON_COMPLETION | WAKE_ON_EVENT;
}

static void
on_wake(void *arg __rte_unused, void *owner)
{
	if (app_being_woken != NULL)
		app_being_woken(owner);
	watch(owner);
}

static void
on_retired(void *arg __rte_unused, void *owner)
{
	struct app *app = owner;

	/* An engine that has been replaced is ending. */
	if (app == NULL)
		return;
	sim_trace("%u:%u is gone", app->node->index, app->conf.port);
	app->state = APP_GONE;
	app->gone_at = sim_now;
}

static void
on_region_retired(void *arg __rte_unused, void *owner __rte_unused,
		  unsigned int region __rte_unused)
{
}

const struct engine_hooks app_hooks = {
	.wake = on_wake,
	.retired = on_retired,
	.region_retired = on_region_retired,
};

static void
fill_in_defaults(struct app_conf *conf)
{
	conf->timeout = conf->timeout ?: APP_TIMEOUT;
	if (conf->max_message == 0)
		conf->max_message = RTE_MIN(conf->memory ?: MESSAGE_MAX, (uint64_t)MESSAGE_MAX);
	if (conf->transport == RTE_UMSG_UDP)
		conf->max_message = RTE_MIN(conf->max_message, DATAGRAM_MAX);
}

static struct rte_umsg_conf
library_conf(const struct app_conf *conf)
{
	bool stream = conf->transport == RTE_UMSG_STREAM;
	uint64_t longest = conf->max_message + (stream ? STREAM_PREFIX_LEN : 0);

	return (struct rte_umsg_conf){
		.flags = (conf->partial ? RTE_UMSG_F_PARTIAL : 0) |
			 (stream ? RTE_UMSG_F_PEER_EVENTS : 0),
		.max_message = longest,
		.send_memory = conf->send_memory == 0 ? 0 : RTE_MAX(conf->send_memory, longest),
		.recv_memory = conf->memory == 0 ? 0 : RTE_MAX(conf->memory, longest),
		.queue_depth = conf->slots,
		.timeout_ms = conf->timeout / MILLISECOND,
		.headers = conf->headers,
	};
}

struct app *
app_open(struct node *node, const struct app_conf *conf)
{
	struct app *app = sim_alloc(sizeof(*app));

	sim_trace("%u:%u opens", node->index, conf->port);
	*app = (struct app){
		.conf = *conf,
		.node = node,
		.opened_at = sim_now,
		.closed_at = NEVER,
		.gone_at = NEVER,
		.previous = app_latest(node, conf->transport, conf->port),
	};
	fill_in_defaults(&app->conf);
	*(struct app **)tsearch(app, &holders, compare_ports) = app;
	LIST_INSERT_HEAD(&node->apps, app, of_node);

	const struct rte_umsg_conf options = library_conf(&app->conf);

	attachment_version = conf->old_channel ? 1 : CHANNEL_VERSION;
	attachment_open(&app->attachment, node_enter(node, conf->port), conf->transport, conf->port,
			&options);
	attachment_share(&app->attachment, ledger_pattern(), PATTERN_SIZE);
	reservations_follow(&app->inbox.reservations);
	outbox_open(app);
	reader_open(app);
	ask_for_wakeup(app);
	return app;
}

void
app_kick(struct app *app)
{
	/* An engine that is awake would find the command by polling, which is not simulated. */
	if (app->attachment.rang || !node_core(app->node, app->conf.port)->asleep)
		engine_doorbell(node_enter(app->node, app->conf.port), app->attachment.endpoint);
	app->attachment.rang = false;
}

/* The library stays until the engine lets go, to tell the ledger how the sends end. */
static void
stop(struct app *app)
{
	sim_trace("%u:%u closes", app->node->index, app->conf.port);
	app->state = APP_CLOSED;
	app->closed_at = sim_now;
	app->inbox.filled_at_close = app->attachment.endpoint->slots_written;
	outbox_stop(app);
	watch(app);
}

void
app_close(struct app *app)
{
	outbox_post(app);
	stop(app);
	engine_detach(node_enter(app->node, app->conf.port), app->attachment.endpoint);
}

void
app_kill(struct app *app)
{
	const struct channel *channel = &app->attachment.channel;
	uint32_t next = channel->header->commands_read;

	app->killed = true;
	stop(app);
	*channel_command(channel, next) =
		(struct command){.lap = channel_command_lap(channel, next), .kind = UINT8_MAX};
	engine_detach(node_enter(app->node, app->conf.port), app->attachment.endpoint);
}

void
apps_doom(struct node *node)
{
	struct app *app;

	LIST_FOREACH(app, &node->apps, of_node) {
		app->killed = true;
		if (app->state == APP_OPEN)
			stop(app);
	}
}

void
app_take_event(struct app *app, struct rte_umsg_event *event)
{
	if (event->type == RTE_UMSG_EV_SENT)
		outbox_take_end(app, event);
	else if (event->type == RTE_UMSG_EV_TOKEN_ENDED)
		token_take_end(app, event);
	else
		reader_take(app, event);
}

/* These events come first, so even an application that is not reading can take them. */
static void
take_ends(struct app *app)
{
	struct rte_umsg_ep *ep = app->attachment.ep;
	struct rte_umsg_event event;

	ep_reap(ep);
	while (ep->ended_head != EP_NO_OP && rte_umsg_poll(ep, &event, 1, 0) == 1)
		app_take_event(app, &event);
}

static void
bury(struct app *app)
{
	reader_close(app);
	inbox_close(app);
	outbox_close(app);
	tokens_close(app);
	attachment_free(&app->attachment);
	LIST_REMOVE(app, of_node);
}

void
apps_attend(struct core *core)
{
	struct app *app, *next;

	/* A message to the same engine is delivered and confirmed in one step. */
	TAILQ_FOREACH(app, &core->watched, of_core)
		inbox_look(app);
	TAILQ_FOREACH_SAFE(app, &core->watched, of_core, next) {
		take_ends(app);
		if (!app->killed && endpoint_stats(app->attachment.endpoint).expelled)
			sim_fail("%u:%u was expelled", app->node->index, app->conf.port);
		if (app->state == APP_CLOSED)
			continue;
		TAILQ_REMOVE(&core->watched, app, of_core);
		app->watched = false;
		if (app->state == APP_GONE) {
			bury(app);
		} else {
			reader_glance(app);
			ask_for_wakeup(app);
		}
	}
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
