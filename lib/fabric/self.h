/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An endpoint's messages to itself are matched in the call that sends them, as programs expect.
 * Only the bytes of an announced one go through the node.
 */
#ifndef UMSG_FABRIC_SELF_H
#define UMSG_FABRIC_SELF_H

#include "fabric/peer.h"

/* As send_message(), to the endpoint itself. */
int self_send(struct endpoint *ep, struct peer *self, const struct fi_msg_tagged *msg, size_t len,
	      uint64_t flags);

#endif
