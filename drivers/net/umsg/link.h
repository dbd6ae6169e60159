/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The lossless link of peer=: each frame is one native message between the two nodes' LINK_PORTs.
 *
 * The native protocol reports what it cannot deliver, as when the peer has not started or a cable
 * is out, and cannot always say whether it arrived. So each message starts with the frame's number:
 * the sender goes back to its first failure, and the receiver takes only the number that is next.
 *
 * All calls are for the holder of face->worker's claim, except where noted.
 */
#ifndef UMSG_DRIVER_LINK_H
#define UMSG_DRIVER_LINK_H

#include "face.h"

/* Returns NULL when out of memory. */
struct link *link_create(struct face *face);
void link_free(struct link *link);

/* Takes frames from the down ring and sends what is due. Returns whether there were any. */
bool link_send(struct link *link);

/* Puts the frames that a step delivered on the up ring, and frees those it confirmed. */
void link_publish(struct link *link);

bool link_has_room(const struct link *link);

/* Frames not yet confirmed. Any thread may ask. */
unsigned int link_backlog(const struct link *link);

/* Gives back the empty mbufs taken from the application's pool. */
void link_drop_spares(struct link *link);

#endif
