/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Outliving a node. When it hangs up, what it had delivered is saved (salvage.c), all that was
 * under way fails, and a private *stand-in* takes the channel's place. Calls go on writing to that,
 * as to an engine that is slow. The next node's channel gets a copy of it (transplant.c).
 *
 * A node maps no memory but its own, so the application's regions are copied too, and the copies
 * are mapped where they were. Buffers from rte_umsg_alloc() have a region for that reason.
 */
#ifndef UMSG_UMSG_REATTACH_H
#define UMSG_UMSG_REATTACH_H

#include "ep.h"

struct reattach {
	char node[CONTROL_NAME_MAX + 1];
	struct control_message request; /* the ATTACH, with the port that was given */
	struct channel_params params;   /* of the present channel */
	struct rte_umsg_addr local;     /* as it was asked for */
	int calling_fd;                 /* to a node that has yet to answer, or -1 */
	uint32_t pause_ms;
	uint64_t refused_since; /* 0: the latest try was not refused */

	struct rte_umsg_msg *partials; /* one for each page of the receive heap, or NULL */
	uint32_t partial_count;
};

struct old_heap {
	struct old_heap *next;
	uint8_t *base;
	size_t size;
	uint32_t lent;
};

/* salvage.c */
/* Empties the inbox. Returns what to pass to the next, or NULL for want of memory. */
struct old_heap *ep_salvage(struct rte_umsg_ep *ep);

/* old_heaps.c */
/* Takes over the mapping of what was region 0. */
void ep_keep_old_heap(struct rte_umsg_ep *ep, struct old_heap *heap);
/* Returns false if the message is of the present channel. */
bool ep_release_old(struct rte_umsg_ep *ep, const void *data);
void ep_free_old_heaps(struct rte_umsg_ep *ep);

/* transplant.c */
/* Leaves a dead channel for a stand-in. Returns false, with no change, for want of memory. */
bool ep_stand_in(struct rte_umsg_ep *ep);
/*
 * Moves from the stand-in to the channel that a node has offered on ep->control_fd, and closes the
 * descriptors of its memory. Returns 0 or a negative errno.
 */
int ep_transplant(struct rte_umsg_ep *ep, const struct control_message *reply,
		  const struct control_fds *fds);

/* reattach.c */
/* The endpoint has attached with `request`. Returns 0 or -ENOMEM. */
int ep_reattach_init(struct rte_umsg_ep *ep, const char *node, const struct rte_umsg_addr *local,
		     const struct control_message *request, const struct channel_params *params);
void ep_reattach_free(struct rte_umsg_ep *ep);
/* Notices that the node has gone, or takes the next step towards another. */
void ep_follow_node(struct rte_umsg_ep *ep);
/* A call to the node has failed. Returns true if it has died, and the endpoint goes on without. */
bool ep_outlive_call(struct rte_umsg_ep *ep, int error);

/* Whether a node that gives this error may be about to start. It listens before it admits all. */
static inline bool
node_may_be_starting(int error)
{
	return error == -ENOENT || error == -EPIPE || error == -ETIMEDOUT || error == -EACCES;
}

#endif
