/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/roster.h"

#include <rte_prefetch.h>

#include "engine/commands.h"
#include "engine/completions.h"
#include "engine/publish.h"

#define IDLE_AFTER (500 * MICROSECOND)
/* A look at one of many idle endpoints misses the cache, so there are fewer beside busy ones. */
#define IDLE_POLL_INTERVAL (MICROSECOND / 4)
#define IDLE_POLL_INTERVAL_BUSY (2 * MICROSECOND)
#define STORE_DELAY_MAX (20 * MICROSECOND)
#define FEW_IDLE 32
#define LINGER_CHECK_INTERVAL (10 * MILLISECOND)

void
roster_init(struct roster *roster, struct netif *netif, const struct engine_hooks *hooks,
	    uint64_t *expulsions)
{
	*roster = (struct roster){.netif = netif,
				  .hooks = hooks,
				  .next_linger_check = NEVER,
				  .expulsions = expulsions};
	for (unsigned int i = 0; i < ENDPOINT_STATES; i++)
		TAILQ_INIT(&roster->lists[i]);
}

static bool
is_served(const struct endpoint *endpoint)
{
	return endpoint->state == ENDPOINT_HOT || endpoint->state == ENDPOINT_IDLE;
}

static void
move_to(struct endpoint *endpoint, enum endpoint_state state)
{
	TAILQ_REMOVE(&endpoint->roster->lists[endpoint->state], endpoint, link);
	TAILQ_INSERT_TAIL(&endpoint->roster->lists[state], endpoint, link);
	endpoint->roster->idle += (state == ENDPOINT_IDLE) - (endpoint->state == ENDPOINT_IDLE);
	endpoint->state = state;
}

void
roster_attach(struct roster *roster, struct endpoint *endpoint, struct proto *proto)
{
	endpoint->roster = roster;
	endpoint->netif = roster->netif;
	endpoint->state = ENDPOINT_HOT;
	endpoint->busy_at = roster->netif->now;
	TAILQ_INSERT_TAIL(&roster->lists[ENDPOINT_HOT], endpoint, link);
	/* An inline endpoint rings no doorbell: it steps the engine, so it is never idle. */
	endpoint->armed = endpoint->is_inline;
	if (!endpoint->armed)
		LIST_INSERT_HEAD(&roster->unarmed, endpoint, unarmed_link);
	proto_bind(proto, &endpoint->socket, roster->netif->now);
}

void
roster_heat(struct endpoint *endpoint)
{
	endpoint->busy_at = endpoint->netif->now;
	if (likely(endpoint->state != ENDPOINT_IDLE))
		return;
	move_to(endpoint, ENDPOINT_HOT);
	if (endpoint->armed) {
		__atomic_store_n(&endpoint->channel.header->engine_asleep, 0, __ATOMIC_RELAXED);
		endpoint->armed = false;
		LIST_INSERT_HEAD(&endpoint->roster->unarmed, endpoint, unarmed_link);
	}
}

static void
stop_serving(struct endpoint *endpoint, enum endpoint_state state)
{
	if (is_served(endpoint)) {
		if (!endpoint->armed)
			LIST_REMOVE(endpoint, unarmed_link);
		proto_unbind(endpoint->socket.proto, &endpoint->socket);
	}
	move_to(endpoint, state);
}

void
roster_restore(struct roster *roster, struct endpoint *endpoint, struct proto *proto,
	       enum endpoint_state state)
{
	struct socket **port = &proto->ports[endpoint->socket.port], *holder = *port;

	roster_attach(roster, endpoint, proto);
	if (state == ENDPOINT_HOT)
		return;
	LIST_REMOVE(endpoint, unarmed_link);
	move_to(endpoint, state);
	*port = holder;
	if (state == ENDPOINT_EXPELLED)
		endpoint->released = endpoint->broken = endpoint->stats.expelled = true;
	else
		roster->next_linger_check = roster->netif->now;
}

/* The news list may still name the endpoint, so only roster_tell() calls this. */
static void
retire(struct endpoint *endpoint)
{
	const struct engine_hooks *hooks = endpoint->roster->hooks;

	TAILQ_REMOVE(&endpoint->roster->lists[endpoint->state], endpoint, link);
	host_release(endpoint->netif, endpoint->last_host);
	hooks->retired(hooks->arg, endpoint->owner);
}

