/* SPDX-License-Identifier: BSD-3-Clause */
#include "ipv6_frames.h"

#include "support/checksums.h"

struct ip_address
address6(const char *text)
{
	struct ip_address address;

	ck_assert(ip_address_parse(text, &address));
	return address;
}

host_id
host6(const char *text)
{
	return host_get_ipv6(&netif, address6(text).bytes);
}

static void
set_up(void)
{
	conf.ip6 = (struct ip_prefix){address6(SELF6), 64};
	restart();
}

void
use_ipv6_fixture(TCase *tcase)
{
	use_fixture(tcase);
	tcase_add_checked_fixture(tcase, set_up, NULL);
}

struct rte_ipv6_hdr *
header6(struct frame *frame)
{
	return RTE_PTR_ADD(frame, offsetof(struct frame, ip));
}

uint8_t *
payload6(struct frame *frame)
{
	return (uint8_t *)(header6(frame) + 1);
}

void
build6(struct frame *frame, const char *src, const char *dst, uint8_t protocol, const void *payload,
       unsigned int len)
{
	struct rte_ipv6_hdr *ip = header6(frame);

	frame->ether = (struct rte_ether_hdr){own_mac, peer_mac, RTE_BE16(RTE_ETHER_TYPE_IPV6)};
	*ip = (struct rte_ipv6_hdr){.vtc_flow = RTE_BE32(6u << 28),
				    .payload_len = rte_cpu_to_be_16(len),
				    .proto = protocol,
				    .hop_limits = 255};
	memcpy(&ip->src_addr, address6(src).bytes, IPV6_ADDRESS_LEN);
	memcpy(&ip->dst_addr, address6(dst).bytes, IPV6_ADDRESS_LEN);
	memcpy(payload6(frame), payload, len);
	frame->len = sizeof(frame->ether) + sizeof(*ip) + len;
	set_ipv6_checksum(ip, sizeof(*ip) + len);
}

void
build_udp6(struct frame *frame, uint16_t port, unsigned int len)
{
	static struct frame ipv4;

	build_udp(&ipv4, port, noise, len);
	build6(frame, PEER6, SELF6, IPPROTO_UDP, ipv4.l4, sizeof(ipv4.udp) + len);
}

void
add_extension(struct frame *frame, uint8_t type, const void *header, unsigned int len)
{
	struct rte_ipv6_hdr *ip = header6(frame);
	unsigned int before = rte_be_to_cpu_16(ip->payload_len);

	memmove(payload6(frame) + len, payload6(frame), before);
	memcpy(payload6(frame), header, len);
	payload6(frame)[0] = ip->proto;
	ip->proto = type;
	ip->payload_len = rte_cpu_to_be_16(before + len);
	frame->len += len;
}

const uint8_t *
take_icmp6(struct frame *frame, const char *src, const char *dst, uint8_t type)
{
	take(frame);

	struct rte_ipv6_hdr ip = *header6(frame);
	const struct ip_address from = ip_address_v6(&ip.src_addr),
				to = ip_address_v6(&ip.dst_addr);
	const uint8_t *icmp = payload6(frame);

	ck_assert_uint_eq(frame->ether.ether_type, RTE_BE16(RTE_ETHER_TYPE_IPV6));
	ck_assert_uint_eq(frame->len,
			  sizeof(frame->ether) + sizeof(ip) + rte_be_to_cpu_16(ip.payload_len));
	ck_assert_int_eq(strcmp(ip_text(&from).text, src), 0);
	ck_assert_int_eq(strcmp(ip_text(&to).text, dst), 0);
	if (ip.proto == IPPROTO_HOPOPTS) {
		ck_assert_mem_eq(icmp + 1, "\0\5\2\0\0", 5); /* the router alert */
		ip.proto = icmp[0];
		ip.payload_len = rte_cpu_to_be_16(rte_be_to_cpu_16(ip.payload_len) - 8);
		icmp += 8;
	}
	ck_assert_uint_eq(ip.proto, IPPROTO_ICMPV6);
	ck_assert_int_eq(rte_ipv6_udptcp_cksum_verify(&ip, icmp), 0);
	ck_assert_uint_eq(icmp[0], type);
	return icmp;
}
