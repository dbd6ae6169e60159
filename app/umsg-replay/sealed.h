/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns sealed frames into the plain packets that they stand for. */
#ifndef UMSG_REPLAY_SEALED_H
#define UMSG_REPLAY_SEALED_H

#include "inet/netif.h"
#include "native/wire.h"

enum unsealed {
	UNSEALED_OPENED,
	UNSEALED_GREETING,
	UNSEALED_NO_KEY,
	UNSEALED_FORGED,
	UNSEALED_REPEATED,
};

/*
 * Opens a frame of `packet`, which has 8 B or more after its head. `plain` lasts until the next
 * call. With `once`, the frame's number is used up, and any later copy is UNSEALED_REPEATED.
 */
enum unsealed unseal(const struct ip_packet *packet, const struct wire_head *head, bool once,
		     struct ip_packet *plain);

#endif
