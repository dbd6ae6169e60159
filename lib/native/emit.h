/* SPDX-License-Identifier: BSD-3-Clause */
/* Which frames a flow sends: acknowledgements, new bytes, repairs and probes. */
#ifndef UMSG_NATIVE_EMIT_H
#define UMSG_NATIVE_EMIT_H

#include "native/state.h"

/* For a flow in no queue. Returns false if it must wait for a route, or has failed without one. */
bool emit_find_route(struct native *native, struct flow *flow);

/* Sends it out of turn, if it can go at once. */
void emit_owed_ack(struct native *native, struct flow *flow);

/* Sends about `budget` frames for a flow that is in no queue. Returns how many. */
unsigned int emit_frames(struct native *native, struct flow *flow, unsigned int budget);

#endif
