/* SPDX-License-Identifier: BSD-3-Clause */
/* Steps an engine through one host's frames, on the capture's clock. */
#include <err.h>
#include <stdlib.h>

#include <arpa/inet.h>

#include <rte_arp.h>
#include <rte_tcp.h>
#include <rte_udp.h>

#include "account.h"
#include "inet/hosts.h"
#include "mbufs.h"
#include "native.h"
#include "replay.h"
#include "sink.h"
#include "skipped.h"
#include "tcp.h"

#define MTU 1500 /* of the answers */
/* How long timers run on after the last frame: enough for fragments to expire. */
#define AFTERMATH (6 * SECOND)

struct player {
	struct engine *engine;
	struct netif *netif;
	uint64_t start;
	uint64_t now;
	struct tags tags; /* of the host's latest frame, for the answers */
	uint64_t frames_in;
	uint64_t frames_out;
	uint64_t refusals; /* by the captured host */
	bool host_seen;
};

static void
start(struct player *player, uint64_t time)
{
	/* The seed is fixed, so that every run gives the same answers. */
	struct engine_conf conf = {.netif = {
					   .pool = mbufs_create_pool(),
					   .mac = {{0x02, 0, 0, 0, 0, 0x01}},
					   .prefix_len = 32,
					   .mtu = MTU,
					   .skip_checksums = options.no_checksum,
				   }};

	if (options.ip.family == 6)
		conf.netif.ip6 = (struct ip_prefix){options.ip, 128};
	else
		conf.netif.ip = options.ip.v4;
	conf.protocols[ENGINE_NATIVE] = replay_native_ops();
	conf.protocols[ENGINE_TCP] = replay_tcp_ops();
	*player = (struct player){.engine = engine_create(&conf, time), .start = time, .now = time};
	if (player->engine == NULL)
		errx(EXIT_FAILURE, "cannot make an engine: out of memory");
	player->netif = engine_netif(player->engine);
}

/* The captured host's neighbours are all known, so a question is the engine announcing itself. */
static bool
is_announcement(const struct rte_mbuf *frame)
{
	const struct rte_ether_hdr *ether = rte_pktmbuf_mtod(frame, const struct rte_ether_hdr *);

	if (ether->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV6))
		return ipv6_is_multicast(ipv6_dst((const void *)(ether + 1)));
	return ether->ether_type == RTE_BE16(RTE_ETHER_TYPE_ARP) &&
	       ((const struct rte_arp_hdr *)(ether + 1))->arp_opcode ==
		       RTE_BE16(RTE_ARP_OP_REQUEST);
}

static bool
step(struct player *player, struct rte_mbuf *frame)
{
	struct frame_queue *wire = &player->netif->wire;
	bool worked = engine_step(player->engine, player->now, &frame, frame != NULL);

	for (unsigned int i = 0; i < wire->count; i++) {
		if (is_announcement(wire->frames[i]))
			continue;
		player->frames_out++;
		answers_add(player->now, &player->tags,
			    rte_pktmbuf_mtod(wire->frames[i], uint8_t *),
			    wire->frames[i]->data_len);
	}
	rte_pktmbuf_free_bulk(wire->frames, wire->count);
	wire->count = 0;
	account_counters(player->engine);
	return worked;
}

/* Runs the timers that are due up to `time`. */
static void
advance(struct player *player, uint64_t time)
{
	uint64_t pause = 0;

	for (;;) {
		uint64_t due = RTE_MAX(engine_deadline(player->engine), player->now + pause);

		if (due > time)
			break;
		player->now = due;
		account_at(due - player->start, 0);
		step(player, NULL);
		/* An engine that wants every step must still get across years of silence. */
		pause = engine_deadline(player->engine) > due ? 0 : 2 * pause + 1;
	}
	player->now = time;
}

/* The ports of a packet, in host order, and the protocol whose they are. */
struct ports {
	enum engine_proto proto;
	uint16_t src;
	uint16_t dst;
};

static uint16_t
read_port(const uint8_t *bytes)
{
	return bytes[0] << 8 | bytes[1];
}

/* Returns false unless the record has a whole UDP or TCP header. */
static bool
find_packet(const struct record *record, struct ip_packet *packet, struct ports *ports)
{
	unsigned int header_len = record->header_len;
	unsigned int len = RTE_MIN(record->len - ETHER_HDR_LEN, record->ip_len);
	bool tcp = record->protocol == IPPROTO_TCP;
	const uint8_t *l4 = record->payload + header_len;

	if (!record_is_ip(record) || (!tcp && record->protocol != IPPROTO_UDP) || record->opaque ||
	    len < header_len + (tcp ? sizeof(struct rte_tcp_hdr) : sizeof(struct rte_udp_hdr)))
		return false;
	*packet = (struct ip_packet){
		.l4 = l4,
		.l4_len = len - header_len,
		.protocol = record->protocol,
		.verified = true,
	};
	*ports = (struct ports){tcp ? ENGINE_TCP : ENGINE_UDP, read_port(l4), read_port(l4 + 2)};
	if (!tcp && native_claims(l4, packet->l4_len) &&
	    packet->l4_len >= NATIVE_DST_PORT_OFFSET + sizeof(ports->dst))
		*ports = (struct ports){ENGINE_NATIVE, ports->src,
					read_port(l4 + NATIVE_DST_PORT_OFFSET)};
	return true;
}

