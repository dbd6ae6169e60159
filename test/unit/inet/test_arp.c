/* SPDX-License-Identifier: BSD-3-Clause */
/* ARP and routes. */
#include "fixture.h"

static struct route route;
static struct frame frame;

static void
assert_routed(rte_be32_t ip, const struct rte_ether_addr *mac)
{
	ck_assert_int_eq(netif_route(&netif, host_get(&netif, ip), &route), 0);
	ck_assert(route_fresh(&netif, &route));
	ck_assert_mem_eq(route.header, mac, sizeof(*mac));
}

static void
assert_sent(uint16_t opcode, const struct rte_ether_addr *to, rte_be32_t target)
{
	take(&frame);
	ck_assert_mem_eq(&frame.ether.dst_addr, to, sizeof(*to));
	ck_assert_uint_eq(rte_be_to_cpu_16(arp_of(&frame)->arp_opcode), opcode);
	ck_assert_uint_eq(arp_of(&frame)->arp_data.arp_tip, target);
	ck_assert_uint_eq(arp_of(&frame)->arp_data.arp_sip, SELF);
	ck_assert_mem_eq(&arp_of(&frame)->arp_data.arp_sha, &netif.conf.mac, sizeof(*to));
}

static void
resolve(rte_be32_t ip, rte_be32_t hop)
{
	uint32_t epoch = netif.route_epoch;

	ck_assert_int_eq(netif_route(&netif, host_get(&netif, ip), &route), -EAGAIN);
	assert_sent(RTE_ARP_OP_REQUEST, &everyone, hop);
	receive_arp(RTE_ARP_OP_REPLY, &peer_mac, hop, SELF);
	ck_assert_uint_ne(netif.route_epoch, epoch);
	assert_routed(ip, &peer_mac);
}

START_TEST(the_node_announces_itself_and_a_new_mac)
{
	netif_free(&netif);
	ck_assert_int_eq(netif_init(&netif, &conf, 0), 0);
	pass(0);
	assert_sent(RTE_ARP_OP_REQUEST, &everyone, SELF);
	ck_assert_uint_eq(netif.due, NEVER);
	resolve(PEER, PEER);
	netif_set_mac(&netif, &other_mac);
	ck_assert(!route_fresh(&netif, &route));
	pass(0);
	assert_sent(RTE_ARP_OP_REQUEST, &everyone, SELF);
}

START_TEST(every_engine_learns_an_asker_and_the_first_answers)
{
	conf.engines = 2;
	conf.index = _i;
	restart();
	receive_arp(RTE_ARP_OP_REQUEST, &peer_mac, PEER, SELF);
	if (_i == 0)
		assert_sent(RTE_ARP_OP_REPLY, &peer_mac, PEER);
	assert_routed(PEER, &peer_mac);
	build_arp(&frame, RTE_ARP_OP_REQUEST, &other_mac, ROUTER, PEER);
	ck_assert_int_eq(receive(&frame), _i == 0 ? NETIF_FOREIGN : NETIF_TAKEN);
	ck_assert_uint_eq(drain(), 0);
	ck_assert_int_eq(netif_route(&netif, host_get(&netif, ROUTER), &route), -EAGAIN);
}

START_TEST(a_silent_host_fails_after_three_seconds_and_briefly)
{
	uint32_t epoch = netif.route_epoch;

	ck_assert_int_eq(netif_route(&netif, host_get(&netif, PEER), &route), -EAGAIN);
	pass(10 * MILLISECOND);
	ck_assert_uint_eq(drain(), 3);
	pass(2900 * MILLISECOND);
	ck_assert_int_eq(netif_route(&netif, host_get(&netif, PEER), &route), -EAGAIN);
	ck_assert_uint_eq(netif.route_epoch, epoch);
	pass(200 * MILLISECOND);
	ck_assert_uint_ne(netif.route_epoch, epoch);
	ck_assert_int_eq(netif_route(&netif, host_get(&netif, PEER), &route), -EHOSTUNREACH);
	drain();
	if (_i == 0) {
		pass(SECOND);
	} else {
		build_udp(&frame, 7, noise, 1);
		receive(&frame);
	}
	resolve(PEER, PEER);
}

START_TEST(steady_traffic_never_waits_for_a_refresh)
{
	unsigned int questions = 0;

	resolve(PEER, PEER);
	for (int second = 0; second < 1000; second++) {
		pass(SECOND);
		if (!route_fresh(&netif, &route))
			assert_routed(PEER, &peer_mac);
		if (netif.wire.count == 0)
			continue;
		assert_sent(RTE_ARP_OP_REQUEST, &peer_mac, PEER);
		receive_arp(RTE_ARP_OP_REPLY, &peer_mac, PEER, SELF);
		questions++;
	}
	ck_assert_uint_eq(questions, 1000 / 60);
	pass(300 * SECOND);
	resolve(PEER, PEER);
}

