/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Memory that a successor is to map cannot be sealed against writing, so its client can punch holes
 * in it. A hole in hugepages gives them back, and touching it raises SIGBUS if none is free. The
 * handler here then puts private zeros in place of that client's memory.
 */
#ifndef UMSG_DRIVER_HOLES_H
#define UMSG_DRIVER_HOLES_H

#include <stdbool.h>
#include <stddef.h>

void holes_handle_signal(void);

/* For one thread at a time, and mappings of hugepages. The first is false if the table is full. */
bool holes_expect(void *base, size_t size);
void holes_forget(const void *base);

#endif
