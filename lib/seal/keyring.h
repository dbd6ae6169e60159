/* SPDX-License-Identifier: BSD-3-Clause */
/* The keys that a cluster shares, and the text of a key file. */
#ifndef UMSG_SEAL_KEYRING_H
#define UMSG_SEAL_KEYRING_H

#include "seal/cipher.h"

#define KEYS_MAX 16

struct cluster_key {
	uint8_t shared[KEY_LEN]; /* what Noise is given */
	/* Derived beside that: */
	uint64_t gate[2]; /* for the hash by which an engine tells a member's greeting */
	uint64_t id;      /* stays inside the node */
};

/* The first key starts new sessions, and all are accepted. */
struct keyring {
	unsigned int count;
	struct cluster_key keys[KEYS_MAX];
};

/*
 * Returns NULL, or what is wrong and its line, which is 0 for the whole text. The cause quotes
 * nothing: a mistyped key is still most of a key.
 */
const char *keyring_parse(struct keyring *ring, const uint8_t *text, size_t len,
			  unsigned int *line);

static inline const struct cluster_key *
keyring_find(const struct keyring *ring, uint64_t id)
{
	for (unsigned int i = 0; i < ring->count; i++) {
		if (ring->keys[i].id == id)
			return &ring->keys[i];
	}
	return NULL;
}

#endif
