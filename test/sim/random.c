/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Each run turns on only some kinds of trouble, so that rare pairs of them meet often and no kind
 * is always hidden by a worse one.
 */
#include "forger.h"
#include "handover.h"
#include "meddler.h"
#include "scenario.h"

#define CLUSTER_MAX 6
#define PORTS 3
#define FIRST_PORT 7000
#define ACTIONS_MAX 60
#define FLOWS_MAX 6
#define LONGEST_ROUND_TRIP (600 * MILLISECOND)
/* More than a burst. The library's default would only make opening slower. */
#define USUAL_SLOTS 512

struct route_choice {
	unsigned int from, from_port, to, to_port;
};

static struct {
	enum rte_umsg_transport transport;
	struct route_choice flows[FLOWS_MAX];
	unsigned int flow_count;
	uint32_t longest;     /* message */
	int64_t bytes_left;   /* which keeps a run cheap */
	uint64_t longest_gap; /* between two actions */
	uint64_t longest_outage;
	bool odd_apps, tokens, slow_writers, calls;
	/* The chance that a node starts as each kind. The two cannot talk, so a run has one. */
	double only_version_1, fixed_source_port;
	double keyed; /* the same. Below 1, those with a key allow plain peers */
	uint8_t keys[2];
	double rotation; /* the chance of a step before each action */
} run;

static double
sometimes(double chance, double most)
{
	return random_chance(chance) ? most * (double)random_scale(10, 1000) / 1000 : 0;
}

static uint16_t
random_mtu(void)
{
	static const uint16_t mtus[] = {576, 1280, 1500, 1500, 1500, 4000, 9000, 9000};
	uint16_t mtu = mtus[random_below(RTE_DIM(mtus))];

	return network.ipv6 ? RTE_MAX(mtu, IPV6_MTU_MIN) : mtu;
}

/* Just short of where a count of nanoseconds, microseconds or milliseconds loses a bit. */
static uint64_t
random_clock(void)
{
	static const uint64_t edges[] = {UINT64_C(1) << 32, MICROSECOND << 32, MILLISECOND << 32,
					 UINT64_C(1) << 37, UINT64_C(1) << 38, UINT64_C(1) << 63};

	if (random_chance(0.3))
		return random_chance(0.5) ? 0 : random_word() >> 2;
	return edges[random_below(RTE_DIM(edges))] - random_scale(MICROSECOND, 4 * SECOND);
}

static void
shape_link(struct link *link)
{
	link->gbps = random_scale(1, 100);
	link->delay = random_scale(100, 2 * MILLISECOND);
	link->buffer = random_scale(20000, 1000000);
	link->ecn_above = random_chance(0.5) ? link->buffer / 4 : 0;
}

/* At a restart this upgrades a node, rolls it back, or gives it another kind of port. */
static void
choose_versions(struct node_conf *conf)
{
	conf->only_version_1 = random_chance(run.only_version_1);
	conf->fixed_source_port = random_chance(run.fixed_source_port);
	conf->keys = (struct keys_conf){0};
	if (conf->only_version_1 || !random_chance(run.keyed))
		return;
	memcpy(conf->keys.keys, run.keys, sizeof(run.keys));
	conf->keys.allow_plain = run.keyed < 1;
	conf->keys.portable = random_chance(0.2);
	conf->keys.handshake_time = random_scale(10 * MICROSECOND, 10 * MILLISECOND);
	conf->keys.renew_after =
		random_chance(0.4) ? random_scale(50 * MILLISECOND, 100 * SECOND) : 0;
	conf->keys.renew_blocks = random_chance(0.4) ? random_scale(1000, 50000) : 0;
}

static void
choose_offloads(struct node_conf *conf)
{
	conf->coalesces = random_chance(0.4);
	if (random_chance(0.4)) {
		conf->trains.len = UINT16_MAX - random_below(4096);
		conf->trains.mbufs = random_scale(4, 40);
	}
}

