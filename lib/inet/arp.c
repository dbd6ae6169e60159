/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * ARP (RFC 826). A MAC is used for LIFETIME after it was last confirmed, and from REFRESH_AFTER on,
 * using it also asks for it again, so steady traffic never waits. A round of questions that nobody
 * answers fails only a neighbour with no MAC: how long to bear a silent peer is up to protocols.
 */
#include <errno.h>
#include <stdlib.h>

#include <rte_arp.h>

#include "base/timers.h"
#include "inet/internal.h"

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

struct arp {
	struct timers timers;
	uint64_t asked_at;
	uint64_t reminded_at;
	uint32_t count;
	uint32_t hand; /* where eviction looks next */
	struct neighbour neighbours[NEIGHBOURS];
};

int
arp_create(struct netif *netif)
{
	struct arp *arp = calloc(1, sizeof(*arp));

	netif->tables->arp = arp;
	return arp == NULL ? -ENOMEM : timers_init(&arp->timers, NEIGHBOURS);
}

void
arp_destroy(struct arp *arp)
{
	if (arp != NULL)
		timers_free(&arp->timers);
	free(arp);
}

static struct neighbour *
find(const struct netif *netif, host_id host)
{
	uint32_t position = host != 0 ? host_at(netif, host)->neighbour : 0;

	return position != 0 ? &netif->tables->arp->neighbours[position - 1] : NULL;
}

/* Prefers a neighbour that nothing was sent to lately. */
static struct neighbour *
evict(struct netif *netif)
{
	struct arp *arp = netif->tables->arp;
	struct neighbour *victim = &arp->neighbours[arp->hand++ % NEIGHBOURS];

	for (unsigned int looks = 1; victim->used && looks < EVICTION_LOOKS; looks++) {
		victim->used = false;
		victim = &arp->neighbours[arp->hand++ % NEIGHBOURS];
	}
	/* Whoever waits for it, or has it in a route, must ask again. */
	if (victim->used || victim->timer.position != 0)
		netif_routes_changed(netif);
	timer_stop(&arp->timers, &victim->timer);
	host_at(netif, victim->host)->neighbour = 0;
	host_release(netif, victim->host);
	netif->tables->count.arp_evictions++;
	return victim;
}

static struct neighbour *
find_or_add(struct netif *netif, host_id host)
{
	struct arp *arp = netif->tables->arp;

	if (host_at(netif, host)->neighbour != 0)
		return find(netif, host);

	struct neighbour *neighbour =
		arp->count < NEIGHBOURS ? &arp->neighbours[arp->count++] : evict(netif);

	*neighbour = (struct neighbour){.host = host_hold(netif, host)};
	host_at(netif, host)->neighbour = neighbour - arp->neighbours + 1;
	return neighbour;
}

/* Questions leave half of the queue to other traffic, but that cannot shut them out. */
static bool
may_ask(const struct netif *netif)
{
	return netif->wire.count < FRAME_QUEUE_SIZE / 2 ||
	       (netif->wire.count < FRAME_QUEUE_SIZE &&
		netif->now - netif->tables->arp->asked_at >= CROWDED_WAIT);
}

static void
schedule(struct netif *netif, struct neighbour *neighbour, uint64_t wait)
{
	timer_arm(&netif->tables->arp->timers, &neighbour->timer, netif->now + wait);
	netif_wake(netif, netif->now + wait);
}

static void
ask(struct netif *netif, struct neighbour *neighbour)
{
	bool unicast = neighbour->state == KNOWN && neighbour->questions < UNICAST_QUESTIONS;

	/* A question would draw the address's traffic to this node. */
	if (netif->tables->claim.held)
		netif->tables->count.arp_requests_sent +=
			arp_send(netif, RTE_ARP_OP_REQUEST, netif->conf.ip,
				 unicast ? &neighbour->mac : &ether_broadcast,
				 host_address(netif, neighbour->host));
	schedule(netif, neighbour, RTE_MIN(FIRST_WAIT << neighbour->questions, LONGEST_WAIT));
	neighbour->questions++;
	netif->tables->arp->asked_at = netif->now;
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
	netif->tables->count.arp_failures++;
	netif_routes_changed(netif);
}

/* Questions that cannot have gone out do not use up a round. Senders see to their own timeouts. */
static void
wait_for_link(struct netif *netif, struct neighbour *neighbour)
{
	struct arp *arp = netif->tables->arp;

	neighbour->questions = RTE_MIN(neighbour->questions, SHORT_QUESTIONS);
	if (netif->now - arp->reminded_at >= LONGEST_WAIT) {
		arp->reminded_at = netif->now;
		netif_routes_changed(netif);
	}
}

