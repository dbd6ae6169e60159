/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One net_umsg device: a lower port, a worker for each engine, a control thread and an ethdev face.
 *
 *   applications --- socket ---> control thread --- mailboxes ---> workers <---> lower port
 *        `------------------------- channels -----------------------^  ^--- rings ---> face
 */
#ifndef UMSG_DRIVER_NODE_H
#define UMSG_DRIVER_NODE_H

#include <pthread.h>

struct rte_eth_link;

#include "lower.h"
#include "mailbox.h"
#include "pins.h"

struct node {
	/* Read at each step: */
	bool paused;
	uint32_t capture_len; /* 0: off */
	uint64_t clock_factor;
	struct lower lower;
	struct worker *workers;
	struct face *face;
	struct settings settings;

	bool serviced; /* service lcores step the engines */
	/* Held while paused, and around control calls on the lower port. */
	pthread_mutex_t lock;
	struct mailbox done; /* for the control thread */
	int done_fd;
	struct control *control;
	struct pins pins;
};

/* Returns 0 or a negative errno. The node serves applications from then on. */
int node_create(struct node **node, const struct settings *settings, struct fault *fault);

/* `walking` is as for lower_close(). */
void node_destroy(struct node *node, bool walking);

/* Waits for every step to end, and allows none until node_resume(). */
void node_pause(struct node *node);
void node_resume(struct node *node);

/* Sends mail back to the control thread. */
void node_return(struct node *node, struct mail *mail);

struct rte_eth_link node_link(struct node *node);

/* These return 0 or a negative errno. */
int node_set_mac(struct node *node, const struct rte_ether_addr *mac);
int node_set_promiscuous(struct node *node, bool on);

/* Frames that the lower port had no room for. */
uint64_t node_rx_missed(struct node *node);

#endif
