/* SPDX-License-Identifier: BSD-3-Clause */
#include "frame.h"

#include <netinet/icmp6.h>
#include <netinet/ip6.h>

#include <rte_icmp.h>

#include "network.h"
#include "node.h"
#include "support/checksums.h"

#define ICMP_UNREACHABLE 3
#define ICMP_QUOTE_MAX 128

struct frame *
frame_create(struct node *from, const void *data, uint32_t len)
{
	struct frame *frame = sim_alloc(sizeof(*frame) + len);

	frame->from = from;
	frame->len = len;
	if (data != NULL)
		memcpy(frame->data, data, len);
	return frame;
}

struct rte_ipv4_hdr *
frame_ipv4(const struct frame *frame)
{
	const struct rte_ether_hdr *ether = (const void *)frame->data;

	if (ether->ether_type != RTE_BE16(RTE_ETHER_TYPE_IPV4))
		return NULL;
	return (struct rte_ipv4_hdr *)(ether + 1);
}

bool
is_fragment(const struct rte_ipv4_hdr *ip)
{
	return (ip->fragment_offset & ~RTE_BE16(RTE_IPV4_HDR_DF_FLAG)) != 0;
}

struct rte_ipv6_hdr *
frame_ipv6(const struct frame *frame)
{
	const struct rte_ether_hdr *ether = (const void *)frame->data;

	if (ether->ether_type != RTE_BE16(RTE_ETHER_TYPE_IPV6) ||
	    frame->len < sizeof(*ether) + sizeof(struct rte_ipv6_hdr))
		return NULL;
	return (struct rte_ipv6_hdr *)(ether + 1);
}

static struct packet
ipv6_packet(struct rte_ipv6_hdr *ip)
{
	struct packet packet = {network_ipv4(&ip->src_addr), network_ipv4(&ip->dst_addr),
				(uint8_t *)(ip + 1), rte_be_to_cpu_16(ip->payload_len),
				.protocol = ip->proto};
	struct ip6_frag header;

	if (ip->proto == IPPROTO_ICMPV6 || ip->proto == IPPROTO_HOPOPTS)
		packet.protocol = IPPROTO_ICMP;
	if (ip->proto != IPPROTO_FRAGMENT)
		return packet;
	memcpy(&header, packet.l4, sizeof(header));
	packet.l4 += sizeof(header);
	packet.l4_len -= sizeof(header);
	packet.protocol = header.ip6f_nxt;
	packet.fragment = true;
	packet.id = header.ip6f_ident;
	packet.offset = rte_be_to_cpu_16(header.ip6f_offlg & IP6F_OFF_MASK);
	return packet;
}

bool
frame_packet(const struct frame *frame, struct packet *packet)
{
	struct rte_ipv4_hdr *ip = frame_ipv4(frame);
	struct rte_ipv6_hdr *ipv6 = frame_ipv6(frame);
	size_t ip_len = ipv6 != NULL ? sizeof(*ipv6) : sizeof(*ip);

	if (ip == NULL && ipv6 == NULL)
		return false;
	if (frame->len < RTE_ETHER_HDR_LEN + ip_len + sizeof(struct rte_udp_hdr) &&
	    (ip == NULL || !is_fragment(ip)))
		return false;
	if (ipv6 != NULL)
		*packet = ipv6_packet(ipv6);
	else
		*packet = (struct packet){
			ip->src_addr,
			ip->dst_addr,
			(uint8_t *)(ip + 1),
			rte_be_to_cpu_16(ip->total_length) - sizeof(*ip),
			ip->next_proto_id,
			is_fragment(ip),
			ip->packet_id,
			(rte_be_to_cpu_16(ip->fragment_offset) & RTE_IPV4_HDR_OFFSET_MASK) * 8};
	return true;
}

void
frame_set_ip_len(struct frame *frame)
{
	uint32_t len = frame->len - RTE_ETHER_HDR_LEN;

	if (frame_ipv6(frame) != NULL)
		frame_ipv6(frame)->payload_len =
			rte_cpu_to_be_16(len - sizeof(struct rte_ipv6_hdr));
	else
		frame_ipv4(frame)->total_length = rte_cpu_to_be_16(len);
}

uint32_t
frame_ports(const struct frame *frame)
{
	struct packet packet;
	uint32_t ports = 0;

	if (frame_packet(frame, &packet) && !packet.fragment &&
	    (packet.protocol == IPPROTO_UDP || packet.protocol == IPPROTO_TCP))
		memcpy(&ports, packet.l4, sizeof(ports));
	return ports;
}

