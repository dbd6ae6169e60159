/* SPDX-License-Identifier: BSD-3-Clause */
/* Following the runs that an application fills, and handing them to its protocol. */
#ifndef UMSG_ENGINE_RUNS_H
#define UMSG_ENGINE_RUNS_H

#include "engine/intake.h"

/* Acts on the copy of a COMMAND_RUN or a COMMAND_GROWTH, and starts to watch its slot. */
enum outcome endpoint_start_listing(struct endpoint *endpoint, const struct command *command);

/* Acts on what is new in that slot. */
enum outcome endpoint_follow_listing(struct endpoint *endpoint);

#endif
