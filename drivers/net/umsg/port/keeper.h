/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A NIC's keeper: the thread that brings it back after a reset, a removal or a stall, and runs
 * its driver's timers. A repair can take seconds, in which the engines and the control thread carry
 * on.
 */
#ifndef UMSG_DRIVER_KEEPER_H
#define UMSG_DRIVER_KEEPER_H

#include "nic.h"

/* Returns 0 or a negative errno. keeper_stop() follows either. */
int keeper_start(struct nic *nic, struct fault *fault);
void keeper_stop(struct nic *nic);

/* Closes the device, for a successor. And has the keeper take it back, if that has failed. */
void keeper_release(struct nic *nic);
void keeper_reclaim(struct nic *nic);

#endif
