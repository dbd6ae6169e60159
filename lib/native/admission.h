/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How a receiver takes a new stream, such that no message is delivered twice. It does so at the
 * first frame when it would remember any earlier copy of that frame; otherwise it asks for proof
 * that the sender is there now.
 */
#ifndef UMSG_NATIVE_ADMISSION_H
#define UMSG_NATIVE_ADMISSION_H

#include "native/source.h"

/* Handles data of a stream that is not flowing. Returns the pair if that stream begins. */
struct pair *admit_stream(struct native *native, struct pair *pair, const struct source *source,
			  const struct wire_frame *frame);

/* Begins a stream with no questions. `pair` may be NULL, and so is the result in a full table. */
struct pair *admission_begin(struct native *native, struct pair *pair, const struct source *source,
			     rte_be64_t stream);

#endif
