/* SPDX-License-Identifier: BSD-3-Clause */
/* The step: frames in, commands, protocols' output, wake-ups. */
#include "engine/engine.h"

#include <stdlib.h>

#include <rte_udp.h>

#include "engine/roster.h"
#include "engine/scheduler.h"

/* Frames that the port has not taken by then are dropped, so that none lives for long. */
#define PORT_PATIENCE (100 * MILLISECOND)

#define ENGINE_COUNTERS(X)                                                                         \
	X(handed_over) X(expulsions) X(drop_hand_over_full) X(drop_port_stuck) X(drop_unclaimed)

static const char *const counter_names[] = {ENGINE_COUNTERS(COUNTER_NAME)};

static const struct proto_ops *const usual_protocols[ENGINE_PROTOS] = {
	[ENGINE_NATIVE] = &native_ops,
	[ENGINE_TCP] = &tcp_ops,
	[ENGINE_UDP] = &udp_ops,
};

struct engine {
	struct proto *protos[ENGINE_PROTOS];
	struct roster roster;
	struct timers room_timers;
	struct engine_hooks hooks;
	uint32_t route_epoch;          /* that the protocols know of */
	const struct rte_mbuf *oldest; /* in the wire queue, and since when */
	uint64_t oldest_since;
	struct netif netif;
	struct {
		ENGINE_COUNTERS(COUNTER_FIELD)
	} count;
	uint8_t gathered[UINT16_MAX];
};

static bool
create_protocols(struct engine *engine, const struct engine_conf *conf)
{
	for (unsigned int i = 0; i < ENGINE_PROTOS; i++) {
		const struct proto_ops *ops =
			conf->protocols[i] != NULL ? conf->protocols[i] : usual_protocols[i];

		engine->protos[i] = ops->create(&engine->netif, &conf->limits[i]);
		if (engine->protos[i] == NULL)
			return false;
		engine->protos[i]->ops = ops;
		engine->protos[i]->room_timers = &engine->room_timers;
	}
	return timers_init(&engine->room_timers, ENGINE_PROTOS * (UINT16_MAX + 1)) == 0;
}

struct engine *
engine_create(const struct engine_conf *conf, uint64_t now)
{
	struct engine *engine = calloc(1, sizeof(*engine));
	struct netif_conf netif = conf->netif;

	if (engine == NULL)
		return NULL;
	engine->hooks = conf->hooks;
	roster_init(&engine->roster, &engine->netif, &engine->hooks, &engine->count.expulsions);
	netif.hosts = (netif.hosts != 0 ? netif.hosts : NETIF_HOSTS) +
		      conf->limits[ENGINE_NATIVE].peers + conf->limits[ENGINE_TCP].peers;
	if (netif_init(&engine->netif, &netif, now) == 0 && create_protocols(engine, conf))
		return engine;
	engine_destroy(engine);
	return NULL;
}

void
engine_destroy(struct engine *engine)
{
	if (engine == NULL)
		return;
	roster_destroy(&engine->roster);
	for (unsigned int i = 0; i < ENGINE_PROTOS && engine->protos[i] != NULL; i++)
		engine->protos[i]->ops->destroy(engine->protos[i]);
	timers_free(&engine->room_timers);
	netif_free(&engine->netif);
	free(engine);
}

static inline struct proto *
proto_for(const struct engine *engine, const struct ip_packet *packet)
{
	const struct rte_udp_hdr *udp = (const struct rte_udp_hdr *)packet->l4;

	if (packet->protocol == IPPROTO_TCP)
		return engine->protos[ENGINE_TCP];
	/* An ICMP error may quote an answer of ours, which went to any port. */
	if (native_claims(packet->l4, packet->l4_len) ||
	    (packet->error != 0 && udp->src_port == RTE_BE16(NATIVE_UDP_PORT)))
		return engine->protos[ENGINE_NATIVE];
	return engine->protos[ENGINE_UDP];
}

/* Returns whether the frame has left this engine. */
static bool
hand_over(struct engine *engine, struct rte_mbuf *frame)
{
	const struct netif_conf *conf = &engine->netif.conf;
	int owner = netif_steer(&engine->netif, frame);

	for (unsigned int i = 0; i < conf->engines; i++) {
		if (i == conf->index || (owner != NETIF_EVERY_ENGINE && (unsigned int)owner != i))
			continue;

		struct rte_mbuf *given =
			owner == NETIF_EVERY_ENGINE
				? rte_pktmbuf_copy(frame, conf->pool, 0, UINT32_MAX)
				: frame;

		if (given != NULL && engine->hooks.hand_over(engine->hooks.arg, i, given)) {
			engine->count.handed_over++;
		} else {
			engine->count.drop_hand_over_full++;
			rte_pktmbuf_free(given);
		}
	}
	return owner != NETIF_EVERY_ENGINE && owner != conf->index;
}

