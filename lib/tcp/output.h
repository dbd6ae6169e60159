/* SPDX-License-Identifier: BSD-3-Clause */
/* Deciding what a connection sends, and sending its data: repairs first, then what is new. */
#ifndef UMSG_TCP_OUTPUT_H
#define UMSG_TCP_OUTPUT_H

#include "tcp/state.h"

/*
 * Sends a burst of what is due. A connection with more to send is left at the end of proto.ready.
 * Returns false if frames ran out.
 */
bool tcp_transmit(struct conn *conn);

#endif
