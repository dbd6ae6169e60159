/* SPDX-License-Identifier: BSD-3-Clause */
#include "forgery.h"

#include <netinet/ip6.h>

#include <rte_udp.h>

#include "member.h"
#include "sim/meddler.h"

#define REMEMBERED 8
#define RAW_LEN_MAX 200
/* In the byte that also picks a remembered frame. */
#define TURN_BACK 0x08

struct input input;

static struct frame *remembered[REMEMBERED];
static unsigned int frames_to_skip;
static enum {
	PASS,
	ALTER,
	DROP
} plan;

/* Of Ethernet and IP; 0 if the frame is not IP. */
static uint32_t
headers_len(const struct frame *frame)
{
	if (frame_ipv6(frame) != NULL)
		return RTE_ETHER_HDR_LEN + sizeof(struct rte_ipv6_hdr);
	return frame_ipv4(frame) != NULL ? RTE_ETHER_HDR_LEN + sizeof(struct rte_ipv4_hdr) : 0;
}

static void
shorten(struct frame *frame, uint32_t len)
{
	struct packet packet;

	frame->len = len;
	frame_set_ip_len(frame);
	if (frame_packet(frame, &packet) && packet.protocol == IPPROTO_UDP &&
	    packet.l4_len >= sizeof(struct rte_udp_hdr))
		((struct rte_udp_hdr *)packet.l4)->dgram_len = rte_cpu_to_be_16(packet.l4_len);
}

static struct node *
receiver_of(const struct frame *frame)
{
	return nodes[!frame->from->index];
}

/* Sets, flips or adds to a few bytes, or cuts the frame short. */
static void
alter_opened(struct frame *frame)
{
	for (uint8_t how = 0x80; (how & 0x80) != 0 && input.left > 0;) {
		uint32_t at = input_byte(&input) % frame->len;

		how = input_byte(&input);
		if (how % 4 == 0) {
			input_bytes(&input, frame->data + at,
				    RTE_MIN(1u + (how >> 2) % 8, frame->len - at));
		} else if (how % 4 == 1) {
			frame->data[at] ^= 1u << (how >> 2) % 8;
		} else if (how % 4 == 2) {
			frame->data[at] += input_byte(&input);
		} else if (headers_len(frame) != 0 && at > headers_len(frame) + 8) {
			shorten(frame, at);
		}
	}
	member_close(frame, receiver_of(frame));
	frame_seal(frame);
}

static void
alter(struct frame *frame)
{
	member_open(frame, receiver_of(frame));
	alter_opened(frame);
}

static struct frame *
copy_of(const struct frame *frame)
{
	return frame_create(frame->from, frame->data, frame->len);
}

static void
inject(struct frame *frame)
{
	network_inject(frame, receiver_of(frame));
}

static void
meddle(const struct frame *frame, struct fate *fate)
{
	free(remembered[REMEMBERED - 1]);
	memmove(remembered + 1, remembered, sizeof(remembered) - sizeof(remembered[0]));
	remembered[0] = copy_of(frame);
	if (plan == PASS || frames_to_skip-- > 0)
		return;
	fate->lost = true;
	if (plan == ALTER) {
		struct frame *altered = copy_of(frame);

		alter(altered);
		inject(altered);
	}
	plan = PASS;
}

void
forge_next(void)
{
	uint8_t choice = input_byte(&input);

	plan = choice & 1 ? DROP : ALTER;
	frames_to_skip = (choice >> 1) % 16;
	sim_run(20 * MICROSECOND);
}

void
forge_replay(void)
{
	uint8_t choice = input_byte(&input);
	const struct frame *old = remembered[choice % REMEMBERED];

	if (old == NULL)
		return;

	bool bounce = choice >= 0xe0 && headers_len(old) != 0;
	struct frame *frame = bounce ? frame_icmp_error(old, choice % 5, 1000) : copy_of(old);

	alter(frame);
	network_inject(frame, bounce ? old->from : receiver_of(old));
}

