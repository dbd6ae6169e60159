/* SPDX-License-Identifier: BSD-3-Clause */
/* The thread that serves a node's control socket, and steps engines that nobody else does. */
#ifndef UMSG_DRIVER_CONTROL_THREAD_H
#define UMSG_DRIVER_CONTROL_THREAD_H

#include "node/node.h"

struct control;

/* Takes the node's name and sets `control`, even on failure. Returns 0 or a negative errno. */
int control_create(struct control **control, struct node *node, struct fault *fault);

/* For share=1, once the engines exist: takes ports from the kernel, and follows its settings. */
int control_share(struct control *control, struct fault *fault);

int control_start(struct control *control);

/* For a successor, whose thread waits while the node is frozen. */
struct clients *control_clients(struct control *control);
void control_inherit(struct control *control, int listener);

/* Ends the thread and hangs up on the clients. This and the next take NULL. */
void control_stop(struct control *control);

/* Call once the engines are gone. */
void control_free(struct control *control);

#endif
