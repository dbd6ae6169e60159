/* SPDX-License-Identifier: BSD-3-Clause */
/* Taking events from umsg and acting on them. */
#ifndef UMSG_FABRIC_PROGRESS_H
#define UMSG_FABRIC_PROGRESS_H

#include "fabric/endpoint.h"

/* Returns whether anything happened. */
bool progress(struct endpoint *ep);
/* Acts on every event that is queued now, where progress() takes one burst. */
void progress_drain(struct endpoint *ep);

#endif
