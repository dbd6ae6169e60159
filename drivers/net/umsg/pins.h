/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Dynamic pinning: a bounded cache of the applications' regions that the lower port may read.
 *
 * An engine asks for a region when it first sends from it, and copies until the control thread has
 * mapped it. A pin's reference count is 0 while it is unmapped, 1 while only the cache holds it,
 * and more for each mbuf in flight. Engines raise it only from above 0, and the cache evicts only
 * by taking it from 1 to 0, so nothing in flight is ever unmapped and nobody waits.
 */
#ifndef UMSG_DRIVER_PINS_H
#define UMSG_DRIVER_PINS_H

#include <sys/queue.h>

#include <rte_mbuf.h>

#include "mailbox.h"
#include "memory.h"

/* What a region knows of its pin. All zeros at first. */
struct pin_handle {
	struct pin *pin;
	bool asking; /* `mail` is on its way */
	uint64_t asked_at;
	struct mail mail;
};

/* The control thread's. */
struct pins {
	LIST_HEAD(, pin) mapped;
	unsigned int count;
	uint64_t bytes;
	uint64_t maps, evictions, failures;
};

struct attachment;
struct node;
struct worker;

/* For an engine: returns a region's pin with a reference for one mbuf, or NULL. */
struct rte_mbuf_ext_shared_info *pin_take(struct worker *worker, struct attachment *attachment,
					  unsigned int region);

/* Answers an engine's MAIL_PIN. */
void pins_map(const struct mail *mail);

/* A region is being freed. If the port still reads it, this takes its memory and frees it later. */
void pins_forget(struct attachment *attachment, unsigned int region);

/* Frees the memory so taken that the port has let go of. */
void pins_reap(struct node *node);

#endif
