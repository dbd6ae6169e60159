/* SPDX-License-Identifier: BSD-3-Clause */
#include "network.h"

#include <err.h>
#include <netinet/icmp6.h>

#include <pcap/pcap.h>
#include <rte_arp.h>

#include "node.h"

#define PICOSECONDS 1000 /* in a nanosecond */
#define WIRE_OVERHEAD 24 /* preamble, CRC and the gap between frames */
#define ECN_BITS 0x03
#define ICMP_FRAGMENTATION_NEEDED 4

struct network network;

const struct link default_link = {.gbps = 100, .buffer = 1000000, .delay = MICROSECOND};

static const struct rte_ether_addr router_mac = {{0x02, 0xff, 0, 0, 0, 1}};
static LIST_HEAD(, frame) travelling;
static pcap_dumper_t *capture;

void
network_begin(void)
{
	network = (struct network){.trunks = {default_link, default_link}};
}

static void
land(struct frame *frame)
{
	sim_cancel(&frame->event);
	LIST_REMOVE(frame, travelling);
}

void
network_end(void)
{
	struct frame *frame, *next;

	LIST_FOREACH_SAFE(frame, &travelling, travelling, next) {
		land(frame);
		free(frame);
	}
}

bool
network_empty(void)
{
	return LIST_EMPTY(&travelling);
}

void
network_capture(const char *path)
{
	if (path == NULL) {
		pcap_dump_close(capture);
		capture = NULL;
		return;
	}

	pcap_t *format = pcap_open_dead_with_tstamp_precision(DLT_EN10MB, UINT16_MAX,
							      PCAP_TSTAMP_PRECISION_NANO);

	capture = pcap_dump_open(format, path);
	if (capture == NULL)
		errx(EXIT_FAILURE, "%s", pcap_geterr(format));
	pcap_close(format);
}

rte_be32_t
network_address(unsigned int rack, unsigned int node)
{
	return rte_cpu_to_be_32(RTE_IPV4(10, network.routed ? rack : 0, 0, 1) + node);
}

rte_be32_t
network_gateway(unsigned int rack)
{
	return network_address(rack, 0xfffd);
}

struct ip_address
network_ipv6(rte_be32_t ip)
{
	struct ip_address address = {.bytes = {0xfd}, .family = 6};

	memcpy(address.bytes + IPV6_ADDRESS_LEN - sizeof(ip), &ip, sizeof(ip));
	return address;
}

rte_be32_t
network_ipv4(const void *ipv6)
{
	rte_be32_t ip;

	memcpy(&ip, RTE_PTR_ADD(ipv6, IPV6_ADDRESS_LEN - sizeof(ip)), sizeof(ip));
	return ipv6_equal(ipv6, network_ipv6(ip).bytes) ? ip : 0;
}

static void
travel(struct frame *frame, uint64_t until, void (*arrive)(struct event *))
{
	frame->event.fire = arrive;
	LIST_INSERT_HEAD(&travelling, frame, travelling);
	sim_schedule(&frame->event, until);
}

uint32_t
link_backlog(const struct link *link)
{
	uint64_t now_ps = sim_now * PICOSECONDS;

	if (link->free_at_ps <= now_ps)
		return 0;
	return (link->free_at_ps - now_ps) * link->gbps / (CHAR_BIT * PICOSECONDS);
}

/* The checksum is patched rather than made anew, which would hide a corrupted header. */
static void
mark_congested(struct frame *frame)
{
	struct rte_ipv4_hdr *ip = frame_ipv4(frame);
	struct rte_ipv6_hdr *ipv6 = frame_ipv6(frame);

	if (ipv6 != NULL && (ipv6->vtc_flow & RTE_BE32(RTE_IPV6_HDR_ECN_MASK)) != 0)
		ipv6->vtc_flow |= RTE_BE32(RTE_IPV6_HDR_ECN_CE);
	if (ip == NULL || (ip->type_of_service & ECN_BITS) == 0)
		return;

	uint32_t sum = (uint16_t)~rte_be_to_cpu_16(ip->hdr_checksum);

	sum += ECN_BITS - (ip->type_of_service & ECN_BITS);
	ip->type_of_service |= ECN_BITS;
	ip->hdr_checksum = rte_cpu_to_be_16(~(sum + (sum >> 16)));
}

static void
cross(struct link *link, struct frame *frame, void (*arrive)(struct event *))
{
	uint32_t backlog = link_backlog(link);
	uint64_t bits = (uint64_t)(RTE_MAX(frame->len, 60u) + WIRE_OVERHEAD) * CHAR_BIT;

	if (backlog + frame->len > link->buffer) {
		link->drops++;
		free(frame);
		return;
	}
	if (link->ecn_above != 0 && backlog > link->ecn_above)
		mark_congested(frame);
	link->deepest = RTE_MAX(link->deepest, backlog);
	link->free_at_ps =
		RTE_MAX(link->free_at_ps, sim_now * PICOSECONDS) + bits * PICOSECONDS / link->gbps;
	travel(frame, link->free_at_ps / PICOSECONDS + link->delay, arrive);
}

