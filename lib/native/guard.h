/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What stands between the wire and the streams. It opens sealed frames, deals out greetings, and
 * turns away frames that are sealed when the node has no key, or plain when it has one.
 */
#ifndef UMSG_NATIVE_GUARD_H
#define UMSG_NATIVE_GUARD_H

#include "native/greeting.h"

/* Whether a packet starts with a frame that is sealed or is a greeting. */
static inline bool
guard_claims(const struct ip_packet *packet)
{
	return packet->l4_len > NATIVE_VERSION_OFFSET &&
	       wire_is_guarded(packet->l4[NATIVE_VERSION_OFFSET]);
}

/* Moves to the first or next frame of such a packet. Returns false if there is no good one. */
bool guard_next(struct native *native, struct arrived *frame);

/* Returns whether it was a sealed frame and is authentic. `opened` then lasts until the next. */
bool guard_take(struct native *native, struct arrived *frame, struct wire_frame *opened);

/* For any other packet at a node with a key. Returns whether it may be taken. */
bool guard_passes_plain(struct native *native, const struct ip_packet *packet);

/* For an ICMP error about a packet that it claims. Returns the flow whose MTU it may lower. */
struct flow *guard_take_icmp_error(struct native *native, const struct ip_packet *quoted);

/* Collects handshakes and tends the sessions, no later than guard_due(). */
void guard_tend(struct native *native);
uint64_t guard_due(const struct native *native);

#endif
