/* SPDX-License-Identifier: BSD-3-Clause */
#include "seal/handshake.h"

#define LABEL "umsg 2"

static void
begin(struct handshake *handshake, const struct cluster_key *key, const uint8_t random[KEY_LEN])
{
	const struct {
		char label[sizeof(LABEL) - 1];
		struct party caller;
	} __attribute__((packed)) prologue = {LABEL, handshake->caller};

	noise_begin(&handshake->noise, &prologue, sizeof(prologue), key->shared, random);
}

void
handshake_expand_keys(struct handshake *handshake, const struct cipher *cipher)
{
	cipher->expand(handshake->expanded, handshake->sealing_key);
	cipher->expand((uint8_t *)handshake->expanded + cipher->expanded_len,
		       handshake->opening_key);
}

static bool
run_step(struct handshake *handshake, const struct cluster_key *key, const uint8_t random[KEY_LEN])
{
	struct noise *noise = &handshake->noise;
	struct party *answerer = &handshake->answerer;
	uint8_t nothing[1] = {0};

	if (handshake->step == HANDSHAKE_FINISH) {
		if (!noise_read(noise, true, handshake->welcome, answerer, sizeof(*answerer)))
			return false;
		noise_split(noise, handshake->sealing_key, handshake->opening_key);
		return true;
	}
	begin(handshake, key, random);
	if (handshake->step == HANDSHAKE_CALL)
		return noise_write(noise, false, nothing, 0, handshake->hello);
	if (!noise_read(noise, false, handshake->hello, nothing, 0) ||
	    !noise_write(noise, true, answerer, sizeof(*answerer), handshake->welcome))
		return false;
	noise_split(noise, handshake->opening_key, handshake->sealing_key);
	return true;
}

void
handshake_run(struct handshake *handshake, const struct keyring *ring, const struct cipher *cipher,
	      const uint8_t random[KEY_LEN])
{
	const struct cluster_key *key = keyring_find(ring, handshake->key_id);

	handshake->succeeded = key != NULL && run_step(handshake, key, random);
	if (handshake->succeeded && handshake->step != HANDSHAKE_CALL)
		handshake_expand_keys(handshake, cipher);
}
