/* SPDX-License-Identifier: BSD-3-Clause */
/* Measurements of the native protocol on a simulated 100 Gb/s fabric, each with its target. */
#include <malloc.h>
#include <math.h>

#include "scenario.h"
#include "watches.h"

#define PORT 7000
#define KIB 1024u
#define MIB (1024 * KIB)
#define SENDERS_MAX 64
#define PROBES 500
#define PROBE_LEN 32
#define ECN_THRESHOLD 60000

struct setup {
	const char *name;
	void (*measure)(const struct setup *setup);
	unsigned int senders;
	uint32_t len;
	uint16_t mtu;
	uint64_t stagger; /* between the starts of two senders */
	bool slow;        /* left out of the quick set */
	bool ecn;
	bool trunk;      /* each sender has its own receiver, and they share the trunk */
	uint32_t buffer; /* of the shared link, if not the default */
	uint64_t delay;  /* of the trunk, if not the default */
	uint32_t gbps;   /* of the sender's link, if not the default */
	double loss;
	double pause_chance;
	double least_goodput; /* percent */
	double least_fairness;
	double worst_latency; /* times the idle figure */
	double deepest_ring;  /* microseconds */
};

static bool all_met;

static void
report(const char *what, double value, double least, double most)
{
	bool met = value >= least && value <= most;

	printf("  %-38s %10.3f", what, value);
	if (least > 0)
		printf("  at least %g", least);
	if (most < INFINITY)
		printf("  at most %g", most);
	puts(met ? "" : "  MISSED");
	all_met &= met;
}

static struct app *
add_host(const struct setup *setup, unsigned int rack)
{
	struct node_conf node = {.mtu = setup->mtu,
				 .rack = rack,
				 .pause_chance = setup->pause_chance,
				 .pause_max = 100 * MICROSECOND,
				 .limits = {.peers = 1024, .active = 512}};

	return app_open(node_add(&node),
			&(struct app_conf){.port = PORT, .partial = true, .in_place = true});
}

static int
compare_times(const void *one, const void *other)
{
	uint64_t a = *(const uint64_t *)one, b = *(const uint64_t *)other;

	return (a > b) - (a < b);
}

/* Sends short messages for `duration`. */
static void
probe(struct flow *flow, uint64_t duration, struct message **probes)
{
	for (unsigned int i = 0; i < PROBES; i++) {
		probes[i] = app_send(flow, PROBE_LEN, NULL);
		sim_run(duration / PROBES);
	}
}

static double
p99_us(struct message *const *probes)
{
	uint64_t times[PROBES];

	for (unsigned int i = 0; i < PROBES; i++)
		times[i] = probes[i]->delivered_at - probes[i]->sent_at;
	qsort(times, PROBES, sizeof(times[0]), compare_times);

	uint64_t p99 = times[PROBES * 99 / 100];

	return (double)p99 / MICROSECOND;
}

static void
start_bulk(struct flow *flow, uint32_t len, uint32_t queued)
{
	flow->endless = true;
	for (uint32_t bytes = 0; bytes < queued; bytes += len)
		app_send(flow, len, NULL);
}

static double
percent_of_link(double bytes, uint64_t duration)
{
	return 100 * bytes * CHAR_BIT / (double)duration / default_link.gbps;
}