static void
build_cluster(void)
{
	unsigned int count = random_chance(0.5) ? 2 : 2 + random_below(CLUSTER_MAX - 1);
	uint16_t mtu = random_mtu();
	bool mixed_mtus = random_chance(0.15), odd_links = random_chance(0.4);

	network.routed = random_chance(0.3);
	network.router_silent = random_chance(0.5);
	network.trunk_mtu = random_chance(0.15) ? random_mtu() : 0;
	for (unsigned int rack = 0; odd_links && rack < RACKS; rack++)
		shape_link(&network.trunks[rack]);
	if (random_chance(0.1))
		network.trunks[0].delay = network.trunks[1].delay =
			random_scale(10 * MILLISECOND, LONGEST_ROUND_TRIP) / 2;
	for (unsigned int i = 0; i < count; i++) {
		struct node_conf conf = {.limits = {.peers = 256, .active = 32}};

		conf.mtu = mixed_mtus ? random_mtu() : mtu;
		conf.engines = random_chance(0.2) ? 2 + random_below(NODE_ENGINES_MAX - 1) : 1;
		conf.rack = random_below(RACKS);
		conf.clock = random_clock();
		conf.step_time = random_scale(50, 5 * MICROSECOND);
		conf.pause_chance = sometimes(0.2, 0.2);
		conf.pause_max = 4 * MILLISECOND;
		conf.scattered = random_chance(0.5);
		if (run.transport == RTE_UMSG_TCP || run.transport == RTE_UMSG_STREAM)
			choose_offloads(&conf);
		conf.hashes_ports = run.transport == RTE_UMSG_NATIVE && random_chance(0.5);
		choose_versions(&conf);

		struct node *node = node_add(&conf);

		if (odd_links)
			shape_link(&node->downlink);
	}
	network.faults.loss = sometimes(0.5, 0.15);
	network.faults.duplication = sometimes(0.4, 0.3);
	network.faults.reordering = sometimes(0.4, 0.3);
	network.faults.corruption = sometimes(0.3, 0.05);
	network.faults.delay_max = random_scale(MICROSECOND, NETWORK_DELAY_MAX);
}

static struct app *
holder(struct node *node, unsigned int port)
{
	struct app *app = app_latest(node, run.transport, port);

	return app != NULL && app->state == APP_OPEN ? app : NULL;
}

static void
open_port(struct node *node, unsigned int port)
{
	struct app_conf conf = {.transport = run.transport, .port = port, .slots = USUAL_SLOTS};

	if (!node->running || holder(node, port) != NULL)
		return;
	conf.partial = random_chance(0.3);
	conf.old_channel = random_chance(0.2) && !network.ipv6;
	conf.headers = random_below(RTE_UMSG_HEADERS_ON_REQUEST + 1);
	if (run.odd_apps) {
		conf.max_message = random_chance(0.2) && run.transport == RTE_UMSG_NATIVE
					   ? random_scale(100, MESSAGE_MAX)
					   : run.longest;
		conf.memory = conf.max_message * random_scale(1, 4) + random_below(100);
		conf.send_memory = random_chance(0.3) ? conf.max_message * random_scale(1, 4) : 0;
		conf.slots = CHANNEL_DEPTH_MIN;
		conf.read_delay = random_scale(1, MILLISECOND);
		conf.read_batch = random_chance(0.5) ? random_scale(1, 16) : 0;
		conf.hold = random_chance(0.3) ? random_scale(1, 10 * MILLISECOND) : 0;
	}
	app_open(node, &conf);
}

static void
open_ports(struct node *node)
{
	for (unsigned int port = FIRST_PORT; port < FIRST_PORT + PORTS; port++)
		open_port(node, port);
}

/* Often the reverse of the one before, so that frames carry news both ways. */
static void
choose_flows(void)
{
	run.flow_count = random_scale(1, FLOWS_MAX);
	for (unsigned int i = 0; i < run.flow_count; i++) {
		struct route_choice *flow = &run.flows[i];

		if (i > 0 && random_chance(0.4)) {
			*flow = (struct route_choice){flow[-1].to, flow[-1].to_port, flow[-1].from,
						      flow[-1].from_port};
			continue;
		}
		flow->from = random_below(node_count);
		flow->to =
			(flow->from + !random_chance(0.05) * (1 + random_below(node_count - 1))) %
			node_count;
		flow->from_port = FIRST_PORT + random_below(PORTS);
		flow->to_port = FIRST_PORT + random_below(PORTS);
	}
}

