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

static inline bool
guard_has_more(const struct arrived *frame)
{
	return frame->head == NULL || (const uint8_t *)frame->body + frame->len <
					      frame->packet->l4 + frame->packet->l4_len;
}

/* Moves to the first or next frame of such a packet, which has more. Returns whether it is good. */
bool guard_next(struct native *native, struct arrived *frame);

/* Moves on only to a frame with the same head and session, and not to the packet's last. */
static inline bool
guard_next_alike(struct native *native, struct arrived *frame)
{
	const uint32_t size = sizeof(*frame->head) + frame->len;
	const uint8_t *at = RTE_PTR_ADD(frame->head, size);

	if (RTE_PTR_DIFF(frame->packet->l4 + frame->packet->l4_len, at) <= size ||
	    memcmp(at, frame->head, sizeof(*frame->head) + offsetof(struct wire_seal, number)) != 0)
		return false;
	frame->head = (const struct wire_head *)at;
	frame->body = frame->head + 1;
	native->count.frames_received++;
	return true;
}

/* Returns whether it was a sealed frame and is authentic. `opened` then lasts until the next. */
bool guard_take(struct native *native, struct arrived *frame, struct wire_frame *opened);

/* For any other packet at a node with a key. Returns whether it may be taken. */
bool guard_passes_plain(struct native *native, const struct ip_packet *packet);

/* For an ICMP error about a packet that it claims. Returns the flow whose MTU it may lower. */
struct flow *guard_take_icmp_error(struct native *native, const struct ip_packet *quoted);

/* Whether guard_tend() may have anything to do. */
static inline bool
guard_has_work(const struct native *native)
{
	const struct sessions *sessions = native->sessions;

	return sessions->queue->collected != sessions->queue->asked ||
	       sessions->keys_epoch != sessions->seal->keys_epoch ||
	       timers_next(&sessions->timers) <= native->netif->now;
}

/* Collects handshakes and tends the sessions, no later than guard_due(). */
void guard_tend(struct native *native);
uint64_t guard_due(const struct native *native);

#endif
