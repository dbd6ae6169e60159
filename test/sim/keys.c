/* SPDX-License-Identifier: BSD-3-Clause */
#include "keys.h"

#include <err.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "native/session.h"
#include "seal/secret.h"

/* Stands before the real cipher's form of a key. */
struct audited_key {
	alignas(EXPANDED_KEY_ALIGN) uint8_t key[KEY_LEN];
	const struct cipher *cipher;
	alignas(EXPANDED_KEY_ALIGN) uint8_t expanded[];
};

struct use {
	uint8_t key[KEY_LEN];
	struct nonce nonce;
};

static void *uses;
static uint64_t use_count;

static int
compare_uses(const void *one, const void *other)
{
	return memcmp(one, other, sizeof(struct use));
}

static void
expand_with(const struct cipher *cipher, struct audited_key *audited, const uint8_t key[KEY_LEN])
{
	memcpy(audited->key, key, KEY_LEN);
	audited->cipher = cipher;
	cipher->expand(audited->expanded, key);
}

static void
expand_best(void *expanded, const uint8_t key[KEY_LEN])
{
	expand_with(cipher_best(), expanded, key);
}

static void
expand_portable(void *expanded, const uint8_t key[KEY_LEN])
{
	expand_with(&cipher_portable, expanded, key);
}

static void
audited_seal(const void *expanded, const struct cipher_text *text)
{
	const struct audited_key *audited = expanded;
	struct use *use = sim_alloc(sizeof(*use));

	memcpy(use->key, audited->key, KEY_LEN);
	use->nonce = text->nonce;
	if (*(struct use **)tsearch(use, &uses, compare_uses) != use) {
		sim_fail("a key sealed twice with nonce %u", be32toh(text->nonce.low));
		free(use);
	}
	use_count++;
	audited->cipher->seal(audited->expanded, text);
}

static bool
audited_open(const void *expanded, const struct cipher_text *text)
{
	const struct audited_key *audited = expanded;

	return audited->cipher->open(audited->expanded, text);
}

static const struct cipher audited_ciphers[] = {
	{"best", sizeof(struct audited_key) + sizeof(struct expanded_key), expand_best,
	 audited_seal, audited_open},
	{"portable", sizeof(struct audited_key) + sizeof(struct expanded_key), expand_portable,
	 audited_seal, audited_open},
};

static void
wake(void *arg)
{
	struct keys *keys = arg;

	sim_schedule(&keys->event, sim_now + keys->handshake_time);
}

static void
run_handshakes(struct event *event)
{
	struct keys *keys = (struct keys *)event;
	struct seal *seal = keys->seal;

	for (struct handshake_queue *queue = seal->queues; queue < seal->queues + seal->engines;
	     queue++) {
		uint8_t random[KEY_LEN];

		if (handshake_next(queue) == NULL)
			continue;
		random_fill(random, sizeof(random));
		handshake_run(handshake_next(queue), seal->keys, seal->cipher, random);
		handshake_return(queue);
		wake(keys);
	}
}

void
keys_change(struct keys *keys, const uint8_t numbers[2])
{
	struct keyring *ring = secret_alloc(sizeof(*ring));
	char text[4 * KEY_LEN + 3];
	unsigned int line;

	snprintf(text, sizeof(text), "%064x\n%064x\n", numbers[0], numbers[1] ?: numbers[0]);
	if (ring == NULL || keyring_parse(ring, (uint8_t *)text, strlen(text), &line) != NULL)
		errx(EXIT_FAILURE, "cannot make keys");
	secret_free(seal_swap_keys(keys->seal, ring), sizeof(*ring));
}

void
keys_start(struct keys *keys, const struct keys_conf *conf, unsigned int engines)
{
	*keys = (struct keys){.event.fire = run_handshakes,
			      .handshake_time = conf->handshake_time ?: 60 * MICROSECOND};
	if (conf->keys[0] == 0)
		return;

	struct seal *seal = seal_create(engines);

	if (seal == NULL)
		errx(EXIT_FAILURE, "out of memory");
	seal->cipher = &audited_ciphers[conf->portable];
	seal->instance = random_word();
	seal->allow_plain = conf->allow_plain;
	seal->sessions = conf->sessions ?: 1024;
	seal->renew_after = conf->renew_after ?: seal->renew_after;
	seal->renew_blocks = conf->renew_blocks ?: seal->renew_blocks;
	seal->wake = wake;
	seal->arg = keys;
	keys->seal = seal;
	keys_change(keys, conf->keys);
}

void
keys_stop(struct keys *keys)
{
	sim_cancel(&keys->event);
	seal_free(keys->seal);
	keys->seal = NULL;
}

void
keys_wear_out(struct proto *native, uint64_t blocks_left)
{
	const struct slab *records = &native_of(native)->sessions->table.records;

	for (uint32_t i = 0; i < records->touched; i++)
		((struct session *)slab_at(records, i))->blocks = SEAL_BLOCKS_MAX - blocks_left;
}

uint64_t
keys_frames_sealed(void)
{
	return use_count;
}

void
keys_forget(void)
{
	tdestroy(uses, free);
	uses = NULL;
	use_count = 0;
}