bool
frame_native(const struct frame *frame, struct wire_frame *parts)
{
	struct packet packet;

	if (!frame_packet(frame, &packet) || packet.protocol != IPPROTO_UDP || packet.fragment)
		return false;

	const struct rte_udp_hdr *udp = (const struct rte_udp_hdr *)packet.l4;

	return (udp->src_port == RTE_BE16(NATIVE_UDP_PORT) ||
		udp->dst_port == RTE_BE16(NATIVE_UDP_PORT)) &&
	       wire_parse(parts, (const uint8_t *)udp, rte_be_to_cpu_16(udp->dgram_len));
}

struct wire_head *
frame_guarded(const struct frame *frame)
{
	struct packet packet;

	if (!frame_packet(frame, &packet) || packet.protocol != IPPROTO_UDP || packet.fragment ||
	    !native_claims(packet.l4, packet.l4_len) ||
	    packet.l4_len < sizeof(struct rte_udp_hdr) + GUARDED_LEN_MIN ||
	    !wire_is_guarded(packet.l4[NATIVE_VERSION_OFFSET]))
		return NULL;
	return RTE_PTR_ADD(packet.l4, sizeof(struct rte_udp_hdr));
}

void
frame_seal(struct frame *frame)
{
	if (frame_ipv6(frame) != NULL)
		set_ipv6_checksum(frame_ipv6(frame), frame->len - RTE_ETHER_HDR_LEN);
	else if (frame_ipv4(frame) != NULL)
		set_ipv4_checksums(frame_ipv4(frame), frame->len - RTE_ETHER_HDR_LEN);
}

static struct frame *
icmpv6_error(const struct frame *about, uint8_t code, uint16_t mtu)
{
	/* By IPv4's code. */
	static const uint8_t kinds[][2] = {
		{ICMP6_DST_UNREACH, ICMP6_DST_UNREACH_NOROUTE},
		{ICMP6_DST_UNREACH, ICMP6_DST_UNREACH_ADDR},
		{ICMP6_PARAM_PROB, ICMP6_PARAMPROB_NEXTHEADER},
		{ICMP6_DST_UNREACH, ICMP6_DST_UNREACH_NOPORT},
		{ICMP6_PACKET_TOO_BIG, 0},
	};
	const struct rte_ether_hdr *about_ether = (const void *)about->data;
	const struct rte_ipv6_hdr *about_ip = frame_ipv6(about);
	const struct ip_address router = network_ipv6(network_gateway(about->from->conf.rack));
	uint32_t quoted = RTE_MIN(about->len - RTE_ETHER_HDR_LEN, 2u * ICMP_QUOTE_MAX);
	struct icmp6_hdr icmp = {.icmp6_type = kinds[code][0], .icmp6_code = kinds[code][1]};
	struct frame *frame = frame_create(
		about->from, NULL, RTE_ETHER_HDR_LEN + sizeof(*about_ip) + sizeof(icmp) + quoted);
	struct rte_ether_hdr *ether = (void *)frame->data;
	struct rte_ipv6_hdr *ip = (void *)(ether + 1);

	*ether = (struct rte_ether_hdr){about_ether->src_addr, about_ether->dst_addr,
					about_ether->ether_type};
	*ip = (struct rte_ipv6_hdr){
		.vtc_flow = RTE_BE32(6u << 28), .proto = IPPROTO_ICMPV6, .hop_limits = IPDEFTTL};
	memcpy(&ip->src_addr, router.bytes, IPV6_ADDRESS_LEN);
	memcpy(&ip->dst_addr, &about_ip->src_addr, IPV6_ADDRESS_LEN);
	icmp.icmp6_mtu = rte_cpu_to_be_32(RTE_MAX(mtu, IPV6_MTU_MIN));
	memcpy(ip + 1, &icmp, sizeof(icmp));
	memcpy((uint8_t *)(ip + 1) + sizeof(icmp), about_ip, quoted);
	frame_set_ip_len(frame);
	frame_seal(frame);
	return frame;
}

struct frame *
frame_icmp_error(const struct frame *about, uint8_t code, uint16_t mtu)
{
	if (frame_ipv6(about) != NULL)
		return icmpv6_error(about, code, mtu);

	const struct rte_ether_hdr *about_ether = (const void *)about->data;
	uint32_t quoted = RTE_MIN(about->len - RTE_ETHER_HDR_LEN, (uint32_t)ICMP_QUOTE_MAX);
	uint32_t ip_len = sizeof(struct rte_ipv4_hdr) + sizeof(struct rte_icmp_hdr) + quoted;
	struct frame *frame = frame_create(about->from, NULL, RTE_ETHER_HDR_LEN + ip_len);
	struct rte_ether_hdr *ether = (void *)frame->data;
	struct rte_ipv4_hdr *ip = (void *)(ether + 1);
	struct rte_icmp_hdr *icmp = (void *)(ip + 1);

	ether->dst_addr = about_ether->src_addr;
	ether->src_addr = about_ether->dst_addr;
	ether->ether_type = RTE_BE16(RTE_ETHER_TYPE_IPV4);
	ip->version_ihl = RTE_IPV4_VHL_DEF;
	ip->total_length = rte_cpu_to_be_16(ip_len);
	ip->time_to_live = IPDEFTTL;
	ip->next_proto_id = IPPROTO_ICMP;
	ip->src_addr =
		mtu != 0 ? network_gateway(about->from->conf.rack) : frame_ipv4(about)->dst_addr;
	ip->dst_addr = frame_ipv4(about)->src_addr;
	icmp->icmp_type = ICMP_UNREACHABLE;
	icmp->icmp_code = code;
	icmp->icmp_seq_nb = rte_cpu_to_be_16(mtu);
	memcpy(icmp + 1, frame_ipv4(about), quoted);
	frame_seal(frame);
	return frame;
}

