/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The middle of a long message. Its frames differ only in their numbers, offsets and bytes, so
 * each is made from a copy of the headers of the one before.
 */
#ifndef UMSG_NATIVE_BULK_H
#define UMSG_NATIVE_BULK_H

#include "native/greeting.h"

/* If the frame just queued is such a one, follows it with up to `max` more. Returns how many. */
unsigned int bulk_repeat(struct native *native, struct flow *flow, unsigned int max,
			 uint64_t burst_end);

/*
 * The receiver's side of that, in a checked packet of many frames. After one that has been taken,
 * takes those that only continue its message, and moves on as wire_parse_next() needs. The packet's
 * last frame is left, so that it decides on the acknowledgement.
 */
void bulk_take(struct native *native, struct flow *flow, struct wire_frame *frame, bool marked);

/*
 * The same for sealed frames, each of which is opened into `frame` first. Returns whether it has
 * opened one that it could not take, which is then the caller's to take.
 */
bool bulk_take_sealed(struct native *native, struct flow *flow, struct arrived *arrived,
		      struct wire_frame *frame);

#endif
