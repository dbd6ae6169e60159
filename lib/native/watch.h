/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What an endpoint that asks for peer events or a keepalive knows of a peer, and the events that it
 * is owed. inquiry.c finds out, and farewell.c is the peer's side. Watches lie beside the pairs, in
 * memory that other pairs never write.
 */
#ifndef UMSG_NATIVE_WATCH_H
#define UMSG_NATIVE_WATCH_H

#include "native/state.h"

/* In watch.ending, where any other value is the errno of a PEER_RESET. */
#define ENDING_CLOSED UINT8_MAX

struct watch {
	struct timer timer;
	uint32_t generation; /* of the socket that watches, or of the pair's worker; or 0 */
	uint32_t mark;       /* of the peer's holder; 0 until it is known */
	uint8_t life;        /* counts the peer's openings, so that old answers are not believed */
	uint8_t unanswered;  /* questions */
	uint8_t ending;      /* an event that the application is owed */
	uint8_t failure;     /* the errno of sends that show the peer to be gone */
	bool present;
	bool announced;    /* the application's latest event was PEER_OPENED */
	bool doubted;      /* a question is to go at once */
	uint8_t farewells; /* the peer watches this end, and is to be told so often that it has gone
			    */
};

static inline struct watch *
watch_of(const struct native *native, const struct pair *pair)
{
	return &native->watches[table_position(&native->pairs, pair) - 1];
}

static inline struct pair *
watch_pair(const struct native *native, const struct watch *watch)
{
	return slab_at(&native->pairs.records, watch - native->watches);
}

static inline bool
socket_watches(const struct socket *socket)
{
	return socket != NULL && (socket->peer_events || socket->keepalive != 0);
}

/* Returns the socket that watches a pair, or NULL. */
struct socket *watch_socket(const struct native *native, const struct pair *pair);

/* What a holder's streams to one peer end with, and tells it from the port's other holders. */
uint32_t holder_mark(const struct native *native, const struct socket *socket, struct peer peer);

/* Whether the peer is present, and known by another mark than this. */
bool watch_has_other_mark(const struct native *native, const struct pair *pair, uint32_t mark);

/* Makes the watch this socket's, if it is not yet. */
void watch_assign(struct native *native, const struct pair *pair, const struct socket *socket);
/* The port's holder watches, and its peer has shown itself. `mark` may be 0. */
void watch_open(struct native *native, struct pair *pair, uint32_t mark);
/* The peer is gone, for a reason as in watch.ending. Its stream must have been ended. */
void watch_end(struct native *native, struct pair *pair, uint8_t ending);
/* Returns false if an event that is owed has found no room. No message may pass it. */
bool watch_tell(struct native *native, struct pair *pair);

/* A new stream has been acknowledged; sends have failed. Any pair may call these. */
void watch_take_first_ack(struct native *native, struct pair *pair);
void watch_take_failure(struct native *native, struct pair *pair, int error);
/* Has a peer that is present asked whether it still is. */
void watch_doubt(struct native *native, struct pair *pair);

/* Whether the port's present holder has a stream in the pair, or is its worker. */
bool pair_is_holders(const struct native *native, const struct pair *pair);
/* Whether an idle pair must be remembered. `full` says that the table is. */
bool watch_keeps(const struct native *native, const struct pair *pair, bool full);
void watch_forget(struct native *native, const struct pair *pair);

#endif
