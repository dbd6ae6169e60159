/* SPDX-License-Identifier: BSD-3-Clause */
/* Noticing an engine that has stopped taking steps. Even an idle one takes ten a second. */
#ifndef UMSG_DRIVER_PULSE_H
#define UMSG_DRIVER_PULSE_H

#include "observe/problems.h"

struct pulse {
	uint64_t steps[ENGINES_MAX]; /* at the last beat */
	unsigned int looks;          /* since then */
};

/* Call every WATCH_INTERVAL_MS. It raises the daemon's pulse each time that all have stepped. */
void pulse_take(struct pulse *pulse, const struct node *node, struct problems *problems);

#endif
