/* SPDX-License-Identifier: BSD-3-Clause */
/* The side that is watched: answering a peer's questions, and telling it when the holder leaves. */
#ifndef UMSG_NATIVE_FAREWELL_H
#define UMSG_NATIVE_FAREWELL_H

#include "native/source.h"

/* `pair` may be NULL. */
void farewell_answer(struct native *native, struct pair *pair, const struct source *source,
		     const struct wire_notice *question);

/* A holder has gone, and its last message has ended. */
void farewell_begin(struct native *native);
/* Call it at native->farewell.due. */
void farewell_continue(struct native *native);

#endif
