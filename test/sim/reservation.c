/* SPDX-License-Identifier: BSD-3-Clause */
#include "reservation.h"

#include <search.h>
#include <stdlib.h>

#include "channel/heap.h"
#include "sim.h"

int real_init(struct heap *heap, uint64_t size) __asm__("__real_heap_init");
int noted_init(struct heap *heap, uint64_t size) __asm__("__wrap_heap_init");
uint64_t real_alloc(struct heap *heap, uint64_t len) __asm__("__real_heap_alloc");
uint64_t noted_alloc(struct heap *heap, uint64_t len) __asm__("__wrap_heap_alloc");
bool real_release(struct heap *heap, uint64_t offset) __asm__("__real_heap_free");
bool noted_release(struct heap *heap, uint64_t offset) __asm__("__wrap_heap_free");

static const struct heap *newest;
static void *followed; /* a search tree */
static unsigned int count;

static int
compare_heaps(const void *one, const void *other)
{
	uintptr_t a = (uintptr_t)((const struct reservations *)one)->heap;
	uintptr_t b = (uintptr_t)((const struct reservations *)other)->heap;

	return (a > b) - (a < b);
}

/* NULL for the library's send heaps. */
static struct reservations *
reservations_in(const struct heap *heap)
{
	struct reservations **found =
		tfind(&(struct reservations){.heap = heap}, &followed, compare_heaps);

	return found == NULL ? NULL : *found;
}

int
noted_init(struct heap *heap, uint64_t size)
{
	newest = heap;
	return real_init(heap, size);
}

uint64_t
noted_alloc(struct heap *heap, uint64_t len)
{
	uint64_t offset = real_alloc(heap, len);
	struct reservations *reservations = offset == HEAP_NONE ? NULL : reservations_in(heap);

	if (reservations != NULL) {
		struct reservation *reservation = sim_alloc(sizeof(*reservation));

		reservation->offset = offset;
		reservation->len = len;
		TAILQ_INSERT_TAIL(&reservations->open, reservation, link);
		count++;
	}
	return offset;
}

bool
noted_release(struct heap *heap, uint64_t offset)
{
	struct reservations *reservations = reservations_in(heap);
	struct reservation *reservation =
		reservations == NULL ? NULL : reservation_find(reservations, offset);

	if (reservation != NULL) {
		if (reservation->shown_len != 0)
			sim_fail("the engine freed a buffer that it had shown to the application");
		reservation_end(reservations, reservation);
	}
	return real_release(heap, offset);
}

void
reservations_follow(struct reservations *reservations)
{
	reservations->heap = newest;
	TAILQ_INIT(&reservations->open);
	tsearch(reservations, &followed, compare_heaps);
}

void
reservations_move(struct reservations *reservations, const struct heap *heap)
{
	tdelete(reservations, &followed, compare_heaps);
	reservations->heap = heap;
	tsearch(reservations, &followed, compare_heaps);
}

void
reservations_close(struct reservations *reservations)
{
	struct reservation *reservation, *next;

	TAILQ_FOREACH_SAFE(reservation, &reservations->open, link, next) {
		sim_fail("a reservation outlives its endpoint");
		reservation_end(reservations, reservation);
	}
	tdelete(reservations, &followed, compare_heaps);
}

struct reservation *
reservation_find(const struct reservations *reservations, uint64_t offset)
{
	struct reservation *reservation;

	TAILQ_FOREACH(reservation, &reservations->open, link)
		if (reservation->offset == offset)
			break;
	return reservation;
}

void
reservation_end(struct reservations *reservations, struct reservation *reservation)
{
	TAILQ_REMOVE(&reservations->open, reservation, link);
	free(reservation->shown);
	free(reservation);
	count--;
}

unsigned int
reservations_count(void)
{
	return count;
}
