/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef UMSG_REPLAY_NATIVE_H
#define UMSG_REPLAY_NATIVE_H

#include "native/wire.h"
#include "proto/proto.h"

/* The native protocol, for senders that cannot answer a challenge. */
const struct proto_ops *replay_native_ops(void);

/* The head of a packet's next whole frame of version 2, or of its first after NULL; or NULL. */
const struct wire_head *replay_native_next(const struct ip_packet *packet,
					   const struct wire_head *head);

/*
 * Takes a packet that the captured host sent, and which is `also_received` on loopback. Returns
 * whether it refuses or resets what a peer has sent.
 */
bool replay_native_observe(const struct ip_packet *packet, bool also_received);

#endif
