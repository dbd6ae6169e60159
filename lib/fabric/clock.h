/* SPDX-License-Identifier: BSD-3-Clause */
/* The clocks that the provider reads. */
#ifndef UMSG_FABRIC_CLOCK_H
#define UMSG_FABRIC_CLOCK_H

#include <stdint.h>
#include <time.h>

static inline uint64_t
clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline uint64_t
coarse_ms(void)
{
	return clock_ns(CLOCK_MONOTONIC_COARSE) / 1000000;
}

#endif
