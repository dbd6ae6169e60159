/* SPDX-License-Identifier: BSD-3-Clause */
/* A flow's queue of messages: joining it, being confirmed, failing, and starting over. */
#ifndef UMSG_NATIVE_SENDER_H
#define UMSG_NATIVE_SENDER_H

#include "native/state.h"

#define PROBE_FIRST MILLISECOND /* before any round trip is known */

uint64_t sender_probe_timeout(const struct sender *tx);
void sender_enqueue(struct native *native, struct flow *flow, struct send *send);
bool sender_extend(struct proto *proto, struct send *run, struct run_part more);
void sender_confirm(struct native *native, struct flow *flow, uint64_t delivered);
void sender_rewind(struct native *native, struct flow *flow);
void sender_restart(struct native *native, struct flow *flow);
void sender_fail_head(struct native *native, struct flow *flow, int error);
void sender_fail(struct native *native, struct flow *flow, int error);
void sender_abort(struct native *native, struct flow *flow, int error);
void sender_release(struct native *native, struct flow *flow, const struct socket *socket);

/* For a flow with a message. A host's refusal reads as a node's, unless the sender has asked. */
static inline int
sender_icmp_failure(const struct flow *flow, int error)
{
	return error == -ECONNREFUSED && flow->tx.head->socket->host_down ? -EHOSTDOWN : error;
}

#endif