/* But for coalesced TCP, protocols read flat bytes. Reassembly and small buffers make chains. */
static void
gather(struct engine *engine, const struct rte_mbuf *frame, struct ip_packet *packet)
{
	uint32_t offset = packet->l4 - rte_pktmbuf_mtod(frame, const uint8_t *);

	packet->l4 = rte_pktmbuf_read(frame, offset, packet->l4_len, engine->gathered);
}

static bool
offer_upward(struct engine *engine, struct rte_mbuf *frame)
{
	return engine->hooks.unclaimed != NULL && engine->hooks.unclaimed(engine->hooks.arg, frame);
}

static __rte_noinline void
take_error(struct engine *engine, struct proto *proto, const struct ip_packet *quoted)
{
	uint16_t port = rte_be_to_cpu_16(((const struct rte_udp_hdr *)quoted->l4)->src_port);

	if (proto == engine->protos[ENGINE_NATIVE] || proto->ports[port] != NULL)
		netif_note_error(&engine->netif, quoted);
	proto->ops->icmp_error(proto, quoted);
}

static inline void
take_frame(struct engine *engine, struct rte_mbuf *frame)
{
	struct ip_packet packet;
	enum netif_verdict verdict = netif_input(&engine->netif, &frame, &packet);

	if (verdict == NETIF_TAKEN)
		return;
	/* Only a reassembled packet shows which engine has its port. */
	if (verdict != NETIF_FOREIGN && unlikely(packet.reassembled) &&
	    engine->netif.conf.engines > 1 && hand_over(engine, frame))
		return;
	if (unlikely(verdict == NETIF_FOREIGN)) {
		if (!offer_upward(engine, frame))
			rte_pktmbuf_free(frame);
		return;
	}
	if (unlikely(frame->nb_segs > 1) && verdict == NETIF_PACKET && packet.coalesced == NULL)
		gather(engine, frame, &packet);

	struct proto *proto = proto_for(engine, &packet);

	if (unlikely(verdict == NETIF_ICMP_ERROR)) {
		take_error(engine, proto, &packet);
		if (offer_upward(engine, frame))
			return;
	} else if (unlikely(!proto->ops->input(proto, &packet))) {
		if (offer_upward(engine, frame))
			return;
		engine->count.drop_unclaimed++;
		proto->ops->refuse(proto, &packet);
	}
	rte_pktmbuf_free(frame);
}

static void
take_frames(struct engine *engine, struct rte_mbuf **frames, unsigned int count, bool steer)
{
	for (unsigned int i = 0; i < count; i++) {
		if (likely(!steer) || !hand_over(engine, frames[i]))
			take_frame(engine, frames[i]);
	}
}

void
engine_take_strays(struct engine *engine, uint64_t now, struct rte_mbuf **frames,
		   unsigned int count)
{
	engine->netif.now = now;
	/* As in a step, commands come first. */
	roster_poll(&engine->roster);
	engine->netif.astray = engine->netif.conf.spreads_by_port;
	take_frames(engine, frames, count, false);
	engine->netif.astray = false;
}

static void
take_looped(struct engine *engine)
{
	struct frame_queue *loop = &engine->netif.loop;
	struct rte_mbuf *frames[FRAME_QUEUE_SIZE];
	unsigned int count = loop->count;

	/* Taking a frame can queue another. */
	memcpy(frames, loop->frames, count * sizeof(frames[0]));
	loop->count = 0;
	take_frames(engine, frames, count, engine->netif.conf.engines > 1);
}

static __rte_noinline void
watch_port(struct engine *engine)
{
	struct frame_queue *wire = &engine->netif.wire;

	if (wire->frames[0] != engine->oldest) {
		engine->oldest = wire->frames[0];
		engine->oldest_since = engine->netif.now;
	} else if (engine->netif.now - engine->oldest_since >= PORT_PATIENCE) {
		engine->count.drop_port_stuck += wire->count;
		rte_pktmbuf_free_bulk(wire->frames, wire->count);
		wire->count = 0;
		engine->oldest = NULL;
	}
}

static __rte_noinline void
announce_routes(struct engine *engine)
{
	engine->route_epoch = engine->netif.route_epoch;
	for (unsigned int i = 0; i < ENGINE_PROTOS; i++)
		proto_routes_changed(engine->protos[i]);
}

