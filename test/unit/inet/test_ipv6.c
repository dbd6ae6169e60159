/* SPDX-License-Identifier: BSD-3-Clause */
/* IPv6 input: extension headers, fragments, errors and steering. */
#include "ipv6_frames.h"

#define PORT 7001

static struct frame frame, whole;

static void
assert_datagram(unsigned int len)
{
	ck_assert(packet.ipv6 && packet.protocol == IPPROTO_UDP && ip_intact(&packet));
	ck_assert_uint_eq(packet.host, host6(PEER6));
	ck_assert_uint_eq(packet.l4_len, 8 + len);
	ck_assert_mem_eq(packet.l4 + 8, noise, len);
}

static void
take_error(uint8_t type, uint8_t code, uint8_t pointer, struct frame *about)
{
	static struct frame error;
	const uint8_t *icmp = take_icmp6(&error, SELF6, PEER6, type);

	ck_assert_mem_eq(icmp + 4, ((uint8_t[]){0, 0, 0, pointer}), 4);
	ck_assert_uint_eq(icmp[1], code);
	ck_assert_uint_eq(error.len, RTE_MIN(about->len + 48, 14 + 1280u));
	ck_assert_mem_eq(icmp + 8, header6(about), error.len - 14 - 48);
}

static void
build_fragment6(uint32_t start, uint32_t end)
{
	uint32_t len = rte_be_to_cpu_16(header6(&whole)->payload_len);

	build6(&frame, PEER6, SELF6, IPPROTO_NONE, payload6(&whole) + start,
	       RTE_MIN(end, len) - start);
	header6(&frame)->proto = header6(&whole)->proto;
	add_extension(&frame, IPPROTO_FRAGMENT,
		      (uint8_t[8]){0, 0, start >> 8, start | (end < len), 7}, 8);
}

static enum netif_verdict
receive_fragment(uint32_t start, uint32_t end)
{
	build_fragment6(start, end);
	return receive(&frame);
}

START_TEST(extension_headers_are_passed_by_input_and_steering)
{
	conf.engines = 4;
	restart();
	build_udp6(&frame, PORT, 100);
	add_extension(&frame, IPPROTO_DSTOPTS, (uint8_t[16]){0, 1, 0x1e, 4}, 16);
	add_extension(&frame, IPPROTO_FRAGMENT, (uint8_t[8]){0}, 8);
	add_extension(&frame, IPPROTO_ROUTING, (uint8_t[8]){0, 0, 4, 0}, 8);
	add_extension(&frame, IPPROTO_HOPOPTS, (uint8_t[8]){0, 0, 1, 4}, 8);
	header6(&frame)->vtc_flow |= RTE_BE32(RTE_IPV6_HDR_ECN_CE);
	ck_assert_int_eq(steer(&frame, RTE_ETHER_MAX_LEN), PORT % 4);
	ck_assert_int_eq(receive_mbuf(to_mbuf(&frame, 1 + _i * 29)), NETIF_PACKET);
	assert_datagram(100);
	ck_assert(packet.congested);
	netif_refuse(&netif, &packet);
	take_error(ICMP6_DST_UNREACH, ICMP6_DST_UNREACH_NOPORT, 0, &frame);
}
END_TEST

static const struct {
	uint8_t type, header[8];
	int code; /* -1: no error is sent */
	uint8_t pointer;
} bad_headers[] = {
	{IPPROTO_DSTOPTS, {0, 0, 0x5e, 4}, -1, 0},
	{IPPROTO_DSTOPTS, {0, 0, 0, 0x9e, 3}, ICMP6_PARAMPROB_OPTION, 43},
	{IPPROTO_HOPOPTS, {0, 0, 0xde, 4}, ICMP6_PARAMPROB_OPTION, 42},
	{IPPROTO_DSTOPTS, {0, 0, 1, 5}, -1, 0},
	{IPPROTO_DSTOPTS, {0, 200}, -1, 0},
	{IPPROTO_ROUTING, {0, 0, 0, 1}, ICMP6_PARAMPROB_HEADER, 42},
	{IPPROTO_FRAGMENT, {0, 0, 0, 1}, ICMP6_PARAMPROB_HEADER, 4},
	{IPPROTO_FRAGMENT, {0, 0, 0xff, 0xf8}, ICMP6_PARAMPROB_HEADER, 42},
};

