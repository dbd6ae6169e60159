/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Lets a fuzzer alter frames as a member of the cluster could, since no other change gets past a
 * gate or a tag. It reads the keys of the node that a frame is for.
 */
#ifndef UMSG_FUZZ_MEMBER_H
#define UMSG_FUZZ_MEMBER_H

#include "sim/node.h"

enum member_skill {
	MEMBER_SEALS = 1,     /* makes gates and tags good; the other two need it */
	MEMBER_RENUMBERS = 2, /* so that a sealed frame is no replay */
	MEMBER_SHAKES = 4,    /* runs Noise anew, over whatever party a greeting now has */
};

extern uint8_t member_skills;

/* Decrypts in place. All stays where it is on the wire. */
void member_open(struct frame *frame, const struct node *to);
/* The reverse. It leaves the checksums alone. */
void member_close(struct frame *frame, const struct node *to);

#endif
