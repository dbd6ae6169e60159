/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeping a node that shares its port in step with the kernel's address, routes and MTU. */
#ifndef UMSG_DRIVER_FOLLOW_H
#define UMSG_DRIVER_FOLLOW_H

#include "observe/problems.h"

struct follower;

/* Sets `follower`, even on failure. Returns 0 or a negative errno. */
int follower_create(struct follower **follower, struct node *node, struct fault *fault);

/* Takes NULL. */
void follower_free(struct follower *follower);

/* Tells the port and the engines of whatever has changed since the last call. */
void follower_look(struct follower *follower, struct problems *problems);

#endif
