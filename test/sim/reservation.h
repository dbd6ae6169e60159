/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The receive buffers that an engine has taken and not yet handed over or freed. The linker sends
 * the calls of channel/heap.h here, which shows them whatever the engine's own books say.
 */
#ifndef UMSG_SIM_RESERVATION_H
#define UMSG_SIM_RESERVATION_H

#include <bsd/sys/queue.h>
#include <stdint.h>

struct reservation {
	TAILQ_ENTRY(reservation) link;
	uint64_t offset;
	uint64_t len;
	uint32_t shown_len;
	uint8_t *shown; /* a copy of what the application may have read of it */
};

struct reservations {
	const struct heap *heap;
	TAILQ_HEAD(, reservation) open;
};

/* Follows the heap that was made last, which is the engine's after a channel has been opened. */
void reservations_follow(struct reservations *reservations);
/* Follows the heap that has taken the place of that one. */
void reservations_move(struct reservations *reservations, const struct heap *heap);
/* Fails the run if any is left. */
void reservations_close(struct reservations *reservations);

/* NULL if there is none at this offset. */
struct reservation *reservation_find(const struct reservations *reservations, uint64_t offset);
void reservation_end(struct reservations *reservations, struct reservation *reservation);

/* In all heaps. */
unsigned int reservations_count(void);

#endif
