/* SPDX-License-Identifier: BSD-3-Clause */
/* umsg finds a dead peer only by sending, so a peer on which an operation waits is probed. */
#ifndef UMSG_FABRIC_LIVENESS_H
#define UMSG_FABRIC_LIVENESS_H

#include "fabric/endpoint.h"

#define PROBE_INTERVAL_MS 500

/* Fails what waits on a failed peer; or everything, if the endpoint itself has failed. */
void liveness_sweep(struct endpoint *ep);
/* Asks after each peer that an operation waits on. */
void liveness_probe(struct endpoint *ep);

#endif
