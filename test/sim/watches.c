/* SPDX-License-Identifier: BSD-3-Clause */
#include "watches.h"

#include "native/watch.h"

size_t
watches_unwritten(struct proto *proto)
{
	const struct native *native = native_of(proto);
	const uint8_t *bytes = (const uint8_t *)native->watches;

	for (size_t i = 0; i < native->pairs.records.capacity * sizeof(struct watch); i++) {
		if (bytes[i] != 0)
			return 0;
	}
	return sizeof(struct watch) + sizeof(void *); /* its place in the heap of timers */
}
