/* SPDX-License-Identifier: BSD-3-Clause */
#include "seal/keyring.h"

#include <string.h>

#include <sodium.h>

#include "seal/noise.h"

#define DIGITS (2 * KEY_LEN)
#define END (-1)
#define TEXT(number) #number
#define TEXT_OF(macro) TEXT(macro)

/* In UTF-8, or in UTF-16 with its mark, which is how some shells on Windows save output. */
struct reader {
	const uint8_t *at, *end;
	bool wide, big_endian;
};

static struct reader
reader_of(const uint8_t *text, size_t len)
{
	const bool big = len >= 2 && memcmp(text, "\xfe\xff", 2) == 0;
	const bool little = len >= 2 && memcmp(text, "\xff\xfe", 2) == 0;

	return (struct reader){text + (big || little ? 2 : 0), text + len, big || little, big};
}

static int
peek(const struct reader *reader)
{
	const uint8_t *at = reader->at;

	if (reader->end - at <= reader->wide)
		return END;
	if (!reader->wide)
		return at[0];
	return reader->big_endian ? at[0] << 8 | at[1] : at[1] << 8 | at[0];
}

static int
take(struct reader *reader)
{
	int unit = peek(reader);

	reader->at += unit == END ? 0 : 1 + reader->wide;
	return unit;
}

/* Reads a line, less its comment and the blanks around it. Returns its length, which may not fit.
 */
static size_t
take_line(struct reader *reader, char word[DIGITS])
{
	size_t len = 0, trimmed = 0;
	bool comment = false;
	int unit;

	/* Files that have been joined have a mark on a later line. */
	if (reader->end - reader->at >= 3 && memcmp(reader->at, "\xef\xbb\xbf", 3) == 0)
		reader->at += 3;
	while ((unit = take(reader)) != END && unit != '\n' && unit != '\r') {
		const bool blank = unit == ' ' || unit == '\t';

		comment |= unit == '#';
		if (comment || (blank && len == 0))
			continue;
		if (len < DIGITS)
			word[len] = (char)(unit < 0x80 ? unit : '?');
		len++;
		trimmed = blank ? trimmed : len;
	}
	if (unit == '\r' && peek(reader) == '\n')
		take(reader);
	return trimmed;
}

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
	struct reader reader = reader_of(text, len);
	const char *wrong = NULL;
	char word[DIGITS];

	ring->count = 0;
	for (*line = 0; wrong == NULL && peek(&reader) != END; ++*line) {
		size_t word_len = take_line(&reader, word);

		if (word_len > 0)
			wrong = add_key(ring, word, word_len);
	}
	sodium_memzero(word, sizeof(word));
	if (wrong != NULL)
		return wrong;
	*line = 0;
	return ring->count == 0 ? "has no key" : NULL;
}
