/* SPDX-License-Identifier: BSD-3-Clause */
/* Checking what arrives, and giving each part of a frame to whoever it is for. */
#ifndef UMSG_NATIVE_INPUT_H
#define UMSG_NATIVE_INPUT_H

#include "native/repair.h"

/* As proto_ops.input and proto_ops.icmp_error. */
bool input_take(struct proto *proto, const struct ip_packet *packet);
void input_take_icmp_error(struct proto *proto, const struct ip_packet *quoted);

static inline void
input_take_postponed(struct native *native)
{
	struct flow *flow = native->postponed.flow;

	native->postponed.flow = NULL;
	if (flow != NULL && native->postponed.ack.stream == flow->pair->tx_stream)
		repair_take_ack(native, flow, &native->postponed.ack, native->postponed.arrived);
}

#endif
