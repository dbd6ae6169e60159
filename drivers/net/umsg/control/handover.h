/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The old node's side of a takeover. takeover.h is the successor's.
 *
 *   old node                                   successor
 *             <-- TAKEOVER(version) ---------
 *             --- the offer ---------------->  checks the settings, and starts with no traffic
 *             <-- HAND_OVER -----------------
 *   stops     --- the state, and a baton --->  loads it, and acquires the port
 *                                              takes the baton, and only then writes to a channel
 *   exits     <-- HAND_OVER -----------------  has told systemd
 *
 * The baton is an eventfd that can be read once. When the successor is done, dies or is too slow,
 * the old node tries to take it too. Whoever has it is the node, so there are never two or none.
 */
#ifndef UMSG_DRIVER_HANDOVER_H
#define UMSG_DRIVER_HANDOVER_H

#include "client.h"

#define HANDOVER_OTHER_USER "it is another user's: run as that user"

/* Each reply is followed by a parcel, which has either a refusal or the other sections. */
enum handover_tag {
	HANDOVER_REFUSAL = 1,
	HANDOVER_NODE,
	HANDOVER_PORT,
	HANDOVER_TERMS,   /* of the offer, like the next */
	HANDOVER_TAP,     /* the kernel's */
	HANDOVER_CLIENTS, /* of the state */
};

/* Answers the request of clients->successor. It does not return if that has taken over. */
void handover_answer(struct clients *clients, int listener);

#endif
