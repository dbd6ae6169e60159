/* SPDX-License-Identifier: BSD-3-Clause */
/* The simple tier's send. */
#ifndef UMSG_UMSG_SEND_H
#define UMSG_UMSG_SEND_H

#include "ep.h"

/* Queues a copy of a message, if there is room: returns 0 or -EAGAIN. */
int ep_try_tagged(struct rte_umsg_ep *ep, struct ep_peer *peer, const struct rte_umsg_addr *to,
		  const struct iovec *message, struct call_tag tag, bool may_grow);

#endif
