/* SPDX-License-Identifier: BSD-3-Clause */
/* SYN cookies (RFC 4987): a SYN-ACK whose sequence number is all that remembers the SYN. */
#ifndef UMSG_TCP_COOKIE_H
#define UMSG_TCP_COOKIE_H

#include "tcp/state.h"

void tcp_cookie_send(struct tcp *tcp, const struct segment *syn);

/* If `ack` brings back a cookie, rebuilds the SYN that it was made from. */
bool tcp_cookie_check(const struct tcp *tcp, const struct segment *ack, struct segment *syn);

/*
 * Makes the key's cookies worthless, or a repeat of an ended connection's first segment would open
 * it again. The few keys of its group lose theirs too, which fails a handshake that is under way.
 */
void tcp_cookie_revoke(struct tcp *tcp, uint64_t key);

#endif
