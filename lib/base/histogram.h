/* SPDX-License-Identifier: BSD-3-Clause */
/* Counts of samples by powers of two, cheap enough for the data path. One thread writes. */
#ifndef UMSG_BASE_HISTOGRAM_H
#define UMSG_BASE_HISTOGRAM_H

#include <stdint.h>

#define HISTOGRAM_BUCKETS 33

struct histogram {
	double sum; /* in 64 bits, the nanoseconds of a busy node could wrap within weeks */
	/* Bucket i has the samples over 2^(i - 1) and up to 2^i. */
	uint64_t buckets[HISTOGRAM_BUCKETS];
};

/* The sample is above 0. */
static inline void
histogram_add(struct histogram *histogram, uint32_t sample)
{
	histogram->buckets[63 ^ __builtin_clzll(2 * (uint64_t)sample - 1)]++;
	histogram->sum += sample;
}

/* Adds to `total` one that another thread may be writing. */
static inline void
histogram_merge(struct histogram *total, const struct histogram *live)
{
	double sum;

	__atomic_load(&live->sum, &sum, __ATOMIC_RELAXED);
	total->sum += sum;
	for (unsigned int i = 0; i < HISTOGRAM_BUCKETS; i++)
		total->buckets[i] += __atomic_load_n(&live->buckets[i], __ATOMIC_RELAXED);
}

#endif
