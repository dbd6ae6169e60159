/* SPDX-License-Identifier: BSD-3-Clause */
#include "node.h"

#include <bsd/sys/queue.h>
#include <stdlib.h>

#include <rte_arp.h>

#include "support/mbufs.h"

/* Stamps wrap a little after the 3 s for which most tests wait first. */
#define START ((UINT64_C(1) << 38) - 3 * SECOND - 150 * MICROSECOND)
#define STEPS_AT_ONCE_MAX 10000

struct kept {
	STAILQ_ENTRY(kept) link;
	struct datagram packet;
};

static const struct rte_ether_addr self_mac = {{2, 0, 0, 0, 0, 1}}, peer_mac = {{2, 0, 0, 0, 0, 2}};
static STAILQ_HEAD(, kept) output = STAILQ_HEAD_INITIALIZER(output);
static struct rte_mempool *pool;

struct engine *engine;
uint64_t now;
uint64_t port_room;

static struct rte_mbuf *
frame_from_peer(uint16_t type, const void *payload, uint32_t len)
{
	struct rte_mbuf *frame = rte_pktmbuf_alloc(pool);
	struct rte_ether_hdr *ether = (void *)rte_pktmbuf_append(frame, sizeof(*ether) + len);

	*ether = (struct rte_ether_hdr){self_mac, peer_mac, rte_cpu_to_be_16(type)};
	memcpy(ether + 1, payload, len);
	return frame;
}

static struct rte_mbuf *
arp_from_peer(uint16_t opcode)
{
	const struct rte_arp_hdr arp = {
		.arp_hardware = RTE_BE16(RTE_ARP_HRD_ETHER),
		.arp_protocol = RTE_BE16(RTE_ETHER_TYPE_IPV4),
		.arp_hlen = RTE_ETHER_ADDR_LEN,
		.arp_plen = sizeof(rte_be32_t),
		.arp_opcode = rte_cpu_to_be_16(opcode),
		.arp_data = {peer_mac, PEER_IP, self_mac, SELF_IP},
	};

	return frame_from_peer(RTE_ETHER_TYPE_ARP, &arp, sizeof(arp));
}

/* Has the port take what it can. Returns whether the engine has asked for the peer's MAC. */
static bool
transmit(void)
{
	struct frame_queue *wire = &engine_netif(engine)->wire;
	unsigned int taken = RTE_MIN(wire->count, port_room);
	bool asked = false;

	for (unsigned int i = 0; i < taken; i++) {
		const struct rte_ether_hdr *ether = rte_pktmbuf_mtod(wire->frames[i], void *);
		const struct rte_arp_hdr *arp = (const void *)(ether + 1);

		if (ether->ether_type == RTE_BE16(RTE_ETHER_TYPE_ARP)) {
			asked |= arp->arp_opcode == RTE_BE16(RTE_ARP_OP_REQUEST) &&
				 arp->arp_data.arp_tip == PEER_IP;
			continue;
		}

		struct kept *kept = malloc(sizeof(*kept));

		kept->packet.len = wire->frames[i]->pkt_len - sizeof(*ether);
		ck_assert_uint_le(kept->packet.len, engine_netif(engine)->conf.mtu);
		memcpy(kept->packet.bytes, ether + 1, kept->packet.len);
		STAILQ_INSERT_TAIL(&output, kept, link);
	}
	rte_pktmbuf_free_bulk(wire->frames, taken);
	port_room -= taken;
	wire->count -= taken;
	memmove(wire->frames, wire->frames + taken, wire->count * sizeof(wire->frames[0]));
	return asked;
}

/* Steps until nothing more is due at this instant. `frame` may be NULL. */
static void
step(struct rte_mbuf *frame)
{
	for (unsigned int i = 0; i < STEPS_AT_ONCE_MAX; i++) {
		bool busy = engine_step(engine, now, &frame, frame != NULL);

		frame = transmit() ? arp_from_peer(RTE_ARP_OP_REPLY) : NULL;
		if (!busy && frame == NULL && engine_deadline(engine) > now)
			return;
	}
	ck_abort_msg("the engine never rests");
}

void
node_start(const struct node_conf *conf, const struct engine_hooks *hooks)
{
	const struct proto_limits few = {.peers = 1024, .active = 1024};

	if (pool == NULL)
		pool = test_pool_create(2047, MTU_MAX);

	const struct engine_conf options = {
		.netif = {.pool = pool,
			  .seed = {1, 2},
			  .mac = self_mac,
			  .hosts = TEST_HOSTS,
			  .ip = SELF_IP,
			  .prefix_len = 24,
			  .short_dscp = conf->dscp,
			  .only_version_1 = conf->only_version_1,
			  .fixed_source_port = conf->fixed_source_port,
			  .back_to_back = conf->back_to_back,
			  .mtu = conf->mtu ?: RTE_ETHER_MTU},
		.limits = {conf->limits.peers != 0 ? conf->limits : few, few, few},
		.hooks = *hooks,
	};

	now = START;
	port_room = UINT64_MAX;
	engine = engine_create(&options, now);
	ck_assert_ptr_nonnull(engine);
	step(arp_from_peer(RTE_ARP_OP_REQUEST));
}

void
node_stop(void)
{
	struct datagram unread;

	engine_destroy(engine);
	engine = NULL;
	while (node_output(&unread))
		continue;
	ck_assert_uint_eq(mbufs_held(), 0);
}

void
node_input(const struct datagram *packet)
{
	step(frame_from_peer(RTE_ETHER_TYPE_IPV4, packet->bytes, packet->len));
}

bool
node_output(struct datagram *packet)
{
	struct kept *kept = STAILQ_FIRST(&output);

	if (kept == NULL)
		return false;
	STAILQ_REMOVE_HEAD(&output, link);
	packet->len = kept->packet.len;
	memcpy(packet->bytes, kept->packet.bytes, packet->len);
	free(kept);
	return true;
}

static uint64_t
run(uint64_t limit, bool until_frame)
{
	const uint64_t start = now;

	step(NULL);
	while (now < start + limit && !(until_frame && !STAILQ_EMPTY(&output))) {
		now = RTE_MIN(engine_deadline(engine), start + limit);
		step(NULL);
	}
	return now - start;
}

void
pass(uint64_t time)
{
	run(time, false);
}

uint64_t
await_frame(uint64_t limit)
{
	return run(limit, true);
}

uint64_t
counter(const char *name)
{
	const char *group;
	struct counters counters = engine_counters(engine, ENGINE_NATIVE, &group);

	for (unsigned int i = 0; i < counters.count; i++) {
		if (strcmp(counters.names[i], name) == 0)
			return counters.values[i];
	}
	ck_abort_msg("no counter %s", name);
	return 0;
}

unsigned int
mbufs_held(void)
{
	return rte_mempool_in_use_count(pool);
}
