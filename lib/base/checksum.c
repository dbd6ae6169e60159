/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/checksum.h"

#include <stdbool.h>
#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

/* Each routine serves both summing and copying: `copy` is a constant once it is inlined. */
#define SPECIALISED static inline __attribute__((always_inline))

/* Takes the 1, 2, 4 or 8 bytes at an even offset. */
SPECIALISED uint64_t
take_word(uint8_t *to, const uint8_t *from, size_t at, size_t size, bool copy)
{
	uint64_t word = 0;

	memcpy(&word, from + at, size);
	if (copy) {
		/* Keeps the compiler from reading the source a second time. */
		__asm__("" : "+r"(word));
		memcpy(to + at, &word, size);
	}
	return (word >> 32) + (uint32_t)word;
}

SPECIALISED uint32_t
sum_words(uint8_t *to, const uint8_t *from, size_t len, bool copy)
{
	uint64_t sum = 0;
	size_t at = 0;

	for (; at + 16 <= len; at += 16)
		sum += take_word(to, from, at, 8, copy) + take_word(to, from, at + 8, 8, copy);
#pragma GCC unroll 4
	for (size_t size = 8; size > 0; size /= 2) {
		if ((len & size) != 0) {
			sum += take_word(to, from, at, size, copy);
			at += size;
		}
	}
	return checksum_fold((sum + (sum << 32 | sum >> 32)) >> 32);
}

#ifdef __x86_64__

#define AVX2 __attribute__((target("avx2")))
#define VECTOR sizeof(__m256i)
/* Up to here the sum of all 16-bit words fits in 32 bits. */
#define VECTOR_LEN_MAX 65536

/* The low halves of the 32-bit lanes need no sum of their own: it follows from these two. */
struct lanes {
	__m256i whole;
	__m256i high;
};

AVX2 SPECIALISED __m256i
take_vector(uint8_t *to, const uint8_t *from, size_t at, bool copy)
{
	__m256i vector = _mm256_loadu_si256((const __m256i *)(from + at));

	/* Keeps the compiler from reading the source a second time. */
	__asm__("" : "+x"(vector));
	if (copy)
		_mm256_storeu_si256((__m256i *)(to + at), vector);
	return vector;
}

AVX2 SPECIALISED void
add_vector(struct lanes *lanes, __m256i vector)
{
	lanes->whole = _mm256_add_epi32(lanes->whole, vector);
	lanes->high = _mm256_add_epi32(lanes->high, _mm256_srli_epi32(vector, 16));
}

AVX2 SPECIALISED uint32_t
add_lanes(struct lanes lanes)
{
	__m256i low = _mm256_sub_epi32(lanes.whole, _mm256_slli_epi32(lanes.high, 16));
	__m256i eight = _mm256_add_epi32(low, lanes.high);
	__m128i four =
		_mm_add_epi32(_mm256_castsi256_si128(eight), _mm256_extracti128_si256(eight, 1));
	uint64_t two = _mm_cvtsi128_si64(_mm_add_epi32(four, _mm_unpackhi_epi64(four, four)));

	return checksum_fold(two + (two >> 32));
}

/*
 * The last vector ends with the data, so it overlaps the one before. It goes first, and counts
 * only for the bytes that the others will not store again.
 */
AVX2 SPECIALISED uint32_t
sum_vectors(uint8_t *to, const uint8_t *from, size_t len, bool copy)
{
	static const int64_t masks[8] __attribute__((aligned(64))) = {0, 0, 0, 0, -1, -1, -1, -1};
	size_t body = (len - 1) & ~(VECTOR - 1);
	const uint8_t *mask = (const uint8_t *)masks + (len - body);
	__m256i last = _mm256_and_si256(take_vector(to, from, len - VECTOR, copy),
					_mm256_loadu_si256((const __m256i *)mask));
	size_t at = 0;

	if ((len & 1) != 0)
		last = _mm256_or_si256(_mm256_slli_epi16(last, 8), _mm256_srli_epi16(last, 8));

	struct lanes lanes = {last, _mm256_srli_epi32(last, 16)};

	for (; at + 4 * VECTOR <= body; at += 4 * VECTOR) {
#pragma GCC unroll 4
		for (size_t i = 0; i < 4; i++)
			add_vector(&lanes, take_vector(to, from, at + i * VECTOR, copy));
	}
	for (; at < body; at += VECTOR)
		add_vector(&lanes, take_vector(to, from, at, copy));
	return add_lanes(lanes);
}

AVX2 static uint32_t
add_avx2(const void *data, size_t len)
{
	return sum_vectors(NULL, data, len, false);
}

AVX2 static uint32_t
copy_avx2(void *to, const void *from, size_t len)
{
	return sum_vectors(to, from, len, true);
}

static inline bool
suits_avx2(size_t len)
{
	return len >= VECTOR && len <= VECTOR_LEN_MAX && __builtin_cpu_supports("avx2");
}

#endif

uint32_t
checksum_add(const void *data, size_t len)
{
#ifdef __x86_64__
	if (suits_avx2(len))
		return add_avx2(data, len);
#endif
	return sum_words(NULL, data, len, false);
}

uint32_t
checksum_copy(void *to, const void *from, size_t len)
{
#ifdef __x86_64__
	if (suits_avx2(len))
		return copy_avx2(to, from, len);
#endif
	return sum_words(to, from, len, true);
}