START_TEST(a_bad_header_ends_its_packet)
{
	build_udp6(&frame, PORT, 1401);
	add_extension(&frame, bad_headers[_i].type, bad_headers[_i].header, 8);
	assert_dropped(&frame, "drop_extension_header");
	if (bad_headers[_i].code >= 0)
		take_error(ICMP6_PARAM_PROB, bad_headers[_i].code, bad_headers[_i].pointer, &frame);
	memcpy(&header6(&frame)->dst_addr, address6(ALL_NODES).bytes, IPV6_ADDRESS_LEN);
	assert_dropped(&frame, "drop_extension_header");
	ck_assert_uint_eq(drain(), 0);
}
END_TEST

START_TEST(wrong_ends_and_missing_checksums_are_dropped)
{
	static const char *const cases[][3] = {
		{SELF6, SELF6, "drop_own_address"},
		{"ff02::2", SELF6, "drop_bad_source"},
		{"::1", SELF6, "drop_bad_source"},
		{"::ffff:10.0.0.2", SELF6, "drop_bad_source"},
		{"fe80::2", SELF6, "drop_wrong_scope"},
		{PEER6, LINK_LOCAL, "drop_wrong_scope"},
	};

	build_udp6(&whole, PORT, 10);
	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		build6(&frame, cases[i][0], cases[i][1], IPPROTO_UDP, payload6(&whole), 18);
		assert_dropped(&frame, cases[i][2]);
	}
	build6(&frame, PEER6, "fd00::3", IPPROTO_UDP, payload6(&whole), 18);
	ck_assert_int_eq(receive(&frame), NETIF_FOREIGN);
	memset(payload6(&whole) + 6, 0, 2);
	assert_dropped(&whole, "drop_malformed");
	whole.len--;
	assert_dropped(&whole, "drop_truncated");
}
END_TEST

START_TEST(a_node_takes_only_the_families_that_it_has)
{
	conf.ip = 0;
	restart();
	build_udp(&frame, PORT, noise, 1);
	frame.ip.dst_addr = RTE_IPV4_BROADCAST;
	seal(&frame);
	ck_assert_int_eq(receive(&frame), NETIF_FOREIGN);
	conf.ip6 = (struct ip_prefix){0};
	netif_readdress(&netif, &conf);
	build_udp6(&frame, PORT, 1);
	ck_assert_int_eq(receive(&frame), NETIF_FOREIGN);
}
END_TEST

START_TEST(fragments_are_joined_in_any_order_and_despite_repeats)
{
	const uint32_t step = 1400 - 248 * _i, len = 20001 - 3000 * _i;
	const uint32_t count = (len + 16 + step - 1) / step;

	build_udp6(&whole, PORT, len);
	add_extension(&whole, IPPROTO_DSTOPTS, (uint8_t[8]){0, 0, 1, 4}, 8);
	for (uint32_t i = count; i-- > 0;) {
		uint32_t start = (i + _i) % count * step;

		build_fragment6(start, start + step);
		if (_i % 2 != 0)
			add_extension(&frame, IPPROTO_HOPOPTS, (uint8_t[8]){0, 0, 1, 4}, 8);
		if (i > 0)
			ck_assert_int_eq(receive(&frame), NETIF_TAKEN);
		ck_assert_int_eq(receive(&frame), i > 0 ? NETIF_TAKEN : NETIF_PACKET);
	}
	assert_datagram(len);
	ck_assert(packet.reassembled);
	ck_assert_uint_eq(counter("drop_fragment_duplicate"), count - 1);
}
END_TEST

START_TEST(an_overlap_ends_the_packet_though_its_bytes_agree)
{
	build_udp6(&whole, PORT, 2000);
	receive_fragment(0, 1000);
	ck_assert_int_eq(receive_fragment(992, 2008), NETIF_TAKEN);
	ck_assert(counter("drop_fragment_conflict") == 2 && mbufs_in_use() == 0);
}
END_TEST

