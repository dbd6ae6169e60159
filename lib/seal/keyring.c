/* SPDX-License-Identifier: BSD-3-Clause */
#include "seal/keyring.h"

#include <string.h>

#include <sodium.h>

#include "seal/lines.h"
#include "seal/noise.h"

#define DIGITS (2 * KEY_LEN)
#define TEXT(number) #number
#define TEXT_OF(macro) TEXT(macro)

static const char *
add_key(struct keyring *ring, const char word[DIGITS], size_t len)
{
	static const char label[] = "umsg cluster key";
	uint8_t secret[KEY_LEN], extras[KEY_LEN];

	if (len != DIGITS)
		return len < DIGITS ? "is too short for a key" : "is too long for a key";
	if (ring->count == KEYS_MAX)
		return "is one key too many: the most is " TEXT_OF(KEYS_MAX);

	struct cluster_key *key = &ring->keys[ring->count];
	const bool good = sodium_hex2bin(secret, KEY_LEN, word, DIGITS, NULL, NULL, NULL) == 0;

	if (good) {
		noise_derive(secret, label, strlen(label), (uint8_t *[]){key->shared, extras}, 2);
		memcpy(key->gate, extras, sizeof(key->gate));
		memcpy(&key->id, extras + sizeof(key->gate), sizeof(key->id));
		ring->count++;
	}
	sodium_memzero(secret, sizeof(secret));
	sodium_memzero(extras, sizeof(extras));
	return good ? NULL : "has something other than hexadecimal digits";
}

const char *
keyring_parse(struct keyring *ring, const uint8_t *text, size_t len, unsigned int *line)
{
	struct lines lines = lines_of(text, len);
	const char *wrong = NULL;
	char word[DIGITS];

	ring->count = 0;
	for (*line = 0; wrong == NULL && lines_left(&lines); ++*line) {
		size_t word_len = lines_take(&lines, word, sizeof(word));

		if (word_len > 0)
			wrong = add_key(ring, word, word_len);
	}
	sodium_memzero(word, sizeof(word));
	if (wrong != NULL)
		return wrong;
	*line = 0;
	return ring->count == 0 ? "has no key" : NULL;
}
