/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An engine and what feeds it: a queue pair, a mailbox and the clock.
 *
 * A service lcore, an inline thread, the ethdev's burst functions or the control thread may step
 * it. Whoever does first wins its claim, and whoever loses goes on without waiting.
 */
#ifndef UMSG_DRIVER_WORKER_H
#define UMSG_DRIVER_WORKER_H

#include <rte_cycles.h>

#include "engine/engine.h"
#include "node.h"

#define CLOCK_SHIFT 32
#define REPORTS_MAX 256

struct worker_stats {
	uint64_t steps;
	uint64_t rx_frames;
	uint64_t tx_frames;
};

struct worker {
	/* The claim, and what belongs to its holder: */
	alignas(RTE_CACHE_LINE_SIZE) bool claimed;
	bool has_queue; /* else it sends on another's, and is handed all that it receives */
	uint16_t queue;
	uint16_t index;
	uint16_t burst;  /* frames to ask for next */
	uint32_t handed; /* engines given frames in this step, a bit each */
	struct node *node;
	struct engine *engine;
	struct frame_queue *wire;
	bool *tx_claimed;  /* NULL unless the queue is shared */
	struct face *face; /* NULL unless this engine sends the face's frames */
	uint64_t now;
	uint64_t received_at;
	struct worker_stats stats;
	struct rte_ring *handed_by[ENGINES_MAX];
	struct capture_ring *capture;

	/* For a service lcore: */
	uint64_t worked_at;
	uint64_t crowded_until;
	uint64_t hogged_until;
	bool interrupted; /* ever: some ports accept interrupts and raise none */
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

/* Before the lower port is open, and after. Each returns 0 or a negative errno. */
int worker_init(struct worker *worker, struct node *node);
int worker_start(struct worker *worker);

/* Before the lower port is closed, and after. */
void worker_stop(struct worker *worker);
void worker_free(struct worker *worker);

/*
 * For the claim's holder. Without `receive`, the port is read only if it has not been for a while.
 * Returns whether there was work.
 */
bool worker_step(struct worker *worker, bool receive);

/* Claims, steps and releases. Returns false if there was no work, or no claim. */
bool worker_try_step(struct worker *worker);

/* For rte_umsg_conf.step. */
void worker_step_inline(void *worker, int receive);

/* Whether other threads have left it anything. */
bool worker_has_input(const struct worker *worker);

/* Call after leaving it something. */
void worker_wake(struct worker *worker);

void worker_post(struct worker *worker, struct mail *mail);

static inline struct worker *
worker_of_port(const struct node *node, uint16_t port)
{
	return &node->workers[port % node->settings.engines];
}

/* Nanoseconds. */
static inline uint64_t
node_clock(const struct node *node)
{
	return ((unsigned __int128)rte_rdtsc() * node->clock_factor) >> CLOCK_SHIFT;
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