START_TEST(a_first_fragment_is_quoted_if_it_expires_or_lacks_headers)
{
	build_udp6(&whole, PORT, 2000);
	receive_fragment(1000, 2008);
	pass(6 * SECOND);
	ck_assert_uint_eq(drain(), 0);
	receive_fragment(0, 1000);
	pass(6 * SECOND);
	take_error(ICMP6_TIME_EXCEEDED, ICMP6_TIME_EXCEED_REASSEMBLY, 0, &frame);
	add_extension(&whole, IPPROTO_DSTOPTS, (uint8_t[16]){0, 1}, 16);
	for (uint32_t end = 8; end <= 16; end += 8) {
		receive_fragment(0, end);
		take_error(ICMP6_PARAM_PROB, 3, 0, &frame);
	}
}
END_TEST

static const struct {
	uint8_t icmp[8];
	int error; /* 0: it is not believed */
} errors[] = {
	{{ICMP6_DST_UNREACH, ICMP6_DST_UNREACH_NOPORT}, -ECONNREFUSED},
	{{ICMP6_DST_UNREACH, ICMP6_DST_UNREACH_ADMIN}, -EHOSTUNREACH},
	{{ICMP6_TIME_EXCEEDED, ICMP6_TIME_EXCEED_TRANSIT}, -EHOSTUNREACH},
	{{ICMP6_TIME_EXCEEDED, ICMP6_TIME_EXCEED_REASSEMBLY}, 0},
	{{ICMP6_PACKET_TOO_BIG, [6] = 1280 >> 8}, -EMSGSIZE},
	{{ICMP6_PACKET_TOO_BIG, [6] = 1279 >> 8, 1279 % 256}, 0},
};

START_TEST(an_error_names_the_packet_that_it_quotes)
{
	uint8_t message[8 + 56];

	conf.engines = 3;
	restart();
	build6(&whole, SELF6, PEER6, IPPROTO_UDP, (uint8_t[8]){PORT >> 8, PORT % 256}, 8);
	add_extension(&whole, IPPROTO_FRAGMENT, (uint8_t[8]){0, 0, 0, 1}, 8);
	memcpy(message, errors[_i].icmp, 8);
	memcpy(message + 8, header6(&whole), 56);
	build6(&frame, "fe80::9", SELF6, IPPROTO_ICMPV6, message, sizeof(message));
	ck_assert_int_eq(steer(&frame, RTE_ETHER_MAX_LEN), PORT % 3);
	ck_assert_int_eq(receive(&frame), errors[_i].error != 0 ? NETIF_ICMP_ERROR : NETIF_FOREIGN);
	if (errors[_i].error != 0)
		ck_assert(packet.error == errors[_i].error && packet.host == host6(PEER6) &&
			  packet.protocol == IPPROTO_UDP && packet.l4_len == 8);
}
END_TEST

START_TEST(no_path_is_narrower_than_1280)
{
	struct route route;

	netif_set_neighbour(&netif, host6(PEER6), &peer_mac);
	netif_lower_mtu(&netif, host6(PEER6), 600, SECOND);
	ck_assert_int_eq(netif_route(&netif, host6(PEER6), &route), 0);
	ck_assert_uint_eq(route_room(&route), 1240);
}
END_TEST

UNIT_TESTS("ipv6")
{
	use_ipv6_fixture(tcase);
	tcase_add_loop_test(tcase, extension_headers_are_passed_by_input_and_steering, 0, 8);
	tcase_add_loop_test(tcase, a_bad_header_ends_its_packet, 0, RTE_DIM(bad_headers));
	tcase_add_test(tcase, wrong_ends_and_missing_checksums_are_dropped);
	tcase_add_test(tcase, a_node_takes_only_the_families_that_it_has);
	tcase_add_loop_test(tcase, fragments_are_joined_in_any_order_and_despite_repeats, 0, 6);
	tcase_add_test(tcase, an_overlap_ends_the_packet_though_its_bytes_agree);
	tcase_add_test(tcase, a_first_fragment_is_quoted_if_it_expires_or_lacks_headers);
	tcase_add_loop_test(tcase, an_error_names_the_packet_that_it_quotes, 0, RTE_DIM(errors));
	tcase_add_test(tcase, no_path_is_narrower_than_1280);
}