static void
adopt_mac(struct player *player, const uint8_t *bytes)
{
	const struct rte_ether_addr *mac = (const struct rte_ether_addr *)bytes;

	if (rte_is_valid_assigned_ether_addr(mac) &&
	    !rte_is_same_ether_addr(mac, &player->netif->conf.mac))
		netif_set_mac(player->netif, mac);
}

static void
set_neighbour(struct player *player, const struct ip_address *ip, const uint8_t *mac)
{
	host_id host = host_of(player->netif, ip);

	if (host != 0)
		netif_set_neighbour(player->netif, host, (const struct rte_ether_addr *)mac);
	host_release(player->netif, host);
}

static void
play_sent(struct player *player, const struct record *record)
{
	struct ip_packet packet;
	struct ports ports;

	adopt_mac(player, record->ether.ether_shost);
	if (!find_packet(record, &packet, &ports))
		return;
	/* An answer goes to whichever port a NAT has picked. */
	if ((ports.proto == ENGINE_NATIVE ||
	     (ports.proto == ENGINE_UDP && ports.src == NATIVE_UDP_PORT)) &&
	    replay_native_observe(&packet, ip_address_equal(&record->dst, &options.ip))) {
		player->refusals++;
		account_note("the captured host refused or reset a native stream");
	}
	if (ports.proto != ENGINE_TCP)
		return;
	sink_bind(player->engine, ports.proto, ports.src);
	step(player, NULL); /* hands the engine the time */
	set_neighbour(player, &record->dst, record->ether.ether_dhost);
	packet.host = host_of(player->netif, &record->dst);
	if (packet.host != 0) {
		struct proto *tcp = engine_proto(player->engine, ENGINE_TCP);

		replay_tcp_observe(tcp, &packet);
		sink_lacks(record->dst, ports.dst, ports.src, replay_tcp_lacks(tcp, &packet, true));
	}
	host_release(player->netif, packet.host);
	step(player, NULL);
}

static void
note_segment(struct player *player, const struct record *record, struct ip_packet *packet,
	     const struct ports *ports)
{
	struct proto *tcp = engine_proto(player->engine, ENGINE_TCP);

	packet->host = host_of(player->netif, &record->src);
	if (packet->host != 0)
		sink_lacks(record->src, ports->src, ports->dst,
			   replay_tcp_lacks(tcp, packet, false));
	host_release(player->netif, packet->host);
}

static bool
is_for_the_engine(const struct record *record)
{
	return !record_is_ip(record) || record->protocol == IPPROTO_TCP ||
	       record->protocol == IPPROTO_UDP ||
	       (record->src.family == 6 ? record->opaque || record->protocol == IPPROTO_ICMPV6
					: record->protocol == IPPROTO_ICMP);
}

/* Frames that have been coalesced may be for different endpoints. */
static void
bind_ports(struct player *player, const struct ip_packet *packet, const struct ports *ports)
{
	const struct wire_head *head = NULL;

	sink_bind(player->engine, ports->proto, ports->dst);
	while (ports->proto == ENGINE_NATIVE && (head = replay_native_next(packet, head)) != NULL)
		sink_bind(player->engine, ENGINE_NATIVE, rte_be_to_cpu_16(head->common.port));
}

static void
play_received(struct player *player, const struct record *record)
{
	struct ip_packet packet;
	struct ports ports;
	bool found = find_packet(record, &packet, &ports);

	player->frames_in += !record->continued;
	adopt_mac(player, record->ether.ether_dhost);
	if (record_is_ip(record))
		set_neighbour(player, &record->src, record->ether.ether_shost);
	if (found)
		bind_ports(player, &packet, &ports);
	if (record->cut)
		account_note("skipped: cut short by the snap length");
	else if (!is_for_the_engine(record))
		skipped_ip_protocol(record->protocol);
	else
		step(player, mbuf_from_record(player->netif, record));
	if (found && ports.proto == ENGINE_TCP)
		note_segment(player, record, &packet, &ports);
}

static void
play_record(struct player *player, const struct record *record)
{
	bool sent = ip_address_equal(&record->src, &options.ip);
	/* On loopback a packet is both, but ARP for one's own address is an announcement. */
	bool received =
		ip_address_equal(&record->dst, &options.ip) && (!sent || record_is_ip(record));

	if (!sent && !received) {
		skipped(SKIP_OTHER_HOSTS, !record->continued && !record->cut);
		return;
	}
	advance(player, record->time);
	account_at(player->now - player->start, record->number);
	player->host_seen = true;
	player->tags = record->tags;
	if (sent)
		play_sent(player, record);
	if (received)
		play_received(player, record);
}

void
play(struct capture *capture)
{
	const struct record *record = capture_next(capture);
	struct player player;

	if (options.write != NULL)
		answers_open(options.write);
	start(&player, capture->start);
	for (; record != NULL; record = capture_next(capture))
		play_record(&player, record);
	advance(&player, player.now + AFTERMATH);
	account_at(player.now - player.start, 0);
	/* Once fragments have expired, the only frames that an engine holds are behind a gap. */
	skipped(SKIP_BEHIND_GAP, rte_mempool_in_use_count(player.netif->conf.pool));
	sink_close(player.engine);
	account_summary(player.engine, player.frames_in, player.frames_out);
	engine_destroy(player.engine);
	answers_close();
	if (player.refusals != 0)
		warnx("the captured host refused or reset native streams, so its applications may "
		      "have received less than is shown");
	if (!player.host_seen && capture->record.number != capture->others)
		warnx("%s is not in the capture; leave out --ip to list its hosts",
		      ip_text(&options.ip).text);
}
