/* SPDX-License-Identifier: BSD-3-Clause */
/* Small things that the system tests' programs share. */
#ifndef UMSG_TEST_COMMON_H
#define UMSG_TEST_COMMON_H

#include <err.h>
#include <limits.h>
#include <stdint.h>
#include <string.h>
#include <time.h>

#include <bsd/stdlib.h>

/* Ends the program if a call returns a negative errno, and otherwise gives its result. */
#define MUST(call) must(call, #call)

static inline int
must(int result, const char *call)
{
	if (result < 0)
		errx(1, "%s: %s", call, strerrorname_np(-result));
	return result;
}

static inline uint64_t
number(const char *text)
{
	const char *problem;
	uint64_t value = strtonum(text, 0, LLONG_MAX, &problem);

	if (problem != NULL)
		errx(2, "%s is %s", text, problem);
	return value;
}

/* A free port on the transport of a peer's address. */
static inline const char *
local_for(const char *peer)
{
	return strncmp(peer, "tcp:", 4) == 0 ? "tcp://:0" : "0";
}

/* SplitMix64: any seed will do, also consecutive ones. */
static inline uint64_t
next_random(uint64_t *state)
{
	uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);

	bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
	return bits ^ bits >> 31;
}

static inline uint64_t
now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static inline void
fill_random(void *data, size_t len, uint64_t state)
{
	uint8_t *bytes = data;
	uint64_t word = next_random(&state);

	for (; len >= sizeof(word); bytes += sizeof(word), len -= sizeof(word)) {
		memcpy(bytes, &word, sizeof(word));
		word = next_random(&state);
	}
	memcpy(bytes, &word, len);
}

#endif
