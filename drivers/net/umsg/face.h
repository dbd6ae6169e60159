/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The frames of the node's own ethdev. With peer= they cross a lossless link; else they are the
 * lower port's, less what endpoints claim.
 *
 *   tx_burst --> down ring --> engine --> lower port, or the link
 *   rx_burst <-- up rings  <-- engines
 */
#ifndef UMSG_DRIVER_FACE_H
#define UMSG_DRIVER_FACE_H

#include "worker.h"

/* The native port of the lossless link. */
#define LINK_PORT 1
#define FACE_MTU_MAX UINT16_MAX
#define FACE_FRAME_MAX (FACE_MTU_MAX + RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN)

struct face_stats {
	uint64_t packets, bytes;
	uint64_t errors;
};

/* What each engine counts. */
struct face_lane {
	alignas(RTE_CACHE_LINE_SIZE) struct rte_ring *up;
	struct {
		uint64_t drop_rx_full;
		uint64_t drop_tx_too_long;
		uint64_t drop_link_stranger;
		uint64_t link_duplicates;
		uint64_t link_restarts;
	} count;
};

struct face {
	struct node *node;
	struct worker *worker; /* sends its frames */
	struct link *link;
	struct rte_ring *down;
	/* Changed only while the node is paused: */
	uint16_t port;
	struct rte_mempool *pool; /* the application's; NULL unless it is receiving */

	bool promiscuous;
	uint16_t mtu;
	alignas(RTE_CACHE_LINE_SIZE) struct face_stats rx;
	unsigned int next_lane;
	alignas(RTE_CACHE_LINE_SIZE) struct face_stats tx;
	struct face_lane lanes[ENGINES_MAX];
};

/* Sets node->face, even on failure. Returns 0 or -ENOMEM. */
int face_create(struct node *node);

/* Call before the engines are destroyed. It takes NULL. */
void face_free(struct face *face);

void face_start(struct face *face, struct rte_mempool *pool);

/* Waits for what was accepted to leave, for as long as that makes progress. */
void face_stop(struct face *face);

/* The ethdev's burst functions. */
uint16_t face_receive(void *face, struct rte_mbuf **frames, uint16_t count);
uint16_t face_transmit(void *face, struct rte_mbuf **frames, uint16_t count);

/* For a step. The first is engine_hooks.unclaimed, and the others are for face->worker. */
bool face_offer(struct face *face, unsigned int engine, struct rte_mbuf *frame);
bool face_before_step(struct face *face);
void face_after_step(struct face *face);
bool face_has_input(const struct face *face);

/* The engine's groups of counters, then the face's. */
#define FACE_COUNTER_GROUPS (ENGINE_COUNTER_GROUPS + 1)
struct counters face_counters(const struct worker *worker, unsigned int group, const char **name);

#endif
