/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A port that segments sums the bytes as it sends them. Were a failed send's memory used again
 * while a train still referred to it, the peer would take the new bytes for the message. So such a
 * failure is reported only when the port has let go.
 */
#ifndef UMSG_TCP_WITHHELD_H
#define UMSG_TCP_WITHHELD_H

#include "tcp/state.h"

/* Fails all of a connection's sends, now or later. */
void tcp_fail_sends(struct conn *conn, int status);

/* Reports the failures that need wait no longer. Returns when to call it again. */
uint64_t tcp_withheld_report(struct tcp *tcp);

/* Reports a socket's at once, since nobody is left to use its memory. */
void tcp_withheld_release(struct tcp *tcp, const struct socket *socket);

/* Adds one that is in no queue. */
void tcp_withhold(struct tcp *tcp, struct send *send, int status);

#endif
