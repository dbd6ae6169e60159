/* SPDX-License-Identifier: BSD-3-Clause */
/* Engines on service lcores, and how they rest. */
#ifndef UMSG_DRIVER_SERVICE_H
#define UMSG_DRIVER_SERVICE_H

#include "node.h"

/* Spreads the engines over the service lcores. Returns 0 or a negative errno. */
int services_start(struct node *node);

void services_stop(struct node *node);

#endif