bool
engine_step(struct engine *engine, uint64_t now, struct rte_mbuf **frames, unsigned int count)
{
	struct netif *netif = &engine->netif;
	bool busy = count > 0 || netif->loop.count > 0;

	netif->now = now;
	if (unlikely(netif->wire.count > 0))
		watch_port(engine);
	else
		engine->oldest = NULL;

	unsigned int queued = netif->wire.count;

	/* Commands first, so that a frame seldom has to wait for its token. */
	busy |= roster_poll(&engine->roster);
	if (count > 0)
		take_frames(engine, frames, count, netif->conf.engines > 1);
	if (unlikely(netif->loop.count > 0))
		take_looped(engine);
	if (unlikely(engine->room_timers.count > 0))
		scheduler_run(&engine->room_timers, now);
	if (unlikely(now >= netif->due))
		netif_tick(netif);
	if (unlikely(engine->route_epoch != netif->route_epoch))
		announce_routes(engine);
	for (unsigned int i = 0; i < ENGINE_PROTOS; i++) {
		if (now >= engine->protos[i]->due)
			engine->protos[i]->ops->output(engine->protos[i], !busy);
	}
	if (engine->roster.with_news != NULL)
		busy |= roster_tell(&engine->roster);
	return busy || netif->wire.count > queued || netif->loop.count > 0;
}

uint64_t
engine_deadline(const struct engine *engine)
{
	const struct netif *netif = &engine->netif;
	uint64_t deadline = RTE_MIN(netif->due, engine->roster.next_linger_check);

	if (netif->loop.count > 0 || engine->roster.with_news != NULL ||
	    engine->route_epoch != netif->route_epoch)
		return netif->now;
	deadline = RTE_MIN(deadline, timers_next(&engine->room_timers));
	if (netif->wire.count > 0)
		deadline = RTE_MIN(deadline, netif->now + PORT_PATIENCE);
	for (unsigned int i = 0; i < ENGINE_PROTOS; i++)
		deadline = RTE_MIN(deadline, engine->protos[i]->due);
	return deadline;
}

bool
engine_prepare_sleep(struct engine *engine)
{
	return roster_prepare_sleep(&engine->roster);
}

struct netif *
engine_netif(struct engine *engine)
{
	return &engine->netif;
}

struct roster *
engine_roster(struct engine *engine)
{
	return &engine->roster;
}

struct proto *
engine_proto(struct engine *engine, enum engine_proto proto)
{
	return engine->protos[proto];
}

enum engine_proto
engine_proto_of(enum channel_transport transport)
{
	if (transport == CHANNEL_NATIVE)
		return ENGINE_NATIVE;
	return transport == CHANNEL_UDP ? ENGINE_UDP : ENGINE_TCP;
}

struct counters
engine_counters(const struct engine *engine, unsigned int group, const char **name)
{
	if (group < ENGINE_PROTOS) {
		*name = engine->protos[group]->ops->name;
		return engine->protos[group]->counters;
	}
	if (group == ENGINE_PROTOS) {
		*name = "inet";
		return engine->netif.counters;
	}
	*name = "engine";
	return COUNTERS_OF(counter_names, engine->count);
}

void
engine_attach(struct engine *engine, struct endpoint *endpoint)
{
	roster_attach(&engine->roster, endpoint,
		      engine->protos[engine_proto_of(endpoint->transport)]);
}

void
engine_detach(struct engine *engine __rte_unused, struct endpoint *endpoint)
{
	roster_detach(endpoint);
}

void
engine_doorbell(struct engine *engine __rte_unused, struct endpoint *endpoint)
{
	roster_heat(endpoint);
}

static bool
region_in_use(const struct endpoint *endpoint, const struct region *region)
{
	for (const struct op *op = endpoint->ops; op < endpoint->ops + endpoint->channel.depth;
	     op++) {
		for (unsigned int i = 0; op->state != OP_FREE && i < op->send.pieces; i++) {
			if (region_holds(region, op->send.piece.base[i]))
				return true;
		}
	}
	for (uint32_t i = 0; i < channel_runs(endpoint->channel.depth); i++) {
		const struct run *run = &endpoint->runs[i];

		if (run->busy && region_holds(region, run->send.piece.base[0]))
			return true;
	}
	return false;
}

void
engine_remove_region(struct engine *engine, struct endpoint *endpoint, unsigned int region)
{
	if (region_in_use(endpoint, &endpoint->regions[region]))
		roster_expel(endpoint);
	endpoint->regions[region] = (struct region){0};
	engine->hooks.region_retired(engine->hooks.arg, endpoint->owner, region);
}
