/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks on received frames, and steering. */
#include "fixture.h"
#include "proto/proto.h"

static struct frame frame;

START_TEST(a_packet_is_found_behind_options_and_before_padding)
{
	static const unsigned int segments[] = {1, 13, 37, 1500};
	struct frame plain;

	build_udp(&plain, 7, noise, 300);
	build_ip(&frame, IPPROTO_UDP, "\1\1\1\1", 4);
	memcpy(frame.l4 + 4, plain.l4, 308);
	frame.ip.version_ihl++;
	frame.ip.type_of_service = RTE_IPV4_HDR_ECN_CE;
	frame.ip.total_length = RTE_BE16(24 + 308 + 3);
	frame.len += 308 + 3 + 5;
	seal(&frame);
	ck_assert_int_eq(receive_mbuf(to_mbuf(&frame, segments[_i])), NETIF_PACKET);
	ck_assert_uint_eq(packet.l4_len, 308);
	ck_assert(host_ipv4(&netif, packet.host) == PEER && packet.congested && !packet.verified);
	ck_assert(ip_intact(&packet) && !packet.reassembled);
}

START_TEST(bad_headers_are_dropped_by_reason)
{
	static const struct {
		unsigned int offset; /* from the IP header */
		uint8_t value;
		const char *reason;
	} faults[] = {
		{0, 0x65, "drop_malformed"},  {0, 0x44, "drop_malformed"},
		{3, 19, "drop_malformed"},    {3, 27, "drop_malformed"},
		{3, 39, "drop_truncated"},    {9, IPPROTO_TCP, "drop_malformed"},
		{12, 224, "drop_bad_source"}, {12, 127, "drop_bad_source"},
		{15, 1, "drop_own_address"},  {25, 7, "drop_malformed"},
		{25, 19, "drop_malformed"},
	};

	for (size_t i = 0; i < RTE_DIM(faults); i++) {
		build_udp(&frame, 7, noise, 10);
		((uint8_t *)&frame)[offsetof(struct frame, ip) + faults[i].offset] =
			faults[i].value;
		seal(&frame);
		assert_dropped(&frame, faults[i].reason);
	}
	build_udp(&frame, 7, noise, 10);
	frame.ip.time_to_live++;
	assert_dropped(&frame, "drop_ip_checksum");
	while (frame.len-- > 0)
		assert_dropped(&frame, "drop_truncated");
}

static enum netif_verdict
receive_flagged(uint64_t flags)
{
	struct rte_mbuf *mbuf = to_mbuf(&frame, 1500);

	mbuf->ol_flags = flags;
	mbuf->vlan_tci = 5;
	return receive_mbuf(mbuf);
}

START_TEST(the_ports_checksum_verdicts_are_used)
{
	build_udp(&frame, 7, noise, 10);
	/* Some ports call good packets bad, so those are checked again. */
	ck_assert_int_eq(receive_flagged(RTE_MBUF_F_RX_IP_CKSUM_BAD | RTE_MBUF_F_RX_L4_CKSUM_BAD),
			 NETIF_PACKET);
	ck_assert(!packet.verified);
	frame.ip.hdr_checksum++;
	ck_assert_int_eq(receive_flagged(RTE_MBUF_F_RX_IP_CKSUM_GOOD | RTE_MBUF_F_RX_L4_CKSUM_GOOD),
			 NETIF_PACKET);
	ck_assert(packet.verified);
}

START_TEST(only_plain_udp_may_leave_its_checksum_out)
{
	build_udp(&frame, _i == 0 ? 7 : NATIVE_UDP_PORT, noise, 10);
	frame.udp.dgram_cksum = 0;
	ck_assert_int_eq(receive(&frame), NETIF_PACKET);
	ck_assert_int_eq(ip_intact(&packet), _i == 0);
}

START_TEST(frames_for_others_are_foreign)
{
	build_udp(&frame, 7, noise, 20);
	frame.ether.dst_addr = other_mac;
	ck_assert_int_eq(receive(&frame), NETIF_FOREIGN);
	frame.ether.dst_addr = everyone;
	frame.ip.dst_addr = ROUTER;
	seal(&frame);
	ck_assert_int_eq(receive(&frame), NETIF_FOREIGN);
	frame.ip.dst_addr = IP(10, 255, 255, 255);
	seal(&frame);
	ck_assert_int_eq(receive(&frame), NETIF_PACKET);
	frame.udp.dst_port = RTE_BE16(NATIVE_UDP_PORT);
	ck_assert_int_eq(receive(&frame), NETIF_FOREIGN);
	frame.ip.next_proto_id = IPPROTO_TCP;
	seal(&frame);
	ck_assert_int_eq(receive(&frame), NETIF_FOREIGN);
}

