/* SPDX-License-Identifier: BSD-3-Clause */
/* Each core logs when it worked. Laid side by side afterwards, the logs give a message's path. */
#include "stages.h"

#include <rte_ethdev.h>
#include <rte_pmd_umsg.h>

#include "traffic.h"

#define MESSAGES_MAX 1024
#define STEPS_MAX (1 << 16)
#define CLOCK_READS 1000

struct span {
	uint64_t start, end;
};

static alignas(APART) struct span calls[SIDES][MESSAGES_MAX];

/* Written by the engines' core. */
static struct {
	alignas(APART) unsigned int count;
	uint64_t port_cycles, port_calls; /* of the step under way */
	struct step {
		struct span span;
		uint32_t port_cycles;
		uint16_t port_calls, port;
	} steps[STEPS_MAX];
} engines;

static struct rte_eth_fp_ops lower_driver;

static void
log_call(enum side side, uint64_t index, uint64_t start)
{
	if (index < MESSAGES_MAX)
		calls[side][index] = (struct span){start, rte_rdtsc()};
}

static unsigned int
timed_send(struct end *end, unsigned int count)
{
	uint64_t start = rte_rdtsc();

	count = umsg_kind.send(end, count);
	if (count > 0 && end->side == CLIENT)
		log_call(CLIENT, end->sent, start);
	return count;
}

static unsigned int
timed_receive(struct end *end)
{
	uint64_t start = end->side == SERVER ? rte_rdtsc() : 0;
	unsigned int count = umsg_kind.receive(end);

	if (count > 0 && end->side == SERVER)
		log_call(SERVER, end->received, start);
	return count;
}

static uint16_t
timed_burst(eth_rx_burst_t burst, void *queue, struct rte_mbuf **frames, uint16_t count)
{
	uint64_t start = rte_rdtsc();

	count = burst(queue, frames, count);
	engines.port_cycles += rte_rdtsc() - start;
	engines.port_calls++;
	return count;
}

static uint16_t
timed_rx(void *queue, struct rte_mbuf **frames, uint16_t count)
{
	return timed_burst(lower_driver.rx_pkt_burst, queue, frames, count);
}

static uint16_t
timed_tx(void *queue, struct rte_mbuf **frames, uint16_t count)
{
	return timed_burst(lower_driver.tx_pkt_burst, queue, frames, count);
}

/* ethdev's callbacks run on only one side of a burst, so they cannot time it. */
static void
time_lower_ports(const struct session *session, bool timed)
{
	for (uint16_t port = 0; port < RTE_MAX_ETHPORTS; port++) {
		struct rte_eth_fp_ops *ops = &rte_eth_fp_ops[port];

		if (!rte_eth_dev_is_valid_port(port) || port == session->engine_port[CLIENT] ||
		    port == session->engine_port[SERVER])
			continue;
		if (timed)
			lower_driver = *ops;
		ops->rx_pkt_burst = timed ? timed_rx : lower_driver.rx_pkt_burst;
		ops->tx_pkt_burst = timed ? timed_tx : lower_driver.tx_pkt_burst;
	}
}

static int
timed_step(uint16_t port)
{
	uint64_t start = rte_rdtsc();
	int worked;

	engines.port_cycles = engines.port_calls = 0;
	worked = rte_pmd_umsg_step(port);
	if (worked > 0 && engines.count < STEPS_MAX)
		engines.steps[engines.count++] = (struct step){
			{start, rte_rdtsc()}, engines.port_cycles, engines.port_calls, port};
	return worked;
}

void
stages_open(struct session *session, struct figure *figure, size_t size)
{
	static struct kind timed;
	static const struct contender contender = {.kind = &timed, .flags = NO_PIPELINING};

	timed = umsg_kind;
	timed.send = timed_send;
	timed.receive = timed_receive;
	*session = (struct session){.contender = &contender, .figure = figure};
	timed.open(session, size, SHAPE_ROUND_TRIP, session->ends);
	session->step = timed_step;
	traffic_check(session);
}

static double
clock_read_cycles(void)
{
	uint64_t start = rte_rdtsc();

	for (int i = 1; i < CLOCK_READS; i++)
		rte_rdtsc();
	return (double)(rte_rdtsc() - start) / CLOCK_READS;
}

/* Shares out one message's time, less that of reading the clock. Returns the next step. */
static const struct step *
follow(const struct session *session, unsigned int message, const struct step *step,
       double clock_read, double cycles[STAGES][MESSAGES_MAX])
{
	struct span between = {calls[CLIENT][message].end, calls[SERVER][message].start};
	double waiting = (double)(int64_t)(between.end - between.start) - clock_read;

	for (int side = 0; side < SIDES; side++) {
		const struct span *call = &calls[side][message];

		cycles[STAGE_APPLICATION + side][message] =
			(double)(call->end - call->start) - clock_read;
		cycles[STAGE_ENGINE + side][message] = cycles[STAGE_PORT + side][message] = 0;
	}
	for (; step < engines.steps + engines.count && step->span.start < between.end; step++) {
		enum side side = step->port == session->engine_port[CLIENT] ? CLIENT : SERVER;
		int64_t overlap = (int64_t)(RTE_MIN(step->span.end, between.end) -
					    RTE_MAX(step->span.start, between.start));
		double length = (double)(step->span.end - step->span.start);
		double port = step->port_cycles - step->port_calls * clock_read;
		double engine = length - port - (2 * step->port_calls + 1) * clock_read;

		if (overlap <= 0)
			continue;
		cycles[STAGE_PORT + side][message] += port * (double)overlap / length;
		cycles[STAGE_ENGINE + side][message] += engine * (double)overlap / length;
		waiting -= (double)overlap + clock_read;
	}
	cycles[STAGE_RINGS][message] = waiting;
	return step;
}

void
stages_measure(struct session *session, double seconds, double cycles[STAGES])
{
	static double each[STAGES][MESSAGES_MAX];
	const struct step *step = engines.steps;
	double clock_read = clock_read_cycles();
	unsigned int count;

	engines.count = 0;
	time_lower_ports(session, true);
	traffic_round(session, seconds);
	time_lower_ports(session, false);
	count = RTE_MIN(session->ends[CLIENT]->sent, (uint64_t)MESSAGES_MAX);
	for (unsigned int message = 0; message < count; message++) {
		step = follow(session, message, step, clock_read, each);
		if (step == engines.steps + STEPS_MAX)
			count = message + 1;
	}
	for (int stage = 0; stage < STAGES; stage++)
		cycles[stage] = RTE_MAX(median(each[stage], count), 0.0);
}