static void
reach_node(struct event *event)
{
	struct frame *frame = (struct frame *)event;

	land(frame);
	if (capture != NULL) {
		struct pcap_pkthdr header = {
			.ts = {(time_t)(sim_now / SECOND), (suseconds_t)(sim_now % SECOND)},
			.caplen = frame->len,
			.len = frame->len,
		};

		pcap_dump((u_char *)capture, &header, frame->data);
	}
	node_receive(frame->to, frame);
}

void
network_inject(struct frame *frame, struct node *to)
{
	frame->to = to;
	cross(&to->downlink, frame, reach_node);
}

static void
reach_last_switch(struct event *event)
{
	struct frame *frame = (struct frame *)event;

	land(frame);
	network_inject(frame, frame->to);
}

static void
forward(struct frame *frame, struct node *to)
{
	frame->to = to;
	if (to != NULL && to->conf.rack == frame->from->conf.rack)
		network_inject(frame, to);
	else if (to != NULL &&
		 (network.trunk_mtu == 0 || frame->len - RTE_ETHER_HDR_LEN <= network.trunk_mtu))
		cross(&network.trunks[frame->from->conf.rack], frame, reach_last_switch);
	else
		free(frame);
}

static void
answer_for_router(struct frame *frame, struct rte_arp_hdr *arp)
{
	struct rte_ether_hdr *ether = (void *)frame->data;
	struct rte_arp_ipv4 asked = arp->arp_data;

	ether->dst_addr = ether->src_addr;
	ether->src_addr = router_mac;
	arp->arp_opcode = RTE_BE16(RTE_ARP_OP_REPLY);
	arp->arp_data =
		(struct rte_arp_ipv4){router_mac, asked.arp_tip, asked.arp_sha, asked.arp_sip};
	network_inject(frame, frame->from);
}

static void
route(struct frame *frame)
{
	struct rte_ether_hdr *ether = (void *)frame->data;
	struct rte_ipv4_hdr *ip = frame_ipv4(frame);
	struct packet packet;
	struct node *to = frame_packet(frame, &packet) ? node_with_address(packet.dst) : NULL;

	if (to == NULL || (ip != NULL && rte_raw_cksum(ip, sizeof(*ip)) != UINT16_MAX)) {
		free(frame);
		return;
	}
	if (network.trunk_mtu != 0 && frame->len - RTE_ETHER_HDR_LEN > network.trunk_mtu &&
	    !network.router_silent)
		network_inject(
			frame_icmp_error(frame, ICMP_FRAGMENTATION_NEEDED, network.trunk_mtu),
			frame->from);
	ether->src_addr = router_mac;
	ether->dst_addr = to->mac;
	forward(frame, to);
}

static bool
same_subnet(const struct node *one, const struct node *other)
{
	return !network.routed || one->conf.rack == other->conf.rack;
}

/* As in a large fabric, a question goes only to its target. Announcements go to everyone. */
static void
broadcast(struct frame *frame, rte_be32_t target, bool announces)
{
	for (unsigned int i = 0; i < node_count; i++) {
		struct node *to = nodes[i];

		if (to != frame->from && same_subnet(to, frame->from) &&
		    (target == to->ip || announces))
			forward(frame_create(frame->from, frame->data, frame->len), to);
	}
	free(frame);
}

/* A solicitation or an advertisement, as nodes write them. */
struct discovery {
	struct rte_ipv6_hdr ip;
	uint8_t type, code;
	uint16_t checksum;
	uint32_t flags;
	uint8_t target[IPV6_ADDRESS_LEN];
	uint8_t option, option_len;
	struct rte_ether_addr mac;
} __rte_packed __rte_aligned(2);

static void
advertise_router(struct frame *frame, struct discovery *message)
{
	struct rte_ether_hdr *ether = (void *)frame->data;

	ether->dst_addr = ether->src_addr;
	ether->src_addr = message->mac = router_mac;
	memcpy(&message->ip.dst_addr, &message->ip.src_addr, IPV6_ADDRESS_LEN);
	memcpy(&message->ip.src_addr, message->target, IPV6_ADDRESS_LEN);
	message->type = ND_NEIGHBOR_ADVERT;
	message->flags = ND_NA_FLAG_ROUTER | ND_NA_FLAG_SOLICITED | ND_NA_FLAG_OVERRIDE;
	message->option = ND_OPT_TARGET_LINKADDR;
	frame_seal(frame);
	network_inject(frame, frame->from);
}

