/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/ranges.h"

#include <string.h>

struct range
ranges_add(struct ranges *set, struct range range)
{
	uint32_t first = 0;

	while (first < set->count && seq_before(set->at[first].end, range.start))
		first++;

	uint32_t after = first;

	for (; after < set->count && !seq_before(range.end, set->at[after].start); after++) {
		range.start = seq_min(range.start, set->at[after].start);
		range.end = seq_max(range.end, set->at[after].end);
	}
	if (first == RANGES_MAX)
		return range;
	if (after == first && set->count == RANGES_MAX)
		set->count--;
	memmove(set->at + first + 1, set->at + after, (set->count - after) * sizeof(range));
	set->count = set->count + 1 - (after - first);
	set->at[first] = range;
	return range;
}

void
ranges_trim(struct ranges *set, uint32_t seq)
{
	uint32_t gone = 0;

	while (gone < set->count && !seq_before(seq, set->at[gone].end))
		gone++;
	set->count -= gone;
	memmove(set->at, set->at + gone, set->count * sizeof(set->at[0]));
	if (set->count > 0)
		set->at[0].start = seq_max(set->at[0].start, seq);
}

uint32_t
ranges_missing(const struct ranges *set, struct range span)
{
	uint32_t missing = span.end - span.start;

	for (uint32_t i = 0; i < set->count; i++) {
		uint32_t start = seq_max(set->at[i].start, span.start);
		uint32_t end = seq_min(set->at[i].end, span.end);

		if (seq_before(start, end))
			missing -= end - start;
	}
	return missing;
}

struct range
ranges_gap(const struct ranges *set, struct range span)
{
	for (uint32_t i = 0; i < set->count; i++) {
		if (seq_before(span.start, set->at[i].start)) {
			span.end = seq_min(span.end, set->at[i].start);
			break;
		}
		span.start = seq_max(span.start, set->at[i].end);
	}
	span.start = seq_min(span.start, span.end);
	return span;
}
