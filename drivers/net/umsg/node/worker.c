/* SPDX-License-Identifier: BSD-3-Clause */
#include "worker.h"

#include <sched.h>
#include <sys/eventfd.h>

#include <rte_ring.h>

#include "inet/datagrams.h"

#define SHORT_FRAME 512
#define FULL_FRAME_BURST 32
#define SMALL_BURST 16
#define JUMBO_BURST 8 /* vector drivers take no fewer */
#define RECEIVE_INTERVAL (20 * MICROSECOND)

static void
report_peers(struct worker *worker)
{
	for (unsigned int i = 0; i < ENGINE_PROTOS; i++) {
		struct proto *proto = engine_proto(worker->engine, i);

		if (proto->ops->report != NULL)
			worker->report_count[i] =
				proto->ops->report(proto, worker->reports[i], REPORTS_MAX);
	}
	node_tell_control(worker->node, &worker->report_mail);
}

static __rte_noinline void
read_mail(struct worker *worker)
{
	/* A port's holder is stamped with the time, which is stale after a sleep. */
	engine_netif(worker->engine)->now = worker->now;
	for (struct mail *mail = mailbox_take(&worker->mailbox), *next; mail != NULL; mail = next) {
		struct attachment *attachment = mail->attachment;

		next = mail->next;
		switch (mail->kind) {
		case MAIL_ATTACH:
			attachment->served = true;
			engine_attach(worker->engine, attachment->endpoint);
			break;
		case MAIL_DETACH:
			attachment->served = false;
			engine_detach(worker->engine, attachment->endpoint);
			break;
		case MAIL_REMOVE_REGION:
			engine_remove_region(worker->engine, attachment->endpoint, mail->region);
			break;
		case MAIL_REPORT:
			report_peers(worker);
			break;
		case MAIL_PIN:
			break;
		}
	}
}

static __rte_noinline bool
take_handed_frames(struct worker *worker)
{
	bool took = false;

	for (unsigned int i = 0; i < worker->node->settings.engines; i++) {
		struct rte_mbuf *frames[PORT_BURST];
		unsigned int count = rte_ring_sc_dequeue_burst(worker->handed_by[i],
							       (void **)frames, PORT_BURST, NULL);

		if (count == 0)
			continue;
		if (!mailbox_empty(&worker->mailbox))
			read_mail(worker);
		engine_take_strays(worker->engine, worker->now, frames, count);
		took = true;
	}
	return took;
}

static __rte_noinline void
wake_handed(struct worker *worker)
{
	for (; worker->handed != 0; worker->handed &= worker->handed - 1)
		worker_wake(&worker->node->workers[rte_bsf32(worker->handed)]);
}

/*
 * Nothing in a burst is acknowledged until all of it has been taken in. A burst that held a
 * sender's whole window would have the two ends work by turns.
 */
static inline uint16_t
burst_for(const struct rte_mbuf *last)
{
	if (last->pkt_len <= SHORT_FRAME)
		return PORT_BURST;
	return last->pkt_len <= RTE_ETHER_MAX_VLAN_FRAME_LEN ? FULL_FRAME_BURST : JUMBO_BURST;
}

static inline void
note_received(struct worker *worker, struct rte_mbuf **frames, unsigned int count)
{
	worker->stats.rx_frames += count;
	if (unlikely(node_capturing(worker->node)) && count > 0) {
		capture_stage(worker->capture, worker->node, frames, count);
		capture_commit(worker->capture, worker->node, count);
	}
}

static inline unsigned int
receive_frames(struct worker *worker, struct rte_mbuf **frames)
{
	const struct node *node = worker->node;
	const struct netif *netif = container_of(worker->wire, struct netif, wire);
	bool small =
		unlikely(worker->now < netif->small_bursts_until) && worker->burst > SMALL_BURST;
	unsigned int count = port_receive(&node->port, worker->queue, frames,
					  small ? SMALL_BURST : worker->burst);

	if (count > 0)
		worker->burst = burst_for(frames[count - 1]);
	worker->received_at = worker->now;
	note_received(worker, frames, count);
	return count;
}

static inline bool
transmit(struct worker *worker)
{
	struct frame_queue *wire = worker->wire;
	bool capturing = node_capturing(worker->node);

	/* Losing a shared queue counts as work, so that nobody sleeps on it. */
	if (unlikely(worker->tx_claimed != NULL) && !try_claim(worker->tx_claimed))
		return true;
	if (unlikely(capturing)) {
		frames_settle(wire->frames, wire->count);
		capture_stage(worker->capture, worker->node, wire->frames, wire->count);
	}

	unsigned int sent =
		port_transmit(&worker->node->port, worker->queue, wire->frames, wire->count);

	if (unlikely(capturing))
		capture_commit(worker->capture, worker->node, sent);
	if (unlikely(worker->tx_claimed != NULL))
		__atomic_store_n(worker->tx_claimed, false, __ATOMIC_RELEASE);
	worker->stats.tx_frames += sent;
	wire->count -= sent;
	if (unlikely(wire->count > 0))
		memmove(wire->frames, wire->frames + sent, wire->count * sizeof(wire->frames[0]));
	return sent > 0;
}

