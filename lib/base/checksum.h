/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The Internet checksum (RFC 1071). A partial sum is at most 0xffff, in memory byte order, and
 * counts from an even offset. Thousands can be added in a uint32_t before folding.
 */
#ifndef UMSG_BASE_CHECKSUM_H
#define UMSG_BASE_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

uint32_t checksum_add(const void *data, size_t len);

/* Copies and sums in one pass. The sum is of the bytes stored, even if `from` is changing. */
uint32_t checksum_copy(void *to, const void *from, size_t len);

static inline uint16_t
checksum_fold(uint32_t sum)
{
	return (sum + (sum << 16 | sum >> 16)) >> 16;
}

/* Adjusts the partial sum of bytes that stand at `offset` in their packet. */
static inline uint32_t
checksum_at(uint32_t sum, size_t offset)
{
	return (offset & 1) != 0 ? __builtin_bswap16(sum) : sum;
}

#endif
