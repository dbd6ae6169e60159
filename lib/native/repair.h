/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Reading acknowledgements. Each one says all that the receiver has, so a frame is lost when one
 * sent after it has arrived, and it has had a round trip and the path's reordering to follow.
 */
#ifndef UMSG_NATIVE_REPAIR_H
#define UMSG_NATIVE_REPAIR_H

#include "native/state.h"

void repair_take_ack(struct native *native, struct flow *flow, const struct wire_ack *ack,
		     uint64_t arrived);
void repair_find_losses(struct native *native, struct flow *flow);

#endif
