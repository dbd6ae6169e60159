/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The frames of the node's own ethdev. With peer= they cross a lossless link; else they are the
 * port's, less what endpoints claim.
 *
 *   tx_burst --> down ring --> engine --> port, or the link
 *   rx_burst <-- up rings  <-- engines
 */
#ifndef UMSG_DRIVER_QUEUES_H
#define UMSG_DRIVER_QUEUES_H

#include <ethdev_driver.h>

#include "link.h"

struct queue_stats {
	uint64_t packets, bytes;
	uint64_t errors;
};

struct queues {
	struct feeder feeder;                /* unless there is a link */
	const struct rte_eth_dev_data *data; /* has the number and the MTU; set before a start */
	struct node *node;
	struct worker *worker; /* sends the frames */
	struct link *link;
	struct rte_ring *down;
	struct rte_ring *up[ENGINES_MAX];
	/* Changed only while the node is paused: */
	struct rte_mempool *pool; /* the application's; NULL unless it is receiving */

	bool promiscuous;
	/* Its frames go ahead of the engine's own, and are dropped rather than hold up the rest. */
	bool urgent;
	uint64_t blocked_since;
	alignas(RTE_CACHE_LINE_SIZE) struct queue_stats rx;
	unsigned int next_up;
	alignas(RTE_CACHE_LINE_SIZE) struct queue_stats tx;
};

/* Returns 0 or -ENOMEM. */
int queues_init(struct queues *queues, struct node *node);

/* Makes only the rings and the feeder, for queues that are not the ethdev's. Returns the same. */
int queues_init_rings(struct queues *queues, struct node *node, struct worker *sender);

/* An engine puts a copy of a frame in its ring and frees the frame. The reader takes them. */
void queues_pass_up(struct queues *queues, struct worker *worker, struct rte_mbuf *frame);
unsigned int queues_take_up(struct queues *queues, struct rte_mbuf **frames, unsigned int max);

/* Call before the engines are destroyed. It takes queues that are all zeros, or half made. */
void queues_free(struct queues *queues);

void queues_start(struct queues *queues, struct rte_mempool *pool);

/* Waits for what was accepted to leave, for as long as that makes progress. */
void queues_stop(struct queues *queues);

/* The ethdev's burst functions. */
uint16_t queues_receive(void *queues, struct rte_mbuf **frames, uint16_t count);
uint16_t queues_transmit(void *queues, struct rte_mbuf **frames, uint16_t count);

#endif
