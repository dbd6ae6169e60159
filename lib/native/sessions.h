/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of sessions: making, finding, replacing and ending them. */
#ifndef UMSG_NATIVE_SESSIONS_H
#define UMSG_NATIVE_SESSIONS_H

#include "native/session.h"

/* Does nothing for a node with no key. Returns false when out of memory. */
bool sessions_create(struct native *native);

/* No handshake is being run, nor will be. */
void sessions_destroy(struct native *native);

/* Returns NULL while the table is full. */
struct session *session_add(struct native *native, uint64_t key, enum session_state state);

/* Erases its keys, once its handshake is back. */
void session_end(struct native *native, struct session *session);

/* Queues a step of its handshake. */
void session_lend(struct native *native, struct session *session, enum handshake_step step);

struct party session_own_party(const struct native *native, const struct session *session);

/* Notes who the other end is. Returns false if that makes no sense. */
bool session_meet(struct session *session, const struct party *peer);

/* It has become READY or PLAIN, and takes the place of those before it. */
void session_establish(struct native *native, struct session *session, enum session_state state);

/* Has the flows that wait for it look again, no later than `due`. */
void session_wake_by(struct native *native, struct session *session, uint64_t due);

/* The peer may have lost it. It is used until another has been opened. */
void session_doubt(const struct native *native, struct session *session);

/* Runs the timers, and follows a change of keys. */
void sessions_tend(struct native *native);

struct pair_sessions {
	struct session *best; /* READY or PLAIN */
	struct session *dial;
};

struct pair_sessions sessions_of_pair(const struct native *native, const struct pair *pair);

/* The one with that id of ours, if it is with that host. */
static inline struct session *
session_named(const struct sessions *sessions, rte_be32_t id, host_id host)
{
	const uint32_t index = rte_be_to_cpu_32(id) % SESSIONS_MAX;

	if (unlikely(index >= sessions->table.records.touched))
		return NULL;

	struct session *session = slab_at(&sessions->table.records, index);

	return likely(id != 0 && session->id == id && session_host(session) == host) ? session
										     : NULL;
}

/* Those with one key, newest first. */
#define FOREACH_SESSION(name, sessions, wanted)                                                    \
	for (struct session * (name) = table_find(&(sessions)->table, wanted); (name) != NULL;     \
	     (name) = table_search(&(sessions)->table, (name)->entry.next, wanted))

#endif
