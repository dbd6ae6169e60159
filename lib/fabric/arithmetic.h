/* SPDX-License-Identifier: BSD-3-Clause */
/* What each atomic operation does to each type of value. */
#ifndef UMSG_FABRIC_ARITHMETIC_H
#define UMSG_FABRIC_ARITHMETIC_H

#include <stddef.h>

enum atomic_kind {
	ATOMIC_PLAIN,
	ATOMIC_FETCH,
	ATOMIC_COMPARE,
};

/* The size of one value, or 0 if the operation is not one of that kind for the type. */
size_t atomic_size(enum atomic_kind kind, unsigned int datatype, unsigned int operation);
/* Acts on each value in the `len` bytes at `target`, and leaves the old ones in `before`. */
void atomic_apply(unsigned int datatype, unsigned int operation, char *target, size_t len,
		  const char *operands, const char *compared, char *before);

#endif
