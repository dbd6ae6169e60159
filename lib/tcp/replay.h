/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Playing one host of a capture. The host's own packets say what our sequence numbers are, and
 * stand in for the data that it sent. The receiving side runs as it always does.
 */
#ifndef UMSG_TCP_REPLAY_H
#define UMSG_TCP_REPLAY_H

#include "tcp/state.h"

/* As proto_ops.observe. */
void tcp_replay_observe(struct tcp *tcp, const struct ipv4_packet *packet);

/* Makes up for what the capture missed before an incoming segment. Returns its record, or NULL. */
struct record *tcp_replay_prepare(struct tcp *tcp, struct record *record,
				  const struct segment *segment);

/* Remembers a connection that is ending, so that a late repeat of its data is not taken up. */
void tcp_replay_note_end(struct tcp *tcp, const struct record *record);

#endif
