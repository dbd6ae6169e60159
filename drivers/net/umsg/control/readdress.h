/* SPDX-License-Identifier: BSD-3-Clause */
/* Changing the addresses of a node that is running. */
#ifndef UMSG_DRIVER_READDRESS_H
#define UMSG_DRIVER_READDRESS_H

#include "node/node.h"

/*
 * Gives the engines and the endpoints the addresses in the node's settings, and its port's MTU.
 * The engines are paused. `guest` is as in netif_conf.
 */
void node_readdress(struct node *node, const struct route_table *routes, bool guest);

#endif
