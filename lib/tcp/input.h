/* SPDX-License-Identifier: BSD-3-Clause */
/* The protocol half's handling of a whole segment: RFC 9293, section 3.10.7. */
#ifndef UMSG_TCP_INPUT_H
#define UMSG_TCP_INPUT_H

#include "tcp/state.h"

void tcp_input(struct conn *conn, struct segment *segment);
void tcp_time_wait_input(struct tcp *tcp, struct record *record, struct segment *segment);

/* Takes a segment for a key that has no connection on the wire, or only a TIME-WAIT. */
void tcp_listen_input(struct tcp *tcp, struct segment *segment);

/* As proto_ops.icmp_error. */
void tcp_icmp_input(struct proto *proto, const struct ip_packet *quoted);

#endif
