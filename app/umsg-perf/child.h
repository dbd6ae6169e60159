/* SPDX-License-Identifier: BSD-3-Clause */
/* A process that exits on any error, and whose parent can then pass the cause on. */
#ifndef UMSG_PERF_CHILD_H
#define UMSG_PERF_CHILD_H

#include <stdbool.h>
#include <sys/types.h>

#define CAUSE_MAX 512

struct child {
	pid_t pid;             /* 0 once it has ended */
	int complaints;        /* its stderr */
	char cause[CAUSE_MAX]; /* of its failure, or empty */
};

/* Returns true in the child, which dies with its parent. */
bool child_start(struct child *child);

/* Returns whether there is no child any more. A timeout of -1 waits. */
bool child_wait(struct child *child, int timeout_ms);

#endif
