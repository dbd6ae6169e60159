/* SPDX-License-Identifier: BSD-3-Clause */
/* Sequence numbers, and bounded sets of them. */
#ifndef UMSG_BASE_RANGES_H
#define UMSG_BASE_RANGES_H

#include <stdbool.h>
#include <stdint.h>

#define RANGES_MAX 32

struct range {
	uint32_t start;
	uint32_t end;
};

/* Ascending, and not touching one another. */
struct ranges {
	uint32_t count;
	struct range at[RANGES_MAX];
};

static inline bool
seq_before(uint32_t a, uint32_t b)
{
	return (int32_t)(a - b) < 0;
}

/* Whether first <= seq <= last. */
static inline bool
seq_within(uint32_t seq, uint32_t first, uint32_t last)
{
	return seq - first <= last - first;
}

static inline uint32_t
seq_max(uint32_t a, uint32_t b)
{
	return seq_before(a, b) ? b : a;
}

static inline uint32_t
seq_min(uint32_t a, uint32_t b)
{
	return seq_before(a, b) ? a : b;
}

/* Returns the range as merged with its neighbours. A full set forgets its highest range. */
struct range ranges_add(struct ranges *set, struct range range);

/* Removes everything before `seq`. */
void ranges_trim(struct ranges *set, uint32_t seq);

/* How many numbers of `span` are not in the set. */
uint32_t ranges_missing(const struct ranges *set, struct range span);

/* The first run of `span` that is not in the set; empty if there is none. */
struct range ranges_gap(const struct ranges *set, struct range span);

#endif
