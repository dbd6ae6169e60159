/* SPDX-License-Identifier: BSD-3-Clause */
/* The bounded table of pairs, and forgetting the idle ones. */
#ifndef UMSG_NATIVE_PAIRS_H
#define UMSG_NATIVE_PAIRS_H

#include "native/state.h"

/* Returns NULL while the table is full. */
struct pair *pair_add(struct native *native, uint64_t key, uint16_t peer_port);
void pairs_sweep(struct native *native);

/* Where a host has several addresses: the key of the pair that a message is to go by. */
uint64_t pair_choose_door(struct native *native, uint64_t key);

/* Of a pair with no flow. A wrap makes it look younger, which is the safe side. */
static inline uint64_t
pair_last_use(const struct native *native, const struct pair *pair)
{
	return native->netif->now - ((native->netif->now - pair->used_at) & PAIR_TIME_MASK);
}

static inline struct pair *
pair_find(struct native *native, uint64_t key)
{
	if (unlikely(native->recent_key != key)) {
		native->recent_key = key;
		native->recent = table_find(&native->pairs, key);
	}
	return native->recent;
}

#endif
