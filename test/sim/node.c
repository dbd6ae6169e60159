/* SPDX-License-Identifier: BSD-3-Clause */
#include "node.h"

#include <err.h>

#include "app.h"
#include "native/wire.h"
#include "offload.h"
#include "support/mbufs.h"

#define POOL_MBUFS 16383
#define RECEIVE_RING 1024
#define TRANSMIT_RING_BYTES (512 * 1500)
#define SPIN_STEP_MAX (20 * MILLISECOND)

struct node *nodes[NODES_MAX];
unsigned int node_count;

static struct rte_mempool *pool;
static unsigned int leaked_before;

static uint64_t
node_clock(const struct node *node)
{
	return node->conf.clock + sim_now;
}

static void
wake(struct core *core, uint64_t when)
{
	sim_schedule(&core->wake, RTE_MAX(when, core->busy_until));
}

static bool
hand_over(void *arg, unsigned int engine, struct rte_mbuf *frame)
{
	struct core *core = &((struct node *)arg)->cores[engine];

	if (core->handed.count == FRAME_QUEUE_SIZE)
		return false;
	core->handed.frames[core->handed.count++] = frame;
	wake(core, sim_now);
	return true;
}

static unsigned int
receive_burst(struct core *core, struct rte_mbuf **burst)
{
	unsigned int count = 0;

	while (count < NODE_BURST && core->received_count > 0) {
		struct frame *frame = STAILQ_FIRST(&core->received);
		struct rte_mbuf *mbuf = rte_pktmbuf_alloc(core->node->conf.receive_pool ?: pool);

		STAILQ_REMOVE_HEAD(&core->received, received);
		core->received_count--;
		if (mbuf == NULL) {
			sim_fail("node %u has no mbuf to receive into", core->node->index);
		} else {
			memcpy(rte_pktmbuf_mtod(mbuf, void *), frame->data, frame->len);
			mbuf->pkt_len = mbuf->data_len = frame->len;
			if (!core->node->conf.coalesces ||
			    !offload_coalesce(count > 0 ? burst[count - 1] : NULL, mbuf))
				burst[count++] = mbuf;
		}
		free(frame);
	}
	return count;
}

/* All that a node with a key may say in the clear is a question in version 1, with no bytes. */
static struct frame *
check_secrecy(struct frame *frame)
{
	const struct keys_conf *keys = &frame->from->conf.keys;
	struct wire_frame plain;

	if (keys->keys[0] != 0 && !keys->allow_plain && frame_native(frame, &plain) &&
	    !wire_is_guarded(plain.common->version) &&
	    (plain.common->flags != (WIRE_F_DATA | WIRE_F_OFFER) || plain.extension != NULL ||
	     plain.len > 0))
		sim_fail("node %u has a key, and sent a plain frame", frame->from->index);
	return frame;
}

/* Returns whether the port took a frame. */
static bool
transmit(struct node *node, struct frame_queue *wire)
{
	unsigned int taken = 0;

	for (; taken < wire->count && sim_now >= node->jammed_until; taken++) {
		struct rte_mbuf *mbuf = wire->frames[taken];
		bool train = (mbuf->ol_flags & RTE_MBUF_F_TX_TCP_SEG) != 0;

		/* A train's segments each have headers. */
		if (link_backlog(&node->uplink) + mbuf->pkt_len * (train ? 2 : 1) >
		    node->uplink.buffer)
			break;
		if (train) {
			offload_segment(node, mbuf);
			rte_pktmbuf_free(mbuf);
			continue;
		}
		if (mbuf->nb_segs != 1 ||
		    mbuf->pkt_len > node->conf.mtu + (unsigned int)RTE_ETHER_HDR_LEN)
			sim_fail("node %u sent %u bytes in %u segments", node->index, mbuf->pkt_len,
				 mbuf->nb_segs);
		network_send(check_secrecy(
			frame_create(node, rte_pktmbuf_mtod(mbuf, void *), mbuf->data_len)));
		rte_pktmbuf_free(mbuf);
	}
	wire->count -= taken;
	memmove(wire->frames, wire->frames + taken, wire->count * sizeof(wire->frames[0]));
	return taken > 0;
}

