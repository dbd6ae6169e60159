/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The offload model. Each stage costs so many cycles a message and so many a byte, fitted anew in
 * every round on sizes that the test does not report. Latency is the sum along the path, host
 * overhead the applications' share, and gap the slowest stage.
 */
#include <err.h>
#include <math.h>

#include "bench.h"
#include "stages.h"
#include "traffic.h"

#define PROBES 4
#define PROBE_SECONDS 0.002
/* IPv4, UDP and umsg's own, inside the MTU; then Ethernet's header, CRC, preamble and gap. */
#define HEADER_BYTES 52
#define FRAMING_BYTES 38

static const size_t probe_sizes[PROBES] = {128, 2 * KIB, 16 * KIB, 256 * KIB};

static struct line {
	double fixed, per_byte;
} lines[STAGES];

/* Least squares, weighted so that an error counts by its share of the message's whole time. */
static struct line
fit(double cycles[PROBES][STAGES], int stage)
{
	double w = 0, wx = 0, wy = 0, wxx = 0, wxy = 0, slope;

	for (int probe = 0; probe < PROBES; probe++) {
		double x = (double)probe_sizes[probe], y = cycles[probe][stage], total = 1, weight;

		for (int each = 0; each < STAGES; each++)
			total += cycles[probe][each];
		weight = 1 / (total * total);
		w += weight;
		wx += weight * x;
		wy += weight * y;
		wxx += weight * x * x;
		wxy += weight * x * y;
	}
	slope = fmax((w * wxy - wx * wy) / (w * wxx - wx * wx), 0);
	return (struct line){.fixed = (wy - slope * wx) / w, .per_byte = slope};
}

static void
calibrate(struct figure *figure)
{
	static struct session probes[PROBES];
	double cycles[PROBES][STAGES];

	for (int probe = 0; probe < PROBES; probe++) {
		if (probes[probe].figure == NULL)
			stages_open(&probes[probe], figure, probe_sizes[probe]);
		stages_measure(&probes[probe], PROBE_SECONDS, cycles[probe]);
	}
	for (int stage = 0; stage < STAGES; stage++)
		lines[stage] = fit(cycles, stage);
}

static void
evaluate(size_t size, double cycles[STAGES])
{
	for (int stage = 0; stage < STAGES; stage++)
		cycles[stage] = fmax(lines[stage].fixed + lines[stage].per_byte * (double)size, 0);
}

static double
both(const double *cycles, enum stage stage)
{
	return cycles[stage + CLIENT] + cycles[stage + SERVER];
}

static struct sample
describe(const double *cycles, double wire, double latency, double gap, double hz)
{
	struct sample sample = sample_empty();

	sample.value[METRIC_APPLICATION] = both(cycles, STAGE_APPLICATION);
	sample.value[METRIC_RINGS] = cycles[STAGE_RINGS];
	sample.value[METRIC_ENGINE] = both(cycles, STAGE_ENGINE);
	sample.value[METRIC_WIRE] = wire;
	sample.value[METRIC_ONE_WAY] = latency / hz * 1e6;
	sample.value[METRIC_OVERHEAD] = both(cycles, STAGE_APPLICATION) / hz * 1e6;
	sample.value[METRIC_GAP] = gap / hz * 1e6;
	return sample;
}

/* As measured: one core has both applications, and the other both engines and the wire. */
static struct sample
model_run(const struct session *session)
{
	double cycles[STAGES], host, card;

	if (session->figure->setup.layout != LAYOUT_DAEMON)
		errx(1, "the model describes the daemon layout only");
	calibrate(session->figure);
	evaluate(session->figure->size, cycles);
	host = both(cycles, STAGE_APPLICATION);
	card = both(cycles, STAGE_ENGINE) + both(cycles, STAGE_PORT);
	return describe(cycles, both(cycles, STAGE_PORT), host + cycles[STAGE_RINGS] + card,
			fmax(host, card), bench_hz());
}

/*
 * Two hosts, with a link in place of the ports' drivers. The first frame goes through both engines
 * and the link in turn, and the others follow at the pace of the slowest of the three.
 */
static struct sample
prediction_run(const struct session *session)
{
	const struct figure *figure = session->figure;
	double hz = options.clock_ghz * 1e9, cycles[STAGES], link, slowest, path, gap;
	double frames = ceil((double)figure->size / (figure->setup.mtu - HEADER_BYTES));

	calibrate(session->figure);
	evaluate(figure->size, cycles);
	link = ((double)figure->size + frames * (HEADER_BYTES + FRAMING_BYTES)) * 8 /
	       (options.link_gbps * 1e9) * hz;
	slowest = fmax(link, fmax(cycles[STAGE_ENGINE + CLIENT], cycles[STAGE_ENGINE + SERVER]));
	path = (both(cycles, STAGE_ENGINE) + link + slowest * (frames - 1)) / frames;
	gap = fmax(slowest,
		   fmax(cycles[STAGE_APPLICATION + CLIENT], cycles[STAGE_APPLICATION + SERVER]));
	return describe(cycles, link, both(cycles, STAGE_APPLICATION) + cycles[STAGE_RINGS] + path,
			gap, hz);
}

const struct kind model_kind = {.run = model_run};
const struct kind prediction_kind = {.run = prediction_run};
