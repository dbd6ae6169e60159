/* SPDX-License-Identifier: BSD-3-Clause */
#include "fixture.h"

#include <stdlib.h>

#include "support/mbufs.h"

#define MTU 1500

struct netif netif;
struct netif_conf conf;
struct ip_packet packet;
struct frame received;
uint8_t noise[1 << 17];

const struct rte_ether_addr own_mac = {{2, 0, 0, 0, 0, 1}};
const struct rte_ether_addr peer_mac = {{2, 0, 0, 0, 0, 2}};
const struct rte_ether_addr other_mac = {{2, 0, 0, 0, 0, 3}};
const struct rte_ether_addr everyone = {{255, 255, 255, 255, 255, 255}};

static struct rte_mempool *pool;

uint32_t
below(uint32_t limit)
{
	return random() % limit;
}

void
restart(void)
{
	netif_free(&netif);
	ck_assert_int_eq(netif_init(&netif, &conf, SECOND), 0);
	pass(0);
	drain();
}

static void
set_up(void)
{
	if (pool == NULL)
		pool = test_pool_create(2 * NETIF_HELD_MAX, MTU);
	srandom(1);
	for (size_t i = 0; i < sizeof(noise); i++)
		noise[i] = random();
	conf = (struct netif_conf){.pool = pool,
				   .seed = {1, 2},
				   .mac = own_mac,
				   .ip = SELF,
				   .prefix_len = 8,
				   .mtu = MTU};
	restart();
}

static void
tear_down(void)
{
	netif_free(&netif);
	ck_assert_uint_eq(mbufs_in_use(), 0);
}

void
use_fixture(TCase *tcase)
{
	tcase_add_checked_fixture(tcase, set_up, tear_down);
}

void
pass(uint64_t time)
{
	uint64_t end = netif.now + time;

	while (netif.due <= end) {
		netif.now = RTE_MAX(netif.now, netif.due);
		netif_tick(&netif);
	}
	netif.now = end;
}

uint64_t
counter_of(struct counters counters, const char *name)
{
	for (unsigned int i = 0; i < counters.count; i++) {
		if (strcmp(counters.names[i], name) == 0)
			return counters.values[i];
	}
	ck_abort_msg("no counter %s", name);
	return 0;
}

uint64_t
counter(const char *name)
{
	return counter_of(netif.counters, name);
}

unsigned int
mbufs_in_use(void)
{
	return rte_mempool_in_use_count(pool);
}

void
seal(struct frame *frame)
{
	frame->ip.hdr_checksum = 0;
	frame->ip.hdr_checksum = rte_ipv4_cksum(&frame->ip);
	if (frame->ip.next_proto_id == IPPROTO_UDP && frame->ip.version_ihl == RTE_IPV4_VHL_DEF &&
	    (frame->ip.fragment_offset & ~RTE_BE16(DONT)) == 0) {
		frame->udp.dgram_cksum = 0;
		frame->udp.dgram_cksum = rte_ipv4_udptcp_cksum(&frame->ip, frame->l4);
	}
}

static void
set_payload_len(struct frame *frame, unsigned int len)
{
	frame->ip.total_length = rte_cpu_to_be_16(sizeof(frame->ip) + len);
	frame->len = sizeof(frame->ether) + sizeof(frame->ip) + len;
}

void
build_ip(struct frame *frame, uint8_t protocol, const void *payload, unsigned int len)
{
	frame->ether = (struct rte_ether_hdr){own_mac, peer_mac, RTE_BE16(RTE_ETHER_TYPE_IPV4)};
	frame->ip = (struct rte_ipv4_hdr){.version_ihl = RTE_IPV4_VHL_DEF,
					  .time_to_live = 9,
					  .next_proto_id = protocol,
					  .src_addr = PEER,
					  .dst_addr = SELF};
	memcpy(frame->l4, payload, len);
	set_payload_len(frame, len);
	seal(frame);
}

void
build_udp(struct frame *frame, uint16_t port, const void *data, unsigned int len)
{
	struct rte_udp_hdr udp = {RTE_BE16(PEER_PORT), rte_cpu_to_be_16(port),
				  rte_cpu_to_be_16(sizeof(udp) + len), 0};

	build_ip(frame, IPPROTO_UDP, &udp, sizeof(udp));
	memcpy(frame->l4 + sizeof(udp), data, len);
	set_payload_len(frame, sizeof(udp) + len);
	seal(frame);
}

void
build_fragment(struct frame *frame, const struct frame *whole, uint32_t start, uint32_t end)
{
	uint32_t len = rte_be_to_cpu_16(whole->ip.total_length) - sizeof(whole->ip);

	end = RTE_MIN(end, len);
	frame->ether = whole->ether;
	frame->ip = whole->ip;
	frame->ip.fragment_offset = rte_cpu_to_be_16(start / 8 | (end < len ? MORE : 0));
	memcpy(frame->l4, whole->l4 + start, end - start);
	set_payload_len(frame, end - start);
	seal(frame);
}

void
build_arp(struct frame *frame, uint16_t opcode, const struct rte_ether_addr *mac, rte_be32_t sender,
	  rte_be32_t target)
{
	struct rte_arp_hdr arp = {RTE_BE16(1),
				  RTE_BE16(RTE_ETHER_TYPE_IPV4),
				  6,
				  4,
				  rte_cpu_to_be_16(opcode),
				  {.arp_sha = *mac, .arp_sip = sender, .arp_tip = target}};

	frame->ether = (struct rte_ether_hdr){everyone, *mac, RTE_BE16(RTE_ETHER_TYPE_ARP)};
	memcpy(&frame->ip, &arp, sizeof(arp));
	frame->len = sizeof(frame->ether) + sizeof(arp);
}

