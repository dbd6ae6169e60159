/* SPDX-License-Identifier: BSD-3-Clause */
#include "inet/neighbours.h"

#include <errno.h>
#include <stdlib.h>

#include "base/timers.h"
#include "inet/arp.h"
#include "inet/nd.h"
#include "inet/next_hop.h"

#define NEIGHBOURS (1u << 17)
#define LIFETIME (300 * SECOND)
#define REFRESH_AFTER (60 * SECOND)
#define FAILURE_MEMORY (500 * MILLISECOND)
/* The waits double from the first to the longest; a round lasts 3 s. */
#define FIRST_WAIT (2 * MILLISECOND)
#define LONGEST_WAIT (125 * MILLISECOND)
#define QUESTIONS 29
#define SHORT_QUESTIONS 6
/* A known neighbour is asked in private at first. */
#define UNICAST_QUESTIONS 2
/* How long an answer puts doubts to rest. */
#define DOUBT_AFTER (200 * MILLISECOND)
/* Between two questions, while the frame queue is over half full. */
#define CROWDED_WAIT (100 * MICROSECOND)
#define EVICTION_LOOKS 16

enum neighbour_state {
	UNKNOWN,
	KNOWN,
	SILENT,
};

struct neighbour {
	struct timer timer; /* runs during a round of questions */
	uint64_t since;     /* it was confirmed, or found silent */
	host_id host;
	struct rte_ether_addr mac;
	uint8_t state;
	uint8_t questions;
	bool used; /* since eviction last looked */
	bool fixed;
};

struct neighbours {
	struct timers timers;
	uint64_t asked_at;
	uint64_t reminded_at;
	uint32_t count;
	uint32_t hand; /* where eviction looks next */
	struct neighbour entries[NEIGHBOURS];
};

int
neighbours_create(struct netif *netif)
{
	struct neighbours *table = calloc(1, sizeof(*table));

	netif->tables->neighbours = table;
	return table == NULL ? -ENOMEM : timers_init(&table->timers, NEIGHBOURS);
}

void
neighbours_destroy(struct neighbours *table)
{
	if (table != NULL)
		timers_free(&table->timers);
	free(table);
}

static struct neighbour *
find(const struct netif *netif, host_id host)
{
	uint32_t position = host != 0 ? host_at(netif, host)->neighbour : 0;

	return position != 0 ? &netif->tables->neighbours->entries[position - 1] : NULL;
}

/* Prefers a neighbour that nothing was sent to lately. */
static struct neighbour *
evict(struct netif *netif)
{
	struct neighbours *table = netif->tables->neighbours;
	struct neighbour *victim = &table->entries[table->hand++ % NEIGHBOURS];

	for (unsigned int looks = 1; victim->used && looks < EVICTION_LOOKS; looks++) {
		victim->used = false;
		victim = &table->entries[table->hand++ % NEIGHBOURS];
	}
	/* Whoever waits for it, or has it in a route, must ask again. */
	if (victim->used || victim->timer.position != 0)
		netif_routes_changed(netif);
	timer_stop(&table->timers, &victim->timer);
	host_at(netif, victim->host)->neighbour = 0;
	if (host_is_ipv6(netif, victim->host))
		netif->tables->count.nd_evictions++;
	else
		netif->tables->count.arp_evictions++;
	host_release(netif, victim->host);
	return victim;
}

static struct neighbour *
find_or_add(struct netif *netif, host_id host)
{
	struct neighbours *table = netif->tables->neighbours;

	if (host_at(netif, host)->neighbour != 0)
		return find(netif, host);

	struct neighbour *neighbour =
		table->count < NEIGHBOURS ? &table->entries[table->count++] : evict(netif);

	*neighbour = (struct neighbour){.host = host_hold(netif, host)};
	host_at(netif, host)->neighbour = neighbour - table->entries + 1;
	return neighbour;
}

