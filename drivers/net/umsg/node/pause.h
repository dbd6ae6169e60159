/* SPDX-License-Identifier: BSD-3-Clause */
/* Holding all of a node's workers still, so that another thread can change what they share. */
#ifndef UMSG_DRIVER_PAUSE_H
#define UMSG_DRIVER_PAUSE_H

#include "worker.h"

/* Waits for every step to end, and allows none until workers_resume(). */
void workers_pause(void *node);
void workers_resume(void *node);

/* A pause that outlasts the lock, so that the port's threads can still take that. */
void workers_freeze(struct node *node);
void workers_thaw(struct node *node);
/* While frozen: has the engines read their mail and finish what they are doing. */
void workers_settle(struct node *node);

/* For a node with a key. Returns 0 or a negative errno. */
int workers_reload_keys(struct node *node, struct fault *fault);

/* Waits for every inline step to end, and makes later ones do nothing. */
void workers_close(struct node *node);

#endif
