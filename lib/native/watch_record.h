/* SPDX-License-Identifier: BSD-3-Clause */
/* What lies beside each pair: watch.h has the rules, and holder.h keeps a pair's worker here. */
#ifndef UMSG_NATIVE_WATCH_RECORD_H
#define UMSG_NATIVE_WATCH_RECORD_H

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
	uint8_t farewells; /* LEAVING notices that a peer who watches this end will be owed */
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

#endif
