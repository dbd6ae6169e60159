/* SPDX-License-Identifier: BSD-3-Clause */
/* Sending segments. */
#ifndef UMSG_TCP_OUTPUT_H
#define UMSG_TCP_OUTPUT_H

#include "tcp/state.h"

/*
 * Sends a burst of what is due. A connection with more to send is left at the end of proto.ready.
 * Returns false if frames ran out.
 */
bool tcp_transmit(struct conn *conn);

/* Sends an acknowledgement now, if that can be done. */
void tcp_send_ack(struct conn *conn);

#endif
