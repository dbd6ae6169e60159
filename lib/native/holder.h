/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Which socket a pair belongs to. A port has one, unless *workers* share it. A pair then keeps its
 * worker for as long as both last, and is otherwise given one by a hash of its peer.
 */
#ifndef UMSG_NATIVE_HOLDER_H
#define UMSG_NATIVE_HOLDER_H

#include "native/state.h"

struct socket *holder_among_workers(const struct native *native, uint64_t key,
				    const struct pair *pair);

/* Returns NULL if nobody has the port. `pair` is the key's, or NULL. */
static inline struct socket *
holder_of_key(const struct native *native, uint64_t key, const struct pair *pair)
{
	struct socket *first = native->proto.ports[key_port(key)];

	return first != NULL && unlikely(first->next_worker != NULL)
		       ? holder_among_workers(native, key, pair)
		       : first;
}

static inline struct socket *
holder_of(const struct native *native, const struct pair *pair)
{
	return holder_of_key(native, pair->entry.key, pair);
}

/* For a flow whose stream is being received, and so has one. */
static inline struct socket *
holder_of_flow(const struct native *native, const struct flow *flow)
{
	struct socket *first = native->proto.ports[flow->port];

	return likely(first->next_worker == NULL) ? first : holder_of(native, flow->pair);
}

/* The socket that a peer is to take a sender for: any worker speaks for the pair's own. */
const struct socket *holder_speaking(const struct native *native, const struct pair *pair,
				     const struct socket *sender);

/* What a holder's streams to one peer end with, and tells it from the port's other holders. */
uint32_t holder_mark(const struct native *native, const struct socket *socket, struct peer peer);

/* Whether the port's present holder has a stream in the pair, or is its worker. */
bool holder_has_pair(const struct native *native, const struct pair *pair);

#endif