static __rte_noinline void
recall_frames(struct worker *worker, struct netif *netif)
{
	const struct port *port = &worker->node->port;

	if (worker->tx_claimed != NULL && !try_claim(worker->tx_claimed))
		return;
	if (port->ops->recall != NULL)
		port->ops->recall(port, worker->queue, worker->now - netif->recall_since);
	netif->recall_since = 0;
	if (worker->tx_claimed != NULL)
		__atomic_store_n(worker->tx_claimed, false, __ATOMIC_RELEASE);
}

bool
worker_step(struct worker *worker, bool receive)
{
	struct rte_mbuf *frames[PORT_BURST];
	uint64_t now = node_clock(worker->node);
	unsigned int count = 0;
	bool worked = false;

	/* Another core's counter may be a little behind. */
	worker->now = RTE_MAX(now, worker->now);
	worker->stats.steps++;
	if (likely(worker->has_queue) &&
	    (receive || worker->now - worker->received_at > RECEIVE_INTERVAL))
		count = receive_frames(worker, frames);
	/* After the burst, so that an attach that has returned is seen before any later frame. */
	if (unlikely(!mailbox_empty(&worker->mailbox)))
		read_mail(worker);
	if (worker->handed_by[0] != NULL)
		worked = take_handed_frames(worker);
	for (struct feeder *feeder = worker->feeders; feeder != NULL; feeder = feeder->next) {
		engine_netif(worker->engine)->now = worker->now;
		worked |= feeder->before_step(feeder);
	}
	worked |= engine_step(worker->engine, worker->now, frames, count);
	if (worker->wire->count > 0)
		worked |= transmit(worker);

	struct netif *netif = container_of(worker->wire, struct netif, wire);

	if (unlikely(netif->recall_since != 0))
		recall_frames(worker, netif);
	for (struct feeder *feeder = worker->feeders; feeder != NULL; feeder = feeder->next) {
		if (feeder->after_step != NULL)
			feeder->after_step(feeder);
	}
	if (worker->handed != 0)
		wake_handed(worker);
	return worked;
}

void
worker_add_feeder(struct worker *worker, struct feeder *feeder)
{
	worker_remove_feeder(worker, feeder);
	feeder->next = worker->feeders;
	worker->feeders = feeder;
}

void
worker_remove_feeder(struct worker *worker, const struct feeder *feeder)
{
	struct feeder **link = &worker->feeders;

	while (*link != NULL && *link != feeder)
		link = &(*link)->next;
	if (*link != NULL)
		*link = feeder->next;
}

void
worker_take_frames(struct worker *worker, struct rte_mbuf **frames, unsigned int count)
{
	note_received(worker, frames, count);
	engine_step(worker->engine, worker->now, frames, count);
}

bool
workers_try_step(struct node *node)
{
	bool worked = false;

	FOREACH_WORKER(worker, node) {
		if (worker_claim(worker)) {
			worked |= worker_step(worker, true);
			worker_release(worker);
		}
	}
	return worked;
}

void
worker_step_inline(void *arg, int receive)
{
	struct worker *worker = arg;
	bool stepped = false;

	/* Only the claim keeps the node from being freed meanwhile. */
	if (likely(try_claim(&worker->claimed))) {
		stepped = !worker->closed &&
			  !__atomic_load_n(&worker->node->paused, __ATOMIC_RELAXED);
		if (likely(stepped))
			worker_step(worker, receive);
		worker_release(worker);
	}
	/* The holder may be the control thread, waiting for this very core. */
	if (!stepped)
		sched_yield();
}

bool
worker_has_input(const struct worker *worker)
{
	for (unsigned int i = 0; i < ENGINES_MAX && worker->handed_by[i] != NULL; i++) {
		if (!rte_ring_empty(worker->handed_by[i]))
			return true;
	}
	for (struct feeder *feeder = worker->feeders; feeder != NULL; feeder = feeder->next) {
		if (feeder->has_input(feeder))
			return true;
	}
	return !mailbox_empty(&worker->mailbox);
}

void
worker_wake(struct worker *worker)
{
	/* Pairs with the fence in sleep_once(): it sees the input, or this sees it asleep. */
	rte_atomic_thread_fence(__ATOMIC_SEQ_CST);
	if (__atomic_load_n(&worker->asleep, __ATOMIC_RELAXED) &&
	    __atomic_exchange_n(&worker->asleep, false, __ATOMIC_RELAXED))
		eventfd_write(worker->wake_fd, 1);
}

void
worker_post(struct worker *worker, struct mail *mail)
{
	mailbox_post(&worker->mailbox, mail);
	worker_wake(worker);
}

struct counters
worker_counters(const struct worker *worker, unsigned int group, const char **name)
{
	static const char *const names[] = {
		"drop_rx_full",    "drop_tx_too_long", "drop_link_stranger",
		"link_duplicates", "link_restarts",
	};

	RTE_BUILD_BUG_ON(sizeof(worker->ethdev) != RTE_DIM(names) * sizeof(uint64_t));
	if (group < ENGINE_COUNTER_GROUPS)
		return engine_counters(worker->engine, group, name);
	*name = "ethdev";
	return (struct counters){names, (const uint64_t *)&worker->ethdev, RTE_DIM(names)};
}
