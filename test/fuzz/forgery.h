/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the fuzzer of frames can do to the wire between two simulated nodes. Each action reads its
 * details from the input, and may go on to alter the frame that it makes. Checksums are repaired.
 */
#ifndef UMSG_FUZZ_FORGERY_H
#define UMSG_FUZZ_FORGERY_H

#include "input.h"

extern struct input input;

/* Takes network.meddle, and from then on remembers the latest frames. */
void forgery_begin(void);
void forgery_end(void);

/* Drops or alters one of the frames that are to come. */
void forge_next(void);
/* Sends a frame again, or an ICMP error that quotes it. */
void forge_replay(void);
/* Replays a frame as fragments, which may overlap or leave gaps, or else two frames as one. */
void forge_split(void);
/* Invents an IP packet. */
void forge_packet(void);
/* Replays a native frame, or answers it, as a greeting or a sealed frame of any length. */
void forge_guarded(void);

#endif