/* Sends up to `len` bytes of a packet's payload from `start`, which is a multiple of 8. */
static void
inject_fragment(const struct frame *whole, uint32_t start, uint32_t len)
{
	const uint32_t headers = headers_len(whole);

	if (headers + start >= whole->len)
		return;

	uint32_t left = whole->len - headers - start;
	uint32_t at = headers + (frame_ipv6(whole) != NULL ? sizeof(struct ip6_frag) : 0);
	struct frame *frame = frame_create(whole->from, NULL, at + RTE_MIN(len, left));

	memcpy(frame->data, whole->data, headers);
	memcpy(frame->data + at, whole->data + headers + start, frame->len - at);
	frame_set_ip_len(frame);
	if (frame_ipv6(frame) != NULL) {
		const struct ip6_frag header = {.ip6f_nxt = frame_ipv6(frame)->proto,
						.ip6f_offlg = rte_cpu_to_be_16(start) |
							      (len < left ? IP6F_MORE_FRAG : 0)};

		memcpy(frame->data + headers, &header, sizeof(header));
		frame_ipv6(frame)->proto = IPPROTO_FRAGMENT;
		inject(frame);
		return;
	}

	struct rte_ipv4_hdr *ip = frame_ipv4(frame);

	ip->version_ihl = RTE_IPV4_VHL_DEF;
	ip->fragment_offset = rte_cpu_to_be_16(start / 8 | (len < left ? RTE_IPV4_HDR_MF_FLAG : 0));
	ip->hdr_checksum = 0;
	ip->hdr_checksum = rte_ipv4_cksum(ip);
	inject(frame);
}

/* Replays the payloads of two UDP packets as one. */
static void
coalesce(void)
{
	uint8_t choice = input_byte(&input);
	const struct frame *first = remembered[choice % REMEMBERED];
	const struct frame *second = remembered[choice / REMEMBERED % REMEMBERED];

	if (first == NULL || second == NULL || frame_ports(first) == 0 || frame_ports(second) == 0)
		return;

	const uint32_t udp_start = headers_len(first);
	const uint32_t headers = udp_start + sizeof(struct rte_udp_hdr);
	struct frame *frame = frame_create(first->from, NULL, first->len + second->len - headers);

	memcpy(frame->data, first->data, first->len);
	memcpy(frame->data + first->len, second->data + headers, second->len - headers);
	frame_set_ip_len(frame);
	((struct rte_udp_hdr *)(frame->data + udp_start))->dgram_len =
		rte_cpu_to_be_16(frame->len - udp_start);
	alter(frame);
	inject(frame);
}

void
forge_split(void)
{
	uint8_t choice = input_byte(&input);
	const struct frame *old = remembered[choice % REMEMBERED];

	if (choice >= 0xc0) {
		coalesce();
		return;
	}
	if (old == NULL)
		return;

	struct frame *whole = copy_of(old);

	alter(whole);
	for (int count = 1 + choice / REMEMBERED % 8; count > 0 && headers_len(whole) != 0;
	     count--) {
		uint32_t start = 8 * input_byte(&input);

		inject_fragment(whole, start, 8 * input_byte(&input));
	}
	free(whole);
}

/* An IPv4 packet of any protocol, perhaps a fragment, with the input as its payload. */
static void
invent_ipv4(void)
{
	static const uint8_t protocols[] = {IPPROTO_UDP, IPPROTO_TCP, IPPROTO_ICMP};
	uint32_t len = sizeof(struct rte_ipv4_hdr) + input_byte(&input) % RAW_LEN_MAX;
	struct frame *frame = frame_create(nodes[0], NULL, RTE_ETHER_HDR_LEN + len);
	struct rte_ether_hdr *ether = (void *)frame->data;
	struct rte_ipv4_hdr *ip = (void *)(ether + 1);
	uint8_t choice = input_byte(&input);

	*ether =
		(struct rte_ether_hdr){nodes[1]->mac, nodes[0]->mac, RTE_BE16(RTE_ETHER_TYPE_IPV4)};
	ip->version_ihl = RTE_IPV4_VHL_DEF;
	ip->total_length = rte_cpu_to_be_16(len);
	ip->fragment_offset =
		rte_cpu_to_be_16((choice & 0x80 ? RTE_IPV4_HDR_MF_FLAG : 0) | (choice >> 2) % 32);
	ip->next_proto_id = protocols[choice % 4 % RTE_DIM(protocols)];
	ip->src_addr = nodes[0]->ip;
	ip->dst_addr = nodes[1]->ip;
	input_bytes(&input, ip + 1, len - sizeof(*ip));
	alter(frame);
	inject(frame);
}

