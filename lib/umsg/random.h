/* SPDX-License-Identifier: BSD-3-Clause */
/* Random words that no peer can foresee. They are fetched in bulk, since that is a system call. */
#ifndef UMSG_UMSG_RANDOM_H
#define UMSG_UMSG_RANDOM_H

#include <stdint.h>
#include <stdlib.h>

#define RANDOM_WORDS 32

struct random_pool {
	unsigned int left;
	uint64_t words[RANDOM_WORDS];
};

static inline uint64_t
random_take(struct random_pool *pool)
{
	if (pool->left == 0) {
		arc4random_buf(pool->words, sizeof(pool->words));
		pool->left = RANDOM_WORDS;
	}
	return pool->words[--pool->left];
}

#endif
