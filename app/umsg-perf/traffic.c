/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A round is a set of actors, each a step that never waits, dealt out to cores. So one loop serves
 * every layout, whether an actor has a core to itself or shares it.
 */
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>
#include <time.h>

#include <rte_cycles.h>
#include <rte_pause.h>

#include "bench.h"
#include "traffic.h"

#define TRIPS_MAX (1 << 17)
#define BURST_BYTES (256 * KIB)
#define CHECK_SECONDS 0.004
#define WARM_UP_SHARE 0.125
#define ACTORS_MAX 6

struct actor {
	alignas(APART) void (*step)(struct actor *actor);
	unsigned int core;
	struct round *round;
	const struct kind *kind;
	struct end *end;
	const struct actor *client; /* whose last message ends this actor's work */
	uint16_t port;
	unsigned int trips;
	uint64_t started, last_send, finished, posting; /* in cycles */
	alignas(APART) _Atomic uint64_t total;          /* of a client's messages, once it stops */
};

struct round {
	struct actor actors[ACTORS_MAX];
	unsigned int count;
	const struct session *session;
	uint64_t cycles;
	bool time_post;
	int (*step_engine)(uint16_t port);
	alignas(APART) atomic_uint absent; /* cores that have yet to start */
	atomic_uint unsettled;
};

static uint64_t trip_cycles[TRIPS_MAX];

double
seconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

struct sample
sample_empty(void)
{
	struct sample sample;

	for (int i = 0; i < METRICS; i++)
		sample.value[i] = NAN;
	return sample;
}

static unsigned int
send_some(struct actor *actor, unsigned int count)
{
	count = actor->kind->send(actor->end, count);
	actor->end->sent += count;
	return count;
}

static unsigned int
receive_some(struct actor *actor)
{
	unsigned int count = actor->kind->receive(actor->end);

	actor->end->received += count;
	return count;
}

/* An inline engine runs only while its end is called, and the other end may still need it. */
static void
linger(struct actor *actor)
{
	receive_some(actor);
}

static void
settle(struct actor *actor)
{
	receive_some(actor);
	if (actor->kind->flush != NULL && !actor->kind->flush(actor->end))
		return;
	actor->step = linger;
	actor->round->unsettled--;
}

static void
finish(struct actor *actor)
{
	actor->finished = rte_rdtsc();
	actor->total = actor->end->sent;
	actor->step = settle;
}

/* A trip is timed from one send to the next, so the clock is read while the message travels. */
static void
ping(struct actor *actor)
{
	const struct round *round = actor->round;
	uint64_t before, now;

	if (actor->end->received < actor->end->sent && receive_some(actor) == 0)
		return;
	if (actor->trips == TRIPS_MAX ||
	    (actor->trips > 0 && actor->last_send - actor->started >= round->cycles)) {
		finish(actor);
		return;
	}
	before = round->time_post ? rte_rdtsc_precise() : 0;
	if (send_some(actor, 1) == 0)
		return;
	now = round->time_post ? rte_rdtsc_precise() : rte_rdtsc();
	if (actor->end->sent > 1) {
		trip_cycles[actor->trips++] = now - actor->last_send;
		actor->posting += now - before;
	}
	actor->last_send = now;
}

static void
pong(struct actor *actor)
{
	if (actor->end->sent < actor->end->received || receive_some(actor) > 0)
		send_some(actor, 1);
	else if (actor->end->sent == actor->client->total)
		finish(actor);
}

static void
pour(struct actor *actor)
{
	size_t size = actor->end->size;

	if (send_some(actor, size <= BURST_BYTES / BURST ? BURST : 1 + BURST_BYTES / size) == 0)
		return;
	if (actor->client != NULL ? actor->client->total != TOTAL_UNKNOWN
				  : rte_rdtsc() - actor->started >= actor->round->cycles)
		finish(actor);
}

static void
drain(struct actor *actor)
{
	if (receive_some(actor) == 0 && actor->end->received == actor->client->total)
		finish(actor);
}

static void
step_engine(struct actor *actor)
{
	actor->round->step_engine(actor->port);
}

static void
watch_far_host(struct actor *actor)
{
	options.far->watch(actor->round->session);
}

static void
run_core(void *arg, unsigned int core)
{
	struct round *round = arg;
	struct actor *mine[ACTORS_MAX];
	unsigned int count = 0;

	for (unsigned int i = 0; i < round->count; i++)
		if (round->actors[i].core == core)
			mine[count++] = &round->actors[i];
	round->absent--;
	while (round->absent > 0)
		rte_pause();
	for (unsigned int i = 0; i < count; i++)
		mine[i]->started = rte_rdtsc();
	while (round->unsettled > 0)
		for (unsigned int i = 0; i < count; i++)
			mine[i]->step(mine[i]);
}

static struct actor *
add_actor(struct round *round, void (*step)(struct actor *), unsigned int core)
{
	struct actor *actor = &round->actors[round->count++];

	actor->step = step;
	actor->core = core;
	actor->round = round;
	actor->total = TOTAL_UNKNOWN;
	return actor;
}

/* Returns the client, which the server follows if it is in this process. */
static struct actor *
add_ends(struct round *round, const struct session *session, struct end *const *ends,
	 enum shape shape, bool checking)
{
	static void (*const steps[][SIDES])(struct actor *) = {
		[SHAPE_ROUND_TRIP] = {ping, pong},
		[SHAPE_STREAM] = {pour, drain},
	};
	bool shared = session->step != NULL && session->figure->cores < CORES_MAX;
	struct actor *client = &round->actors[round->count];