static void
release(struct endpoint *endpoint)
{
	if (!endpoint->released)
		endpoint->socket.proto->ops->release(endpoint->socket.proto, &endpoint->socket);
	endpoint->released = true;
	endpoint->broken = true;
	endpoint_add_news(endpoint, WAKE_ON_INBOX | WAKE_ON_COMPLETION | WAKE_ON_EVENT);
}

void
roster_expel(struct endpoint *endpoint)
{
	if (is_served(endpoint)) {
		stop_serving(endpoint, ENDPOINT_EXPELLED);
		endpoint->stats.expelled = true;
		(*endpoint->roster->expulsions)++;
		__atomic_store_n(&endpoint->channel.header->expelled, 1, __ATOMIC_RELAXED);
	}
	release(endpoint);
}

/* Reads what the application left, which is no more than the ring held when it went. */
static void
drain_commands(struct endpoint *endpoint)
{
	while ((int32_t)(endpoint->commands_end - endpoint->commands_read) > 0) {
		uint32_t before = endpoint->commands_read;

		/* Its result also counts a message's growth, which a client can keep up. */
		endpoint_poll(endpoint);
		if (endpoint->commands_read == before)
			return;
	}
}

static void
check_lingering(struct endpoint *endpoint)
{
	uint64_t bytes = endpoint->socket.copied_bytes + endpoint->socket.attached_bytes;

	/* One long message can take more than the timeout, so each frame counts as progress. */
	if (bytes != endpoint->lingering_bytes)
		endpoint->busy_at = endpoint->netif->now;
	endpoint->lingering_bytes = bytes;
	if (!endpoint->released)
		drain_commands(endpoint);
	/* A message that was left half written is not waited for. */
	if (endpoint->broken ||
	    endpoint->netif->now - endpoint->busy_at >= endpoint->socket.timeout ||
	    (endpoint->stats.unconfirmed <= endpoint->growing_count &&
	     !endpoint_command_waiting(endpoint)))
		release(endpoint);
}

void
roster_detach(struct endpoint *endpoint)
{
	struct roster *roster = endpoint->roster;

	endpoint->commands_end = endpoint->commands_read + 2 * endpoint->channel.depth;
	/* Before its last commands are read, so that nothing is confirmed into a dead inbox. */
	stop_serving(endpoint, ENDPOINT_LINGERING);
	endpoint->busy_at = roster->netif->now;
	roster->next_linger_check =
		RTE_MIN(roster->next_linger_check, roster->netif->now + LINGER_CHECK_INTERVAL);
	check_lingering(endpoint);
}

static void
check_all_lingering(struct roster *roster)
{
	struct endpoint_list *list = &roster->lists[ENDPOINT_LINGERING];
	struct endpoint *endpoint;

	TAILQ_FOREACH(endpoint, list, link)
		check_lingering(endpoint);
	roster->next_linger_check =
		TAILQ_EMPTY(list) ? NEVER : roster->netif->now + LINGER_CHECK_INTERVAL;
}

/* Looks at one idle endpoint, and fetches what the next looks will need. */
static void
poll_idle(struct roster *roster, struct endpoint *endpoint)
{
	const struct endpoint *next = TAILQ_NEXT(endpoint, link);
	bool costly = roster->idle > FEW_IDLE && !TAILQ_EMPTY(&roster->lists[ENDPOINT_HOT]);

	roster->next_idle_poll =
		roster->netif->now + (costly ? IDLE_POLL_INTERVAL_BUSY : IDLE_POLL_INTERVAL);
	if (next != NULL) {
		rte_prefetch0(channel_command(&next->channel, next->commands_read));
		rte_prefetch0(TAILQ_NEXT(next, link));
	}
	if (endpoint_has_work(endpoint))
		roster_heat(endpoint);
	else
		move_to(endpoint, ENDPOINT_IDLE);
}