void
arp_tick(struct netif *netif)
{
	struct arp *arp = netif->tables->arp;
	struct timer *timer;

	while (may_ask(netif) && (timer = timers_expire(&arp->timers, netif->now)) != NULL) {
		struct neighbour *neighbour = container_of(timer, struct neighbour, timer);

		if (netif->link_down && neighbour->state != KNOWN)
			wait_for_link(netif, neighbour);
		if (neighbour->questions < QUESTIONS)
			ask(netif, neighbour);
		else
			give_up(netif, neighbour);
	}

	uint64_t next = timers_next(&arp->timers);

	netif_wake(netif, next > netif->now ? next : netif->now + QUEUE_FULL_WAIT);
}

int
arp_resolve(struct netif *netif, host_id host, struct rte_ether_addr *mac, uint64_t *expires)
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
arp_doubt(struct netif *netif, host_id host)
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
	timer_stop(&netif->tables->arp->timers, &neighbour->timer);
}

void
netif_set_neighbour(struct netif *netif, rte_be32_t ip, const struct rte_ether_addr *mac)
{
	host_id host = host_get(netif, ip);

	if (host == 0)
		return;

	struct neighbour *neighbour = find_or_add(netif, host);

	confirm(netif, neighbour, mac);
	neighbour->fixed = true;
	host_release(netif, host);
}

bool
arp_is_fixed(const struct netif *netif, host_id host)
{
	const struct neighbour *neighbour = find(netif, host);

	return neighbour != NULL && neighbour->fixed;
}

void
arp_heard(struct netif *netif, host_id host, const struct rte_ether_addr *mac)
{
	struct neighbour *neighbour = find(netif, route_neighbour(netif, host));

	if (neighbour != NULL && neighbour->state == SILENT) {
		neighbour->state = UNKNOWN;
		netif_routes_changed(netif);
	}
	/* Another MAC proves nothing, since the way back may differ, but is worth a question. */
	if (neighbour != NULL && neighbour->state == KNOWN && !neighbour->fixed &&
	    !rte_is_same_ether_addr(&neighbour->mac, mac)) {
		arp_doubt(netif, neighbour->host);
		if (neighbour->timer.position == 0)
			return;
	}
	host_at(netif, host)->last_mac = mac_end(mac);
}

static bool
is_ipv4_over_ethernet(const struct rte_arp_hdr *arp)
{
	return arp->arp_hardware == RTE_BE16(RTE_ARP_HRD_ETHER) &&
	       arp->arp_protocol == RTE_BE16(RTE_ETHER_TYPE_IPV4) &&
	       arp->arp_hlen == RTE_ETHER_ADDR_LEN && arp->arp_plen == sizeof(rte_be32_t);
}

/* Returns whether the packet was this node's business alone. */
static bool
arp_handle(struct netif *netif, const struct rte_arp_hdr *arp)
{
	struct netif_tables *tables = netif->tables;
	struct rte_ether_addr mac = arp->arp_data.arp_sha;
	rte_be32_t sender = arp->arp_data.arp_sip;
	bool for_us = arp->arp_data.arp_tip == netif->conf.ip;
	bool asks_us = for_us && arp->arp_opcode == RTE_BE16(RTE_ARP_OP_REQUEST);

	/* A multicast MAC is how some clusters share an address. */
	if (!is_ipv4_over_ethernet(arp) || rte_is_broadcast_ether_addr(&mac))
		return false;
	if (sender == netif->conf.ip && netif->conf.guest)
		return false;
	if ((sender == netif->conf.ip || (asks_us && sender == 0 && !tables->claim.held)) &&
	    !rte_is_same_ether_addr(&mac, &netif->conf.mac))
		claim_contested(netif);
	if (sender == netif->conf.ip) {
		tables->count.drop_own_address += netif->conf.index == 0;
		return true;
	}

	/* Whoever asks for us is about to send something that needs an answer. */
	host_id host = host_get(netif, sender);
	bool learn = asks_us && host != 0 && route_is_neighbour(netif, host);
	struct neighbour *neighbour = learn ? find_or_add(netif, host) : find(netif, host);
	bool answers_us = for_us && neighbour != NULL && neighbour->timer.position != 0;

	host_release(netif, host);
	if (neighbour != NULL)
		confirm(netif, neighbour, &mac);
	if (netif->conf.guest)
		return false;
	if (asks_us && netif->conf.index == 0 && tables->claim.held) {
		if (arp_send(netif, RTE_ARP_OP_REPLY, netif->conf.ip, &mac, sender))
			tables->count.arp_replies_sent++;
		else
			tables->count.drop_no_buffer++;
	}
	return asks_us || answers_us;
}

enum netif_verdict
arp_input(struct netif *netif, struct rte_mbuf *frame, unsigned int l2_len)
{
	if (frame->data_len < l2_len + sizeof(struct rte_arp_hdr))
		return netif_drop(frame, &netif->tables->count.drop_truncated);

	bool ours = arp_handle(netif, rte_pktmbuf_mtod_offset(frame, struct rte_arp_hdr *, l2_len));

	/* Every engine sees the frame, and the node's ethdev should see it once. */
	if (!ours && netif->conf.index == 0)
		return NETIF_FOREIGN;
	return netif_take(frame);
}