/* The input is its extension headers too. It may be for all nodes, or from a link-local address. */
static void
invent_ipv6(void)
{
	static const uint8_t protocols[] = {IPPROTO_UDP,     IPPROTO_TCP,     IPPROTO_ICMPV6,
					    IPPROTO_HOPOPTS, IPPROTO_ROUTING, IPPROTO_FRAGMENT,
					    IPPROTO_DSTOPTS, IPPROTO_NONE};
	static const uint8_t all_nodes[IPV6_ADDRESS_LEN] = {0xff, 0x02, [15] = 1};
	static const uint8_t link_local[IPV6_ADDRESS_LEN] = {0xfe, 0x80, [15] = 1};
	uint32_t len = input_byte(&input) % RAW_LEN_MAX;
	struct frame *frame =
		frame_create(nodes[0], NULL, RTE_ETHER_HDR_LEN + sizeof(struct rte_ipv6_hdr) + len);
	struct rte_ether_hdr *ether = (void *)frame->data;
	struct rte_ipv6_hdr *ip = (void *)(ether + 1);
	uint8_t choice = input_byte(&input);

	*ether =
		(struct rte_ether_hdr){nodes[1]->mac, nodes[0]->mac, RTE_BE16(RTE_ETHER_TYPE_IPV6)};
	ip->vtc_flow = RTE_BE32(6u << 28);
	ip->proto = protocols[choice % RTE_DIM(protocols)];
	ip->hop_limits = choice & 0x20 ? 1 : UINT8_MAX;
	memcpy(&ip->src_addr, choice & 0x40 ? link_local : network_ipv6(nodes[0]->ip).bytes,
	       IPV6_ADDRESS_LEN);
	memcpy(&ip->dst_addr, choice & 0x80 ? all_nodes : network_ipv6(nodes[1]->ip).bytes,
	       IPV6_ADDRESS_LEN);
	frame_set_ip_len(frame);
	input_bytes(&input, ip + 1, len);
	alter(frame);
	inject(frame);
}

void
forge_packet(void)
{
	(network.ipv6 ? invent_ipv6 : invent_ipv4)();
}

/* A copy with `len` bytes after its head, cut or filled with zeros. */
static struct frame *
resized(const struct frame *old, uint32_t head_at, uint32_t len)
{
	const uint32_t total = head_at + sizeof(struct wire_head) + len;
	struct frame *frame = frame_create(old->from, NULL, total);

	memcpy(frame->data, old->data, RTE_MIN(old->len, total));
	shorten(frame, total);
	((struct wire_head *)(frame->data + head_at))->extension.len =
		rte_cpu_to_be_16(total - head_at);
	return frame;
}

static struct frame *
turned_back(struct frame *frame)
{
	struct frame *answer = meddler_reflect(frame);
	const struct wire_head *asked = frame_guarded(frame);
	struct wire_head *head = RTE_PTR_ADD(answer->data, RTE_PTR_DIFF(asked, frame->data));

	head->common.port = asked->extension.source_port;
	head->extension.source_port = asked->common.port;
	answer->from = receiver_of(frame);
	free(frame);
	return answer;
}

/* The start of the body stays, which is what an answer must echo. */
void
forge_guarded(void)
{
	static const uint8_t kinds[] = {WIRE_KIND_GREETING, WIRE_KIND_SEALED,
					WIRE_KIND_SEALED | WIRE_KIND_BRIEF};
	const uint8_t choice = input_byte(&input), flags = input_byte(&input);
	const struct frame *old = remembered[choice % REMEMBERED];
	const uint32_t head_at = old != NULL ? headers_len(old) + sizeof(struct rte_udp_hdr) : 0;
	struct packet packet;

	if (old == NULL || frame_ports(old) == 0 || !frame_packet(old, &packet) ||
	    packet.protocol != IPPROTO_UDP || !native_claims(packet.l4, packet.l4_len))
		return;

	struct frame *opened = copy_of(old);

	member_open(opened, receiver_of(opened));

	struct frame *frame = resized(opened, head_at, input_byte(&input));
	struct wire_common *common = (struct wire_common *)(frame->data + head_at);

	free(opened);
	common->version = kinds[(choice >> 4) % RTE_DIM(kinds)] | 2;
	common->flags = flags;
	if ((choice & TURN_BACK) != 0 && frame_guarded(frame) != NULL)
		frame = turned_back(frame);
	alter_opened(frame);
	inject(frame);
}

void
forgery_begin(void)
{
	network.meddle = meddle;
	plan = PASS;
}

void
forgery_end(void)
{
	for (unsigned int i = 0; i < REMEMBERED; i++) {
		free(remembered[i]);
		remembered[i] = NULL;
	}
}