/* Bulk senders and one sender of short messages meet at a receiver's port, or on the trunk. */
static void
measure_sharing(const struct setup *setup)
{
	const uint64_t duration = 20 * MILLISECOND;
	struct app *receiver = add_host(setup, 0);
	struct flow *prober = ledger_flow(add_host(setup, setup->trunk), receiver->node, PORT);
	struct link *shared = setup->trunk ? &network.trunks[1] : &receiver->node->downlink;
	struct message *idle[PROBES], *loaded[PROBES];
	struct flow *flows[SENDERS_MAX];
	double sum = 0, squares = 0;

	shared->ecn_above = setup->ecn ? ECN_THRESHOLD : 0;
	shared->buffer = setup->buffer ?: shared->buffer;
	for (unsigned int i = 0; i < setup->senders; i++) {
		struct app *sender = add_host(setup, setup->trunk);

		flows[i] = ledger_flow(sender, (setup->trunk ? add_host(setup, 0) : receiver)->node,
				       PORT);
	}
	sim_run(3 * SECOND);
	app_send(prober, PROBE_LEN, NULL);
	sim_settle();
	probe(prober, duration, idle);
	for (unsigned int i = 0; i < setup->senders; i++) {
		start_bulk(flows[i], setup->len, 2 * RTE_MAX(setup->len, 256 * KIB));
		sim_run(setup->stagger);
	}
	sim_run(10 * MILLISECOND);
	for (unsigned int i = 0; i < setup->senders; i++)
		flows[i]->sender->node->bytes_arrived = 0;

	uint64_t drops = shared->drops;

	probe(prober, duration, loaded);
	for (unsigned int i = 0; i < setup->senders; i++) {
		double bytes = (double)flows[i]->sender->node->bytes_arrived;

		sum += bytes;
		squares += bytes * bytes;
		flows[i]->endless = false;
	}
	drops = shared->drops - drops;
	sim_settle();
	report("goodput, % of the link", percent_of_link(sum, duration), setup->least_goodput,
	       INFINITY);
	report("Jain fairness", sum * sum / squares / setup->senders, setup->least_fairness,
	       INFINITY);
	report("p99 of 32 B when idle, us", p99_us(idle), 0, INFINITY);
	report("p99 of 32 B, times the idle figure", p99_us(loaded) / p99_us(idle), 0,
	       setup->worst_latency ?: INFINITY);
	report("frames dropped by the switch", (double)drops, 0, INFINITY);
}

static double
goodput(struct flow *flow, uint64_t duration)
{
	sim_run(duration / 4);
	flow->sender->node->bytes_arrived = 0;
	sim_run(duration);
	return percent_of_link((double)flow->sender->node->bytes_arrived, duration);
}

static void
measure_one_flow(const struct setup *setup)
{
	uint64_t duration = 10 * MILLISECOND;
	struct app *receiver = add_host(setup, 0);
	struct flow *flow = ledger_flow(add_host(setup, setup->delay != 0), receiver->node, PORT);

	network.trunks[0].delay = network.trunks[1].delay = setup->delay;
	sim_run(3 * SECOND);

	start_bulk(flow, setup->len, 4 * MIB);

	double lossless = goodput(flow, duration);

	report("goodput, % of the link", lossless, setup->least_goodput, INFINITY);
	if (setup->loss > 0) {
		network.faults.loss = setup->loss;
		report("at 1% loss each way, % of that",
		       100 * goodput(flow, 2 * duration) / lossless, 85, INFINITY);
	}
	flow->endless = false;
}

/* One node sends bulk to each receiver, and from another endpoint short messages to the first. */
static void
measure_one_port(const struct setup *setup)
{
	const uint64_t duration = 10 * MILLISECOND;
	const struct app_conf other = {.port = PORT + 1};
	struct app *sender = add_host(setup, setup->delay != 0);
	struct link *ring = &sender->node->uplink;
	struct message *idle[PROBES], *loaded[PROBES];
	struct flow *flows[SENDERS_MAX];
	struct node *first = NULL;

	network.trunks[0].delay = network.trunks[1].delay = setup->delay;
	ring->gbps = setup->gbps ?: ring->gbps;
	for (unsigned int i = 0; i < setup->senders; i++) {
		struct node *receiver = add_host(setup, 0)->node;

		first = first ?: receiver;
		flows[i] = ledger_flow(sender, receiver, PORT);
	}
	app_open(first, &other);

	struct flow *prober = ledger_flow(app_open(sender->node, &other), first, other.port);

	sim_run(3 * SECOND);
	app_send(prober, PROBE_LEN, NULL);
	sim_settle();
	probe(prober, duration, idle);
	for (unsigned int i = 0; i < setup->senders; i++)
		start_bulk(flows[i], setup->len, 4 * setup->len);
	sim_run(2 * duration);
	sender->node->bytes_arrived = 0;
	ring->deepest = 0;
	probe(prober, duration, loaded);

	double share = percent_of_link((double)sender->node->bytes_arrived, duration);

	report("goodput, % of the link", share * default_link.gbps / ring->gbps,
	       setup->least_goodput, INFINITY);
	report("most in the transmit ring, us",
	       (double)ring->deepest * CHAR_BIT / ring->gbps / MICROSECOND, 0,
	       setup->deepest_ring ?: INFINITY);
	for (unsigned int i = 0; i < setup->senders; i++)
		flows[i]->endless = false;
	sim_settle();
	report("p99 of 32 B when idle, us", p99_us(idle), 0, INFINITY);
	report("p99 of 32 B, times the idle figure", p99_us(loaded) / p99_us(idle), 0,
	       setup->worst_latency ?: INFINITY);
}