START_TEST(a_changed_mac_is_found_by_doubt_or_announcement)
{
	resolve(PEER, PEER);
	pass(SECOND);
	netif_doubt(&netif, host_get(&netif, PEER));
	pass(10 * SECOND);
	assert_sent(RTE_ARP_OP_REQUEST, &peer_mac, PEER);
	assert_sent(RTE_ARP_OP_REQUEST, &peer_mac, PEER);
	assert_sent(RTE_ARP_OP_REQUEST, &everyone, PEER);
	/* Silence alone does not take a route away. */
	assert_routed(PEER, &peer_mac);
	receive_arp(RTE_ARP_OP_REQUEST, &other_mac, PEER, PEER);
	ck_assert(!route_fresh(&netif, &route));
	assert_routed(PEER, &other_mac);
}

START_TEST(other_subnets_need_a_gateway)
{
	ck_assert_int_eq(netif_route(&netif, host_get(&netif, REMOTE), &route), -EHOSTUNREACH);
	conf.gateway = ROUTER;
	restart();
	resolve(REMOTE, ROUTER);
	ck_assert_int_eq(netif_route(&netif, host_get(&netif, IP(224, 0, 0, 1)), &route),
			 -EHOSTUNREACH);
	ck_assert(!route_fresh(&netif, &route));
	assert_routed(IP(10, 255, 255, 255), &everyone);
	assert_routed(SELF, &own_mac);
	ck_assert(route.local);
}

static void
start_probing(void)
{
	conf.probe = true;
	netif_free(&netif);
	ck_assert_int_eq(netif_init(&netif, &conf, 0), 0);
	pass(0);
	take(&frame);
	ck_assert(arp_of(&frame)->arp_data.arp_sip == 0 &&
		  arp_of(&frame)->arp_data.arp_tip == SELF);
}

START_TEST(an_address_is_asked_for_before_it_is_used)
{
	start_probing();
	receive_arp(RTE_ARP_OP_REQUEST, &peer_mac, PEER, SELF);
	ck_assert_int_eq(netif_route(&netif, host_get(&netif, ROUTER), &route), -EAGAIN);
	pass(29 * MILLISECOND);
	ck_assert_uint_eq(drain(), 2);
	pass(MILLISECOND);
	assert_sent(RTE_ARP_OP_REQUEST, &everyone, SELF);
	assert_sent(RTE_ARP_OP_REQUEST, &everyone, ROUTER);
}

/* The other host either answers or is asking too. */
START_TEST(an_address_in_use_is_left_alone_until_it_is_free)
{
	start_probing();
	for (int i = 0; i < 5; i++) {
		receive_arp(_i == 0 ? RTE_ARP_OP_REPLY : RTE_ARP_OP_REQUEST, &other_mac,
			    _i == 0 ? SELF : 0, _i == 0 ? 0 : SELF);
		while (netif.wire.count == 0)
			pass(MILLISECOND);
		take(&frame);
		ck_assert_uint_eq(arp_of(&frame)->arp_data.arp_sip, 0);
	}
	ck_assert_uint_eq(counter("address_conflicts"), 5);
	pass(25 * MILLISECOND);
	drain();
	pass(10 * MILLISECOND);
	assert_sent(RTE_ARP_OP_REQUEST, &everyone, SELF);
}

START_TEST(a_claimed_address_is_defended_once_in_ten_seconds)
{
	for (int second = 0; second < 25; second++) {
		receive_arp(RTE_ARP_OP_REQUEST, &own_mac, SELF, SELF);
		receive_arp(RTE_ARP_OP_REQUEST, &other_mac, SELF, SELF);
		pass(SECOND);
	}
	ck_assert_uint_eq(drain(), 3);
	ck_assert_uint_eq(counter("address_conflicts"), 25);
}

START_TEST(lies_teach_nothing)
{
	resolve(PEER, PEER);
	receive_arp(RTE_ARP_OP_REPLY, &everyone, PEER, SELF);
	assert_routed(PEER, &peer_mac);
	build_arp(&frame, RTE_ARP_OP_REQUEST, &other_mac, SELF, SELF);
	assert_dropped(&frame, "drop_own_address");
	frame.len--;
	assert_dropped(&frame, "drop_truncated");
	ck_assert_uint_eq(drain(), 0);
}

START_TEST(a_hundred_thousand_peers_resolve_at_once)
{
	enum {
		PEERS = 100000
	};
	unsigned int routed = 0;

	for (uint32_t i = 0; i < PEERS; i++)
		netif_route(&netif,
			    host_get(&netif, rte_cpu_to_be_32(RTE_IPV4(10, 1, 0, 0) + 97 * i)),
			    &route);
	while (netif.due != NEVER) {
		while (netif.wire.count > 0) {
			take(&frame);
			receive_arp(RTE_ARP_OP_REPLY, &peer_mac, arp_of(&frame)->arp_data.arp_tip,
				    SELF);
		}
		pass(10 * MICROSECOND);
	}
	for (uint32_t i = 0; i < PEERS; i++)
		routed += netif_route(&netif,
				      host_get(&netif,
					       rte_cpu_to_be_32(RTE_IPV4(10, 1, 0, 0) + 97 * i)),
				      &route) == 0;
	ck_assert_uint_eq(routed, PEERS);
	ck_assert_uint_eq(counter("arp_requests_sent"), PEERS);
}

