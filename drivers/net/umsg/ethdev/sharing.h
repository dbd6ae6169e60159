/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The frames that pass between a node and the kernel. A port that stays the kernel's splits the
 * traffic itself, and the node overhears what both need. Any other gives the node everything, and
 * the kernel gets the rest through a tap. A thread makes the system calls, so the engines need not.
 */
#ifndef UMSG_DRIVER_SHARING_H
#define UMSG_DRIVER_SHARING_H

#include "node/worker.h"

/* Each start sets its pointer even on failure, and returns 0 or a negative errno. */
struct overhearing;
int overhearing_start(struct overhearing **overhearing, struct node *node, struct fault *fault);

struct kernel_tap;
int kernel_tap_start(struct kernel_tap **tap, struct node *node, struct loader *legacy,
		     struct fault *fault);

/* These take NULL, and are for when no engine is stepped any more. */
void overhearing_free(struct overhearing *overhearing);
void kernel_tap_free(struct kernel_tap *tap);

/*
 * Whether a frame that no endpoint took is for a claimed port. The node refuses no other, even at
 * an address that the kernel lacks: the kernel may be about to get it back, with its connections.
 */
bool sharing_refuses(const struct worker *worker, const struct rte_mbuf *frame);

#endif
