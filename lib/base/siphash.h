/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef UMSG_BASE_SIPHASH_H
#define UMSG_BASE_SIPHASH_H

#include <stdint.h>

/* SipHash-2-4 of `count` little-endian words: for values that outsiders must not predict. */
uint64_t siphash(const uint64_t key[2], const uint64_t *words, unsigned int count);

#endif
