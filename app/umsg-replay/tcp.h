/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A TCP that follows one host of a capture. The host's own packets say what our sequence numbers
 * are, and stand in for the data that it sent. lib/tcp does all the receiving.
 */
#ifndef UMSG_REPLAY_TCP_H
#define UMSG_REPLAY_TCP_H

#include "proto/proto.h"

/* For one engine at a time. Its sockets take peer events, send nothing and have no keep-alive. */
const struct proto_ops *replay_tcp_ops(void);

/* Takes a packet that the captured host itself sent. */
void replay_tcp_observe(struct proto *proto, const struct ip_packet *packet);

/*
 * How many bytes the host has yet to be given, at least, by the numbers in a packet that has been
 * played or that cannot be.
 */
uint32_t replay_tcp_lacks(struct proto *proto, const struct ip_packet *packet, bool sent);

#endif