static unsigned int
short_id(rte_be64_t stream)
{
	return rte_be_to_cpu_64(stream) & UINT16_MAX;
}

static void
describe_native(FILE *out, struct wire_frame frame)
{
	fprintf(out, "%u>%u flags %02x", wire_source_port(&frame),
		rte_be_to_cpu_16(frame.common->port), frame.common->flags);
	if (frame.extension != NULL)
		fprintf(out, " by %u>%u", rte_be_to_cpu_16(frame.udp->src_port),
			rte_be_to_cpu_16(frame.udp->dst_port));
	if (frame.data != NULL)
		fprintf(out, " data %04x at %" PRIu64 "+%u", short_id(frame.data->stream),
			rte_be_to_cpu_64(frame.data->seq), frame.len);
	if (frame.ack != NULL)
		fprintf(out, " ack %04x to %" PRIu64 " grant %u ranges %u",
			short_id(frame.ack->stream), rte_be_to_cpu_64(frame.ack->delivered),
			rte_be_to_cpu_16(frame.ack->grant) * WIRE_GRANT_UNIT, frame.ack->ranges);
	if (frame.notice != NULL)
		fprintf(out, " notice %04x reason %u", short_id(frame.notice->stream),
			frame.notice->reason);
}

static void
describe_guarded(FILE *out, const struct wire_head *head)
{
	const struct wire_seal *seal = (const struct wire_seal *)(head + 1);

	fprintf(out, "%u>%u ", rte_be_to_cpu_16(head->extension.source_port),
		rte_be_to_cpu_16(head->common.port));
	if ((head->common.version & WIRE_KIND_SEALED) == 0)
		fprintf(out, "greeting %u", head->common.flags);
	else
		fprintf(out, "flags %02x sealed %08x #%u, %u bytes", head->common.flags,
			rte_be_to_cpu_32(seal->session), rte_be_to_cpu_32(seal->number),
			rte_be_to_cpu_16(head->extension.len));
}

static void
describe_tcp(FILE *out, const struct rte_tcp_hdr *tcp, uint32_t len)
{
	fprintf(out, "%u>%u flags %02x seq %u+%u ack %u window %u", rte_be_to_cpu_16(tcp->src_port),
		rte_be_to_cpu_16(tcp->dst_port), tcp->tcp_flags, rte_be_to_cpu_32(tcp->sent_seq),
		len - (tcp->data_off >> 4) * 4, rte_be_to_cpu_32(tcp->recv_ack),
		rte_be_to_cpu_16(tcp->rx_win));
}

void
frame_trace(const struct frame *frame, const struct fate *fate)
{
	struct packet packet;
	struct wire_frame parts;
	bool is_ip = frame_packet(frame, &packet);
	char text[256] = "";
	FILE *out = fmemopen(text, sizeof(text), "w");

	if (!is_ip || packet.protocol == IPPROTO_ICMP)
		fputs(is_ip ? "ICMP" : "ARP", out);
	else if (packet.protocol == IPPROTO_TCP)
		describe_tcp(out, (const struct rte_tcp_hdr *)packet.l4, packet.l4_len);
	else if (packet.fragment)
		fprintf(out, "fragment of %u at %u+%u", rte_be_to_cpu_16(packet.id), packet.offset,
			packet.l4_len);
	else if (frame_guarded(frame) != NULL)
		describe_guarded(out, frame_guarded(frame));
	else if (frame_native(frame, &parts))
		describe_native(out, parts);
	else
		fprintf(out, "UDP, %u bytes", packet.l4_len);
	if (fate->lost || fate->corrupted)
		fputs(fate->lost ? ", lost" : ", corrupted", out);
	if (fate->delay != 0)
		fprintf(out, ", delayed %" PRIu64 " ns", fate->delay);
	if (fate->copy_delay != 0)
		fprintf(out, ", copied after %" PRIu64 " ns", fate->copy_delay);
	fclose(out);
	sim_trace("  frame %" PRIu64 " from %u: %s", network.frames, frame->from->index, text);
}