/* Questions leave half of the queue to other traffic, but that cannot shut them out. */
static bool
may_ask(const struct netif *netif)
{
	return netif->wire.count < FRAME_QUEUE_SIZE / 2 ||
	       (netif->wire.count < FRAME_QUEUE_SIZE &&
		netif->now - netif->tables->neighbours->asked_at >= CROWDED_WAIT);
}

static void
schedule(struct netif *netif, struct neighbour *neighbour, uint64_t wait)
{
	timer_arm(&netif->tables->neighbours->timers, &neighbour->timer, netif->now + wait);
	netif_wake(netif, netif->now + wait);
}

/* A question from an address that is not yet the node's would draw its traffic here. */
static void
send_question(struct netif *netif, host_id host, const struct rte_ether_addr *mac)
{
	struct netif_tables *tables = netif->tables;

	if (host_is_ipv6(netif, host)) {
		const struct claim *from = claim_towards(netif, host_ipv6(netif, host));

		if (from->held)
			tables->count.nd_solicitations_sent +=
				nd_ask(netif, from->address.bytes, mac, host_ipv6(netif, host));
	} else if (tables->claims[CLAIM_IPV4].held) {
		tables->count.arp_requests_sent +=
			arp_ask(netif, netif->conf.ip, mac, host_ipv4(netif, host));
	}
}

static void
ask(struct netif *netif, struct neighbour *neighbour)
{
	bool unicast = neighbour->state == KNOWN && neighbour->questions < UNICAST_QUESTIONS;

	send_question(netif, neighbour->host, unicast ? &neighbour->mac : NULL);
	schedule(netif, neighbour, RTE_MIN(FIRST_WAIT << neighbour->questions, LONGEST_WAIT));
	neighbour->questions++;
	netif->tables->neighbours->asked_at = netif->now;
}

static void
start_round(struct netif *netif, struct neighbour *neighbour)
{
	if (neighbour->timer.position != 0)
		return;
	neighbour->questions = 0;
	if (may_ask(netif))
		ask(netif, neighbour);
	else
		schedule(netif, neighbour, 0);
}

static void
give_up(struct netif *netif, struct neighbour *neighbour)
{
	if (neighbour->state == KNOWN)
		return;
	neighbour->state = SILENT;
	neighbour->since = netif->now;
	netif->tables->unreachable_until = netif->now + FAILURE_MEMORY;
	if (host_is_ipv6(netif, neighbour->host))
		netif->tables->count.nd_failures++;
	else
		netif->tables->count.arp_failures++;
	netif_routes_changed(netif);
}

/* Questions that cannot have gone out do not use up a round. Senders see to their own timeouts. */
static void
wait_for_link(struct netif *netif, struct neighbour *neighbour)
{
	struct neighbours *table = netif->tables->neighbours;

	neighbour->questions = RTE_MIN(neighbour->questions, SHORT_QUESTIONS);
	if (netif->now - table->reminded_at >= LONGEST_WAIT) {
		table->reminded_at = netif->now;
		netif_routes_changed(netif);
	}
}

void
neighbours_tick(struct netif *netif)
{
	struct neighbours *table = netif->tables->neighbours;
	struct timer *timer;

	while (may_ask(netif) && (timer = timers_expire(&table->timers, netif->now)) != NULL) {
		struct neighbour *neighbour = container_of(timer, struct neighbour, timer);

		if (netif->link_down && neighbour->state != KNOWN)
			wait_for_link(netif, neighbour);
		if (neighbour->questions < QUESTIONS)
			ask(netif, neighbour);
		else
			give_up(netif, neighbour);
	}

	uint64_t next = timers_next(&table->timers);

	netif_wake(netif, next > netif->now ? next : netif->now + QUEUE_FULL_WAIT);
}

