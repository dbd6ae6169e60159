/* SPDX-License-Identifier: BSD-3-Clause */
/* A stream's round-trip estimate and congestion window. */
#ifndef UMSG_TRANSPORT_CONGESTION_H
#define UMSG_TRANSPORT_CONGESTION_H

#include <stdbool.h>
#include <stdint.h>

/* Times are nanoseconds, and 0 until measured. */
struct congestion {
	uint32_t window;
	uint32_t smoothed_rtt;
	uint32_t rtt_variation;
	uint32_t latest_rtt;
	uint32_t min_rtt;
	bool slow_start;
	/* The window changes once a round trip, by what happened in that round. */
	struct {
		bool limited;   /* the window held something back */
		uint32_t stamp; /* when it began */
		uint32_t min_rtt;
		uint32_t arrived, lost, marked; /* bytes */
	} round;
};

void congestion_init(struct congestion *congestion, uint32_t stamp, uint32_t known_rtt);
void congestion_sample(struct congestion *congestion, uint64_t rtt);

/* A frame sent in this round has been acknowledged. `grant` shows our share of the receiver. */
void congestion_end_round(struct congestion *congestion, uint32_t stamp, uint32_t grant);

#endif
