/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef UMSG_SIM_HANDOVER_H
#define UMSG_SIM_HANDOVER_H

#include "node.h"

/* Loads each engine of a running node into a new one. One of the two then ends without a word. */
void node_hand_over(struct node *node, bool succeeds);

#endif
