/* SPDX-License-Identifier: BSD-3-Clause */
/* Serving peers' reads, writes and atomics. Each is checked whole before any byte is touched. */
#ifndef UMSG_FABRIC_TARGET_H
#define UMSG_FABRIC_TARGET_H

#include "fabric/peer.h"

/* Serves a WRITE, LONG_WRITE, READ or ATOMIC, which came with `len` bytes. */
void target_serve(struct endpoint *ep, struct peer *peer, const struct wire *header,
		  const char *bytes, size_t len);

#endif