static uint32_t
random_len(const struct node *node)
{
	uint32_t len = random_scale(1, random_chance(0.5) ? 100 : run.longest) - 1;

	if (random_chance(0.1))
		len = node->conf.mtu * (1 + random_below(2)) - random_below(160);
	return run.bytes_left > 0 ? RTE_MIN(len, run.longest) : len % 100;
}

static void
send_burst(const struct route_choice *choice)
{
	struct app *sender = holder(nodes[choice->from], choice->from_port);

	if (sender == NULL)
		return;

	struct flow *flow = ledger_flow(sender, nodes[choice->to], choice->to_port);
	struct app *receiver = holder(flow->node, flow->port);

	/* No channel has fewer than 64 slots, which few bursts would fill on their own. */
	if (receiver != NULL && run.odd_apps && random_chance(0.15)) {
		reader_stall_with(receiver, random_scale(100 * MICROSECOND, 50 * MILLISECOND),
				  random_scale(1, 8) - 1);
		sim_run(50 * MICROSECOND);
	}
	for (unsigned int count = random_scale(1, random_chance(0.1) ? 200 : 8); count > 0;
	     count--) {
		struct manner manner = {0};
		uint32_t len = random_len(sender->node);

		if (run.tokens && random_chance(0.3))
			manner.placed = random_chance(0.5) ? 1 : sometimes(1, 1);
		if (run.slow_writers && random_chance(0.1))
			manner.write_time = random_scale(1, run.longest_outage);
		if (run.calls && random_chance(0.4))
			manner.part = random_chance(0.5) ? CHANNEL_REQUEST : CHANNEL_REPLY;
		run.bytes_left -= app_send(flow, len, &manner)->len;
	}
}

static void
cut(struct node *node, unsigned int port __rte_unused)
{
	node_cut(node, random_scale(MICROSECOND, run.longest_outage));
}

static void
jam(struct node *node, unsigned int port __rte_unused)
{
	node_jam(node, random_scale(MICROSECOND, run.longest_outage));
}

static void
restart(struct node *node, unsigned int port __rte_unused)
{
	if (node->running) {
		node_stop(node);
		if (random_chance(0.3))
			return;
	}
	if (random_chance(0.2))
		node_change_mac(node);
	choose_versions(&node->conf);
	node_start(node);
	open_ports(node);
}

static void
reopen(struct node *node, unsigned int port)
{
	struct app *app = holder(node, port);

	if (app != NULL && random_chance(0.5))
		app_close(app);
	else if (app != NULL)
		app_kill(app);
	if (app == NULL || random_chance(0.7))
		open_port(node, port);
}

static void
stall(struct node *node, unsigned int port)
{
	struct app *app = holder(node, port);
	uint64_t duration = random_scale(MICROSECOND, run.longest_outage);

	if (app != NULL && run.odd_apps && random_chance(0.5))
		reader_stall_with(app, duration, random_scale(1, CHANNEL_DEPTH_MIN) - 1);
	else if (app != NULL)
		reader_stall(app, duration);
}

static void
hoard(struct node *node, unsigned int port)
{
	struct app *app = holder(node, port);

	if (app != NULL)
		reader_hoard(app, random_scale(MICROSECOND, run.longest_outage));
}

static void
change_mac(struct node *node, unsigned int port __rte_unused)
{
	node_change_mac(node);
}

/* Several in a row, so that some come in the middle of things. The port may lose frames. */
static void
take_over(struct node *node, unsigned int port __rte_unused)
{
	for (unsigned int left = random_scale(1, 4); left > 0 && node->running; left--) {
		sim_run(random_scale(100, MILLISECOND));
		node_hand_over(node, random_chance(0.9));
		if (random_chance(0.2) && node->outage_count < NODE_OUTAGES_MAX / 4)
			node_cut(node, random_scale(MICROSECOND, 50 * MILLISECOND));
	}
}

/* Long enough, at times, for peers to be forgotten. */
static void
rest(struct node *node __rte_unused, unsigned int port __rte_unused)
{
	sim_run(random_scale(10 * MILLISECOND, 200 * SECOND));
}

static void (*const troubles[])(struct node *node, unsigned int port) = {
	cut, jam, restart, reopen, stall, hoard, change_mac, rest, take_over,
};