int
neighbour_resolve(struct netif *netif, host_id host, struct rte_ether_addr *mac, uint64_t *expires)
{
	struct neighbour *neighbour = find_or_add(netif, host);
	uint64_t age = netif->now - neighbour->since;

	neighbour->used = true;
	*mac = neighbour->mac;
	if (neighbour->fixed)
		return 0;
	if (neighbour->state == KNOWN && age < REFRESH_AFTER) {
		*expires = neighbour->since + REFRESH_AFTER;
		return 0;
	}
	if (neighbour->state == SILENT && age < FAILURE_MEMORY)
		return -EHOSTUNREACH;
	if (neighbour->state == SILENT || age >= LIFETIME)
		neighbour->state = UNKNOWN;
	start_round(netif, neighbour);
	*expires = netif->now + LONGEST_WAIT;
	return neighbour->state == KNOWN ? 0 : -EAGAIN;
}

void
neighbour_doubt(struct netif *netif, host_id host)
{
	struct neighbour *neighbour = find(netif, host);

	if (neighbour != NULL && neighbour->state == KNOWN && !neighbour->fixed &&
	    netif->now - neighbour->since >= DOUBT_AFTER)
		start_round(netif, neighbour);
}

static void
confirm(struct netif *netif, struct neighbour *neighbour, const struct rte_ether_addr *mac)
{
	bool moved = neighbour->state == KNOWN && !rte_is_same_ether_addr(&neighbour->mac, mac);
	bool awaited = neighbour->state == SILENT ||
		       (neighbour->state == UNKNOWN && neighbour->timer.position != 0);

	if (moved || awaited)
		netif_routes_changed(netif);
	netif->tables->count.mac_changes += moved;
	neighbour->mac = *mac;
	neighbour->state = KNOWN;
	neighbour->since = netif->now;
	timer_stop(&netif->tables->neighbours->timers, &neighbour->timer);
}

bool
neighbour_told(struct netif *netif, host_id host, const struct rte_ether_addr *mac, bool asks)
{
	bool learn = asks && host != 0 && route_is_neighbour(netif, host);
	struct neighbour *neighbour = learn ? find_or_add(netif, host) : find(netif, host);
	bool awaited = neighbour != NULL && neighbour->timer.position != 0;

	if (neighbour != NULL)
		confirm(netif, neighbour, mac);
	return awaited;
}

const struct rte_ether_addr *
neighbour_mac(const struct netif *netif, host_id host)
{
	const struct neighbour *neighbour = find(netif, host);

	return neighbour != NULL && neighbour->state == KNOWN ? &neighbour->mac : NULL;
}

void
netif_set_neighbour(struct netif *netif, host_id host, const struct rte_ether_addr *mac)
{
	struct neighbour *neighbour = find_or_add(netif, host);

	confirm(netif, neighbour, mac);
	neighbour->fixed = true;
}

bool
neighbours_next_known(const struct netif *netif, uint32_t *position, struct known_mac *known)
{
	const struct neighbours *table = netif->tables->neighbours;

	while (*position < table->count) {
		const struct neighbour *neighbour = &table->entries[(*position)++];

		*known = (struct known_mac){neighbour->host, neighbour->mac, neighbour->since};
		if (neighbour->state == KNOWN)
			return true;
	}
	return false;
}

void
neighbour_restore(struct netif *netif, const struct known_mac *known)
{
	struct neighbour *neighbour = find_or_add(netif, known->host);

	confirm(netif, neighbour, &known->mac);
	neighbour->since = known->since;
}

bool
neighbour_is_fixed(const struct netif *netif, host_id host)
{
	const struct neighbour *neighbour = find(netif, host);

	return neighbour != NULL && neighbour->fixed;
}

void
neighbour_heard(struct netif *netif, host_id host, const struct rte_ether_addr *mac)
{
	struct neighbour *neighbour = find(netif, route_neighbour(netif, host));

	if (neighbour != NULL && neighbour->state == SILENT) {
		neighbour->state = UNKNOWN;
		netif_routes_changed(netif);
	}
	/* Another MAC proves nothing, since the way back may differ, but is worth a question. */
	if (neighbour != NULL && neighbour->state == KNOWN && !neighbour->fixed &&
	    !rte_is_same_ether_addr(&neighbour->mac, mac)) {
		neighbour_doubt(netif, neighbour->host);
		if (neighbour->timer.position == 0)
			return;
	}
	host_at(netif, host)->last_mac = mac_end(mac);
}
