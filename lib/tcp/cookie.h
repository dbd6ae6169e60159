/* SPDX-License-Identifier: BSD-3-Clause */
/* SYN cookies (RFC 4987): a SYN-ACK whose sequence number is all that remembers the SYN. */
#ifndef UMSG_TCP_COOKIE_H
#define UMSG_TCP_COOKIE_H

#include "tcp/state.h"

void tcp_cookie_send(struct tcp *tcp, const struct segment *syn);

/* If `ack` brings back a cookie, rebuilds the SYN that it was made from. */
bool tcp_cookie_check(const struct tcp *tcp, const struct segment *ack, struct segment *syn);

#endif