/* All go through the receivers in the same order, so each in turn meets an incast. */
static void
measure_all_to_all(const struct setup *setup)
{
	struct app *apps[NODES_MAX];
	uint64_t drops = 0, confirmed = ledger_outcomes[0];

	nodes_make_pool(setup->senders * 2 * FRAME_QUEUE_SIZE, RTE_ETHER_MTU);
	for (unsigned int i = 0; i < setup->senders; i++)
		apps[i] = add_host(setup, 0);
	sim_run(3 * SECOND);

	uint64_t start = sim_now, pairs = setup->senders * (setup->senders - 1);

	for (unsigned int i = 0; i < setup->senders; i++)
		for (unsigned int j = 0; j < setup->senders; j++)
			if (j != i)
				app_send(ledger_flow(apps[i], nodes[j], PORT), setup->len, NULL);
	sim_settle();
	for (unsigned int i = 0; i < setup->senders; i++)
		drops += nodes[i]->downlink.drops;
	report("messages confirmed", (double)(ledger_outcomes[0] - confirmed), (double)pairs,
	       INFINITY);
	report("time, ms", (double)(sim_now - start) / MILLISECOND, 0, INFINITY);
	report("frames dropped by the switch", (double)drops, 0, INFINITY);
}

static size_t
allocated(void)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

/* An engine allocates only when it is created, so a peer costs what room for it costs. */
static void
measure_idle_peers(const struct setup *setup)
{
	struct node_conf small = {.limits = {.peers = 64, .active = 64}, .usual_hosts = true};
	struct node_conf large = small;
	struct node *origins[4];

	large.native_peers = setup->senders;
	for (unsigned int i = 0; i < RTE_DIM(origins); i++)
		origins[i] = node_add(&large);

	size_t start = allocated();

	node_add(&small);

	size_t fixed = allocated() - start;
	struct node *host = node_add(&large);
	size_t room = allocated() - start - 2 * fixed;
	struct app *server = app_open(host, &(struct app_conf){.port = PORT});

	sim_run(3 * SECOND);
	for (unsigned int i = 0; i < setup->senders; i++) {
		struct app_conf conf = {.port = 1 + i / RTE_DIM(origins),
					.max_message = PROBE_LEN,
					.slots = CHANNEL_DEPTH_MIN};
		struct app *client = app_open(origins[i % RTE_DIM(origins)], &conf);

		app_send(ledger_flow(client, server->node, PORT), PROBE_LEN, NULL);
		sim_settle();
		app_close(client);
	}
	sim_run_until(nodes_idle, SECOND);

	struct proto *proto = engine_proto(node_enter(host, PORT), ENGINE_NATIVE);
	/* The kernel supplies no memory for those. */
	const size_t unwritten = watches_unwritten(proto);

	report("idle peers held", proto->peers - proto->active, setup->senders, INFINITY);
	report("bytes for each",
	       (double)room / (setup->senders - small.limits.peers) - (double)unwritten, 0, 128);
	report("and of address space, for a watch", (double)unwritten, 0, INFINITY);
}

#define INCAST                                                                                     \
	.measure = measure_sharing, .least_goodput = 90, .least_fairness = 0.95, .worst_latency = 5
#define TRUNK                                                                                      \
	.measure = measure_sharing, .trunk = true, .len = MIB, .least_goodput = 90,                \
	.least_fairness = 0.9
