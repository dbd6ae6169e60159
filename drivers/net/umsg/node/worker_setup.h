/* SPDX-License-Identifier: BSD-3-Clause */
/* Making and ending a worker and its engine, with the hooks by which that reaches the node. */
#ifndef UMSG_DRIVER_WORKER_SETUP_H
#define UMSG_DRIVER_WORKER_SETUP_H

#include "worker.h"

/* Before the port is open, and after. Each returns 0 or a negative errno. */
int worker_init(struct worker *worker, struct node *node);
int worker_start(struct worker *worker);

/* Call before the port is closed. It can still be paused afterwards. */
void worker_stop(struct worker *worker);

/* A worker that was lent is kept: an inline endpoint may try to step it at any later time. */
void workers_free(struct node *node);

#endif
