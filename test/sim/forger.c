/* SPDX-License-Identifier: BSD-3-Clause */
#include "forger.h"

#include <rte_tcp.h>

#include "native/wire.h"
#include "node.h"

/* A guess at a TCP number misses by at least this: guessing within a window is TCP's own limit. */
#define TCP_MISS (1u << 26)
#define SIGHTINGS_MAX 64
/* Well within the time for which a receiver keeps the record of an idle stream. */
#define SIGHTING_KEPT (30 * SECOND)

/* When a receiver last acknowledged a stream. */
struct sighting {
	const struct node *receiver;
	rte_be32_t sender;
	uint16_t port, sender_port;
	uint64_t at;
};

static double forgery_chance;
static struct sighting sightings[SIGHTINGS_MAX];

/* Returns the stream's entry, or else the oldest, made over to it. */
static struct sighting *
sighting_of(struct sighting key)
{
	struct sighting *oldest = sightings;

	for (struct sighting *next = sightings; next < sightings + SIGHTINGS_MAX; next++) {
		if (next->receiver == key.receiver && next->sender == key.sender &&
		    next->port == key.port && next->sender_port == key.sender_port)
			return next;
		if (next->at < oldest->at)
			oldest = next;
	}
	*oldest = key;
	return oldest;
}

static void
note_acknowledgement(const struct frame *real, rte_be32_t dst)
{
	struct wire_frame frame;

	if (frame_native(real, &frame) && frame.ack != NULL)
		sighting_of((struct sighting){real->from, dst, wire_source_port(&frame),
					      rte_be_to_cpu_16(frame.common->port), 0})
			->at = sim_now;
}

/* A first stream is open to anyone who can spoof an address. Only one that exists is protected. */
static bool
stream_exists(const struct node *to, rte_be32_t from, const struct wire_frame *frame)
{
	uint64_t at = sighting_of((struct sighting){to, from, rte_be_to_cpu_16(frame->common->port),
						    wire_source_port(frame), 0})
			      ->at;

	/* A frame from before a restart may still be on the uplink after it. */
	return at > to->started_at + MILLISECOND && sim_now - at < SIGHTING_KEPT;
}

/* Makes a frame of version 2 one from another UDP port, or one of version 1. */
static void
divert(struct frame *forged, struct rte_udp_hdr *udp)
{
	struct wire_common *common = (void *)(udp + 1);
	struct wire_extension *extension = (void *)(common + 1);

	udp->dst_port = RTE_BE16(NATIVE_UDP_PORT);
	if (common->version != 2 || random_chance(0.5)) {
		udp->src_port = 1 + random_below(UINT16_MAX);
		return;
	}
	udp->src_port = extension->source_port;
	common->version = 1;
	common->flags &= ~WIRE_F_OFFER;
	forged->len -= sizeof(*extension);
	memmove(extension, extension + 1, forged->data + forged->len - (uint8_t *)extension);
	frame_set_ip_len(forged);
	udp->dgram_len = rte_cpu_to_be_16(forged->data + forged->len - (uint8_t *)udp);
}

static void
forge_native(struct frame *forged, const struct packet *packet, const struct node *to)
{
	struct wire_common *common = RTE_PTR_ADD(packet->l4, sizeof(struct rte_udp_hdr));
	struct wire_frame frame;

	if (wire_version(common) == 2 && random_chance(0.5))
		divert(forged, (struct rte_udp_hdr *)packet->l4);
	frame_native(forged, &frame);
	if (random_chance(0.3))
		common->flags = WIRE_F_NOTICE;
	else if (random_chance(0.3))
		common->flags |= WIRE_F_OPEN;
	if (!stream_exists(to, packet->src, &frame))
		common->flags &= ~WIRE_F_OPEN;
	frame_native(forged, &frame);
	if (frame.brief != NULL) {
		((struct wire_brief *)frame.brief)->ack_stream = random_word();
		((struct wire_brief *)frame.brief)->data_stream = random_word();
	}
	if (frame.ack != NULL)
		((struct wire_ack *)frame.ack)->stream = random_word();
	if (frame.data != NULL)
		((struct wire_data *)frame.data)->stream = random_word();
	if (frame.open != NULL)
		*(struct wire_open *)frame.open = (struct wire_open){.cookie = random_word()};
	if (frame.notice != NULL) {
		((struct wire_notice *)frame.notice)->stream = random_word();
		((struct wire_notice *)frame.notice)->reason = 1 + random_below(WIRE_ABORT);
	}
}

static rte_be32_t
miss(rte_be32_t number)
{
	uint32_t by = TCP_MISS + random_below(UINT32_MAX - 2 * TCP_MISS);

	return rte_cpu_to_be_32(rte_be_to_cpu_32(number) + by);
}

static void
forge_tcp(struct rte_tcp_hdr *tcp)
{
	/* No bare SYN: it may take a connection that is not yet there, as on any TCP. */
	static const uint8_t flags[] = {
		RTE_TCP_ACK_FLAG,
		RTE_TCP_RST_FLAG,
		RTE_TCP_ACK_FLAG | RTE_TCP_RST_FLAG,
		RTE_TCP_ACK_FLAG | RTE_TCP_SYN_FLAG,
		RTE_TCP_ACK_FLAG | RTE_TCP_FIN_FLAG,
	};

	tcp->sent_seq = miss(tcp->sent_seq);
	tcp->recv_ack = miss(tcp->recv_ack);
	tcp->tcp_flags = flags[random_below(RTE_DIM(flags))];
}

static void
forge(const struct frame *real, struct fate *fate __rte_unused)
{
	static const uint8_t icmp_codes[] = {1, 3, 4}; /* host, port, fragmentation needed */
	struct packet packet;
	struct node *to = frame_packet(real, &packet) ? node_with_address(packet.dst) : NULL;

	if (to != NULL)
		note_acknowledgement(real, packet.dst);
	if (to == NULL || !to->running || packet.protocol == IPPROTO_ICMP ||
	    !random_chance(forgery_chance))
		return;

	struct frame *frame = frame_create(real->from, real->data, real->len);

	frame_packet(frame, &packet);
	((struct rte_ether_hdr *)frame->data)->dst_addr = to->mac;
	frame->data[frame->len - 1] ^= 1;
	if (packet.protocol == IPPROTO_TCP)
		forge_tcp((struct rte_tcp_hdr *)packet.l4);
	else
		forge_native(frame, &packet, to);
	frame_seal(frame);
	if (random_chance(0.2)) {
		uint8_t code = icmp_codes[random_below(RTE_DIM(icmp_codes))];

		network_inject(frame_icmp_error(frame, code, NETIF_MTU_MIN), real->from);
	}
	network_inject(frame, to);
}

void
forger_start(double chance)
{
	forgery_chance = chance;
	memset(sightings, 0, sizeof(sightings));
	network.meddle = forge;
}
