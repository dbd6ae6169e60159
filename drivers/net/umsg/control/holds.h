/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The TCP and UDP ports that a node takes from the kernel. For each it binds a socket there, which
 * hears nothing. So it cannot take a port that the kernel uses, and the kernel picks none of its.
 */
#ifndef UMSG_DRIVER_HOLDS_H
#define UMSG_DRIVER_HOLDS_H

#include "node/node.h"

struct holds;

/* Once the port is open. Takes the native protocol's UDP port. Returns 0 or a negative errno. */
int holds_create(struct holds **holds, struct node *node, struct fault *fault);

/* Takes NULL. */
void holds_free(struct holds *holds);

/*
 * A port can be held many times. Returns 0, -EADDRINUSE, -EPERM, -EMFILE, -ENOMEM, or -ENOSPC if
 * the NIC takes no flow rule for it.
 */
int holds_take(struct holds *holds, enum claim_protocol protocol, uint16_t number);

/* A TCP port is kept for a little longer, for its connections to close. */
void holds_give(struct holds *holds, enum claim_protocol protocol, uint16_t number);

/* Gives back the TCP ports whose time is up. */
void holds_tend(struct holds *holds, uint64_t now);

#endif
