/* SPDX-License-Identifier: BSD-3-Clause */
/* Whether a new operation may go now, or must wait for earlier ones. */
#ifndef UMSG_FABRIC_ADMIT_H
#define UMSG_FABRIC_ADMIT_H

#include "fabric/peer.h"

/* Finds the peer of a new operation with these flags. Returns 0 if that may be sent now. */
int admit(struct endpoint *ep, fi_addr_t to, size_t len, uint64_t flags, struct peer **peer);

#endif
