/* SPDX-License-Identifier: BSD-3-Clause */
#include "channel/heap.h"

#include <errno.h>
#include <stdlib.h>

#define WORD_BITS 64u

int
heap_init(struct heap *heap, uint64_t size)
{
	uint32_t count = size / HEAP_PAGE;

	*heap = (struct heap){
		.used = calloc(count / WORD_BITS + 1, sizeof(*heap->used)),
		.pages = calloc(count, sizeof(*heap->pages)),
		.page_count = count,
		.free_pages = count,
	};
	return heap->used != NULL && heap->pages != NULL ? 0 : -ENOMEM;
}

void
heap_destroy(struct heap *heap)
{
	free(heap->used);
	free(heap->pages);
}

/* The first page from `page` up to `end` that is used, or free; `end` if there is none. */
static uint32_t
find_page(const struct heap *heap, uint32_t page, uint32_t end, bool used)
{
	while (page < end) {
		uint64_t word = heap->used[page / WORD_BITS];
		uint64_t matches = (used ? word : ~word) >> (page % WORD_BITS);

		if (matches != 0) {
			page += __builtin_ctzll(matches);
			break;
		}
		page += WORD_BITS - page % WORD_BITS;
	}
	return page < end ? page : end;
}

static void
flip_pages(struct heap *heap, uint32_t page, uint32_t count)
{
	while (count > 0) {
		uint32_t shift = page % WORD_BITS;
		uint32_t bits = count < WORD_BITS - shift ? count : WORD_BITS - shift;

		heap->used[page / WORD_BITS] ^= (UINT64_MAX >> (WORD_BITS - bits)) << shift;
		page += bits;
		count -= bits;
	}
}

/* Takes the lowest `count` free pages in a row. */
static uint64_t
take_run(struct heap *heap, uint64_t count)
{
	uint32_t page = find_page(heap, heap->lowest_free, heap->page_count, false);

	heap->lowest_free = page;
	while (count <= heap->free_pages && page + count <= heap->page_count) {
		uint32_t end = find_page(heap, page, page + count, true);

		if (end == page + count) {
			flip_pages(heap, page, count);
			heap->pages[page] = (struct heap_page){.run = count, .buffers = 1};
			heap->free_pages -= count;
			return (uint64_t)page * HEAP_PAGE;
		}
		page = find_page(heap, end, heap->page_count, false);
	}
	return HEAP_NONE;
}

uint64_t
heap_alloc(struct heap *heap, uint64_t len)
{
	if (len > HEAP_SHORT_MAX)
		return take_run(heap, (len - 1) / HEAP_PAGE + 1);

	uint32_t size = len == 0 ? HEAP_ALIGN : (len + HEAP_ALIGN - 1) & ~(HEAP_ALIGN - 1);
	uint64_t offset;

	if (size <= heap->open_left) {
		offset = ((uint64_t)heap->open_page + 1) * HEAP_PAGE - heap->open_left;
		heap->pages[heap->open_page].buffers++;
		heap->open_left -= size;
		return offset;
	}
	offset = take_run(heap, 1);
	if (offset != HEAP_NONE) {
		heap->open_page = offset / HEAP_PAGE;
		heap->open_left = HEAP_PAGE - size;
	}
	return offset;
}

bool
heap_free(struct heap *heap, uint64_t offset)
{
	uint64_t index = offset / HEAP_PAGE;

	if (index >= heap->page_count || heap->pages[index].buffers == 0)
		return false;

	struct heap_page *page = &heap->pages[index];

	if (--page->buffers > 0)
		return true;
	flip_pages(heap, index, page->run);
	heap->free_pages += page->run;
	if (index < heap->lowest_free)
		heap->lowest_free = index;
	if (index == heap->open_page)
		heap->open_left = 0;
	return true;
}

uint32_t
heap_next_run(const struct heap *heap, uint32_t page)
{
	return find_page(heap, page, heap->page_count, true);
}

bool
heap_restore(struct heap *heap, uint32_t page, struct heap_page run)
{
	if (run.run == 0 || run.buffers == 0 || (uint64_t)page + run.run > heap->page_count ||
	    find_page(heap, page, page + run.run, true) != page + run.run)
		return false;
	flip_pages(heap, page, run.run);
	heap->pages[page] = run;
	heap->free_pages -= run.run;
	return true;
}