/* An engine that polls a full port or table would take for ever to simulate at full rate. */
static uint64_t
next_poll(struct core *core, bool progress)
{
	core->spin = progress ? 0 : core->spin + core->spin / 4 + core->node->conf.step_time;
	core->spin = RTE_MIN(core->spin, SPIN_STEP_MAX);
	return sim_now + core->spin;
}

/* `worked`: frames came or went. `busy`: the engine says that it did something. */
static void
schedule_next_step(struct core *core, bool worked, bool busy)
{
	const struct node_conf *conf = &core->node->conf;
	uint64_t deadline = engine_deadline(core->engine);

	core->busy_until = sim_now + conf->step_time;
	if (worked && random_chance(conf->pause_chance))
		core->busy_until += random_scale(MICROSECOND, conf->pause_max);
	core->asleep = false;
	if (core->received_count > 0 || core->handed.count > 0) {
		wake(core, sim_now);
		return;
	}
	if (deadline <= node_clock(core->node) || engine_netif(core->engine)->wire.count > 0) {
		wake(core, next_poll(core, worked));
		return;
	}
	core->asleep = engine_prepare_sleep(core->engine);
	if (core->asleep)
		core->spin = 0;
	else
		wake(core, next_poll(core, worked || busy));
	if (deadline != NEVER)
		wake(core, deadline - conf->clock);
}

static void
step(struct event *event)
{
	struct core *core = (struct core *)event;
	struct node *node = core->node;
	struct rte_mbuf *burst[FRAME_QUEUE_SIZE];
	unsigned int handed = core->handed.count;

	if (handed > 0) {
		memcpy(burst, core->handed.frames, handed * sizeof(burst[0]));
		core->handed.count = 0;
		engine_take_strays(core->engine, node_clock(node), burst, handed);
	}

	unsigned int count = receive_burst(core, burst);
	struct netif *netif = engine_netif(core->engine);
	bool looped = netif->loop.count > 0;
	bool busy = engine_step(core->engine, node_clock(node), burst, count);

	apps_attend(core);
	schedule_next_step(core, transmit(node, &netif->wire) || count + handed > 0 || looped,
			   busy);
}

static void
begin_outage(struct node *node, uint64_t until)
{
	if (node->outage_count == NODE_OUTAGES_MAX)
		errx(EXIT_FAILURE, "a node has more than %d outages", NODE_OUTAGES_MAX);
	node->outages[node->outage_count++] = (struct period){sim_now, until};
}

uint64_t
node_outage_since(const struct node *node, uint64_t from)
{
	uint64_t total = 0;

	for (unsigned int i = 0; i < node->outage_count; i++) {
		uint64_t start = RTE_MAX(node->outages[i].from, from);
		uint64_t end = RTE_MIN(node->outages[i].until, sim_now);

		if (end > start) {
			total += end - start;
			from = end;
		}
	}
	return total;
}

void
node_cut(struct node *node, uint64_t duration)
{
	sim_trace("node %u is cut off for %.6f s", node->index, (double)duration / SECOND);
	node->cut_until = RTE_MAX(node->cut_until, sim_now + duration);
	begin_outage(node, sim_now + duration);
}

void
node_jam(struct node *node, uint64_t duration)
{
	sim_trace("node %u is jammed for %.6f s", node->index, (double)duration / SECOND);
	node->jammed_until = RTE_MAX(node->jammed_until, sim_now + duration);
	begin_outage(node, sim_now + duration);
}

