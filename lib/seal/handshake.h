/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The slow part of opening a session. An engine fills in a handshake and queues it, another thread
 * runs one step, and the engine collects it. Meanwhile the engine does not touch it.
 */
#ifndef UMSG_SEAL_HANDSHAKE_H
#define UMSG_SEAL_HANDSHAKE_H

#include "seal/keyring.h"
#include "seal/noise.h"

/* For one engine. A session has at most one handshake, so the queue is never full. */
#define SESSIONS_MAX (1u << 16)

/* One end of a session, as it is on the wire. */
struct party {
	uint32_t session;  /* the id that frames for this end carry; never 0 */
	uint64_t instance; /* of its node: new at each start */
	uint8_t engines;
	uint8_t engine;
} __attribute__((packed));

#define HELLO_LEN NOISE_OVERHEAD
#define WELCOME_LEN (NOISE_OVERHEAD + sizeof(struct party))

enum handshake_step {
	HANDSHAKE_CALL,   /* from `caller`, makes `hello` */
	HANDSHAKE_ANSWER, /* from both parties and `hello`, makes `welcome` and the keys */
	HANDSHAKE_FINISH, /* from `welcome`, makes `answerer` and the keys */
};

struct handshake {
	enum handshake_step step;
	bool succeeded;
	uint64_t key_id;
	struct party caller, answerer;
	uint8_t hello[HELLO_LEN], welcome[WELCOME_LEN];
	struct noise noise;
	uint8_t sealing_key[KEY_LEN], opening_key[KEY_LEN];
	void *expanded; /* gets those two, in that order */
};

/* `random` is secret, and is never used again. */
void handshake_run(struct handshake *handshake, const struct keyring *ring,
		   const struct cipher *cipher, const uint8_t random[KEY_LEN]);

void handshake_expand_keys(struct handshake *handshake, const struct cipher *cipher);

struct handshake_queue {
	alignas(64) uint32_t asked;
	uint32_t collected;
	alignas(64) uint32_t done;
	alignas(64) struct handshake *all[SESSIONS_MAX];
};

/* For the engine: */

static inline void
handshake_ask(struct handshake_queue *queue, struct handshake *handshake)
{
	queue->all[queue->asked % SESSIONS_MAX] = handshake;
	__atomic_store_n(&queue->asked, queue->asked + 1, __ATOMIC_RELEASE);
}

static inline struct handshake *
handshake_collect(struct handshake_queue *queue)
{
	/* Pairs with the release in handshake_return(). */
	if (queue->collected == __atomic_load_n(&queue->done, __ATOMIC_ACQUIRE))
		return NULL;
	return queue->all[queue->collected++ % SESSIONS_MAX];
}

/* For the other thread: */

static inline struct handshake *
handshake_next(const struct handshake_queue *queue)
{
	/* Pairs with the release in handshake_ask(). */
	if (queue->done == __atomic_load_n(&queue->asked, __ATOMIC_ACQUIRE))
		return NULL;
	return queue->all[queue->done % SESSIONS_MAX];
}

static inline void
handshake_return(struct handshake_queue *queue)
{
	__atomic_store_n(&queue->done, queue->done + 1, __ATOMIC_RELEASE);
}

#endif
