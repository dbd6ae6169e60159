/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The first round trip after a quiet time. One trip before it starts that time, and one after it
 * has the server go back to waiting, as a real one would, while the timed answer travels.
 */
#include <unistd.h>

#include <bsd/stdlib.h>
#include <rte_cycles.h>

#include "bench.h"
#include "traffic.h"

#define TRIPS 3
/* A flow goes to rest after just 100 ms, and that timer would wake both cores for the trip. */
#define EXTRA_US_MAX 20000

struct visit {
	const struct session *session;
	uint64_t cycles;
};

static void
send_one(const struct kind *kind, struct end *end)
{
	while (kind->send(end, 1) == 0)
		continue;
	end->sent++;
}

static void
receive_one(const struct kind *kind, struct end *end)
{
	while (kind->receive(end) == 0)
		continue;
	end->received++;
}

static uint64_t
time_trip(const struct kind *kind, struct end *end)
{
	uint64_t start = rte_rdtsc_precise();

	send_one(kind, end);
	receive_one(kind, end);
	return rte_rdtsc_precise() - start;
}

static void
take_side(void *arg, unsigned int side)
{
	struct visit *visit = arg;
	const struct kind *kind = visit->session->contender->kind;
	struct end *end = visit->session->ends[side];

	end_start(end, side, SHAPE_ROUND_TRIP, false);
	end->blocking = true;
	if (side == SERVER) {
		for (int trip = 0; trip < TRIPS; trip++) {
			receive_one(kind, end);
			send_one(kind, end);
		}
		return;
	}
	time_trip(kind, end);
	usleep((useconds_t)(QUIET_SECONDS * 1e6) + arc4random_uniform(EXTRA_US_MAX));
	visit->cycles = time_trip(kind, end);
	time_trip(kind, end);
}

struct sample
quiet_round(struct session *session)
{
	struct visit visit = {.session = session};
	struct sample sample = sample_empty();

	bench_run(SIDES, take_side, &visit);
	sample.value[METRIC_P50] = (double)visit.cycles * 1e6 / bench_hz();
	return sample;
}
