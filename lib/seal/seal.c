/* SPDX-License-Identifier: BSD-3-Clause */
#include "seal/seal.h"

#include <stdlib.h>

#include <sodium.h>

#include "base/clock.h"
#include "seal/secret.h"

#define RENEW_AFTER (600 * SECOND)

struct seal *
seal_create(unsigned int engines)
{
	struct seal *seal = sodium_init() >= 0 ? malloc(sizeof(*seal)) : NULL;

	if (seal == NULL)
		return NULL;
	*seal = (struct seal){
		.cipher = cipher_best(),
		.sessions = SESSIONS_MAX,
		.renew_after = RENEW_AFTER,
		.renew_blocks = SEAL_BLOCKS_MAX / 4,
		.keys = secret_alloc(sizeof(*seal->keys)),
		.engines = engines,
		.queues = aligned_alloc(alignof(struct handshake_queue),
					engines * sizeof(*seal->queues)),
	};
	if (seal->keys == NULL || seal->queues == NULL) {
		seal_free(seal);
		return NULL;
	}
	for (unsigned int i = 0; i < engines; i++)
		seal->queues[i].asked = seal->queues[i].done = seal->queues[i].collected = 0;
	randombytes_buf(&seal->instance, sizeof(seal->instance));
	return seal;
}

void
seal_free(struct seal *seal)
{
	if (seal == NULL)
		return;
	secret_free(seal->keys, sizeof(*seal->keys));
	free(seal->queues);
	free(seal);
}