const struct rte_arp_hdr *
arp_of(const struct frame *frame)
{
	ck_assert_uint_eq(frame->ether.ether_type, RTE_BE16(RTE_ETHER_TYPE_ARP));
	return (const void *)&frame->ip;
}

void
add_tag(struct frame *frame, uint16_t tci)
{
	rte_be16_t tag[] = {RTE_BE16(RTE_ETHER_TYPE_VLAN), rte_cpu_to_be_16(tci)};
	uint8_t *type = (uint8_t *)frame + offsetof(struct frame, ether.ether_type);

	memmove(type + sizeof(tag), type, frame->len - 2 * RTE_ETHER_ADDR_LEN);
	memcpy(type, tag, sizeof(tag));
	frame->len += sizeof(tag);
}

struct rte_mbuf *
to_mbuf(const struct frame *frame, unsigned int segment)
{
	const uint8_t *bytes = (const uint8_t *)frame + offsetof(struct frame, ether);
	struct rte_mbuf *head = NULL;
	unsigned int done = 0;

	do {
		struct rte_mbuf *mbuf = rte_pktmbuf_alloc(pool);
		unsigned int len = RTE_MIN(frame->len - done, segment);

		memcpy(rte_pktmbuf_append(mbuf, len), bytes + done, len);
		done += len;
		if (head == NULL)
			head = mbuf;
		else
			rte_pktmbuf_chain(head, mbuf);
	} while (done < frame->len);
	return head;
}

int
steer(const struct frame *frame, unsigned int segment)
{
	struct rte_mbuf *mbuf = to_mbuf(frame, segment);
	int engine = netif_steer(&netif, mbuf);

	rte_pktmbuf_free(mbuf);
	return engine;
}

static void
from_mbuf(struct frame *frame, struct rte_mbuf *mbuf)
{
	uint8_t *bytes = (uint8_t *)frame + offsetof(struct frame, ether);

	rte_mbuf_sanity_check(mbuf, 1);
	frame->len = mbuf->pkt_len;
	memmove(bytes, rte_pktmbuf_read(mbuf, 0, frame->len, bytes), frame->len);
	rte_pktmbuf_free(mbuf);
}

enum netif_verdict
receive_mbuf(struct rte_mbuf *mbuf)
{
	enum netif_verdict verdict = netif_input(&netif, &mbuf, &packet);
	const uint8_t *copy = (uint8_t *)&received + offsetof(struct frame, ether);

	if (verdict == NETIF_PACKET || verdict == NETIF_ICMP_ERROR) {
		const uint8_t *start = rte_pktmbuf_mtod(mbuf, uint8_t *);

		ck_assert(packet.l4 - start + packet.l4_len <= mbuf->pkt_len);
		packet.ether = &received.ether;
		packet.ip = (const void *)(copy + ((const uint8_t *)packet.ip - start));
		packet.l4 = copy + (packet.l4 - start);
	}
	if (verdict != NETIF_TAKEN)
		from_mbuf(&received, mbuf);
	return verdict;
}

enum netif_verdict
receive(const struct frame *frame)
{
	return receive_mbuf(to_mbuf(frame, RTE_ETHER_MAX_LEN));
}

void
receive_arp(uint16_t opcode, const struct rte_ether_addr *mac, rte_be32_t sender, rte_be32_t target)
{
	struct frame frame;

	build_arp(&frame, opcode, mac, sender, target);
	receive(&frame);
}

void
assert_dropped(const struct frame *frame, const char *reason)
{
	uint64_t before = counter(reason);

	ck_assert_int_eq(receive(frame), NETIF_TAKEN);
	ck_assert_msg(counter(reason) == before + 1, "not counted as %s", reason);
}

void
take(struct frame *frame)
{
	ck_assert_uint_gt(netif.wire.count, 0);
	from_mbuf(frame, netif.wire.frames[0]);
	memmove(netif.wire.frames, netif.wire.frames + 1, --netif.wire.count * sizeof(void *));
}

unsigned int
take_packet(struct frame *whole, unsigned int mtu)
{
	unsigned int count = 0;
	unsigned int len = 0;
	struct frame part;

	do {
		take(&part);
		if (count++ == 0) {
			whole->ether = part.ether;
			whole->ip = part.ip;
		}

		unsigned int total = rte_be_to_cpu_16(part.ip.total_length);

		ck_assert_uint_le(total, mtu);
		ck_assert_uint_eq(part.len, sizeof(part.ether) + total);
		ck_assert_uint_eq(rte_raw_cksum(&part.ip, sizeof(part.ip)), UINT16_MAX);
		ck_assert_uint_eq(part.ip.packet_id, whole->ip.packet_id);
		ck_assert_uint_eq((rte_be_to_cpu_16(part.ip.fragment_offset) & ~(MORE | DONT)) * 8,
				  len);
		memcpy(whole->l4 + len, part.l4, total - sizeof(part.ip));
		len += total - sizeof(part.ip);
	} while ((part.ip.fragment_offset & RTE_BE16(MORE)) != 0);
	set_payload_len(whole, len);
	return count;
}

unsigned int
drain(void)
{
	unsigned int count = netif.wire.count;

	rte_pktmbuf_free_bulk(netif.wire.frames, count);
	netif.wire.count = 0;
	return count;
}