#define ONE_FLOW .measure = measure_one_flow, .len = MIB
#define ONE_PORT .measure = measure_one_port, .least_goodput = 90
#define STAGGERED .stagger = (200 * MICROSECOND)

static const struct setup setups[] = {
	{"incast, 1 MiB, MTU 1500", INCAST, .senders = 64, .len = MIB, .mtu = 1500},
	{"incast, 1 MiB, MTU 9000", INCAST, .senders = 64, .len = MIB, .mtu = 9000},
	{"incast, 64 KiB, MTU 1500, staggered", INCAST, .senders = 64, .len = 64 * KIB, .mtu = 1500,
	 STAGGERED},
	{"incast, 64 KiB, MTU 9000, staggered", INCAST, .senders = 64, .len = 64 * KIB, .mtu = 9000,
	 STAGGERED},
	{"incast, 8 senders, staggered", INCAST, .senders = 8, .len = MIB, STAGGERED},
	{"trunk, 3 senders", TRUNK, .senders = 3, STAGGERED},
	{"trunk, delay, MTU 1500", TRUNK, .senders = 16, .mtu = 1500, STAGGERED},
	{"trunk, delay, MTU 9000", TRUNK, .senders = 16, .mtu = 9000, STAGGERED},
	{"trunk, ECN, MTU 1500", TRUNK, .senders = 16, .mtu = 1500, STAGGERED, .ecn = true},
	{"trunk, ECN, MTU 9000", TRUNK, .senders = 16, .mtu = 9000, STAGGERED, .ecn = true},
	{"trunk, 100 kB buffer, MTU 1500", TRUNK, .senders = 16, .mtu = 1500, STAGGERED,
	 .buffer = 100000},
	{"trunk, 100 kB buffer, MTU 9000", TRUNK, .senders = 16, .mtu = 9000, STAGGERED,
	 .buffer = 100000},
	{"one flow, MTU 1500", ONE_FLOW, .mtu = 1500, .loss = 0.01, .least_goodput = 90},
	{"one flow, MTU 9000", ONE_FLOW, .mtu = 9000, .loss = 0.01, .least_goodput = 90},
	{"one flow, 20 us round trip", ONE_FLOW, .delay = 8 * MICROSECOND, .loss = 0.01,
	 .least_goodput = 90},
	{"one flow, 50 us round trip", ONE_FLOW, .delay = 23 * MICROSECOND, .loss = 0.01,
	 .least_goodput = 90},
	{"one flow, engines that pause", ONE_FLOW, .mtu = 1500, .pause_chance = 0.002,
	 .least_goodput = 75},
	{"one port, one peer", ONE_PORT, .senders = 1, .len = MIB, .worst_latency = 10},
	{"one port, 50 us round trip", ONE_PORT, .senders = 1, .len = MIB,
	 .delay = 23 * MICROSECOND, .worst_latency = 2},
	{"one port, 32 peers, 10 Gb/s", ONE_PORT, .senders = 32, .len = 64 * KIB, .gbps = 10,
	 .deepest_ring = 250},
	{"all to all, 256 nodes, 4 KiB", measure_all_to_all, .senders = 256, .len = 4 * KIB},
	{"all to all, 256 nodes, 64 KiB", measure_all_to_all, .senders = 256, .len = 64 * KIB,
	 .slow = true},
	{"idle peers", measure_idle_peers, .senders = 100000},
};

bool
figures_print(const char *filter)
{
	unsigned int measured = 0;

	all_met = true;
	for (unsigned int i = 0; i < RTE_DIM(setups); i++) {
		if (filter == NULL ? setups[i].slow : strcasestr(setups[i].name, filter) == NULL)
			continue;
		measured++;
		puts(setups[i].name);
		sim_begin(0);
		setups[i].measure(&setups[i]);
		sim_end();
		fflush(stdout);
		if (sim_failure() != NULL) {
			fprintf(stderr, "%s\n", sim_failure());
			all_met = false;
		}
	}
	if (measured == 0)
		fprintf(stderr, "no figure is named '%s'\n", filter);
	return all_met && measured > 0;
}
