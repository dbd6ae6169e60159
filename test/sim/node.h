/* SPDX-License-Identifier: BSD-3-Clause */
/* A host: real engines on a model of a port, each stepped when a frame comes or at its deadline. */
#ifndef UMSG_SIM_NODE_H
#define UMSG_SIM_NODE_H

#include "engine/engine.h"
#include "keys.h"
#include "network.h"

#define NODES_MAX 512
#define NODE_ENGINES_MAX 4
#define NODE_MTU_MAX 9000
#define NODE_BURST 32
#define NODE_OUTAGES_MAX 64

/* 0 is each field's default. */
struct node_conf {
	uint16_t mtu; /* 1500 */
	uint8_t engines;
	uint8_t rack;
	uint64_t clock;      /* what the node's clock reads when the run begins */
	uint64_t step_time;  /* between two steps of an engine: 200 ns */
	double pause_chance; /* that an engine loses its CPU after a step, */
	uint64_t pause_max;  /* and for how long at most */
	bool scattered;      /* each frame lands on any queue, rather than on its sender's */
	bool hashes_ports;   /* or on the one that its ports give */
	bool only_version_1;
	bool fixed_source_port;
	bool coalesces;                   /* the port joins TCP segments that wait together */
	struct train_limits trains;       /* that the port segments */
	struct proto_limits limits;       /* of every protocol */
	struct rte_mempool *receive_pool; /* the port's, if not the one that the engines use */
	struct keys_conf keys;
	uint32_t native_peers; /* in place of limits.peers */
	bool usual_hosts;      /* a table as large as a real node has */
};

struct core {
	struct event wake;
	struct node *node;
	struct engine *engine;
	STAILQ_HEAD(, frame) received;
	unsigned int received_count;
	struct frame_queue handed;
	uint64_t busy_until;
	uint64_t spin;             /* how long it has been stepped to no effect */
	bool asleep;               /* it has asked the applications to ring */
	TAILQ_HEAD(, app) watched; /* that have news, or have closed */
};

struct period {
	uint64_t from, until;
};

struct node {
	struct node_conf conf;
	unsigned int index;
	rte_be32_t ip;
	struct rte_ether_addr mac;
	struct link uplink; /* its buffer is the port's transmit ring */
	struct link downlink;
	struct keys keys;
	bool running;
	uint64_t started_at;
	uint64_t bytes_arrived; /* of its messages, as far as their receivers have been told */
	uint64_t cut_until;
	uint64_t jammed_until;
	struct period outages[NODE_OUTAGES_MAX];
	unsigned int outage_count;
	LIST_HEAD(, app) apps; /* that its engines know */
	uint8_t spoiled_ids[(UINT16_MAX + 1) /
			    CHAR_BIT]; /* a bit for each that had a bad fragment */
	struct core cores[NODE_ENGINES_MAX];
};

extern struct node *nodes[NODES_MAX];
extern unsigned int node_count;

/* Replaces the pool that all nodes share, until nodes_free(). Call it before adding any. */
void nodes_make_pool(unsigned int mbufs, uint16_t mtu);

/* Adds a running node. `conf` may be NULL. */
struct node *node_add(const struct node_conf *conf);
struct node *node_with_address(rte_be32_t ip);
struct node *node_with_mac(const struct rte_ether_addr *mac);

/* Kills the engines and the applications without a word to anyone. */
void node_stop(struct node *node);
void node_start(struct node *node);
/* One that could serve this core, and does not yet. */
struct engine *node_new_engine(const struct core *core);
void node_change_mac(struct node *node);
void node_change_keys(struct node *node, const uint8_t keys[2]);

/* Loses every frame to and from the node. */
void node_cut(struct node *node, uint64_t duration);
/* Has the port take no frames from the engines. */
void node_jam(struct node *node, uint64_t duration);
/* For how long, since `from`, the node has been cut off, jammed or stopped. */
uint64_t node_outage_since(const struct node *node, uint64_t from);

/* Takes a frame from the downlink. */
void node_receive(struct node *node, struct frame *frame);

/* The one that serves a port. */
struct core *node_core(struct node *node, uint16_t port);
/* Returns the engine that serves a port, with its clock set for a call, and has it stepped. */
struct engine *node_enter(struct node *node, uint16_t port);

/* Sums a counter over the engines. Exits if there is no such counter. */
uint64_t node_counter(const struct node *node, const char *group, const char *name);

unsigned int nodes_mbufs(void);
unsigned int nodes_active_peers(void);
bool nodes_idle(void);
void nodes_free(void);

#endif
