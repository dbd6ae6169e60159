/* SPDX-License-Identifier: BSD-3-Clause */
#include "native/congestion.h"

#include "base/clock.h"
#include "base/rtt.h"

#define WINDOW_INITIAL (64u << 10)
#define WINDOW_MIN 1024u
#define RTT_MAX SECOND

/*
 * On a path shorter than this, senders aim for this round trip. It is the same for all of them,
 * whether or not they have ever seen the path empty.
 */
#define SHORT_PATH (10 * MICROSECOND)
#define FIRST_DIP 8
#define ROUNDS_PER_DIP 64
#define NEW_LOW 64 /* a fall in the shortest round trip counts from this part of it */

/*
 * On a longer path, the queue that senders put up with. One that has the receiver to itself takes
 * more, because a software wire is busy only with several bursts under way.
 */
#define QUEUE_SHARED (3 * MICROSECOND)
#define QUEUE_ALONE (20 * MICROSECOND)
#define QUEUE_IN_HASTE (5 * MICROSECOND)

/*
 * Delay alone does not push a window below a part of the grant. A queue is steady, while delay that
 * jumps about is mostly scheduling, which a smaller window would not cure.
 */
#define STEADY_FLOOR_PER_GRANT 64
#define JUMPY_FLOOR_PER_GRANT 16
#define UNSWITCHED_FLOOR_PER_GRANT 4
/* One step's trains being written, and one's being read and acknowledged. */
#define TRAINS_FLOOR (512u << 10)
#define STEADY_VARIATION 8 /* the delay is at least so many times its variation */

/* So all the senders to one receiver together grow as fast as one alone. */
#define GROWTH_PER_GRANT 128
#define GROWTH_PER_WINDOW 12

/* This part of a round may be lost for free: on a long path, growth could not make up for it. */
#define LOSS_IGNORED 128
#define HEAVY_LOSS 8
#define WARY_ROUNDS 32

