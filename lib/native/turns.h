/* SPDX-License-Identifier: BSD-3-Clause */
/* Whose frames leave in a step: short messages and acknowledgements, then a burst of bulk. */
#ifndef UMSG_NATIVE_TURNS_H
#define UMSG_NATIVE_TURNS_H

#include "native/state.h"

/* Frames of each kind in one step. */
#define STEP_BURST 32u

/* Returns when to call again, if nothing else happens. */
uint64_t turns_give(struct native *native);

#endif
