/* SPDX-License-Identifier: BSD-3-Clause */
/* What the engines of a node with a key share with whoever runs their handshakes. */
#ifndef UMSG_SEAL_SEAL_H
#define UMSG_SEAL_SEAL_H

#include "seal/handshake.h"

/* A key seals no more blocks of 16 B than this, and is replaced at a quarter of it. */
#define SEAL_BLOCKS_MAX (UINT64_C(1) << 34)

struct seal {
	const struct cipher *cipher;
	uint64_t instance;
	bool allow_plain;
	uint32_t sessions; /* that an engine keeps, up to SESSIONS_MAX */
	/* When a session that is in use is replaced: */
	uint64_t renew_after; /* nanoseconds */
	uint64_t renew_blocks;
	/* Called by an engine that has queued a handshake. */
	void (*wake)(void *arg);
	void *arg;
	uint32_t keys_epoch;
	struct keyring *keys; /* from secret_alloc() */
	unsigned int engines;
	struct handshake_queue *queues; /* one for each */
};

/* Returns one with the usual cipher and limits, and no keys yet; or NULL. */
struct seal *seal_create(unsigned int engines);

/* While no engine is stepped and no handshake is run. Returns the old keys, to be freed. */
static inline struct keyring *
seal_swap_keys(struct seal *seal, struct keyring *keys)
{
	struct keyring *old = seal->keys;

	seal->keys = keys;
	seal->keys_epoch++;
	return old;
}

/* Does nothing with NULL. */
void seal_free(struct seal *seal);

#endif
