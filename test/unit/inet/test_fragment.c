/* SPDX-License-Identifier: BSD-3-Clause */
/* Frames from the node's ethdev. */
#include "fixture.h"

static struct frame frame, sent;

static int
forward(void)
{
	return netif_forward(&netif, to_mbuf(&frame, 999));
}

START_TEST(large_packets_are_fragmented)
{
	static const unsigned int cases[][2] = {{1472, 1}, {1473, 2}, {2952, 2}, {65507, 45}};

	build_udp(&frame, 7, noise, cases[_i][0]);
	ck_assert_int_eq(forward(), 0);
	ck_assert_uint_eq(take_packet(&sent, 1500), cases[_i][1]);
	ck_assert_uint_eq(sent.len, frame.len);
	ck_assert_mem_eq(sent.l4, frame.l4, 8 + cases[_i][0]);
}

START_TEST(what_may_not_be_fragmented_is_dropped)
{
	build_udp(&frame, 7, noise, 1473);
	if (_i == 0)
		frame.ip.fragment_offset = RTE_BE16(DONT);
	else if (_i == 1)
		frame.ether.ether_type = RTE_BE16(RTE_ETHER_TYPE_IPV6);
	else
		frame.ip.total_length = RTE_BE16(1502);
	ck_assert_int_eq(forward(), -EMSGSIZE);
	ck_assert(counter("drop_too_big") == 1 && drain() == 0);
}

START_TEST(a_packet_is_queued_whole_or_not_at_all)
{
	build_udp(&frame, 7, noise, 65507);
	for (int i = 0; i < 5; i++)
		ck_assert_int_eq(forward(), 0);

	struct rte_mbuf *mbuf = to_mbuf(&frame, 1500);

	ck_assert_int_eq(netif_forward(&netif, mbuf), -EAGAIN);
	ck_assert_uint_eq(drain(), 5 * 45);
	ck_assert_int_eq(netif_forward(&netif, mbuf), 0);
}

START_TEST(the_path_mtu_and_checksum_offload_are_honoured)
{
	build_udp(&frame, 7, noise, 1400);

	uint16_t checksum = frame.udp.dgram_cksum;

	frame.udp.dgram_cksum = rte_ipv4_phdr_cksum(&frame.ip, 0);

	struct rte_mbuf *mbuf = to_mbuf(&frame, 333);

	mbuf->ol_flags = RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_UDP_CKSUM;
	netif_lower_mtu(&netif, host_get(&netif, frame.ip.dst_addr), 701, PATH_MTU_KEPT);
	ck_assert_int_eq(netif_forward(&netif, mbuf), 0);
	ck_assert_uint_eq(take_packet(&sent, 701), 3);
	ck_assert_uint_eq(sent.udp.dgram_cksum, checksum);
}

START_TEST(tags_copied_options_and_offsets_carry_over)
{
	/* Record Route stays in the first fragment; Router Alert goes in all. */
	static const uint8_t options[] = {7, 3, 4, 1, 0x94, 4, 0, 0};
	static const uint8_t later[] = {1, 1, 1, 1, 0x94, 4, 0, 0};
	const uint8_t *bytes = (uint8_t *)&sent + offsetof(struct frame, ip) + RTE_VLAN_HLEN;
	const struct rte_ipv4_hdr *ip = (const void *)bytes;

	build_ip(&frame, IPPROTO_UDP, noise, 2008);
	memcpy(frame.l4, options, sizeof(options));
	frame.ip.version_ihl += 2;
	frame.ip.fragment_offset = RTE_BE16(MORE | 100);
	add_tag(&frame, 9);
	ck_assert_int_eq(forward(), 0);
	take(&sent);
	ck_assert_uint_eq(sent.len, 18 + 1500);
	ck_assert_mem_eq(bytes + 20, options, sizeof(options));
	take(&sent);
	ck_assert_mem_eq(&sent.ether, &frame.ether, 18);
	ck_assert_mem_eq(bytes + 20, later, sizeof(later));
	ck_assert_mem_eq(bytes + 28, noise + 8 + 1472, 2000 - 1472);
	ck_assert_uint_eq(rte_be_to_cpu_16(ip->fragment_offset), MORE | (100 + 1472 / 8));
	ck_assert_uint_eq(rte_raw_cksum(ip, 28), UINT16_MAX);
}

UNIT_TESTS("fragment")
{
	use_fixture(tcase);
	tcase_add_loop_test(tcase, large_packets_are_fragmented, 0, 4);
	tcase_add_loop_test(tcase, what_may_not_be_fragmented_is_dropped, 0, 3);
	tcase_add_test(tcase, a_packet_is_queued_whole_or_not_at_all);
	tcase_add_test(tcase, the_path_mtu_and_checksum_offload_are_honoured);
	tcase_add_test(tcase, tags_copied_options_and_offsets_carry_over);
}
