/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a sender does about a notice. It moves its messages to a new stream only when the receiver's
 * memory reaches back to their first sending, so that none is delivered twice.
 */
#ifndef UMSG_NATIVE_RESTART_H
#define UMSG_NATIVE_RESTART_H

#include "native/state.h"

void restart_take_challenge(struct native *native, struct flow *flow,
			    const struct wire_notice *notice);
void restart_take_ending(struct native *native, struct flow *flow,
			 const struct wire_notice *notice);

/* The receiver has begun to see this node at another address, and so as another sender. */
void restart_take_new_address(struct native *native, struct flow *flow);

#endif
