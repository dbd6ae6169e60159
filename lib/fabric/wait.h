/* SPDX-License-Identifier: BSD-3-Clause */
/* The wait object of a queue or a counter. sleep.h has the waiting itself. */
#ifndef UMSG_FABRIC_WAIT_H
#define UMSG_FABRIC_WAIT_H

#include <stdbool.h>
#include <sys/eventfd.h>

#include "fabric/compat.h"

struct wait {
	struct domain *domain;
	int wakeup; /* an eventfd, or -1 with FI_WAIT_NONE */
	int epoll;  /* the descriptor of FI_WAIT_FD, or -1 */
	int timer;
	unsigned int sleepers;
	bool armed; /* by fi_trywait() */
};

int wait_open(struct wait *wait, struct domain *domain, enum fi_wait_obj kind);
void wait_close(struct wait *wait);
/* Serves fi_control() for a queue or a counter. */
int wait_control(const struct wait *wait, int command, void *argument);
/* Adds a descriptor to that of FI_WAIT_FD. Returns 0, or -1 with errno. */
int wait_watch(const struct wait *wait, int fd);

/* Tells whoever waits that there is news. */
static inline void
wait_wake(struct wait *wait)
{
	if (wait->sleepers > 0 || wait->armed)
		eventfd_write(wait->wakeup, 1);
	wait->armed = false;
}

#endif
