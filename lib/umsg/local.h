/* SPDX-License-Identifier: BSD-3-Clause */
/* What an endpoint learns of itself from its channel: what it can do, and its address. */
#ifndef UMSG_UMSG_LOCAL_H
#define UMSG_UMSG_LOCAL_H

#include "ep.h"

/* Region 0 and the rings have been mapped. */
void ep_use_channel(struct rte_umsg_ep *ep, const struct channel_params *params);
/* Sets ep->local to the node's address: of IPv4 if that will do for the one that was `asked`. */
int ep_learn_addresses(struct rte_umsg_ep *ep, const struct rte_umsg_addr *asked, uint32_t node_ip,
		       uint16_t port);

#endif