/* Returns false unless the frame is neighbour discovery, for a group or the router. */
static bool
discover(struct frame *frame)
{
	const struct rte_ether_hdr *ether = (const void *)frame->data;
	struct discovery *message = (void *)(ether + 1);

	if (frame_ipv6(frame) == NULL || frame->len != sizeof(*ether) + sizeof(*message) ||
	    message->ip.proto != IPPROTO_ICMPV6)
		return false;

	rte_be32_t target = network_ipv4(message->target);
	bool asks = message->type == ND_NEIGHBOR_SOLICIT;

	/* Sealing the answer must not mend a corrupted question. */
	if (asks && target == network_gateway(frame->from->conf.rack) &&
	    rte_ipv6_udptcp_cksum_verify(&message->ip, &message->type) == 0)
		advertise_router(frame, message);
	else if (rte_is_multicast_ether_addr(&ether->dst_addr))
		broadcast(frame, target, !asks);
	else
		return false;
	return true;
}

static void
leave_first_switch(struct event *event)
{
	struct frame *frame = (struct frame *)event;
	struct rte_ether_hdr *ether = (void *)frame->data;
	struct rte_arp_hdr *arp = (void *)(ether + 1);
	bool is_arp = ether->ether_type == RTE_BE16(RTE_ETHER_TYPE_ARP);

	land(frame);
	if (discover(frame))
		return;
	if (is_arp && arp->arp_data.arp_tip == network_gateway(frame->from->conf.rack))
		answer_for_router(frame, arp);
	else if (is_arp && rte_is_broadcast_ether_addr(&ether->dst_addr))
		broadcast(frame, arp->arp_data.arp_tip,
			  arp->arp_data.arp_tip == arp->arp_data.arp_sip);
	else if (rte_is_same_ether_addr(&ether->dst_addr, &router_mac))
		route(frame);
	else
		forward(frame, node_with_mac(&ether->dst_addr));
}

/* Errors in two fragments could cancel out in the one checksum that covers both. */
static bool
spoils_a_datagram_twice(const struct frame *frame)
{
	struct packet packet;

	if (!frame_packet(frame, &packet) || !packet.fragment)
		return false;

	uint8_t *byte = &frame->from->spoiled_ids[packet.id / CHAR_BIT];
	uint8_t bit = 1 << packet.id % CHAR_BIT;
	bool spoiled = (*byte & bit) != 0;

	*byte |= bit;
	return spoiled;
}

static struct fate
choose_fate(const struct frame *frame)
{
	const struct faults *faults = &network.faults;
	struct fate fate = {0};

	fate.lost = random_chance(faults->loss);
	fate.corrupted = random_chance(faults->corruption);
	if (random_chance(faults->reordering))
		fate.delay = random_scale(100, faults->delay_max);
	if (random_chance(faults->duplication))
		fate.copy_delay = random_scale(100, faults->delay_max);
	if (fate.corrupted && spoils_a_datagram_twice(frame))
		fate.corrupted = false;
	if (network.meddle != NULL)
		network.meddle(frame, &fate);
	return fate;
}

/* One byte, which the Internet checksum is sure to find. Headers get more than their share. */
static void
corrupt(struct frame *frame)
{
	uint32_t at = random_below(random_chance(0.5) ? RTE_MIN(frame->len, 128u) : frame->len);

	/* IPv6 has no header checksum, and damage to these two fields might go unnoticed. */
	if (frame_ipv6(frame) != NULL &&
	    at >= RTE_ETHER_HDR_LEN + offsetof(struct rte_ipv6_hdr, payload_len) &&
	    at <= RTE_ETHER_HDR_LEN + offsetof(struct rte_ipv6_hdr, proto))
		at = RTE_ETHER_HDR_LEN + offsetof(struct rte_ipv6_hdr, hop_limits);
	frame->data[at] ^= random_chance(0.5) ? 1u << random_below(8) : 1 + random_below(255);
}

static void
reach_first_switch(struct event *event)
{
	struct frame *frame = (struct frame *)event;
	struct fate fate = choose_fate(frame);

	if (sim_tracing)
		frame_trace(frame, &fate);
	network.frames++;
	network.copies += fate.copy_delay != 0;
	network.longest_delay = RTE_MAX(network.longest_delay, fate.delay);
	network.longest_delay = RTE_MAX(network.longest_delay, fate.copy_delay);
	land(frame);
	if (fate.copy_delay != 0)
		travel(frame_create(frame->from, frame->data, frame->len),
		       sim_now + fate.copy_delay, leave_first_switch);
	if (fate.lost || sim_now < frame->from->cut_until) {
		free(frame);
		return;
	}
	if (fate.corrupted)
		corrupt(frame);
	travel(frame, sim_now + fate.delay, leave_first_switch);
}

void
network_send(struct frame *frame)
{
	cross(&frame->from->uplink, frame, reach_first_switch);
}
