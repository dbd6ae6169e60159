/* SPDX-License-Identifier: BSD-3-Clause */
/* The control thread's look at the port and its link, which the engines are then told of. */
#ifndef UMSG_DRIVER_WATCH_H
#define UMSG_DRIVER_WATCH_H

#include "observe/problems.h"

#define WATCH_INTERVAL_MS 100

/* All zeros at first. */
struct watch {
	const char *notice; /* the last that the port gave */
	uint64_t ask_missed_at;
};

void watch_port(struct watch *watch, struct node *node, struct problems *problems);

#endif
