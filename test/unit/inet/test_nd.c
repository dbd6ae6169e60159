/* SPDX-License-Identifier: BSD-3-Clause */
/* Neighbour discovery, duplicate address detection and MLD. */
#include "ipv6_frames.h"

#define SOLICITED_FLAG 0x40
#define OVERRIDE_FLAG 0x20
#define MLD_V2_REPORT 143

static struct frame frame;

/* `mac` may be NULL. */
static void
build_nd(uint8_t type, uint8_t flags, const char *src, const char *dst, const char *target,
	 const struct rte_ether_addr *mac)
{
	uint8_t message[32] = {type, [4] = flags, [24] = type == ND_NEIGHBOR_SOLICIT ? 1 : 2, 1};

	memcpy(message + 8, address6(target).bytes, IPV6_ADDRESS_LEN);
	if (mac != NULL)
		memcpy(message + 26, mac, sizeof(*mac));
	build6(&frame, src, dst, IPPROTO_ICMPV6, message, mac != NULL ? 32 : 24);
}

static void
advertise(const char *target, uint8_t flags, const struct rte_ether_addr *mac)
{
	build_nd(ND_NEIGHBOR_ADVERT, flags, target, flags & SOLICITED_FLAG ? SELF6 : ALL_NODES,
		 target, mac);
	receive(&frame);
}

static const uint8_t *
take_nd(const char *src, const char *dst, uint8_t type, const char *target)
{
	const uint8_t *message = take_icmp6(&frame, src, dst, type);

	ck_assert_uint_eq(header6(&frame)->hop_limits, 255);
	ck_assert_mem_eq(message + 8, address6(target).bytes, IPV6_ADDRESS_LEN);
	return message;
}

static void
assert_route(const char *dst, const struct rte_ether_addr *mac)
{
	struct route route;

	ck_assert_int_eq(netif_route(&netif, host6(dst), &route), 0);
	ck_assert_mem_eq(route.header, mac, sizeof(*mac));
}

static int
try_route(const char *dst)
{
	return netif_route(&netif, host6(dst), &(struct route){0});
}

START_TEST(a_neighbour_is_asked_in_its_group_and_moves_only_by_an_override)
{
	ck_assert_int_eq(try_route(PEER6), -EAGAIN);
	ck_assert_mem_eq(take_nd(SELF6, "ff02::1:ff00:2", ND_NEIGHBOR_SOLICIT, PEER6) + 26,
			 &own_mac, sizeof(own_mac));
	ck_assert_mem_eq(&frame.ether.dst_addr, "\x33\x33\xff\0\0\2", 6);
	advertise(PEER6, SOLICITED_FLAG, NULL);
	ck_assert_int_eq(try_route(PEER6), -EAGAIN);
	advertise(PEER6, SOLICITED_FLAG, &peer_mac);
	assert_route(PEER6, &peer_mac);
	pass(SECOND);
	advertise(PEER6, 0, &other_mac);
	assert_route(PEER6, &peer_mac);
	take_nd(SELF6, PEER6, ND_NEIGHBOR_SOLICIT, PEER6);
	advertise(PEER6, OVERRIDE_FLAG, &other_mac);
	assert_route(PEER6, &other_mac);
}
END_TEST

START_TEST(routes_choose_the_router_and_the_source)
{
	ck_assert_int_eq(try_route("2001:db8::1"), -EHOSTUNREACH);
	conf.gateway6 = address6("fe80::9");
	restart();
	ck_assert_int_eq(try_route("ff05::1"), -EHOSTUNREACH);
	ck_assert_int_eq(try_route("2001:db8::1"), -EAGAIN);
	take_nd(LINK_LOCAL, "ff02::1:ff00:9", ND_NEIGHBOR_SOLICIT, "fe80::9");
	advertise("fe80::9", SOLICITED_FLAG, &other_mac);
	assert_route("2001:db8::1", &other_mac);
	ck_assert_int_eq(try_route(PEER6), -EAGAIN);
	pass(3200 * MILLISECOND);
	ck_assert_int_eq(try_route(PEER6), -EHOSTUNREACH);
	ck_assert(counter("nd_failures") == 1 && counter("arp_failures") == 0);
}
END_TEST