	for (int side = 0; side < SIDES && ends[side] != NULL; side++) {
		struct actor *actor = add_actor(round, steps[shape][side], shared ? 0 : side);
		struct end *end = ends[side];

		actor->kind = session->contender->kind;
		actor->end = end;
		actor->client = side == SERVER ? client : NULL;
		round->unsettled++;
		end_start(end, side, shape, checking);
	}
	return client;
}

static int
compare_cycles(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

static double
sorted_trip(const uint64_t *cycles, size_t trips, size_t per_mille)
{
	size_t index = trips * per_mille / 1000;

	return (double)cycles[index];
}

struct sample
sample_of_trips(uint64_t *cycles, size_t trips)
{
	struct sample sample = sample_empty();
	double us = 1e6 / bench_hz(), sum = 0;

	qsort(cycles, trips, sizeof(cycles[0]), compare_cycles);
	for (size_t i = 0; i < trips; i++)
		sum += (double)cycles[i];
	sample.value[METRIC_P50] = sorted_trip(cycles, trips, 500) * us;
	sample.value[METRIC_P99] = sorted_trip(cycles, trips, 990) * us;
	sample.value[METRIC_P999] = sorted_trip(cycles, trips, 999) * us;
	sample.value[METRIC_MEAN] = sum / (double)trips * us;
	sample.value[METRIC_ONE_WAY] = sample.value[METRIC_P50] / 2;
	return sample;
}

static double
messages_a_second(const struct actor *client, uint64_t finished, double hz)
{
	return (double)client->total * hz / (double)(finished - client->started);
}

static double
gigabits_a_second(const struct actor *client, uint64_t finished, double hz)
{
	return messages_a_second(client, finished, hz) * (double)client->end->size * 8 / 1e9;
}

/* When the round's last message arrived, in this host's cycles. */
static uint64_t
last_arrival(const struct session *session, const struct actor *client, double hz)
{
	if (session->ends[SERVER] != NULL)
		return client[1].finished;
	/* With --server, a stream has arrived when it is confirmed: that is, now. */
	if (options.far == NULL)
		return rte_rdtsc();

	/* A node that rested through the kernel's round is slow to hear that it has ended. */
	double since = options.far->finish(session) * hz;
	uint64_t now = rte_rdtsc();

	return now - (uint64_t)MIN(MAX(since, 0), (double)(now - client->finished));
}

static struct sample
play(const struct session *session, enum shape shape, double seconds, bool checking)
{
	double hz = bench_hz();
	struct round round = {
		.session = session,
		.cycles = (uint64_t)(seconds * hz),
		.time_post = session->contender->flags & TIME_POST,
		.step_engine = session->step,
	};
	struct actor *client = add_ends(&round, session, session->ends, shape, checking);
	bool local = session->ends[SERVER] != NULL;
	unsigned int cores = session->step != NULL ? session->figure->cores : 1u + local;
	struct sample sample = sample_empty();
	struct actor *load = NULL;

	if (session->load[CLIENT] != NULL) {
		load = add_ends(&round, session, session->load, SHAPE_STREAM, checking);
		load->client = client;
	}
	for (int side = 0; side < SIDES && session->step != NULL; side++)
		add_actor(&round, step_engine, cores < CORES_MAX ? 1 : SIDES + side)->port =
			session->engine_port[side];
	if (options.far != NULL) {
		add_actor(&round, watch_far_host, 0);
		options.far->begin(session);
	}
	round.absent = cores;
	bench_run(cores, run_core, &round);

	uint64_t arrived = last_arrival(session, client, hz);

	if (shape == SHAPE_ROUND_TRIP) {
		sample = sample_of_trips(trip_cycles, client->trips);
		if (round.time_post)
			sample.value[METRIC_POST] =
				(double)client->posting / client->trips * 1e6 / hz;
	} else if (session->contender->flags & LOAD_ALONE) {
		sample.value[METRIC_LOAD] = gigabits_a_second(client, arrived, hz);
	} else {
		sample.value[METRIC_RATE] = messages_a_second(client, arrived, hz);
		sample.value[METRIC_BANDWIDTH] = gigabits_a_second(client, arrived, hz);
	}
	if (load != NULL)
		sample.value[METRIC_LOAD] = gigabits_a_second(load, load[1].finished, hz);
	return sample;
}

void
traffic_check(struct session *session)
{
	/* --server compares nothing, so it is asked to send the bytes back. */
	bool compares = session->ends[SERVER] != NULL || options.far != NULL;
	/* Every connection must be open before the timing starts, however slow the machine. */
	uint64_t least = session->contender->flags & MANY_CONNECTIONS ? CONNECTIONS : 1;

	for (uint64_t sent = 0; sent < least; sent += session->ends[CLIENT]->sent)
		play(session, compares ? session->shape : SHAPE_ROUND_TRIP, CHECK_SECONDS, true);
}

struct sample
traffic_round(struct session *session, double seconds)
{
	if (session->figure->test->after_quiet)
		return quiet_round(session);
	if (session->figure->test->storm)
		return storm_round(session, seconds);
	/* The last contender has had the caches. */
	play(session, session->shape, seconds * WARM_UP_SHARE, false);
	return play(session, session->shape, seconds, false);
}
