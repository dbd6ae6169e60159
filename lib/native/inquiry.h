/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Finding out whether a watched peer is still there. Its node is asked when it opens, when it has
 * been idle for the keepalive, when a send to it fails, and when it says that it is leaving.
 */
#ifndef UMSG_NATIVE_INQUIRY_H
#define UMSG_NATIVE_INQUIRY_H

#include "native/watch.h"

/* A stream has begun for a socket that watches. Returns false if it had to be ended again. */
bool inquiry_take_stream(struct native *native, struct pair *pair, bool replaces);

/* Returns false if the notice is no answer to a question. */
bool inquiry_take_answer(struct native *native, struct pair *pair,
			 const struct wire_notice *notice);

void inquiry_run_timers(struct native *native);

#endif
