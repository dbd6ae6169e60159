/* SPDX-License-Identifier: BSD-3-Clause */
/* The NIC's parser, checksum and hash. None shares code with umsg's. */
#include <rte_tcp.h>
#include <rte_udp.h>

#include "nic.h"

static uint16_t
read_16(const uint8_t *bytes)
{
	return bytes[0] << 8 | bytes[1];
}

static void
find_l4(struct headers *frame, uint8_t protocol, const void *l4, size_t len)
{
	frame->protocol = protocol;
	if ((protocol == IPPROTO_TCP && len >= sizeof(struct rte_tcp_hdr)) ||
	    (protocol == IPPROTO_UDP && len >= sizeof(struct rte_udp_hdr))) {
		frame->l4 = l4;
		frame->l4_len = len;
	}
}

struct headers
frame_parse(const uint8_t *bytes, size_t len)
{
	struct headers frame = {.bytes = bytes, .len = len, .vlan = -1};
	size_t at = RTE_ETHER_HDR_LEN;

	frame.type = read_16(bytes + at - 2);
	if (frame.type == RTE_ETHER_TYPE_VLAN && len >= at + RTE_VLAN_HLEN) {
		frame.vlan = read_16(bytes + at) & RTE_ETHER_MAX_VLAN_ID;
		at += RTE_VLAN_HLEN;
		frame.type = read_16(bytes + at - 2);
	}
	if (frame.type == RTE_ETHER_TYPE_IPV6 && len >= at + sizeof(*frame.ipv6)) {
		frame.ipv6 = (const void *)(bytes + at);

		size_t l4_len = rte_be_to_cpu_16(frame.ipv6->payload_len);

		if (len >= at + sizeof(*frame.ipv6) + l4_len)
			find_l4(&frame, frame.ipv6->proto, frame.ipv6 + 1, l4_len);
	}
	if (frame.type != RTE_ETHER_TYPE_IPV4 || len < at + sizeof(*frame.ip))
		return frame;

	const struct rte_ipv4_hdr *ip = (const void *)(bytes + at);
	size_t header = rte_ipv4_hdr_len(ip), total = rte_be_to_cpu_16(ip->total_length);

	if (header < sizeof(*ip) || total < header || len < at + total)
		return frame;
	frame.ip = ip;
	if ((ip->fragment_offset & RTE_BE16(RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK)) == 0)
		find_l4(&frame, ip->next_proto_id, bytes + at + header, total - header);
	return frame;
}

static uint32_t
toeplitz(const uint8_t *input, size_t len, const uint8_t *key)
{
	uint32_t window = (uint32_t)read_16(key) << 16 | read_16(key + 2), hash = 0;

	for (size_t i = 0; i < len; i++) {
		for (int bit = 7; bit >= 0; bit--) {
			hash ^= (input[i] >> bit & 1) != 0 ? window : 0;
			window = window << 1 | (key[i + 4] >> bit & 1);
		}
	}
	return hash;
}

uint32_t
frame_hash(const struct headers *frame, uint64_t types, const uint8_t *key)
{
	const bool ipv6 = frame->ipv6 != NULL;
	const size_t addresses_len = ipv6 ? 32 : 8, ports_len = 4;
	const uint64_t by_addresses = ipv6 ? RTE_ETH_RSS_IPV6 : RTE_ETH_RSS_IPV4;
	const uint64_t by_tcp = ipv6 ? RTE_ETH_RSS_NONFRAG_IPV6_TCP : RTE_ETH_RSS_NONFRAG_IPV4_TCP;
	const uint64_t by_udp = ipv6 ? RTE_ETH_RSS_NONFRAG_IPV6_UDP : RTE_ETH_RSS_NONFRAG_IPV4_UDP;
	uint8_t input[36];

	if (!ipv6 && frame->ip == NULL)
		return 0;
	/* In either family, the addresses end the fixed header. */
	memcpy(input,
	       RTE_PTR_SUB(ipv6 ? (const void *)(frame->ipv6 + 1) : frame->ip + 1, addresses_len),
	       addresses_len);
	if (frame->l4 == NULL || !(types & (frame->protocol == IPPROTO_TCP ? by_tcp : by_udp)))
		return (types & by_addresses) != 0 ? toeplitz(input, addresses_len, key) : 0;
	memcpy(input + addresses_len, frame->l4, ports_len);
	return toeplitz(input, addresses_len + ports_len, key);
}

uint16_t
frame_pseudo_sum(const struct headers *frame, uint64_t flags)
{
	return frame->ip != NULL ? rte_ipv4_phdr_cksum(frame->ip, flags)
				 : rte_ipv6_phdr_cksum(frame->ipv6, flags);
}

uint16_t
frame_l4_sum(const struct headers *frame, bool with_pseudo_header)
{
	uint32_t sum = rte_raw_cksum(frame->l4, frame->l4_len);

	if (with_pseudo_header)
		sum += frame_pseudo_sum(frame, 0);
	return sum + (sum >> 16);
}