/* The port takes one frame in 10 us, and a bulk sender refills the queue at once. */
START_TEST(a_busy_port_does_not_keep_questions_back)
{
	unsigned int questions = 0;

	build_udp(&frame, 7, noise, 1);
	for (int step = 0; step < 1000; step++) {
		while (netif.wire.count < FRAME_QUEUE_SIZE)
			netif.wire.frames[netif.wire.count++] = to_mbuf(&frame, RTE_ETHER_MTU);
		for (uint32_t i = 0; step == 0 && i < 1000; i++)
			netif_route(&netif, host_get(&netif, IP(10, 1, i >> 8, i)), &route);
		rte_pktmbuf_free(netif.wire.frames[--netif.wire.count]);
		pass(10 * MICROSECOND);
		questions += netif.wire.count == FRAME_QUEUE_SIZE;
	}
	ck_assert_uint_eq(questions, counter("arp_requests_sent"));
	ck_assert_uint_ge(questions, 50);
	ck_assert_uint_le(questions, 200);
	drain();
}

START_TEST(a_flood_of_askers_spares_a_neighbour_in_use)
{
	resolve(PEER, PEER);
	for (uint32_t i = 0; i < 300000; i++) {
		receive_arp(RTE_ARP_OP_REQUEST, &other_mac,
			    rte_cpu_to_be_32(RTE_IPV4(10, 1, 0, 0) + i), SELF);
		drain();
		if (i % 50000 == 0)
			assert_routed(PEER, &peer_mac);
	}
	ck_assert_uint_gt(counter("arp_evictions"), 150000);
}

START_TEST(a_lowered_mtu_has_a_floor_and_expires)
{
	resolve(PEER, PEER);
	netif_lower_mtu(&netif, host_get(&netif, PEER), 1000, PATH_MTU_KEPT);
	netif_lower_mtu(&netif, host_get(&netif, PEER), 1200, PATH_MTU_KEPT);
	ck_assert(!route_fresh(&netif, &route));
	assert_routed(SELF, &own_mac);
	ck_assert_uint_eq(route.mtu, 1500);
	assert_routed(PEER, &peer_mac);
	ck_assert_uint_eq(route.mtu, 1000);
	netif_lower_mtu(&netif, host_get(&netif, PEER), 68, PATH_MTU_KEPT);
	assert_routed(PEER, &peer_mac);
	ck_assert_uint_eq(route.mtu, NETIF_MTU_MIN);
	pass(600 * SECOND);
	resolve(PEER, PEER);
	ck_assert_uint_eq(route.mtu, 1500);
}

START_TEST(a_fixed_neighbour_is_never_asked_for_whatever_its_address)
{
	rte_be32_t ip = _i == 0 ? REMOTE : SELF;

	netif_set_neighbour(&netif, host_get(&netif, ip), &peer_mac);
	pass(1000 * SECOND);
	netif_doubt(&netif, host_get(&netif, ip));
	assert_routed(ip, &peer_mac);
	ck_assert(!route.local);
	ck_assert_uint_eq(drain(), 0);
}

UNIT_TESTS("arp")
{
	use_fixture(tcase);
	tcase_add_test(tcase, the_node_announces_itself_and_a_new_mac);
	tcase_add_loop_test(tcase, every_engine_learns_an_asker_and_the_first_answers, 0, 2);
	tcase_add_loop_test(tcase, a_silent_host_fails_after_three_seconds_and_briefly, 0, 2);
	tcase_add_test(tcase, steady_traffic_never_waits_for_a_refresh);
	tcase_add_test(tcase, a_changed_mac_is_found_by_doubt_or_announcement);
	tcase_add_test(tcase, other_subnets_need_a_gateway);
	tcase_add_test(tcase, an_address_is_asked_for_before_it_is_used);
	tcase_add_loop_test(tcase, an_address_in_use_is_left_alone_until_it_is_free, 0, 2);
	tcase_add_test(tcase, a_claimed_address_is_defended_once_in_ten_seconds);
	tcase_add_test(tcase, lies_teach_nothing);
	tcase_add_test(tcase, a_hundred_thousand_peers_resolve_at_once);
	tcase_add_test(tcase, a_busy_port_does_not_keep_questions_back);
	tcase_add_test(tcase, a_flood_of_askers_spares_a_neighbour_in_use);
	tcase_add_test(tcase, a_lowered_mtu_has_a_floor_and_expires);
	tcase_add_loop_test(tcase, a_fixed_neighbour_is_never_asked_for_whatever_its_address, 0, 2);
}
