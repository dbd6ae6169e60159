/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Each input gets new engines, with 18 MB of tables each that it barely touches. ASan would spend
 * most of the run marking them, so the linker sends the allocations here. A big block gets a
 * mapping of its own between poisoned margins, and a use after free faults.
 */
#include "tables.h"

#include <sys/mman.h>

#include <sanitizer/asan_interface.h>

#include "input.h"

#define TABLE_MIN (128 << 10)
#define TABLES_MAX 256
#define MARGIN ((size_t)4096)

void *real_calloc(size_t count, size_t size) __asm__("__real_calloc");
void *table_calloc(size_t count, size_t size) __asm__("__wrap_calloc");
void *real_malloc(size_t size) __asm__("__real_malloc");
void *table_malloc(size_t size) __asm__("__wrap_malloc");
void real_free(void *block) __asm__("__real_free");
void table_free(void *block) __asm__("__wrap_free");

static struct table {
	uint8_t *start;
	size_t size;
} tables[TABLES_MAX];
static unsigned int held;

unsigned int
tables_held(void)
{
	return held;
}

void *
table_calloc(size_t count, size_t size)
{
	size_t bytes;

	if (__builtin_mul_overflow(count, size, &bytes) || bytes < TABLE_MIN)
		return real_calloc(count, size);

	uint8_t *mapping = mmap(NULL, bytes + 2 * MARGIN, PROT_READ | PROT_WRITE,
				MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	REQUIRE(mapping != MAP_FAILED && held < TABLES_MAX);
	ASAN_POISON_MEMORY_REGION(mapping, MARGIN);
	ASAN_POISON_MEMORY_REGION(mapping + MARGIN + bytes, MARGIN);
	tables[held++] = (struct table){mapping + MARGIN, bytes};
	return mapping + MARGIN;
}

void *
table_malloc(size_t size)
{
	return size < TABLE_MIN ? real_malloc(size) : table_calloc(1, size);
}

void
table_free(void *block)
{
	for (struct table *table = tables; table < tables + held; table++) {
		if (table->start != block)
			continue;
		ASAN_UNPOISON_MEMORY_REGION(table->start - MARGIN, MARGIN);
		ASAN_UNPOISON_MEMORY_REGION(table->start + table->size, MARGIN);
		munmap(table->start - MARGIN, table->size + 2 * MARGIN);
		*table = tables[--held];
		return;
	}
	real_free(block);
}