START_TEST(a_solicitation_is_answered_by_the_first_engine_and_learnt_by_all)
{
	conf.engines = 2;
	conf.index = _i;
	restart();
	build_nd(ND_NEIGHBOR_SOLICIT, 0, PEER6, SOLICITED, SELF6, &other_mac);

	struct rte_mbuf *mbuf = to_mbuf(&frame, RTE_ETHER_MAX_LEN);

	ck_assert_int_eq(netif_steer(&netif, mbuf), NETIF_EVERY_ENGINE);
	ck_assert_int_eq(receive_mbuf(mbuf), NETIF_TAKEN);
	assert_route(PEER6, &other_mac);
	if (_i == 0) {
		ck_assert_uint_eq(take_nd(SELF6, PEER6, ND_NEIGHBOR_ADVERT, SELF6)[4],
				  SOLICITED_FLAG | OVERRIDE_FLAG);
		ck_assert_mem_eq(&frame.ether.dst_addr, &other_mac, sizeof(other_mac));
	}
	ck_assert_uint_eq(drain(), 0);
}
END_TEST

START_TEST(invalid_messages_change_nothing)
{
	build_nd(ND_NEIGHBOR_SOLICIT, 0, PEER6, SOLICITED, SELF6, &peer_mac);
	header6(&frame)->hop_limits = 254;
	assert_dropped(&frame, "drop_malformed");
	header6(&frame)->hop_limits = 255;
	add_extension(&frame, IPPROTO_FRAGMENT, (uint8_t[8]){0}, 8);
	assert_dropped(&frame, "drop_malformed");
	build_nd(ND_NEIGHBOR_SOLICIT, 0, PEER6, SOLICITED, SELF6, &peer_mac);
	payload6(&frame)[25] = 0; /* an option of no length, which the next byte makes up for */
	payload6(&frame)[27]++;
	assert_dropped(&frame, "drop_malformed");
	payload6(&frame)[27]++;
	assert_dropped(&frame, "drop_icmp_checksum");
	build_nd(ND_NEIGHBOR_SOLICIT, 0, "::", SOLICITED, SELF6, &peer_mac);
	assert_dropped(&frame, "drop_malformed");
	build_nd(ND_NEIGHBOR_ADVERT, SOLICITED_FLAG, PEER6, ALL_NODES, PEER6, &peer_mac);
	assert_dropped(&frame, "drop_malformed");
	ck_assert_uint_eq(drain(), 0);
	ck_assert_int_eq(try_route(PEER6), -EAGAIN);
}
END_TEST

START_TEST(an_address_is_probed_for_until_nobody_else_has_it_and_then_defended)
{
	conf.ip = 0;
	conf.probe = true;
	restart();
	netif_set_link(&netif, true);
	pass(0);
	ck_assert_mem_eq(take_icmp6(&frame, "::", "ff02::16", MLD_V2_REPORT) + 12,
			 address6(SOLICITED).bytes, IPV6_ADDRESS_LEN);
	take_nd("::", SOLICITED, ND_NEIGHBOR_SOLICIT, SELF6);
	ck_assert_uint_eq(frame.len, 14 + 40 + 24);
	ck_assert_int_eq(receive(&frame), NETIF_FOREIGN); /* its own, reflected */
	take_nd("::", SOLICITED, ND_NEIGHBOR_SOLICIT, LINK_LOCAL);
	ck_assert_uint_eq(counter("address_conflicts"), 0);

	if (_i == 0)
		build_nd(ND_NEIGHBOR_ADVERT, OVERRIDE_FLAG, SELF6, ALL_NODES, SELF6, &peer_mac);
	else
		build_nd(ND_NEIGHBOR_SOLICIT, 0, "::", SOLICITED, SELF6, NULL);
	receive(&frame);
	ck_assert_uint_eq(counter("address_conflicts"), 1);
	pass(500 * MILLISECOND);
	drain();
	build_udp6(&frame, 7000, 1);
	assert_dropped(&frame, "drop_address_unclaimed");
	build_nd(ND_NEIGHBOR_SOLICIT, 0, PEER6, SOLICITED, SELF6, &peer_mac);
	receive(&frame);
	ck_assert_uint_eq(drain(), 0);

	pass(2 * SECOND);
	drain();
	build_nd(ND_NEIGHBOR_SOLICIT, 0, "::", SOLICITED, SELF6, NULL);
	receive(&frame);
	ck_assert_uint_eq(take_nd(SELF6, ALL_NODES, ND_NEIGHBOR_ADVERT, SELF6)[4], OVERRIDE_FLAG);
}
END_TEST

