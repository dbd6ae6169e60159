/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Between two sockets of one engine, a message can go straight from one to the other. It does so
 * only while their stream is open and empty at both ends, so it overtakes nothing, and it takes no
 * place in that stream and leaves no state. Whatever cannot be delivered at once goes by frames,
 * which know how to wait and how to fail.
 */
#ifndef UMSG_NATIVE_SHORTCUT_H
#define UMSG_NATIVE_SHORTCUT_H

#include "native/state.h"

enum shortcut_outcome {
	SHORTCUT_TAKEN,  /* and the send has completed */
	SHORTCUT_CLOSED, /* queue the send, which may be what is left of a run */
	SHORTCUT_LATER,  /* this step has copied enough */
};

/* For a flow whose route is local. */
enum shortcut_outcome shortcut_send(struct native *native, struct flow *flow, struct send *send);

#endif
