/* SPDX-License-Identifier: BSD-3-Clause */
/* Waiting for news: in a call, on a descriptor, or in the thread of FI_PROGRESS_AUTO. */
#ifndef UMSG_FABRIC_SLEEP_H
#define UMSG_FABRIC_SLEEP_H

#include "fabric/domain.h"

/*
 * Makes progress until `met(argument)`, the timeout or, if interruptible, a signal. Returns whether
 * it was met. Called with the lock, which it lets go of meanwhile.
 */
bool wait_until(struct wait *wait, bool (*met)(void *), void *argument, int timeout_ms,
		bool interruptible);
/* As fi_trywait(). */
int wait_try(struct wait *wait, bool (*met)(void *), void *argument);
int progress_thread_start(struct domain *domain);
void progress_thread_stop(struct domain *domain);

#endif
