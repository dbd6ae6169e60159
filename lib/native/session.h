/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A session: the keys between this engine and one engine of another node, or the making of them.
 * A key thus has one user and one count of frames, which is its nonce.
 *
 *   caller:    CALLING ---------------------- welcome ---> READY
 *                 `--- "no key", with allow_plain -------> PLAIN
 *   answerer:  ANSWERING --> WELCOMED --- a sealed frame -> READY
 */
#ifndef UMSG_NATIVE_SESSION_H
#define UMSG_NATIVE_SESSION_H

#include "native/state.h"
#include "seal/seal.h"
#include "seal/window.h"

#define SEAL_OVERHEAD (sizeof(struct wire_seal) + TAG_LEN)

enum session_state {
	SESSION_FREE,
	SESSION_CALLING,
	SESSION_ANSWERING,
	SESSION_WELCOMED,
	SESSION_READY,
	SESSION_PLAIN, /* only notes that the host has no key */
};

/* What a caller keeps until it has its welcome. */
struct dial {
	uint32_t nonce; /* with the session's id, what answers must echo */
	uint32_t tries;
	rte_be64_t cookie;
	uint64_t sent_at;
	uint64_t cookie_at;
	/* What has been said against it, none of which is authentic: */
	int error;
	uint32_t errors;
	uint64_t errors_since, error_at;
};

struct session {
	struct table_entry entry; /* session_key() */
	rte_be32_t id;            /* 0 while it is free */
	rte_be32_t peer_id;
	uint32_t next_number;
	uint64_t blocks; /* sealed so far */
	uint64_t born_at, renew_at;
	uint64_t heard_at;
	uint8_t state;
	uint8_t peer_engines, peer_engine;
	bool lent;     /* its handshake is in the queue */
	bool doomed;   /* it ends when that comes back */
	bool replaced; /* it ends once the peer has stopped using it */
	uint32_t peer_origin;
	uint64_t peer_instance;
	uint64_t ready_at, ends_at;
	struct timer timer;
	struct worklist waiting; /* flows */
	/* Where its greetings go: */
	struct udp_path path;
	uint16_t port, peer_port;
	struct dial dial;
	struct window window;
	struct handshake handshake;
	alignas(EXPANDED_KEY_ALIGN) uint8_t expanded[];
};

/* Of a node with a key. */
struct sessions {
	const struct seal *seal;
	const struct cipher *cipher;
	struct handshake_queue *queue;
	struct table table;
	struct timers timers;
	uint32_t keys_epoch;
	uint32_t hand; /* of the search for one to evict */
	alignas(RTE_CACHE_LINE_SIZE) uint8_t opened[RTE_CACHE_LINE_SIZE + UINT16_MAX + 1];
};

/* The nodes behind one NAT differ in their origins. */
static inline uint64_t
session_key(host_id host, bool translated, uint32_t origin)
{
	return (uint64_t)host << 32 | (translated ? origin : 0);
}

static inline host_id
session_host(const struct session *session)
{
	return session->entry.key >> 32;
}

/* With at least 5 for each frame, the blocks run out before the numbers do. */
static inline uint32_t
blocks_of(uint32_t len)
{
	return len / 16 + 5;
}

static inline bool
session_is_spent(const struct session *session)
{
	return session->blocks >= SEAL_BLOCKS_MAX;
}

/* Whether so many frames, of any length, would leave it unspent. */
static inline bool
session_can_seal(const struct session *session, uint32_t frames)
{
	return session->blocks + (uint64_t)frames * blocks_of(UINT16_MAX) < SEAL_BLOCKS_MAX;
}

static inline bool
session_is_fresh(const struct native *native, const struct session *session)
{
	return native->netif->now < session->renew_at &&
	       session->blocks < native->sessions->seal->renew_blocks;
}

/* The one that a flow last used, or NULL if it has none or that has ended. */
static inline struct session *
flow_session(const struct flow *flow)
{
	const struct session *session = flow->session;

	/* Its place may have been taken, and an id can recur. */
	return session != NULL && session->id != 0 && session->born_at == flow->session_born_at
		       ? flow->session
		       : NULL;
}

static inline void
flow_set_session(struct flow *flow, struct session *session)
{
	flow->session = session;
	flow->session_born_at = session != NULL ? session->born_at : 0;
}

/* Seals a frame whose head is complete. It ends at `end`, and its tag goes there. */
static inline void
session_seal(const struct sessions *sessions, struct session *session, struct wire_head *head,
	     const uint8_t *end)
{
	struct wire_seal *seal = (struct wire_seal *)(head + 1);
	uint8_t *bytes = (uint8_t *)(seal + 1);
	const uint32_t number = session->next_number++;
	const struct cipher_text text = {
		nonce_of(number), end - bytes, sizeof(*head), head, bytes, bytes};

	*seal = (struct wire_seal){session->peer_id, rte_cpu_to_be_32(number)};
	session->blocks += blocks_of(text.len);
	sessions->cipher->seal(session->expanded, &text);
}

#endif
