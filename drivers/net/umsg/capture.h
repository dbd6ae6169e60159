/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Live capture. Each engine copies its frames into a ring of its own, dropping what does not fit,
 * and the control thread merges the rings into a pcap stream for one reader.
 */
#ifndef UMSG_DRIVER_CAPTURE_H
#define UMSG_DRIVER_CAPTURE_H

#include "worker.h"

/* For the control thread: */

struct capture *capture_create(struct node *node);
void capture_free(struct capture *capture);

/* Returns the reader's end of the stream, or -EBUSY, -EMFILE or -ENOMEM. */
int capture_start(struct capture *capture, uint64_t snap_len);

/* Takes no more frames. The stream ends after those already taken. */
void capture_finish(struct capture *capture);

/* Writes what the stream has room for. Returns whether it is still open. */
bool capture_drain(struct capture *capture);

/* Frames left out because the reader was slow. */
uint64_t capture_missed(const struct worker *worker);

/* For a step: */

static inline bool
capture_on(const struct node *node)
{
	/* Pairs with the release in capture_start(), which has made the rings. */
	return __atomic_load_n(&node->capture_len, __ATOMIC_ACQUIRE) != 0;
}

/* Frames must be copied before the port frees them, and count only if it takes them. */
void capture_stage(struct worker *worker, struct rte_mbuf **frames, unsigned int count);
void capture_commit(struct worker *worker, unsigned int count);

#endif
