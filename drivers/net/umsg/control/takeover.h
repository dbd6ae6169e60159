/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The successor's side of a takeover; handover.h has the steps. An int is 0 or a negative errno.
 * After an error the process must end as it is: cleaning up would reach into the running node.
 */
#ifndef UMSG_DRIVER_TAKEOVER_H
#define UMSG_DRIVER_TAKEOVER_H

#include "base/saved.h"
#include "thread.h"

struct takeover {
	struct node *node;
	struct control *control;
	int socket, baton, listener;
	struct saved offer, state;
	struct loader port, tap; /* their legacies */
};

/* Call first, with the workers frozen. The port may be opened afterwards. */
int takeover_begin(struct takeover *takeover, struct node *node, struct fault *fault);

/* Call once all else has been started. With 0, this is the node and its workers run. */
int takeover_finish(struct takeover *takeover, struct control *control, struct fault *fault);

#endif
