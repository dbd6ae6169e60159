/* SPDX-License-Identifier: BSD-3-Clause */
/* Whether a node's device is the machine's own way out. */
#ifndef UMSGD_ROUTE_H
#define UMSGD_ROUTE_H

#include "node/settings.h"

/* Returns true, with a warning and its cure, if the default route leaves through the device. */
bool route_at_risk(const struct settings *settings, struct fault *warning);

#endif
