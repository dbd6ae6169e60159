/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What an endpoint that asks for peer events or a keepalive knows of a peer, and the events that it
 * is owed. inquiry.c finds out, and farewell.c is the peer's side. Watches lie beside the pairs, in
 * memory that other pairs never write.
 */
#ifndef UMSG_NATIVE_WATCH_H
#define UMSG_NATIVE_WATCH_H

#include "native/watch_record.h"

static inline bool
socket_watches(const struct socket *socket)
{
	return socket != NULL && (socket->peer_events || socket->keepalive != 0);
}

/* Returns the socket that watches a pair, or NULL. */
struct socket *watch_socket(const struct native *native, const struct pair *pair);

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

/* Whether an idle pair must be remembered. `full` says that the table is. */
bool watch_keeps(const struct native *native, const struct pair *pair, bool full);
void watch_forget(struct native *native, const struct pair *pair);

#endif
