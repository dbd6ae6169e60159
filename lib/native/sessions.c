/* SPDX-License-Identifier: BSD-3-Clause */
#include "native/sessions.h"

#include "seal/secret.h"

/* No shorter than a cookie works, so that a hello which is replayed finds its session. */
#define LINGER (2 * FRAME_LIFETIME)
#define OPENING_MAX (4 * FRAME_LIFETIME)
/* How soon a host with no key is asked again. */
#define PLAIN_RENEW_AFTER (10 * SECOND)
/* A new session is not doubted, which bounds the handshakes that forged complaints can cause. */
#define TRUSTED_FOR (100 * MILLISECOND)
#define EVICTION_TRIES 64
#define TIMERS_A_STEP 8

bool
sessions_create(struct native *native)
{
	const struct netif_conf *conf = &native->netif->conf;

	if (conf->seal == NULL)
		return true;

	struct sessions *sessions = aligned_alloc(alignof(struct sessions), sizeof(*sessions));
	const uint32_t size = sizeof(struct session) + 2 * conf->seal->cipher->expanded_len;

	native->sessions = sessions;
	if (sessions == NULL)
		return false;
	memset(sessions, 0, offsetof(struct sessions, opened));
	sessions->seal = conf->seal;
	sessions->cipher = conf->seal->cipher;
	sessions->queue = &conf->seal->queues[conf->index];
	sessions->keys_epoch = conf->seal->keys_epoch;
	return table_init(&sessions->table, conf->seal->sessions, size,
			  netif_random(native->netif)) &&
	       secret_hide(sessions->table.records.objects, (size_t)conf->seal->sessions * size) &&
	       timers_init(&sessions->timers, conf->seal->sessions) == 0;
}

void
sessions_destroy(struct native *native)
{
	struct sessions *sessions = native->sessions;

	if (sessions == NULL)
		return;

	const struct slab *records = &sessions->table.records;

	if (records->touched > 0)
		explicit_bzero(records->objects, (size_t)records->touched * records->size);
	timers_free(&sessions->timers);
	table_free(&sessions->table);
	free(sessions);
}

static void
wake_flows(struct native *native, struct session *session)
{
	while (!TAILQ_EMPTY(&session->waiting)) {
		work_move(TAILQ_FIRST(&session->waiting), &native->proto.ready);
		native->proto.due = 0;
	}
}

void
session_wake_by(struct native *native, struct session *session, uint64_t due)
{
	proto_arm(&native->proto, &native->sessions->timers, &session->timer, due);
}

void
session_end(struct native *native, struct session *session)
{
	struct sessions *sessions = native->sessions;

	session->doomed = true;
	if (session->lent)
		return;
	wake_flows(native, session);
	timer_stop(&sessions->timers, &session->timer);
	host_release(native->netif, session_host(session));
	explicit_bzero(&session->id, sessions->table.records.size - offsetof(struct session, id));
	table_remove(&sessions->table, session);
	native->count.sessions_ended++;
}

static void
evict_one(struct native *native)
{
	struct sessions *sessions = native->sessions;
	const struct slab *records = &sessions->table.records;

	for (unsigned int i = 0; i < EVICTION_TRIES && slab_full(records); i++) {
		struct session *session = slab_at(records, sessions->hand++ % records->capacity);

		if (native->netif->now - session->heard_at >= LINGER)
			session_end(native, session);
	}
}

struct session *
session_add(struct native *native, uint64_t key, enum session_state state)
{
	struct table *table = &native->sessions->table;
	const uint64_t now = native->netif->now;

	evict_one(native);
	if (slab_full(&table->records)) {
		native->count.drop_sessions_full++;
		return NULL;
	}

	struct session *session = table_add(table, key);
	const uint32_t lap = netif_random(native->netif) % (UINT32_MAX / SESSIONS_MAX) + 1;

	host_hold(native->netif, session_host(session));
	session->id = rte_cpu_to_be_32(lap * SESSIONS_MAX + table_position(table, session) - 1);
	session->state = state;
	session->born_at = session->heard_at = now;
	session->ends_at = now + OPENING_MAX;
	session->handshake.expanded = session->expanded;
	TAILQ_INIT(&session->waiting);
	session_wake_by(native, session, session->ends_at);
	native->count.sessions_begun++;
	return session;
}

void
session_lend(struct native *native, struct session *session, enum handshake_step step)
{
	const struct seal *seal = native->sessions->seal;

	session->lent = true;
	session->handshake.step = step;
	handshake_ask(native->sessions->queue, &session->handshake);
	seal->wake(seal->arg);
	native->proto.due = 0;
}

struct party
session_own_party(const struct native *native, const struct session *session)
{
	const struct seal *seal = native->sessions->seal;

	return (struct party){session->id, seal->instance, seal->engines,
			      native->netif->conf.index};
}

