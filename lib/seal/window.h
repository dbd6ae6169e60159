/* SPDX-License-Identifier: BSD-3-Clause */
/* Which of a session's recent frames have arrived, kept as in RFC 6479. */
#ifndef UMSG_SEAL_WINDOW_H
#define UMSG_SEAL_WINDOW_H

#include <stdbool.h>
#include <stdint.h>

#define WINDOW_WORDS 64u
/* A frame that more than this many have overtaken may be taken for a replay. */
#define WINDOW_REACH ((WINDOW_WORDS - 1) * 64)

/* All zeros is one that has seen nothing. */
struct window {
	uint32_t top; /* the word of the highest number seen */
	uint64_t words[WINDOW_WORDS];
};

/* For a frame that is authentic. Returns false if it has, or may have, arrived before. */
static inline bool
window_take(struct window *window, uint32_t number)
{
	const uint32_t index = number / 64;
	const uint64_t bit = UINT64_C(1) << number % 64;
	uint64_t *word = &window->words[index % WINDOW_WORDS];

	if (index > window->top + WINDOW_WORDS)
		window->top = index - WINDOW_WORDS;
	while (window->top < index)
		window->words[++window->top % WINDOW_WORDS] = 0;
	if (window->top - index >= WINDOW_WORDS || (*word & bit) != 0)
		return false;
	*word |= bit;
	return true;
}

#endif