bool
roster_poll(struct roster *roster)
{
	uint64_t now = roster->netif->now;
	bool busy = false;

	if (roster->idle > 0 && now >= roster->next_idle_poll) {
		for (unsigned int i = RTE_MAX(roster->doubted, 1u); i > 0 && roster->idle > 0; i--)
			poll_idle(roster, TAILQ_FIRST(&roster->lists[ENDPOINT_IDLE]));
		roster->doubted = 0;
	}
	for (struct endpoint *next = TAILQ_FIRST(&roster->lists[ENDPOINT_HOT]); next != NULL;) {
		struct endpoint *endpoint = next;

		next = TAILQ_NEXT(endpoint, link);
		if (endpoint_wants_poll(endpoint, now) && endpoint_poll(endpoint)) {
			endpoint->busy_at = now;
			busy = true;
		} else if (now - endpoint->busy_at > IDLE_AFTER && !endpoint->is_inline) {
			move_to(endpoint, ENDPOINT_IDLE);
		}
	}
	if (unlikely(now >= roster->next_linger_check))
		check_all_lingering(roster);
	return busy;
}

static void
wake_if_asleep(struct endpoint *endpoint, uint8_t news)
{
	const struct engine_hooks *hooks = endpoint->roster->hooks;

	channel_fence();

	uint32_t asleep = __atomic_load_n(&endpoint->channel.header->app_asleep, __ATOMIC_RELAXED);

	if ((asleep & news) != 0 && asleep != endpoint->wakeup_answered) {
		endpoint->wakeup_answered = asleep;
		endpoint->stats.wakeups++;
		hooks->wake(hooks->arg, endpoint->owner);
	}
}

static void
tell(struct endpoint *endpoint, uint8_t news)
{
	if (likely(!endpoint->broken && endpoint->state != ENDPOINT_LINGERING)) {
		/* An application that has news is likely to answer. */
		roster_heat(endpoint);
		if (!endpoint->is_inline)
			wake_if_asleep(endpoint, news);
	} else if (endpoint->state == ENDPOINT_EXPELLED) {
		wake_if_asleep(endpoint, news);
	} else if (endpoint->state != ENDPOINT_LINGERING) {
		roster_expel(endpoint);
	} else if (endpoint->released) {
		retire(endpoint);
	} else {
		endpoint->busy_at = endpoint->netif->now;
		check_lingering(endpoint);
	}
}

bool
roster_tell(struct roster *roster)
{
	bool any = roster->with_news != NULL;

	while (roster->with_news != NULL) {
		struct endpoint *endpoint = roster->with_news;
		uint8_t news = endpoint->news;

		roster->with_news = endpoint->next_with_news;
		endpoint->news = 0;
		if (endpoint->completed_count > 0)
			endpoint_publish_completions(endpoint);
		else
			publish_withheld(roster);
		tell(endpoint, news);
	}
	return any;
}

/* A run grows with no fence, so the look before a sleep can miss a store that is on its way. */
static void
look_again_later(struct roster *roster, struct endpoint *endpoint)
{
	TAILQ_REMOVE(&roster->lists[ENDPOINT_IDLE], endpoint, link);
	TAILQ_INSERT_HEAD(&roster->lists[ENDPOINT_IDLE], endpoint, link);
	roster->doubted = RTE_MIN(roster->doubted + 1, roster->idle);
	roster->next_idle_poll = roster->netif->now + STORE_DELAY_MAX;
}

bool
roster_prepare_sleep(struct roster *roster)
{
	struct endpoint *endpoint;

	while ((endpoint = LIST_FIRST(&roster->unarmed)) != NULL) {
		LIST_REMOVE(endpoint, unarmed_link);
		move_to(endpoint, ENDPOINT_IDLE);
		if (endpoint->listing != NULL)
			look_again_later(roster, endpoint);
		endpoint->armed = true;
		endpoint->sleep_number += WAKE_NUMBER_STEP;
		__atomic_store_n(&endpoint->channel.header->engine_asleep,
				 endpoint->sleep_number | 1, __ATOMIC_RELAXED);
		channel_fence();
		if (endpoint_has_work(endpoint)) {
			roster_heat(endpoint);
			return false;
		}
	}
	return roster->with_news == NULL;
}

void
roster_destroy(struct roster *roster)
{
	for (unsigned int state = 0; state < ENDPOINT_STATES;) {
		struct endpoint *endpoint = TAILQ_FIRST(&roster->lists[state]);

		if (endpoint == NULL) {
			state++;
			continue;
		}
		stop_serving(endpoint, ENDPOINT_LINGERING);
		release(endpoint);
		roster_tell(roster);
		/* News may have moved another to a list that was empty. */
		state = 0;
	}
}
