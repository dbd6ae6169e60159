/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Hands out offsets in a shared heap, keeping its books in private memory. Long buffers take the
 * lowest run of free pages, which keeps the working set small; short ones share a page, which is
 * free again when all of them are.
 */
#ifndef UMSG_CHANNEL_HEAP_H
#define UMSG_CHANNEL_HEAP_H

#include <stdbool.h>
#include <stdint.h>

#define HEAP_PAGE 16384u
#define HEAP_SHORT_MAX (HEAP_PAGE / 4)
#define HEAP_ALIGN 64u
#define HEAP_NONE UINT64_MAX

struct heap_page {
	uint32_t run;     /* pages in the run that starts here */
	uint32_t buffers; /* in that run */
};

struct heap {
	uint64_t *used; /* a bit for each page */
	struct heap_page *pages;
	uint32_t page_count;
	uint32_t free_pages;
	uint32_t lowest_free; /* no page below it is free */
	uint32_t open_page;   /* takes short buffers while open_left is not 0 */
	uint32_t open_left;
};

/* `size` is a multiple of HEAP_PAGE. Returns 0 or -ENOMEM. */
int heap_init(struct heap *heap, uint64_t size);
void heap_destroy(struct heap *heap);

/* Returns an offset, or HEAP_NONE. */
uint64_t heap_alloc(struct heap *heap, uint64_t len);

/* Safe with any offset. Returns false if its page holds no buffer. */
bool heap_free(struct heap *heap, uint64_t offset);

/* The first page from `page` on that is in use, or page_count. */
uint32_t heap_next_run(const struct heap *heap, uint32_t page);

/* Takes a run that another heap had. Returns false unless it is free and has buffers. */
bool heap_restore(struct heap *heap, uint32_t page, struct heap_page run);

/* Whether a buffer of this length would go into the open page. */
static inline bool
heap_fits_open_page(const struct heap *heap, uint64_t len)
{
	return len <= HEAP_SHORT_MAX && heap->open_left != 0 && len <= heap->open_left;
}

/* The memory that a buffer takes. */
static inline uint64_t
heap_footprint(uint64_t len)
{
	uint64_t unit = len > HEAP_SHORT_MAX ? HEAP_PAGE : HEAP_ALIGN;

	return (len + unit - 1) & ~(unit - 1);
}

static inline uint64_t
heap_room(const struct heap *heap)
{
	return (uint64_t)heap->free_pages * HEAP_PAGE + heap->open_left;
}

#endif