/* The next of three steps: add a key, put it first, remove the old one. */
static void
rotate_keys(void)
{
	const uint8_t first = run.keys[0], second = run.keys[1];

	run.keys[0] = RTE_MAX(first, second);
	run.keys[1] = second == 0 ? first + 1 : second > first ? first : 0;
	for (unsigned int i = 0; i < node_count; i++) {
		if (nodes[i]->conf.keys.keys[0] != 0)
			node_change_keys(nodes[i], run.keys);
		sim_run(random_scale(100, run.longest_gap));
	}
}

static void
act(const bool *enabled)
{
	if (random_chance(run.rotation))
		rotate_keys();

	const struct route_choice *flow = &run.flows[random_below(run.flow_count)];
	unsigned int trouble = random_below(2 * RTE_DIM(troubles));

	if (trouble >= RTE_DIM(troubles) || !enabled[trouble])
		send_burst(flow);
	else if (random_chance(0.6))
		troubles[trouble](nodes[flow->to], flow->to_port);
	else
		troubles[trouble](nodes[flow->from], flow->from_port);
	if (random_chance(0.8))
		sim_run(random_scale(100, run.longest_gap));
}

/* Whatever has happened, new messages must work once it is over. */
static void
recover(void)
{
	for (unsigned int i = 0; i < node_count; i++) {
		if (!nodes[i]->running)
			node_start(nodes[i]);
		open_ports(nodes[i]);
	}
	sim_settle();
	sim_run(run.longest_outage + random_scale(MILLISECOND, 10 * SECOND));
	for (unsigned int i = 0; i < run.flow_count; i++)
		send_burst(&run.flows[i]);
}

static uint64_t
run_one(uint64_t seed, enum rte_umsg_transport transport, bool keyed)
{
	bool enabled[RTE_DIM(troubles)];

	sim_begin(seed);
	network.ipv6 = seed % 4 == 3;
	run.transport = transport;
	run.longest = random_scale(100, random_chance(0.01) ? 4u << 20 : 200000);
	run.bytes_left = RTE_MAX(run.longest, 300000u);
	run.longest_gap = random_scale(MICROSECOND, SECOND);
	run.longest_outage =
		random_chance(0.4) ? 20 * SECOND : random_scale(MILLISECOND, 2 * SECOND);
	run.odd_apps = random_chance(0.4);
	run.tokens = random_chance(0.3) && transport == RTE_UMSG_NATIVE;
	run.calls = seed % 5 == 1 && transport == RTE_UMSG_NATIVE;
	run.slow_writers = random_chance(0.3);
	run.only_version_1 = transport == RTE_UMSG_NATIVE && random_chance(0.4) ? 0.5 : 0;
	run.fixed_source_port =
		transport == RTE_UMSG_NATIVE && run.only_version_1 == 0 && random_chance(0.3) ? 0.5
											      : 0;
	run.keyed = !keyed ? 0 : random_chance(0.25) ? 0.6 : 1;
	run.only_version_1 = run.keyed < 1 ? run.only_version_1 : 0;
	run.keys[0] = 1;
	run.keys[1] = 0;
	run.rotation = keyed && random_chance(0.3) ? 0.3 : 0;
	for (unsigned int i = 0; i < RTE_DIM(troubles); i++)
		enabled[i] = random_chance(0.3);
	build_cluster();
	/* Anyone may send a datagram under any name. */
	if (random_chance(0.2) && transport != RTE_UMSG_UDP && !keyed)
		forger_start(0.2);
	if (run.keyed == 1 && random_chance(0.4))
		meddler_start(0.5);
	for (unsigned int i = 0; i < node_count; i++)
		open_ports(nodes[i]);
	choose_flows();
	if (random_chance(0.5))
		sim_run(3 * SECOND);
	for (unsigned int left = random_scale(2, ACTIONS_MAX); left > 0; left--)
		act(enabled);
	recover();
	sim_end();
	return seed + 1;
}

uint64_t
scenario_random(uint64_t seed, enum rte_umsg_transport transport)
{
	return run_one(seed, transport, false);
}

uint64_t
scenario_keyed(uint64_t seed, enum rte_umsg_transport transport)
{
	return run_one(seed, transport, true);
}
