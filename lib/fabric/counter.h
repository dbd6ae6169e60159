/* SPDX-License-Identifier: BSD-3-Clause */
/* A counter of completions. */
#ifndef UMSG_FABRIC_COUNTER_H
#define UMSG_FABRIC_COUNTER_H

#include "fabric/wait.h"

struct counter {
	struct fid_cntr fid;
	struct domain *domain;
	_Atomic unsigned int users;
	uint64_t value;
	uint64_t errors;
	uint64_t errors_seen; /* by the program */
	bool changed;         /* since it was last read */
	struct wait wait;
};

/* Counts one operation, which has ended with this error or 0. The counter may be NULL. */
static inline void
counter_add(struct counter *counter, int error)
{
	if (counter == NULL)
		return;
	counter->value += error == 0;
	counter->errors += error != 0;
	counter->changed = true;
	wait_wake(&counter->wait);
}

#endif