bool
session_meet(struct session *session, const struct party *peer)
{
	session->peer_id = peer->session;
	session->peer_instance = peer->instance;
	session->peer_engines = peer->engines;
	session->peer_engine = peer->engine;
	return peer->session != 0 && peer->engine < peer->engines;
}

static bool
is_established(const struct session *session)
{
	return session->state == SESSION_READY || session->state == SESSION_PLAIN;
}

/* When both ends call at once, both sessions stay: each end could otherwise drop the other's. */
static bool
replaces(const struct session *newer, const struct session *older)
{
	return older != newer && is_established(older) && !older->replaced &&
	       older->ready_at <= newer->born_at &&
	       (older->peer_instance != newer->peer_instance ||
		older->peer_engine == newer->peer_engine);
}

void
session_establish(struct native *native, struct session *session, enum session_state state)
{
	const uint64_t now = native->netif->now;
	uint64_t span =
		state == SESSION_PLAIN ? PLAIN_RENEW_AFTER : native->sessions->seal->renew_after;

	session->ends_at = now + span + RTE_MAX(span, OPENING_MAX);
	/* The caller goes first. */
	if (session->state == SESSION_WELCOMED)
		span += span / 8;
	session->state = state;
	session->ready_at = session->heard_at = now;
	session->renew_at = now + span;
	native->count.sessions_opened += state == SESSION_READY;
	wake_flows(native, session);
	FOREACH_SESSION(other, native->sessions, session->entry.key) {
		if (!replaces(session, other))
			continue;
		other->replaced = true;
		other->renew_at = 0;
		other->heard_at = now;
		session_wake_by(native, other, now + LINGER);
	}
}

void
session_doubt(const struct native *native, struct session *session)
{
	if (native->netif->now - session->ready_at >= TRUSTED_FOR)
		session->renew_at = 0;
}

/*
 * One that was dialled for the pair serves it under any origin. That may have changed with the
 * peer's MAC or the NAT's address, and the pair can learn so only from a sealed frame.
 */
static bool
serves(const struct session *session, const struct pair *pair)
{
	if (session->state == SESSION_PLAIN)
		return true;
	return session->state == SESSION_READY && !session_is_spent(session) &&
	       pair->peer_port % session->peer_engines == session->peer_engine &&
	       (!pair->translated || pair->origin == session->peer_origin ||
		session->entry.key == session_key(session_host(session), true, pair->origin));
}

static void
search(const struct native *native, const struct pair *pair, uint64_t key,
       struct pair_sessions *found)
{
	FOREACH_SESSION(session, native->sessions, key) {
		if (session->state == SESSION_CALLING && !session->doomed)
			found->dial = session;
		else if (serves(session, pair) &&
			 (found->best == NULL || (!session_is_fresh(native, found->best) &&
						  session_is_fresh(native, session))))
			found->best = session;
	}
}

struct pair_sessions
sessions_of_pair(const struct native *native, const struct pair *pair)
{
	const host_id host = pair_host(pair);
	struct pair_sessions found = {0};

	search(native, pair, session_key(host, pair->translated, pair->origin), &found);
	/* A node behind a NAT has called before any answer could show that. */
	if (pair->translated) {
		struct session *dial = found.dial;

		search(native, pair, session_key(host, false, 0), &found);
		found.dial = dial;
	}
	return found;
}

/* A key that has been removed stops working at once. The first one takes over from the rest. */
static void
follow_keys(struct native *native)
{
	struct sessions *sessions = native->sessions;
	const struct keyring *ring = sessions->seal->keys;

	sessions->keys_epoch = sessions->seal->keys_epoch;
	for (uint32_t i = 0; i < sessions->table.records.touched; i++) {
		struct session *session = slab_at(&sessions->table.records, i);
		const struct cluster_key *key = keyring_find(ring, session->handshake.key_id);

		if (session->state == SESSION_FREE || key == &ring->keys[0])
			continue;
		if (key == NULL || session->state == SESSION_CALLING)
			session_end(native, session);
		else
			session->renew_at = 0;
	}
}

void
sessions_tend(struct native *native)
{
	struct sessions *sessions = native->sessions;
	const uint64_t now = native->netif->now;

	if (unlikely(sessions->keys_epoch != sessions->seal->keys_epoch))
		follow_keys(native);
	for (unsigned int i = 0; i < TIMERS_A_STEP && timers_next(&sessions->timers) <= now; i++) {
		/* container_of() evaluates its argument twice. */
		struct timer *timer = timers_expire(&sessions->timers, now);
		struct session *session = container_of(timer, struct session, timer);
		const uint64_t end = session->replaced
					     ? RTE_MIN(session->ends_at, session->heard_at + LINGER)
					     : session->ends_at;

		wake_flows(native, session);
		if (now >= end)
			session_end(native, session);
		else
			timer_arm(&sessions->timers, timer, end);
	}
}
