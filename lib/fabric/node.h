/* SPDX-License-Identifier: BSD-3-Clause */
/* The node that endpoints attach to: another process's, or one that the provider's calls step. */
#ifndef UMSG_FABRIC_NODE_H
#define UMSG_FABRIC_NODE_H

#include <rte_umsg.h>

/* Opens a umsg endpoint at `local`, which has a family. With no host, it means the node's. */
int node_attach(const struct rte_umsg_addr *local, struct rte_umsg_conf conf,
		struct rte_umsg_ep **umsg);

#endif
