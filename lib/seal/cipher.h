/* SPDX-License-Identifier: BSD-3-Clause */
/* AES-256-GCM. Both libraries keep a key only where they are told to, and never allocate. */
#ifndef UMSG_SEAL_CIPHER_H
#define UMSG_SEAL_CIPHER_H

#include <endian.h>
#include <stdalign.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KEY_LEN 32
#define TAG_LEN 16
#define EXPANDED_KEY_ALIGN 64

/* Room for any cipher's form of a key. */
struct expanded_key {
	alignas(EXPANDED_KEY_ALIGN) uint8_t bytes[4352];
};

struct nonce {
	uint64_t high;
	uint32_t low;
} __attribute__((packed));

/* What is encrypted, and what is only authenticated. `to` may be `from`. */
struct cipher_text {
	struct nonce nonce;
	uint32_t len, clear_len;
	const void *clear;
	const uint8_t *from;
	uint8_t *to;
};

struct cipher {
	const char *name;
	size_t expanded_len; /* a multiple of EXPANDED_KEY_ALIGN */
	void (*expand)(void *expanded, const uint8_t key[KEY_LEN]);
	/* Writes the tag after the text. */
	void (*seal)(const void *expanded, const struct cipher_text *text);
	/* Checks the tag after the text. If that fails, what it has written must not be read. */
	bool (*open)(const void *expanded, const struct cipher_text *text);
};

extern const struct cipher cipher_portable;

/* The fastest that this build and this CPU have. */
const struct cipher *cipher_best(void);

/* Noise, 12.4 */
static inline struct nonce
nonce_of(uint32_t number)
{
	return (struct nonce){0, htobe32(number)};
}

#endif