struct engine *
node_new_engine(const struct core *core)
{
	struct node *node = core->node;
	struct engine_conf conf = {
		.netif = {.pool = pool,
			  .mac = node->mac,
			  .hosts = node->conf.usual_hosts ? 0 : TEST_HOSTS,
			  /* With IPv6, every other node has nothing else. */
			  .ip = network.ipv6 && node->index % 2 != 0 ? 0 : node->ip,
			  .ip6 = {network.ipv6 ? network_ipv6(node->ip)
					       : (struct ip_address){.family = 0},
				  96 + NETWORK_PREFIX_LEN},
			  .gateway6 = network_ipv6(network_gateway(node->conf.rack)),
			  .gateway = network.routed ? network_gateway(node->conf.rack) : 0,
			  .prefix_len = NETWORK_PREFIX_LEN,
			  .mtu = node->conf.mtu,
			  .tcp_trains = node->conf.trains,
			  .coalesces = node->conf.coalesces,
			  .only_version_1 = node->conf.only_version_1,
			  .fixed_source_port = node->conf.fixed_source_port,
			  .spreads_by_port = node->conf.hashes_ports,
			  .engines = node->conf.engines},
		.limits = {node->conf.limits, node->conf.limits, node->conf.limits},
		.hooks = app_hooks,
	};

	conf.netif.seal = node->keys.seal;
	conf.hooks.arg = node;
	conf.hooks.hand_over = hand_over;
	if (node->conf.native_peers != 0)
		conf.limits[ENGINE_NATIVE].peers = node->conf.native_peers;
	conf.netif.index = core - node->cores;
	random_fill(conf.netif.seed, sizeof(conf.netif.seed));

	struct engine *engine = engine_create(&conf, node_clock(node));

	if (engine == NULL)
		errx(EXIT_FAILURE, "cannot create an engine");
	return engine;
}

void
node_start(struct node *node)
{
	keys_start(&node->keys, &node->conf.keys, node->conf.engines);
	sim_trace("node %u starts%s", node->index,
		  node->conf.only_version_1 ? ", with only version 1" : "");
	for (unsigned int i = 0; i < node->outage_count; i++)
		if (node->outages[i].until == NEVER)
			node->outages[i].until = sim_now;
	for (unsigned int i = 0; i < node->conf.engines; i++) {
		struct core *core = &node->cores[i];

		*core = (struct core){.wake.fire = step, .node = node};
		STAILQ_INIT(&core->received);
		TAILQ_INIT(&core->watched);
		core->engine = node_new_engine(core);
		wake(core, sim_now);
	}
	node->running = true;
	node->started_at = sim_now;
}

void
node_stop(struct node *node)
{
	sim_trace("node %u stops", node->index);
	apps_doom(node);
	for (unsigned int i = 0; i < node->conf.engines; i++) {
		struct core *core = &node->cores[i];
		struct frame *frame, *next;

		sim_cancel(&core->wake);
		engine_destroy(core->engine);
		apps_attend(core);
		rte_pktmbuf_free_bulk(core->handed.frames, core->handed.count);
		STAILQ_FOREACH_SAFE(frame, &core->received, received, next)
			free(frame);
	}
	keys_stop(&node->keys);
	node->running = false;
	begin_outage(node, NEVER);
}

void
nodes_make_pool(unsigned int mbufs, uint16_t mtu)
{
	rte_mempool_free(pool);
	pool = test_pool_create(mbufs, mtu);
	leaked_before = 0;
}

struct node *
node_add(const struct node_conf *conf)
{
	struct node *node = sim_alloc(sizeof(*node));

	if (pool == NULL)
		nodes_make_pool(POOL_MBUFS, NODE_MTU_MAX);
	if (conf != NULL)
		node->conf = *conf;
	node->conf.mtu = node->conf.mtu ?: RTE_ETHER_MTU;
	node->conf.engines = node->conf.engines ?: 1;
	node->conf.step_time = node->conf.step_time ?: 200;
	node->index = node_count;
	node->ip = network_address(node->conf.rack, node->index);
	node->mac = (struct rte_ether_addr){{0x02, 0, 0, 0, node->index >> 8, node->index & 0xff}};
	node->downlink = default_link;
	node->uplink = default_link;
	node->uplink.buffer = TRANSMIT_RING_BYTES;
	nodes[node_count++] = node;
	node_start(node);
	return node;
}

struct node *
node_with_address(rte_be32_t ip)
{
	unsigned int index = (rte_be_to_cpu_32(ip) & UINT16_MAX) - 1;

	return index < node_count && nodes[index]->ip == ip ? nodes[index] : NULL;
}

struct node *
node_with_mac(const struct rte_ether_addr *mac)
{
	unsigned int index = mac->addr_bytes[4] << 8 | mac->addr_bytes[5];

	return index < node_count && rte_is_same_ether_addr(&nodes[index]->mac, mac) ? nodes[index]
										     : NULL;
}

