/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Round trips while a crowd opens sessions with the server's node. Both ends of the flow, with
 * their engines, are on one core, and the crowd is on the other. The locksmith is always on core 0.
 */
#include <err.h>
#include <math.h>
#include <stdatomic.h>
#include <unistd.h>

#include <rte_cycles.h>

#include "bench.h"
#include "crowd.h"
#include "network.h"
#include "traffic.h"

#define TRIPS_MAX (1 << 23)

struct storm {
	const struct session *session;
	unsigned int flow_core;
	struct crowd *crowd; /* or NULL */
	double seconds;
	size_t trips;
	/* Odd while trips are timed. One that overlaps such a time at all counts. */
	alignas(APART) atomic_uint phase;
	atomic_bool flowing, over;
};

static uint64_t trip_cycles[TRIPS_MAX];

static void
pass_message(const struct kind *kind, struct end *from, struct end *to)
{
	while (kind->send(from, 1) == 0)
		kind->receive(to);
	from->sent++;
	/* Only a call steps an end's engine, and a repair needs the sender's. */
	while (kind->receive(to) == 0)
		kind->receive(from);
	to->received++;
}

static void
run_flow(struct storm *storm)
{
	const struct kind *kind = storm->session->contender->kind;
	struct end *const *ends = storm->session->ends;
	uint64_t start = rte_rdtsc();
	unsigned int phase = storm->phase;

	for (int side = 0; side < SIDES; side++)
		end_start(ends[side], side, SHAPE_ROUND_TRIP, true);
	storm->flowing = true;
	for (bool last = false; !last;) {
		last = storm->over;
		pass_message(kind, ends[CLIENT], ends[SERVER]);
		pass_message(kind, ends[SERVER], ends[CLIENT]);

		const uint64_t now = rte_rdtsc();
		const unsigned int before = phase;

		phase = storm->phase;
		if (phase % 2 != 0 || phase != before) {
			if (storm->trips == TRIPS_MAX)
				errx(1, "the storm has outlasted %d round trips", TRIPS_MAX);
			trip_cycles[storm->trips++] = now - start;
		}
		start = now;
	}
	for (int settled = 0; settled < SIDES;)
		settled = kind->flush(ends[CLIENT]) + kind->flush(ends[SERVER]);
}

/* Returns how long it took. */
static double
time_phase(struct storm *storm)
{
	const double start = seconds_now();

	storm->phase++;
	if (storm->crowd != NULL)
		crowd_talk(storm->crowd);
	else
		usleep((useconds_t)(storm->seconds * 1e6));
	storm->phase++;
	return seconds_now() - start;
}

static void
take_part(void *arg, unsigned int core)
{
	struct storm *storm = arg;

	if (core == storm->flow_core) {
		run_flow(storm);
		return;
	}
	while (!storm->flowing)
		continue;
	storm->seconds = time_phase(storm);
	if (storm->crowd != NULL) {
		crowd_finish(storm->crowd);
		storm->seconds += time_phase(storm);
	}
	storm->over = true;
}

static struct crowd *
gather_crowd(struct setup setup)
{
	static bool routed;
	const struct kernel_wire *wire = network_kernel_wire(setup.mtu, true);

	if (!routed)
		network_give_client(wire, CROWD_ADDRESSES);
	routed = true;
	return crowd_create(options.storm_peers, wire->ip[SERVER], bench_key());
}

struct sample
storm_round(struct session *session, double seconds)
{
	static double shortest_storm = INFINITY;
	const unsigned int flags = session->contender->flags;
	struct storm storm = {
		.session = session,
		.flow_core = flags & BESIDE_LOCKSMITH ? 0 : 1,
		.crowd = flags & IN_STORM ? gather_crowd(session->figure->setup) : NULL,
		.seconds = isinf(shortest_storm) ? seconds : shortest_storm,
	};

	bench_run(SIDES, take_part, &storm);

	struct sample sample = sample_of_trips(trip_cycles, storm.trips);

	sample.value[METRIC_MAX] = (double)trip_cycles[storm.trips - 1] * 1e6 / bench_hz();
	if (storm.crowd != NULL) {
		crowd_check(storm.crowd);
		sample.value[METRIC_STORM] = storm.seconds;
		shortest_storm = fmin(shortest_storm, storm.seconds);
	}
	return sample;
}
