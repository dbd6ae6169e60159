/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Decides where a capture's connections begin. Any part of a handshake may be missing, repeated or
 * out of order, and so may the end of the connection that had the ports before.
 */
#ifndef UMSG_REPLAY_HANDSHAKE_H
#define UMSG_REPLAY_HANDSHAKE_H

#include "tcp/state.h"

/* Comes before lib/tcp sees a segment of the peer's. Returns false if it must not see this one. */
bool handshake_before_input(struct tcp *tcp, const struct segment *segment, bool pushed);
void handshake_after_input(struct tcp *tcp, const struct segment *segment);

/* Takes a segment that the host sent. */
void handshake_observe(struct tcp *tcp, const struct segment *segment);

/* Ends a connection that the host no longer has. */
void handshake_forget(struct tcp *tcp, struct record *record);

#endif
