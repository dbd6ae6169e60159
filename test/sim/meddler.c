/* SPDX-License-Identifier: BSD-3-Clause */
#include "meddler.h"

#include "node.h"

#define KEPT_MAX 16

static double meddling_chance;
/* Frames to play back, however much later. */
static struct {
	struct node *from;
	uint32_t len;
	uint8_t data[RTE_ETHER_HDR_LEN + NODE_MTU_MAX];
} kept[KEPT_MAX];

static struct node *
receiver_of(const struct frame *frame)
{
	struct packet packet;

	return frame_packet(frame, &packet) ? node_with_address(packet.dst) : NULL;
}

static void
swap(void *one, void *other, size_t len)
{
	uint8_t spare[IPV6_ADDRESS_LEN];

	memcpy(spare, one, len);
	memcpy(one, other, len);
	memcpy(other, spare, len);
}

struct frame *
meddler_copy(const struct frame *real)
{
	struct frame *frame = frame_create(real->from, real->data, real->len);

	((struct rte_ether_hdr *)frame->data)->dst_addr = receiver_of(real)->mac;
	return frame;
}

struct frame *
meddler_reflect(const struct frame *real)
{
	struct frame *frame = frame_create(real->from, real->data, real->len);
	struct rte_ether_hdr *ether = (struct rte_ether_hdr *)frame->data;
	struct rte_udp_hdr *udp = (struct rte_udp_hdr *)frame_guarded(frame) - 1;
	const size_t len = frame_ipv6(frame) != NULL ? IPV6_ADDRESS_LEN : sizeof(rte_be32_t);

	swap(&ether->src_addr, &ether->dst_addr, RTE_ETHER_ADDR_LEN);
	swap((uint8_t *)udp - 2 * len, (uint8_t *)udp - len, len);
	swap(&udp->src_port, &udp->dst_port, sizeof(udp->src_port));
	return frame;
}

static void
resize(struct frame *frame, struct wire_head *head, uint16_t len)
{
	head->extension.len = rte_cpu_to_be_16(len);
	((struct rte_udp_hdr *)head - 1)->dgram_len =
		rte_cpu_to_be_16(sizeof(struct rte_udp_hdr) + len);
	frame->len = (uint8_t *)head + len - frame->data;
	frame_set_ip_len(frame);
	frame_seal(frame);
}

struct frame *
meddler_refuse(const struct frame *real, enum wire_greeting type)
{
	struct frame *frame = meddler_reflect(real);
	struct wire_head *head = frame_guarded(frame);

	swap(&head->common.port, &head->extension.source_port, sizeof(head->common.port));
	head->common.version = WIRE_KIND_GREETING | 2;
	head->common.flags = type;
	resize(frame, head, GUARDED_LEN_MIN);
	return frame;
}

struct frame *
meddler_repeat(const struct frame *real, unsigned int times)
{
	const uint16_t len = rte_be_to_cpu_16(frame_guarded(real)->extension.len);
	struct frame *frame = frame_create(real->from, NULL, real->len + (times - 1) * len);
	struct rte_udp_hdr *udp = RTE_PTR_ADD(frame->data, real->len - len - sizeof(*udp));

	memcpy(frame->data, real->data, real->len);
	for (unsigned int i = 1; i < times; i++)
		memcpy(RTE_PTR_ADD(udp + 1, i * len), udp + 1, len);
	udp->dgram_len = rte_cpu_to_be_16(sizeof(*udp) + times * len);
	frame_set_ip_len(frame);
	frame_seal(frame);
	return frame;
}

static void
alter(const struct frame *real)
{
	struct frame *frame = meddler_copy(real);
	struct wire_head *head = frame_guarded(frame);
	const uint16_t len = rte_be_to_cpu_16(head->extension.len);

	if (random_chance(0.3)) {
		resize(frame, head, random_below(len - sizeof(*head)) + sizeof(*head));
	} else {
		((uint8_t *)head)[random_scale(1, len) - 1] ^= 1u << random_below(8);
		frame_seal(frame);
	}
	network_inject(frame, receiver_of(real));
}

/* Also those that were lost, which the receiver's window has not seen. */
static void
play_back(const struct frame *real)
{
	__typeof__(kept[0]) *old = &kept[random_below(KEPT_MAX)];

	if (old->len == 0 || random_chance(0.2)) {
		old->from = real->from;
		old->len = real->len;
		memcpy(old->data, real->data, real->len);
		return;
	}

	struct frame *frame = frame_create(old->from, old->data, old->len);

	network_inject(meddler_copy(frame), receiver_of(frame));
	free(frame);
}

static void
meddle(const struct frame *real, struct fate *fate __rte_unused)
{
	static const uint8_t icmp_codes[] = {1, 3, 4}; /* host, port, fragmentation needed */

	if (frame_guarded(real) == NULL || receiver_of(real) == NULL ||
	    !random_chance(meddling_chance))
		return;
	switch (random_below(5)) {
	case 0:
		alter(real);
		break;
	case 1:
		play_back(real);
		break;
	case 2:
		network_inject(meddler_reflect(real), real->from);
		break;
	case 3:
		network_inject(meddler_refuse(real, WIRE_WRONG_KEY + random_below(4)), real->from);
		break;
	default:
		network_inject(frame_icmp_error(real, icmp_codes[random_below(RTE_DIM(icmp_codes))],
						IPV6_MTU_MIN),
			       real->from);
	}
}

void
meddler_start(double chance)
{
	meddling_chance = chance;
	for (unsigned int i = 0; i < KEPT_MAX; i++)
		kept[i].len = 0;
	network.meddle = meddle;
}

bool
meddler_is_on(void)
{
	return network.meddle == meddle;
}
