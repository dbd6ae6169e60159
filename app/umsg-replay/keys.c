/* SPDX-License-Identifier: BSD-3-Clause */
#include "keys.h"

#include <err.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "seal/key_log.h"

#define LOG_MAX (64u << 20)

struct key {
	struct logged_key logged;
	struct key *next; /* with the same id: each node picks its own */
	struct window *window;
};

static void *tree;

static int
compare(const void *left, const void *right)
{
	const struct key *one = left, *other = right;

	return memcmp(&one->logged.session, &other->logged.session, sizeof(one->logged.session));
}

static void *
allocated(void *memory)
{
	if (memory == NULL)
		errx(EXIT_FAILURE, "cannot keep the keys: out of memory");
	return memory;
}

static void
add(const struct logged_key *logged)
{
	struct key *key = allocated(calloc(1, sizeof(*key)));

	key->logged = *logged;

	struct key **first = allocated(tsearch(key, &tree, compare));

	if (*first != key) {
		key->next = *first;
		*first = key;
	}
}

void
keys_read(const char *path)
{
	uint8_t *text = allocated(malloc(LOG_MAX + 1));
	FILE *file = fopen(path, "r");
	const size_t len = file != NULL ? fread(text, 1, LOG_MAX + 1, file) : 0;
	unsigned int line;

	if (file == NULL || ferror(file))
		err(EXIT_FAILURE, "cannot read the key log %s", path);
	fclose(file);
	if (len > LOG_MAX)
		errx(EXIT_FAILURE,
		     "the key log %s is over %u MiB: split it, and give --key-log for each part",
		     path, LOG_MAX >> 20);

	const char *wrong = key_log_parse(text, len, &line, add);

	if (wrong != NULL)
		errx(EXIT_FAILURE,
		     "line %u of the key log %s %s; `umsgd --key-log` writes lines of the form "
		     "'" KEY_LOG_LABEL " ID KEY'",
		     line, path, wrong);
	free(text);
}

static struct key *
first_with(uint32_t session)
{
	struct key **first = tfind(&(struct key){.logged.session = session}, &tree, compare);

	return first != NULL ? *first : NULL;
}

bool
keys_have(uint32_t session)
{
	return first_with(session) != NULL;
}

struct window *
keys_open(uint32_t session, const struct cipher_text *text)
{
	static struct expanded_key expanded;
	static const struct key *expanded_from;
	const struct cipher *cipher = cipher_best();

	for (struct key *key = first_with(session); key != NULL; key = key->next) {
		if (key != expanded_from)
			cipher->expand(&expanded, key->logged.key);
		expanded_from = key;
		if (!cipher->open(&expanded, text))
			continue;
		if (key->window == NULL)
			key->window = allocated(calloc(1, sizeof(*key->window)));
		return key->window;
	}
	return NULL;
}
