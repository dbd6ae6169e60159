/* SPDX-License-Identifier: BSD-3-Clause */
/* Building frames: acknowledgements, new bytes, repairs and probes. */
#ifndef UMSG_NATIVE_EMIT_H
#define UMSG_NATIVE_EMIT_H

#include "native/state.h"

/* Sends about `budget` frames for a flow that is in no queue. Returns how many. */
unsigned int emit_frames(struct native *native, struct flow *flow, unsigned int budget);

#endif