START_TEST(an_address_in_use_receives_while_it_is_probed_for_again)
{
	conf.probe = true;
	restart();
	for (int i = 0; i < 5; i++)
		pass(10 * MILLISECOND);
	for (int bounces = 0; bounces < 2; bounces++) {
		netif_set_link(&netif, false);
		netif_set_link(&netif, true);
		build_udp6(&frame, 7000, 1);
		ck_assert_int_eq(receive(&frame), NETIF_PACKET);
	}
	build_nd(ND_NEIGHBOR_ADVERT, OVERRIDE_FLAG, SELF6, ALL_NODES, SELF6, &peer_mac);
	receive(&frame);
	drain();
	build_udp6(&frame, 7000, 1);
	assert_dropped(&frame, "drop_address_unclaimed");
}
END_TEST

static void
query(const char *group, unsigned int len, uint8_t hops)
{
	uint8_t message[28] = {MLD_LISTENER_QUERY, [5] = 100};

	memcpy(message + 8, address6(group).bytes, IPV6_ADDRESS_LEN);
	build6(&frame, "fe80::9", ALL_NODES, IPPROTO_ICMPV6, message, len);
	add_extension(&frame, IPPROTO_HOPOPTS, (uint8_t[8]){0, 0, 5, 2, 0, 0, 1, 0}, 8);
	header6(&frame)->hop_limits = hops;
	ck_assert_int_eq(receive(&frame), NETIF_FOREIGN);
	pass(100 * MILLISECOND);
}

START_TEST(queries_are_answered_in_their_own_version)
{
	query("::", 28, 2);
	query("ff02::1:ff00:7", 28, 1);
	ck_assert_uint_eq(drain(), 0);
	query("::", 28, 1);
	ck_assert_mem_eq(take_icmp6(&frame, LINK_LOCAL, "ff02::16", MLD_V2_REPORT) + 6, "\0\1\2",
			 3);
	ck_assert_uint_eq(header6(&frame)->hop_limits, 1);
	query(SOLICITED, 24, 1);
	ck_assert_mem_eq(take_icmp6(&frame, LINK_LOCAL, SOLICITED, MLD_LISTENER_REPORT) + 8,
			 address6(SOLICITED).bytes, IPV6_ADDRESS_LEN);
	ck_assert_uint_eq(drain(), 0);
}
END_TEST

UNIT_TESTS("nd")
{
	use_ipv6_fixture(tcase);
	tcase_add_test(tcase, a_neighbour_is_asked_in_its_group_and_moves_only_by_an_override);
	tcase_add_test(tcase, routes_choose_the_router_and_the_source);
	tcase_add_loop_test(tcase, a_solicitation_is_answered_by_the_first_engine_and_learnt_by_all,
			    0, 2);
	tcase_add_test(tcase, invalid_messages_change_nothing);
	tcase_add_loop_test(
		tcase, an_address_is_probed_for_until_nobody_else_has_it_and_then_defended, 0, 2);
	tcase_add_test(tcase, an_address_in_use_receives_while_it_is_probed_for_again);
	tcase_add_test(tcase, queries_are_answered_in_their_own_version);
}
