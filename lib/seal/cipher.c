/* SPDX-License-Identifier: BSD-3-Clause */
#include "seal/cipher.h"

#include <assert.h>
#include <string.h>

#include <nettle/gcm.h>

#define ALIGNED(size) (((size) + EXPANDED_KEY_ALIGN - 1) & -(size_t)EXPANDED_KEY_ALIGN)

/* It takes the same time wherever they differ. */
static inline bool
tags_equal(const uint8_t *one, const uint8_t *other)
{
	uint64_t a[2], b[2];

	memcpy(a, one, TAG_LEN);
	memcpy(b, other, TAG_LEN);

	uint64_t difference = (a[0] ^ b[0]) | (a[1] ^ b[1]);

	__asm__("" : "+r"(difference));
	return difference == 0;
}

struct portable_key {
	struct gcm_key hash;
	struct aes256_ctx rounds;
};

static_assert(sizeof(struct portable_key) <= sizeof(struct expanded_key), "it must fit");

static void
encrypt_blocks(const void *rounds, size_t len, uint8_t *to, const uint8_t *from)
{
	aes256_encrypt(rounds, len, to, from);
}

static void
portable_expand(void *expanded, const uint8_t key[KEY_LEN])
{
	struct portable_key *out = expanded;

	aes256_set_encrypt_key(&out->rounds, key);
	gcm_set_key(&out->hash, &out->rounds, encrypt_blocks);
}

static void
portable_run(const struct portable_key *key, const struct cipher_text *text,
	     __typeof__(gcm_encrypt) *crypt, uint8_t *tag)
{
	struct gcm_ctx state;

	gcm_set_iv(&state, &key->hash, sizeof(text->nonce), (const uint8_t *)&text->nonce);
	gcm_update(&state, &key->hash, text->clear_len, text->clear);
	crypt(&state, &key->hash, &key->rounds, encrypt_blocks, text->len, text->to, text->from);
	gcm_digest(&state, &key->hash, &key->rounds, encrypt_blocks, TAG_LEN, tag);
}

static void
portable_seal(const void *expanded, const struct cipher_text *text)
{
	portable_run(expanded, text, gcm_encrypt, text->to + text->len);
}

static bool
portable_open(const void *expanded, const struct cipher_text *text)
{
	uint8_t tag[TAG_LEN];

	portable_run(expanded, text, gcm_decrypt, tag);
	return tags_equal(tag, text->from + text->len);
}

const struct cipher cipher_portable = {"nettle", ALIGNED(sizeof(struct portable_key)),
				       portable_expand, portable_seal, portable_open};

#ifdef UMSG_IPSEC_MB

#include <pthread.h>

#include <intel-ipsec-mb.h>

static_assert(sizeof(struct gcm_key_data) <= sizeof(struct expanded_key), "it must fit");

/* Its functions for this CPU, or NULL if that has no AES instructions. */
static IMB_MGR *manager;

static void
choose_functions(void)
{
	const uint64_t needed = IMB_FEATURE_AESNI | IMB_FEATURE_PCLMULQDQ;

	if ((imb_get_feature_flags() & needed) == needed)
		manager = alloc_mb_mgr(0);
	if (manager != NULL)
		init_mb_mgr_auto(manager, NULL);
}

static void
fast_expand(void *expanded, const uint8_t key[KEY_LEN])
{
	IMB_AES256_GCM_PRE(manager, key, expanded);
}

static void
fast_seal(const void *expanded, const struct cipher_text *text)
{
	struct gcm_context_data state;

	IMB_AES256_GCM_ENC(manager, expanded, &state, text->to, text->from, text->len,
			   (const uint8_t *)&text->nonce, text->clear, text->clear_len,
			   text->to + text->len, TAG_LEN);
}

static bool
fast_open(const void *expanded, const struct cipher_text *text)
{
	struct gcm_context_data state;
	uint8_t tag[TAG_LEN];

	IMB_AES256_GCM_DEC(manager, expanded, &state, text->to, text->from, text->len,
			   (const uint8_t *)&text->nonce, text->clear, text->clear_len, tag,
			   TAG_LEN);
	return tags_equal(tag, text->from + text->len);
}

const struct cipher *
cipher_best(void)
{
	static const struct cipher fast = {"ipsec-mb", ALIGNED(sizeof(struct gcm_key_data)),
					   fast_expand, fast_seal, fast_open};
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, choose_functions);
	return manager != NULL ? &fast : &cipher_portable;
}

#else

const struct cipher *
cipher_best(void)
{
	return &cipher_portable;
}

#endif
