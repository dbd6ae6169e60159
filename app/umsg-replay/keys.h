/* SPDX-License-Identifier: BSD-3-Clause */
/* The keys of --key-log. */
#ifndef UMSG_REPLAY_KEYS_H
#define UMSG_REPLAY_KEYS_H

#include "seal/cipher.h"
#include "seal/window.h"

/* Adds a log's keys. Exits with a message on failure. */
void keys_read(const char *path);

bool keys_have(uint32_t session);

/* Tries each key with that id. Returns the window of the one that opens the text, or NULL. */
struct window *keys_open(uint32_t session, const struct cipher_text *text);

#endif
