/* SPDX-License-Identifier: BSD-3-Clause */
/* Our initial sequence numbers: from the clock, or SYN cookies. */
#ifndef UMSG_TCP_ISS_H
#define UMSG_TCP_ISS_H

#include "tcp/state.h"

/* Where the key's next connection starts. Ends its TIME-WAIT, if there is one. */
uint32_t tcp_iss_choose(struct tcp *tcp, uint64_t key);

/*
 * Has the key's next connection start so far beyond `snd_nxt` that no late segment of this one has
 * an acceptable ACK. The clock alone is slower than data. Returns where it would start now.
 */
uint32_t tcp_iss_leave_behind(struct tcp *tcp, uint64_t key, uint32_t snd_nxt);

/* Sends a SYN-ACK whose sequence number is all that remembers the SYN (RFC 4987). */
void tcp_cookie_send(struct tcp *tcp, const struct segment *syn);

/* If `ack` brings back a cookie, rebuilds the SYN that it was made from. */
bool tcp_cookie_check(const struct tcp *tcp, const struct segment *ack, struct segment *syn);

/*
 * Makes the key's cookies worthless, or a repeat of an ended connection's first segment would open
 * it again. The few keys of its group lose theirs too, which fails a handshake that is under way.
 */
void tcp_cookie_revoke(struct tcp *tcp, uint64_t key);

#endif
