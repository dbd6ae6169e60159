/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An engine and what feeds it: a queue pair, a mailbox and the clock.
 *
 * A service lcore, an inline thread, the ethdev's burst functions or the control thread may step
 * it. Whoever does first wins its claim, and whoever loses goes on without waiting.
 */
#ifndef UMSG_DRIVER_WORKER_H
#define UMSG_DRIVER_WORKER_H

#include "capture_ring.h"
#include "node.h"

#define REPORTS_MAX 256

struct worker_stats {
	uint64_t steps;
	uint64_t rx_frames;
	uint64_t tx_frames;
};

/* What feeds an engine the frames of the node's ethdev, or of the kernel. */
struct feeder {
	bool (*before_step)(struct feeder *feeder); /* returns whether there was work */
	void (*after_step)(struct feeder *feeder);  /* optional */
	bool (*has_input)(struct feeder *feeder);
	struct feeder *next;
};

struct worker {
	/* The claim, and what belongs to its holder: */
	alignas(RTE_CACHE_LINE_SIZE) bool claimed;
	bool closed;    /* its node may be gone */
	bool has_queue; /* else it sends on another's, and is handed all that it receives */
	uint16_t queue;
	uint16_t index;
	uint16_t burst;  /* frames to ask for next */
	uint32_t handed; /* engines given frames in this step, a bit each */
	struct node *node;
	struct engine *engine;
	struct frame_queue *wire;
	bool *tx_claimed;       /* NULL unless the queue is shared */
	struct feeder *feeders; /* usually none */
	uint64_t now;
	uint64_t received_at;
	struct worker_stats stats;
	struct rte_ring *handed_by[ENGINES_MAX];
	struct capture_ring *capture;
	/* Optional. Takes a frame that no endpoint claims, or returns false to have it refused. */
	bool (*unclaimed)(void *arg, struct worker *worker, struct rte_mbuf *frame);
	void *unclaimed_arg;
	struct {
		uint64_t drop_rx_full;
		uint64_t drop_tx_too_long;
		uint64_t drop_link_stranger;
		uint64_t link_duplicates;
		uint64_t link_restarts;
	} ethdev; /* what it counts for the node's ethdev */

	bool lent_inline; /* as rte_umsg_conf.step_arg */
	SLIST_ENTRY(worker) kept_link;

	/* For a service lcore: */
	uint64_t worked_at;
	uint64_t crowded_until;
	uint64_t hogged_until;
	bool armed;     /* the port's interrupt */
	uint8_t misses; /* long sleeps in a row that a frame failed to end */
	uint32_t service;
	int lcore; /* -1: no service */
	int epoll;
	int wake_fd;

	/* Shared with other threads: */
	alignas(RTE_CACHE_LINE_SIZE) struct mailbox mailbox;
	bool asleep;
	alignas(RTE_CACHE_LINE_SIZE) bool queue_claimed;

	/* Whoever has `report_mail` has the reports. */
	alignas(RTE_CACHE_LINE_SIZE) struct mail report_mail;
	unsigned int report_count[ENGINE_PROTOS];
	struct peer_report reports[ENGINE_PROTOS][REPORTS_MAX];
};

#define FOREACH_WORKER(name, node)                                                                 \
	for (struct worker * (name) = (node)->workers;                                             \
	     (name) < (node)->workers + (node)->settings.engines; (name)++)

/*
 * For the claim's holder. Without `receive`, the port is read only if it has not been for a while.
 * Returns whether there was work.
 */
bool worker_step(struct worker *worker, bool receive);

/* For the claim's holder, or before anything steps it. Either may be repeated. */
void worker_add_feeder(struct worker *worker, struct feeder *feeder);
void worker_remove_feeder(struct worker *worker, const struct feeder *feeder);

/* For a feeder: has the engine take in frames that have come from the wire another way. */
void worker_take_frames(struct worker *worker, struct rte_mbuf **frames, unsigned int count);

/* Steps each worker that it can claim. Returns whether there was work. */
bool workers_try_step(struct node *node);

/* For rte_umsg_conf.step. */
void worker_step_inline(void *worker, int receive);

/* Whether other threads have left it anything. */
bool worker_has_input(const struct worker *worker);

/* Call after leaving it something. */
void worker_wake(struct worker *worker);

void worker_post(struct worker *worker, struct mail *mail);

/* The engine's groups of counters, then the ethdev's. */
#define WORKER_COUNTER_GROUPS (ENGINE_COUNTER_GROUPS + 1)
struct counters worker_counters(const struct worker *worker, unsigned int group, const char **name);

static inline struct worker *
worker_of_port(const struct node *node, uint16_t port)
{
	return &node->workers[port % node->settings.engines];
}

static inline bool
try_claim(bool *claimed)
{
	/* Pairs with the release that ended the last claim. */
	return !__atomic_exchange_n(claimed, true, __ATOMIC_ACQUIRE);
}

static inline bool
worker_claim(struct worker *worker)
{
	return likely(!__atomic_load_n(&worker->node->paused, __ATOMIC_RELAXED) &&
		      try_claim(&worker->claimed));
}

static inline void
worker_release(struct worker *worker)
{
	__atomic_store_n(&worker->claimed, false, __ATOMIC_RELEASE);
}

#endif
