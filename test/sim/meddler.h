/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Someone on the path between nodes with a key, who sees every frame and lacks the key. They let
 * the real frames pass, and add what they can make of them.
 */
#ifndef UMSG_SIM_MEDDLER_H
#define UMSG_SIM_MEDDLER_H

#include "native/wire.h"
#include "network.h"

/* Takes network.meddle, and meddles with that share of the frames. */
void meddler_start(double chance);
bool meddler_is_on(void);

/* Each of these makes a frame from a guarded one, for network_inject(). */
struct frame *meddler_copy(const struct frame *real);
/* As if it came from where it was going. */
struct frame *meddler_reflect(const struct frame *real);
/* With the right echo. */
struct frame *meddler_refuse(const struct frame *real, enum wire_greeting type);
/* One packet with that many copies. */
struct frame *meddler_repeat(const struct frame *real, unsigned int times);

#endif
