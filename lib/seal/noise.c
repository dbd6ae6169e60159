/* SPDX-License-Identifier: BSD-3-Clause */
#include "seal/noise.h"

#include <assert.h>
#include <string.h>

#include <sodium.h>

static const char protocol[] = "Noise_NNpsk0_25519_AESGCM_SHA256";

static_assert(sizeof(protocol) == KEY_LEN + 1, "a name of this length is its own hash");

/* Noise, 4.3 */
void
noise_derive(const uint8_t chain[KEY_LEN], const void *input, size_t len, uint8_t *const outputs[],
	     unsigned int count)
{
	uint8_t key[KEY_LEN], block[KEY_LEN + 1];

	crypto_auth_hmacsha256(key, input, len, chain);
	for (unsigned int i = 0; i < count; i++) {
		const size_t before = i == 0 ? 0 : KEY_LEN;

		block[before] = i + 1;
		crypto_auth_hmacsha256(outputs[i], block, before + 1, key);
		memcpy(block, outputs[i], KEY_LEN);
	}
	sodium_memzero(key, sizeof(key));
	sodium_memzero(block, sizeof(block));
}

/* The next three are in Noise, 5.2. */

static void
mix_hash(struct noise *noise, const void *data, size_t len)
{
	crypto_hash_sha256_state state;

	crypto_hash_sha256_init(&state);
	crypto_hash_sha256_update(&state, noise->hash, KEY_LEN);
	crypto_hash_sha256_update(&state, data, len);
	crypto_hash_sha256_final(&state, noise->hash);
}

static void
mix_key(struct noise *noise, const uint8_t input[KEY_LEN])
{
	noise_derive(noise->chain, input, KEY_LEN, (uint8_t *[]){noise->chain, noise->key}, 2);
}

static void
mix_key_and_hash(struct noise *noise, const uint8_t input[KEY_LEN])
{
	uint8_t hashed[KEY_LEN];

	noise_derive(noise->chain, input, KEY_LEN, (uint8_t *[]){noise->chain, hashed, noise->key},
		     3);
	mix_hash(noise, hashed, KEY_LEN);
	sodium_memzero(hashed, sizeof(hashed));
}

void
noise_begin(struct noise *noise, const void *prologue, size_t len, const uint8_t shared[KEY_LEN],
	    const uint8_t random[KEY_LEN])
{
	memcpy(noise->hash, protocol, KEY_LEN);
	memcpy(noise->chain, protocol, KEY_LEN);
	memcpy(noise->ours, random, KEY_LEN);
	mix_hash(noise, prologue, len);
	mix_key_and_hash(noise, shared);
}

/* The token e, which is also mixed into the key (Noise, 9.2), and in the second message ee. */
static bool
take_tokens(struct noise *noise, const uint8_t ephemeral[KEY_LEN], bool second)
{
	uint8_t agreed[KEY_LEN];

	mix_hash(noise, ephemeral, KEY_LEN);
	mix_key(noise, ephemeral);
	if (!second)
		return true;
	if (crypto_scalarmult(agreed, noise->ours, noise->theirs) != 0)
		return false;
	mix_key(noise, agreed);
	sodium_memzero(agreed, sizeof(agreed));
	return true;
}

/* Each payload has a key of its own, so its nonce is 0. */
static bool
take_payload(struct noise *noise, struct cipher_text text, bool sealing)
{
	struct expanded_key key;
	bool good = true;

	text.clear = noise->hash;
	text.clear_len = KEY_LEN;
	cipher_portable.expand(&key, noise->key);
	if (sealing)
		cipher_portable.seal(&key, &text);
	else
		good = cipher_portable.open(&key, &text);
	mix_hash(noise, sealing ? text.to : text.from, text.len + TAG_LEN);
	sodium_memzero(&key, sizeof(key));
	return good;
}

static bool
keep_if(bool good, struct noise *noise, struct noise *next)
{
	if (good)
		*noise = *next;
	sodium_memzero(next, sizeof(*next));
	return good;
}

bool
noise_write(struct noise *noise, bool second, const void *payload, uint32_t len, uint8_t *message)
{
	const struct cipher_text text = {.from = payload, .to = message + KEY_LEN, .len = len};
	struct noise next = *noise;

	return keep_if(crypto_scalarmult_base(message, next.ours) == 0 &&
			       take_tokens(&next, message, second) &&
			       take_payload(&next, text, true),
		       noise, &next);
}

bool
noise_read(struct noise *noise, bool second, const uint8_t *message, void *payload, uint32_t len)
{
	const struct cipher_text text = {.from = message + KEY_LEN, .to = payload, .len = len};
	struct noise next = *noise;

	memcpy(next.theirs, message, KEY_LEN);
	return keep_if(take_tokens(&next, message, second) && take_payload(&next, text, false),
		       noise, &next);
}

void
noise_split(struct noise *noise, uint8_t first[KEY_LEN], uint8_t second[KEY_LEN])
{
	noise_derive(noise->chain, "", 0, (uint8_t *[]){first, second}, 2);
	sodium_memzero(noise, sizeof(*noise));
}
