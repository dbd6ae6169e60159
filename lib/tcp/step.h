/* SPDX-License-Identifier: BSD-3-Clause */
/* The order of work in a step: waiting headers, timers, then output. */
#ifndef UMSG_TCP_STEP_H
#define UMSG_TCP_STEP_H

#include "tcp/state.h"

/* As proto_ops.output. */
void tcp_step(struct proto *proto, bool idle);

#endif
