/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The offload model. Each stage costs so many cycles a message and so many a byte, fitted anew in
 * every round on sizes that the test does not report. Latency is the sum along the path, host
 * overhead the applications' share, and gap the slowest stage.
 */
#include <err.h>
#include <math.h>

#include <rte_ip.h>
#include <rte_udp.h>

#include "bench.h"
#include "native/wire.h"
#include "stages.h"
#include "traffic.h"

#define PROBES 5
#define PROBE_SECONDS 0.008
/* IPv4, UDP and umsg's own, inside the MTU; then Ethernet's header, CRC, preamble and gap. */
#define HEADER_BYTES                                                                               \
	(double)(sizeof(struct rte_ipv4_hdr) + sizeof(struct rte_udp_hdr) +                        \
		 sizeof(struct wire_head) + sizeof(struct wire_data))
#define FRAMING_BYTES 38

static const size_t probe_sizes[PROBES] = {64, KIB, 16 * KIB, 128 * KIB, 2 * MIB};

/* A byte costs more as a message outgrows each cache, so the line is drawn between two probes. */
static void
evaluate(struct figure *figure, double cycles[STAGES])
{
	static struct session probes[PROBES];
	double measured[2][STAGES], share;
	unsigned int low = 0;

	if (figure->setup.layout != LAYOUT_DAEMON)
		errx(1, "the model describes the daemon layout only");
	while (low + 2 < PROBES && probe_sizes[low + 1] < figure->size)
		low++;
	for (unsigned int i = 0; i < 2; i++) {
		if (probes[low + i].figure == NULL)
			stages_open(&probes[low + i], figure, probe_sizes[low + i]);
		stages_measure(&probes[low + i], PROBE_SECONDS, measured[i]);
	}
	share = ((double)figure->size - (double)probe_sizes[low]) /
		(double)(probe_sizes[low + 1] - probe_sizes[low]);
	for (int stage = 0; stage < STAGES; stage++)
		cycles[stage] = fmax(
			measured[0][stage] + share * (measured[1][stage] - measured[0][stage]), 0);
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

	evaluate(session->figure, cycles);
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

	evaluate(session->figure, cycles);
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
