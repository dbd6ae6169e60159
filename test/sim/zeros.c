/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Each run makes engines, whose tables are large and barely used. Clearing those would take most of
 * its time, so calloc() has the kernel clear the pages that are touched.
 */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_common.h>

#define LARGE (256 << 10)

void *real_calloc(size_t count, size_t size) __asm__("__real_calloc");
void *lazy_calloc(size_t count, size_t size) __asm__("__wrap_calloc");

void *
lazy_calloc(size_t count, size_t size)
{
	size_t len;

	if (__builtin_mul_overflow(count, size, &len) || len < LARGE)
		return real_calloc(count, size);

	char *memory = malloc(len);

	if (memory == NULL)
		return NULL;

	char *first = RTE_PTR_ALIGN_CEIL(memory, getpagesize());
	char *last = RTE_PTR_ALIGN_FLOOR(memory + len, getpagesize());

	memset(memory, 0, first - memory);
	memset(last, 0, memory + len - last);
	if (madvise(first, last - first, MADV_DONTNEED) != 0)
		abort();
	return memory;
}