START_TEST(only_the_nodes_vlan_is_heard)
{
	struct route route;

	conf.vlan = 5;
	restart();
	build_udp(&frame, 7, noise, 10);
	ck_assert_int_eq(receive(&frame), NETIF_FOREIGN);
	ck_assert_int_eq(receive_flagged(RTE_MBUF_F_RX_VLAN_STRIPPED), NETIF_PACKET);
	add_tag(&frame, 0xe005);
	ck_assert_int_eq(receive(&frame), NETIF_PACKET);
	ck_assert(ip_intact(&packet));
	build_udp(&frame, 7, noise, 10);
	add_tag(&frame, 6);
	ck_assert_int_eq(receive(&frame), NETIF_FOREIGN);

	netif_route(&netif, host_get(&netif, PEER), &route);
	take(&frame);
	ck_assert_uint_eq(frame.ether.ether_type, RTE_BE16(RTE_ETHER_TYPE_VLAN));
	ck_assert_mem_eq(&frame.ip, "\0\5\x08\x06", RTE_VLAN_HLEN);
}

static void
wrap_in_icmp_error(void)
{
	uint8_t icmp[8 + 20 + 12] = {3, 3};

	memcpy(icmp + 8, &frame.ip, 20);
	memcpy(icmp + 28, frame.l4, 12);
	build_ip(&frame, IPPROTO_ICMP, icmp, sizeof(icmp));
}

START_TEST(frames_are_steered_by_local_port)
{
	struct frame whole;

	conf.engines = 7;
	conf.index = 6;
	restart();
	build_udp(&frame, 7002, noise, 20);
	ck_assert_int_eq(steer(&frame, 20), 7002 % 7);
	wrap_in_icmp_error();
	ck_assert_int_eq(steer(&frame, 20), PEER_PORT % 7);
	frame.l4[0] = 8;
	ck_assert_int_eq(steer(&frame, 20), 6);

	build_udp(&frame, NATIVE_UDP_PORT, "\1\0\2\0", 4);
	ck_assert_int_eq(steer(&frame, 20), 0x200 % 7);
	wrap_in_icmp_error();
	ck_assert_int_eq(steer(&frame, 20), PEER_PORT % 7);
	build_arp(&frame, RTE_ARP_OP_REPLY, &peer_mac, PEER, SELF);
	ck_assert_int_eq(steer(&frame, 20), NETIF_EVERY_ENGINE);

	build_udp(&whole, 7002, noise, 100);
	build_fragment(&frame, &whole, 0, 48);

	int engine = steer(&frame, 20);

	conf.index = 1;
	conf.seed[0]++;
	restart();
	build_fragment(&frame, &whole, 48, 108);
	ck_assert_int_eq(steer(&frame, 20), engine);
}

START_TEST(mangled_frames_do_no_harm)
{
	struct frame whole;

	conf.skip_checksums = true;
	conf.engines = 3;
	restart();
	build_udp(&whole, 7, noise, 400);
	for (int round = 0; round < 50000; round++) {
		uint32_t start = 8 * below(50);

		build_fragment(&frame, &whole, below(2) * start, start + 8 + 8 * below(50));
		if (below(3) == 0)
			wrap_in_icmp_error();
		if (below(10) == 0)
			build_arp(&frame, RTE_ARP_OP_REQUEST, &peer_mac, PEER, SELF);
		for (int faults = below(4); faults > 0; faults--)
			((uint8_t *)&frame)[offsetof(struct frame, ether) + below(70)] = below(256);
		frame.len -= below(10) == 0 ? below(frame.len) : 0;
		if (steer(&frame, 20) >= 3)
			ck_abort();
		receive_mbuf(to_mbuf(&frame, 1 + below(500)));
		drain();
	}
	ck_assert_uint_gt(counter("packets_reassembled"), 100);
	ck_assert_uint_gt(counter("drop_fragment_conflict"), 100);
}

UNIT_TESTS("input")
{
	use_fixture(tcase);
	tcase_add_loop_test(tcase, a_packet_is_found_behind_options_and_before_padding, 0, 4);
	tcase_add_test(tcase, bad_headers_are_dropped_by_reason);
	tcase_add_test(tcase, the_ports_checksum_verdicts_are_used);
	tcase_add_loop_test(tcase, only_plain_udp_may_leave_its_checksum_out, 0, 2);
	tcase_add_test(tcase, frames_for_others_are_foreign);
	tcase_add_test(tcase, only_the_nodes_vlan_is_heard);
	tcase_add_test(tcase, frames_are_steered_by_local_port);
	tcase_add_test(tcase, mangled_frames_do_no_harm);
}