void
node_change_mac(struct node *node)
{
	sim_trace("node %u changes its MAC", node->index);
	node->mac.addr_bytes[3]++;
	for (unsigned int i = 0; node->running && i < node->conf.engines; i++)
		netif_set_mac(engine_netif(node_enter(node, i)), &node->mac);
}

void
node_change_keys(struct node *node, const uint8_t keys[2])
{
	sim_trace("node %u has keys %u and %u", node->index, keys[0], keys[1]);
	memcpy(node->conf.keys.keys, keys, sizeof(node->conf.keys.keys));
	if (!node->running)
		return;
	keys_change(&node->keys, keys);
	for (unsigned int i = 0; i < node->conf.engines; i++)
		engine_proto(node_enter(node, i), ENGINE_NATIVE)->due = 0;
}

void
node_receive(struct node *node, struct frame *frame)
{
	unsigned int queue = node->conf.scattered ? random_word() : frame->from->index;

	if (node->conf.hashes_ports)
		queue = random_mix(frame_ports(frame) + node->index);

	struct core *core = &node->cores[queue % node->conf.engines];

	if (!node->running || sim_now < node->cut_until || core->received_count == RECEIVE_RING ||
	    frame->len - RTE_ETHER_HDR_LEN > node->conf.mtu) {
		free(frame);
		return;
	}
	STAILQ_INSERT_TAIL(&core->received, frame, received);
	core->received_count++;
	wake(core, sim_now);
}

struct core *
node_core(struct node *node, uint16_t port)
{
	return &node->cores[port % node->conf.engines];
}

struct engine *
node_enter(struct node *node, uint16_t port)
{
	struct core *core = node_core(node, port);

	engine_netif(core->engine)->now = node_clock(node);
	wake(core, sim_now);
	return core->engine;
}

static uint64_t
engine_counter(const struct engine *engine, const char *group, const char *name)
{
	for (unsigned int i = 0; i < ENGINE_COUNTER_GROUPS; i++) {
		const char *group_name;
		struct counters counters = engine_counters(engine, i, &group_name);

		for (unsigned int j = 0; j < counters.count; j++)
			if (strcmp(group_name, group) == 0 && strcmp(counters.names[j], name) == 0)
				return counters.values[j];
	}
	errx(EXIT_FAILURE, "there is no counter %s.%s", group, name);
}

uint64_t
node_counter(const struct node *node, const char *group, const char *name)
{
	uint64_t sum = 0;

	for (unsigned int i = 0; i < node->conf.engines; i++)
		sum += engine_counter(node->cores[i].engine, group, name);
	return sum;
}

unsigned int
nodes_mbufs(void)
{
	return rte_mempool_in_use_count(pool) - leaked_before;
}

/* Sums over the running engines, stopping once the sum is `enough`. */
static unsigned int
active_peers(unsigned int enough)
{
	unsigned int sum = 0;

	for (unsigned int i = 0; i < node_count && sum < enough; i++)
		for (unsigned int j = 0; nodes[i]->running && j < nodes[i]->conf.engines; j++)
			sum += engine_proto(nodes[i]->cores[j].engine, ENGINE_NATIVE)->active +
			       engine_proto(nodes[i]->cores[j].engine, ENGINE_TCP)->active;
	return sum;
}

unsigned int
nodes_active_peers(void)
{
	return active_peers(UINT_MAX);
}

bool
nodes_idle(void)
{
	return active_peers(1) == 0 && nodes_mbufs() == 0;
}

void
nodes_free(void)
{
	for (unsigned int i = 0; i < node_count; i++)
		if (nodes[i]->running)
			node_stop(nodes[i]);
	for (unsigned int i = 0; i < node_count; i++)
		free(nodes[i]);
	node_count = 0;
	keys_forget();
	if (nodes_mbufs() != 0)
		sim_fail("%u mbufs never came back", nodes_mbufs());
	leaked_before += nodes_mbufs();
	if (pool->size != POOL_MBUFS)
		nodes_make_pool(POOL_MBUFS, NODE_MTU_MAX);
}
