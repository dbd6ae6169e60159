/* SPDX-License-Identifier: BSD-3-Clause */
/* A node's statistics as JSON, read without holding up any engine. */
#ifndef UMSG_DRIVER_STATISTICS_H
#define UMSG_DRIVER_STATISTICS_H

#include "problems.h"

/*
 * Returns a sealed memfd with `size` bytes of text, or a negative errno. `reporting` has a bit for
 * each engine whose peers are to be left out, because it has not yet listed them.
 */
int statistics_file(struct node *node, struct problems *problems, uint32_t reporting,
		    uint64_t *size);

#endif
