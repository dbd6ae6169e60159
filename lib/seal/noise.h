/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Noise_NNpsk0_25519_AESGCM_SHA256, from revision 34 of the Noise Protocol Framework:
 *
 *   -> psk, e
 *   <- e, ee
 */
#ifndef UMSG_SEAL_NOISE_H
#define UMSG_SEAL_NOISE_H

#include "seal/cipher.h"

/* What a message has besides its payload: a public key before it, and a tag after. */
#define NOISE_OVERHEAD (KEY_LEN + TAG_LEN)

struct noise {
	uint8_t chain[KEY_LEN], hash[KEY_LEN], key[KEY_LEN];
	uint8_t ours[KEY_LEN];   /* the ephemeral private key */
	uint8_t theirs[KEY_LEN]; /* the ephemeral public key */
};

/* `random` is secret, and is never used again. */
void noise_begin(struct noise *noise, const void *prologue, size_t len,
		 const uint8_t shared[KEY_LEN], const uint8_t random[KEY_LEN]);

/* `len` is the payload's. A call that fails leaves the state as it was. */
bool noise_write(struct noise *noise, bool second, const void *payload, uint32_t len,
		 uint8_t *message);
bool noise_read(struct noise *noise, bool second, const uint8_t *message, void *payload,
		uint32_t len);

/* Gives the key that each end sends with, and erases the state. */
void noise_split(struct noise *noise, uint8_t first[KEY_LEN], uint8_t second[KEY_LEN]);

/* The framework's HKDF, for `count` outputs of up to three. */
void noise_derive(const uint8_t chain[KEY_LEN], const void *input, size_t len,
		  uint8_t *const outputs[], unsigned int count);

#endif
