/* SPDX-License-Identifier: BSD-3-Clause */
#include <netinet/ip_icmp.h>

#include "fixture.h"

static struct frame frame, answer;

static void
build_icmp(struct icmphdr header, const void *data, unsigned int len)
{
	static uint8_t icmp[UINT16_MAX];

	memcpy(icmp, &header, sizeof(header));
	memcpy(icmp + sizeof(header), data, len);
	header.checksum = ~rte_raw_cksum(icmp, sizeof(header) + len);
	memcpy(icmp, &header, sizeof(header));
	build_ip(&frame, IPPROTO_ICMP, icmp, sizeof(header) + len);
}

START_TEST(echoes_of_every_size_are_answered)
{
	static const unsigned int sizes[] = {0, 1, 1472, 1473, 2953, 65507};
	unsigned int len = sizeof(struct icmphdr) + sizes[_i];
	struct frame part;

	build_icmp((struct icmphdr){.type = ICMP_ECHO, .un.echo = {7, 9}}, noise, sizes[_i]);
	for (unsigned int start = 0; start < len; start += 1480) {
		build_fragment(&part, &frame, start, start + 1480);
		ck_assert_int_eq(receive_mbuf(to_mbuf(&part, 333)), NETIF_TAKEN);
	}
	take_packet(&answer, 1500);
	ck_assert_uint_eq(answer.len, frame.len);
	ck_assert(answer.ip.dst_addr == PEER && answer.l4[0] == ICMP_ECHOREPLY);
	ck_assert_mem_eq(&answer.ether.dst_addr, &peer_mac, sizeof(peer_mac));
	ck_assert_mem_eq(answer.l4 + 4, frame.l4 + 4, len - 4);
	ck_assert_uint_eq(rte_raw_cksum(answer.l4, len), UINT16_MAX);
}

START_TEST(a_damaged_echo_is_not_answered)
{
	build_icmp((struct icmphdr){.type = ICMP_ECHO}, noise, 50);
	frame.l4[20]++;
	assert_dropped(&frame, "drop_icmp_checksum");
	ck_assert_uint_eq(drain(), 0);
}

START_TEST(errors_give_the_quoted_packet)
{
	static const int cases[][3] = {
		{ICMP_DEST_UNREACH, ICMP_PORT_UNREACH, -ECONNREFUSED},
		{ICMP_DEST_UNREACH, ICMP_NET_UNREACH, -EHOSTUNREACH},
		{ICMP_DEST_UNREACH, ICMP_FRAG_NEEDED, -EMSGSIZE},
		{ICMP_TIME_EXCEEDED, ICMP_EXC_TTL, -EHOSTUNREACH},
	};
	struct icmphdr icmp = {cases[_i][0], cases[_i][1], .un.frag.mtu = RTE_BE16(1234)};
	const uint8_t *quote = (uint8_t *)&answer + offsetof(struct frame, ip);

	build_udp(&answer, 7, noise, 1000);
	build_icmp(icmp, quote, 28);
	ck_assert_int_eq(receive(&frame), NETIF_FOREIGN);
	answer.ip.src_addr = SELF;
	answer.ip.dst_addr = REMOTE;
	build_icmp(icmp, quote, 27);
	assert_dropped(&frame, "drop_malformed");
	build_icmp(icmp, quote, 28);
	ck_assert_int_eq(receive(&frame), NETIF_ICMP_ERROR);
	ck_assert_int_eq(packet.error, cases[_i][2]);
	ck_assert(packet.mtu == 1234 && host_ipv4(&netif, packet.host) == REMOTE &&
		  packet.l4_len == 8);
	ck_assert_mem_eq(packet.l4, answer.l4, 8);
}

START_TEST(refusals_quote_the_packet_and_are_rationed)
{
	build_udp(&frame, 7, noise, 11);
	receive(&frame);
	netif_refuse(&netif, &packet);
	take_packet(&answer, 1500);
	ck_assert(answer.l4[0] == ICMP_DEST_UNREACH && answer.l4[1] == ICMP_PORT_UNREACH);
	ck_assert_mem_eq(answer.l4 + 8, &frame.ip, 39);
	ck_assert_uint_eq(rte_raw_cksum(answer.l4, 8 + 39), UINT16_MAX);
	for (int i = 0; i < 10000; i++) {
		netif_refuse(&netif, &packet);
		pass(10 * MICROSECOND);
	}
	ck_assert_uint_eq(drain(), 50 + 100 - 1);

	pass(SECOND);
	frame.ip.dst_addr = RTE_IPV4_BROADCAST;
	seal(&frame);
	receive(&frame);
	netif_refuse(&netif, &packet);
	ck_assert_uint_eq(drain(), 0);
}

UNIT_TESTS("icmp")
{
	use_fixture(tcase);
	tcase_add_loop_test(tcase, echoes_of_every_size_are_answered, 0, 6);
	tcase_add_test(tcase, a_damaged_echo_is_not_answered);
	tcase_add_loop_test(tcase, errors_give_the_quoted_packet, 0, 4);
	tcase_add_test(tcase, refusals_quote_the_packet_and_are_rationed);
}
