/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/congestion.h"

#include <stdlib.h>

#include <rte_common.h>

#include "inet/clock.h"

#define WINDOW_INITIAL (64u << 10)
#define WINDOW_MIN 1024u
#define WINDOW_MAX (2u << 20)
#define RTT_MAX SECOND

/*
 * The round trip that senders aim for. It is absolute on short paths, so that a sender that
 * started under load, and never saw the empty path, does not aim higher than the others.
 */
#define TARGET_MIN (16 * MICROSECOND)
#define TARGET_QUEUE (4 * MICROSECOND)

/*
 * Delay alone does not push a window below this part of the grant. On a software wire delay is
 * mostly scheduling; in an incast the grants shrink with the number of senders, and so does this.
 */
#define FLOOR_PER_GRANT 16
#define GROWTH_PER_FLOOR 8

void
congestion_init(struct congestion *congestion, uint32_t stamp, uint32_t known_rtt)
{
	*congestion = (struct congestion){
		.window = WINDOW_INITIAL,
		.smoothed_rtt = known_rtt,
		.rtt_variation = known_rtt / 2,
		.slow_start = true,
		.round.stamp = stamp,
	};
}

static uint32_t
lower_measured(uint32_t known, uint32_t sample)
{
	return known == 0 || sample < known ? sample : known;
}

void
congestion_sample(struct congestion *congestion, uint64_t rtt)
{
	int32_t sample = RTE_MIN(rtt + 1, RTT_MAX);
	int32_t error = sample - (int32_t)congestion->smoothed_rtt;

	if (congestion->smoothed_rtt == 0) {
		congestion->smoothed_rtt = sample;
		congestion->rtt_variation = sample / 2;
	} else {
		congestion->smoothed_rtt += error / 8;
		congestion->rtt_variation += (abs(error) - (int32_t)congestion->rtt_variation) / 4;
	}
	congestion->latest_rtt = sample;
	congestion->min_rtt = lower_measured(congestion->min_rtt, sample);
	congestion->round.min_rtt = lower_measured(congestion->round.min_rtt, sample);
}

static uint64_t
answer_delay(struct congestion *congestion, uint64_t window, uint64_t floor)
{
	uint64_t target =
		RTE_MAX(TARGET_MIN, congestion->min_rtt + congestion->min_rtt / 4 + TARGET_QUEUE);
	uint64_t rtt = congestion->round.min_rtt;

	if (rtt > target && window >= floor) {
		congestion->slow_start = false;
		return RTE_MAX(window - window * (rtt - target) / (2 * rtt), floor);
	}
	if (!congestion->round.limited)
		return window;
	return window + (congestion->slow_start ? window : floor / GROWTH_PER_FLOOR);
}

/* The cut follows the share of bytes hit, so that a lossy link is not taken for a full one. */
static uint64_t
answer_damage(struct congestion *congestion, uint64_t window)
{
	uint64_t damage = 2 * (uint64_t)congestion->round.lost + congestion->round.marked / 2;
	uint64_t total = (uint64_t)congestion->round.arrived + congestion->round.lost;

	if (damage == 0)
		return window;
	congestion->slow_start = false;
	return 2 * damage >= total ? window / 2 : window - window * damage / total;
}

void
congestion_end_round(struct congestion *congestion, uint32_t stamp, uint32_t grant)
{
	uint64_t floor = RTE_MAX(grant / FLOOR_PER_GRANT, WINDOW_MIN);
	uint64_t window = answer_damage(congestion, congestion->window);

	window = answer_delay(congestion, window, floor);
	congestion->window = RTE_MAX(RTE_MIN(window, (uint64_t)WINDOW_MAX), (uint64_t)WINDOW_MIN);
	congestion->round = (__typeof__(congestion->round)){.stamp = stamp};
}
