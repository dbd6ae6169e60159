/* SPDX-License-Identifier: BSD-3-Clause */
#include "seal/key_log.h"

#include <string.h>

#include <sodium.h>

#include "seal/lines.h"

/* With room to tell a line that is too long from two that have run together. */
#define LINE_ROOM 256

static bool
read_hex(void *to, size_t size, const char *word)
{
	return word != NULL && strlen(word) == 2 * size &&
	       sodium_hex2bin(to, size, word, 2 * size, NULL, NULL, NULL) == 0;
}

static const char *
parse_line(struct logged_key *key, char *rest)
{
	const char *label = strsep(&rest, " ");

	if (read_hex(key->key, KEY_LEN, label))
		return "looks like a cluster's key, which opens no capture";
	if (strcmp(label, KEY_LOG_LABEL) != 0)
		return "does not begin with " KEY_LOG_LABEL;
	if (rest != NULL && strstr(rest, KEY_LOG_LABEL) != NULL)
		return "has run into the next, as when logs are joined with no line end between";
	if (!read_hex(&key->session, sizeof(key->session), strsep(&rest, " ")))
		return "has no id of 8 hexadecimal digits";
	if (!read_hex(key->key, KEY_LEN, strsep(&rest, " ")))
		return "has no key of 64 hexadecimal digits";
	return rest != NULL ? "goes on after its key" : NULL;
}

const char *
key_log_parse(const uint8_t *text, size_t len, unsigned int *line,
	      void (*take)(const struct logged_key *key))
{
	struct lines lines = lines_of(text, len);

	for (*line = 1; lines_left(&lines); ++*line) {
		char words[LINE_ROOM + 1] = {0};
		const size_t words_len = lines_take(&lines, words, LINE_ROOM);
		struct logged_key key;

		if (words_len == 0)
			continue;
		if (words_len > LINE_ROOM || strlen(words) < words_len)
			return "is too long, or is not text";
		words[words_len] = '\0';

		const char *wrong = parse_line(&key, words);

		if (wrong != NULL)
			return wrong;
		take(&key);
	}
	return NULL;
}
