/* SPDX-License-Identifier: BSD-3-Clause */
/* A stream's round-trip estimate and congestion window. */
#ifndef UMSG_NATIVE_CONGESTION_H
#define UMSG_NATIVE_CONGESTION_H

#include <stdbool.h>
#include <stdint.h>

#include <rte_common.h>

#define FRAME_BYTES_MIN 1456u
/* What a sender may send unasked, and what a receiver grants to all its senders together. */
#define GRANT_INITIAL (16u << 10)
#define GRANT_BUDGET (1u << 20)
/* Bytes held behind a gap are off the network, so this many grants of them do not count. */
#define HELD_PER_GRANT 1

/* Times are nanoseconds, and 0 until measured. */
struct congestion {
	uint32_t window;
	uint32_t allowance; /* in this round, a frame may go while fewer bytes are flying */
	uint32_t smoothed_rtt;
	uint32_t rtt_variation;
	uint32_t latest_rtt;
	uint32_t min_rtt;
	uint32_t rounds;
	uint8_t wary_rounds; /* left, since one with heavy loss */
	bool slow_start;
	bool by_trains;  /* the kernel sends them, so much of the delay is one train's */
	bool unswitched; /* so delay is the two hosts' own work */
	/* The window changes once a round trip, by what happened in that round. */
	struct {
		bool limited;   /* the window held something back */
		uint32_t stamp; /* when it began */
		uint32_t min_rtt;
		uint32_t min_rtt_before;        /* in all earlier rounds */
		uint32_t arrived, lost, marked; /* bytes */
	} round;
};

/* What else goes through the sender's port. */
struct company {
	uint32_t senders; /* of bulk, this one included */
	bool haste;       /* short messages */
};

void congestion_init(struct congestion *congestion, uint32_t stamp, uint32_t known_rtt);
void congestion_sample(struct congestion *congestion, uint64_t rtt);

/* A frame sent in this round has been acknowledged. `grant` shows our share of the receiver. */
void congestion_end_round(struct congestion *congestion, uint32_t stamp, uint32_t grant,
			  struct company company);

/*
 * With a small window frames are cut, so that many senders on a jumbo MTU queue no more, and one
 * loss is not most of a round. The first window still holds whole frames of 9,000 B.
 */
static inline uint32_t
congestion_frame_bytes(const struct congestion *congestion, uint32_t grant)
{
	return RTE_MAX(RTE_MIN(congestion->window / 7, grant / 4), FRAME_BYTES_MIN);
}

#endif
