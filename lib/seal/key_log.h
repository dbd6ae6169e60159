/* SPDX-License-Identifier: BSD-3-Clause */
/* The text of a key log. */
#ifndef UMSG_SEAL_KEY_LOG_H
#define UMSG_SEAL_KEY_LOG_H

#include "seal/cipher.h"

#define KEY_LOG_LABEL "UMSG_SESSION"

struct logged_key {
	uint32_t session; /* as the frames that it opens have it */
	uint8_t key[KEY_LEN];
};

/*
 * Calls `take` with each key. Returns NULL, or what is wrong and its line. The cause quotes
 * nothing.
 */
const char *key_log_parse(const uint8_t *text, size_t len, unsigned int *line,
			  void (*take)(const struct logged_key *key));

#endif