void
congestion_init(struct congestion *congestion, uint32_t stamp, uint32_t known_rtt)
{
	*congestion = (struct congestion){
		.window = WINDOW_INITIAL,
		.allowance = WINDOW_INITIAL,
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
	uint32_t sample = RTE_MIN(rtt + 1, RTT_MAX);

	rtt_update(&congestion->smoothed_rtt, &congestion->rtt_variation, sample);
	congestion->latest_rtt = sample;
	congestion->min_rtt = lower_measured(congestion->min_rtt, sample);
	congestion->round.min_rtt = lower_measured(congestion->round.min_rtt, sample);
}

static bool
is_delayed(const struct congestion *congestion, uint64_t grant, bool haste)
{
	uint64_t base = congestion->min_rtt;
	uint64_t own = base < SHORT_PATH ? SHORT_PATH : base + base / 8 + QUEUE_SHARED;
	uint64_t queue = (haste ? QUEUE_IN_HASTE : QUEUE_ALONE) * grant / GRANT_BUDGET;

	if (congestion->unswitched || congestion->by_trains)
		return congestion->round.min_rtt > own + queue;

	/*
	 * A latecomer takes the queue for part of the path. If it added to that, it would push the
	 * others aside, so all have one target as far as can be. It is higher for a small window.
	 */
	uint64_t leeway = queue * (grant / STEADY_FLOOR_PER_GRANT) /
			  RTE_MAX(congestion->window, GRANT_BUDGET / STEADY_FLOOR_PER_GRANT);

	return congestion->round.min_rtt > RTE_MAX(own + queue / 4, SHORT_PATH + queue + leeway);
}

static uint64_t
delay_floor(const struct congestion *congestion, uint64_t grant)
{
	bool steady = congestion->round.min_rtt - congestion->min_rtt >=
		      STEADY_VARIATION * (uint64_t)congestion->rtt_variation;

	if (congestion->by_trains)
		return RTE_MAX(RTE_MIN(grant, (uint64_t)TRAINS_FLOOR), (uint64_t)WINDOW_MIN);
	if (congestion->unswitched)
		return RTE_MAX(grant / UNSWITCHED_FLOOR_PER_GRANT, (uint64_t)WINDOW_MIN);
	return RTE_MAX(grant / (steady ? STEADY_FLOOR_PER_GRANT : JUMPY_FLOOR_PER_GRANT),
		       (uint64_t)WINDOW_MIN);
}

/* Takes out this sender's part of the queue. */
static uint64_t
answer_delay(const struct congestion *congestion, uint64_t window, uint64_t floor)
{
	uint64_t emptying = window * congestion->min_rtt / congestion->round.min_rtt;

	return RTE_MAX(RTE_MAX(emptying, window / 2), floor);
}

static uint64_t
grow(const struct congestion *congestion, uint64_t window, uint64_t grant)
{
	if (!congestion->round.limited)
		return window;
	if (congestion->slow_start)
		return 2 * window;
	/* Growth in proportion would let a sender that is lucky at a full buffer run away. */
	if (congestion->wary_rounds > 0)
		return window + RTE_MIN(grant / GROWTH_PER_GRANT, (uint64_t)FRAME_BYTES_MIN);
	return window + RTE_MIN(grant / GROWTH_PER_GRANT, window / GROWTH_PER_WINDOW + WINDOW_MIN);
}

/* The cut follows the share of bytes hit, so that a lossy link is not taken for a full one. */
static uint64_t
answer_damage(struct congestion *congestion, uint64_t window)
{
	uint64_t lost = congestion->round.lost;
	/* What is found lost in a dip was sent in the round before it, among a window of bytes. */
	uint64_t total =
		RTE_MAX(congestion->round.arrived + lost, congestion->allowance == 1 ? window : 0);
	uint64_t damage =
		2 * (lost - RTE_MIN(lost, total / LOSS_IGNORED)) + congestion->round.marked / 2;

	if (lost > total / HEAVY_LOSS)
		congestion->wary_rounds = WARY_ROUNDS;
	else
		congestion->wary_rounds -= congestion->wary_rounds > 0;
	if (damage == 0)
		return window;
	congestion->slow_start = false;
	return 2 * damage >= total ? window / 2 : window - window * damage / total;
}

/*
 * A sender that started under load has never seen the empty path, so it aims too high and pushes
 * the others aside. So now and then it dips: it sends one frame in a round. Whoever then sees a
 * shorter round trip than ever dips as well, until the queue has emptied for all to see.
 */
static bool
must_dip(struct congestion *congestion)
{
	uint32_t before = congestion->round.min_rtt_before;

	if (congestion->min_rtt < SHORT_PATH || congestion->unswitched || congestion->by_trains)
		return false;
	return ++congestion->rounds % ROUNDS_PER_DIP == FIRST_DIP ||
	       congestion->min_rtt < before - before / NEW_LOW;
}

void
congestion_end_round(struct congestion *congestion, uint32_t stamp, uint32_t grant,
		     struct company company)
{
	/* Floors that each peer had to itself would add up, in the port's transmit ring. */
	uint32_t share =
		company.senders == 1 || congestion->unswitched ? grant : grant / company.senders;
	uint32_t most =
		congestion->round.min_rtt_before == 0 ? share / JUMPY_FLOOR_PER_GRANT : grant;
	uint64_t window = answer_damage(congestion, RTE_MIN(congestion->window, most));
	uint64_t floor = delay_floor(congestion, share);
	/* Rounding to frames at random keeps small windows from all stepping up together. */
	uint32_t noise = (stamp * 0x9e3779b1u >> 16) % FRAME_BYTES_MIN;

	/* The grant then bounds the queue, and a window under it would only leave the wire idle. */
	if (company.haste && congestion->unswitched)
		floor = RTE_MAX(floor, (uint64_t)RTE_MIN(grant, WINDOW_INITIAL));
	if (is_delayed(congestion, grant, company.haste) && window >= floor) {
		window = answer_delay(congestion, window, floor);
		congestion->slow_start = false;
	} else {
		window = grow(congestion, window, grant);
	}
	congestion->window = RTE_MAX(window, (uint64_t)WINDOW_MIN);
	congestion->allowance = must_dip(congestion) || noise >= congestion->window
					? 1
					: congestion->window - noise;
	congestion->round = (__typeof__(congestion->round)){.stamp = stamp,
							    .min_rtt_before = congestion->min_rtt};
}
