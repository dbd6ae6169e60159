/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Who gets a socket's room. Messages that find none get it first come, first served, and a shorter
 * one may pass only while the reader has nothing left to read.
 */
#ifndef UMSG_ENGINE_SCHEDULER_H
#define UMSG_ENGINE_SCHEDULER_H

#include "base/timers.h"

/* Serves the queues that are due. `timers` is what the protocols have as proto.room_timers. */
void scheduler_run(struct timers *timers, uint64_t now);

#endif
