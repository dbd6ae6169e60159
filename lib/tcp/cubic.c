/* SPDX-License-Identifier: BSD-3-Clause */
#include "tcp/cubic.h"

#include <rte_common.h>

#include "base/clock.h"

#define KEPT_TENTHS 7
/* The curve rises by 0.4 segments in the first second, so by one in this many cubed ms. */
#define CUBED_MS_PER_SEGMENT INT64_C(2500000000)
/* By then it is past any window, and its cube times a segment still fits. */
#define CURVE_MS_MAX INT64_C(90000)
/* Until it is back at the old window, Reno's estimate gains 9/17 of a segment a round trip. */
#define RENO_SLOW_GAIN 9
#define RENO_GAIN 17
/* A longer wait for an acknowledgement is the application's pause, and earns no growth. */
#define PAUSE_ROUND_TRIPS 2

uint32_t
cubic_shrink(struct cubic *cubic, uint32_t window)
{
	/* Congestion short of the plateau means a newcomer, who is left some room (4.7). */
	uint32_t plateau =
		window < cubic->plateau ? (uint64_t)window * (10 + KEPT_TENTHS) / 20 : window;

	*cubic = (struct cubic){.plateau = plateau, .before = window};
	return (uint64_t)window * KEPT_TENTHS / 10;
}

static uint64_t
cube_root(uint64_t number)
{
	uint64_t root = 0;

	for (uint64_t bit = 1 << 20; bit != 0; bit /= 2) {
		if ((root + bit) * (root + bit) * (root + bit) <= number)
			root += bit;
	}
	return root;
}

static int64_t
curve(const struct cubic *cubic, uint64_t time, uint32_t mss)
{
	int64_t ms =
		RTE_MIN((int64_t)(time - cubic->plateau_at) / (int64_t)MILLISECOND, CURVE_MS_MAX);

	return cubic->plateau + ms * ms * ms * mss / CUBED_MS_PER_SEGMENT;
}

uint32_t
cubic_grow(struct cubic *cubic, uint32_t window, uint32_t acked, uint32_t mss, uint64_t round_trip,
	   uint64_t now)
{
	if (cubic->grown_at == 0) {
		cubic->plateau = RTE_MAX(cubic->plateau, window);
		cubic->plateau_at =
			cube_root((cubic->plateau - window) * CUBED_MS_PER_SEGMENT / mss) *
			MILLISECOND;
		cubic->reno = window;
		cubic->grown_at = now;
	}
	cubic->elapsed += RTE_MIN(now - cubic->grown_at, PAUSE_ROUND_TRIPS * round_trip);
	cubic->grown_at = now;
	acked = RTE_MIN(acked, window);

	/* On a cluster's short paths it is this that sets the pace. */
	uint64_t unit = (uint64_t)window * RENO_GAIN;

	cubic->reno_credit +=
		(uint64_t)acked * mss * (cubic->reno < cubic->before ? RENO_SLOW_GAIN : RENO_GAIN);
	cubic->reno += cubic->reno_credit / unit;
	cubic->reno_credit %= unit;
	if (curve(cubic, cubic->elapsed, mss) < cubic->reno)
		return RTE_MAX(window, cubic->reno);

	int64_t lead = RTE_MIN(curve(cubic, cubic->elapsed + round_trip, mss) - window,
			       (int64_t)window / 2);

	return lead > 0 ? window + lead * acked / window : window;
}
