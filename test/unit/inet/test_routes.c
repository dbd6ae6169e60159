/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of routes, and changing a running node's addresses. */
#include <netinet/ip_icmp.h>

#include "fixture.h"

static struct route_table routes;
static struct route route;
static struct frame frame;

static int
add(rte_be32_t network, unsigned int len, rte_be32_t via)
{
	struct route_entry entry = {.to = {ip_address_v4(network), len}};

	if (via != 0)
		entry.via = ip_address_v4(via);
	return route_table_add(&routes, &entry);
}

static int
route_to(rte_be32_t ip)
{
	return netif_route(&netif, host_get(&netif, ip), &route);
}

static void
assert_asks(rte_be32_t ip, rte_be32_t neighbour)
{
	ck_assert_int_eq(route_to(ip), -EAGAIN);
	take(&frame);
	ck_assert_uint_eq(arp_of(&frame)->arp_data.arp_tip, neighbour);
	ck_assert_uint_eq(arp_of(&frame)->arp_data.arp_sip, netif.conf.ip);
}

START_TEST(the_table_agrees_with_masks)
{
	struct {
		uint32_t network, len;
	} added[ROUTES_MAX] = {0};
	int error = 0;

	routes.count = 0;
	while (error != -ENOSPC) {
		uint32_t len = 1 + below(32), at = routes.count;
		uint32_t network = (below(4096) * 0x100401) >> (32 - len) << (32 - len);

		error = add(rte_cpu_to_be_32(network), len, 0);
		if (error == 0)
			added[at] = (typeof(added[0])){network, len};
	}
	ck_assert_uint_eq(routes.count, ROUTES_MAX);
	for (uint32_t i = 0; i < 4096; i++) {
		struct ip_address address = ip_address_v4(rte_cpu_to_be_32(i * 0x100401));
		const struct route_entry *found = route_table_find(&routes, &address);
		uint32_t longest = 0;

		for (unsigned int j = 0; j < ROUTES_MAX; j++) {
			if ((uint64_t)(i * 0x100401 ^ added[j].network) >> (32 - added[j].len) == 0)
				longest = RTE_MAX(longest, added[j].len);
		}
		ck_assert_uint_eq(found != NULL ? found->to.len : 0, longest);
		address.family = 6;
		ck_assert_ptr_null(route_table_find(&routes, &address));
	}
}

START_TEST(the_longest_prefix_chooses_the_neighbour)
{
	routes.count = 0;
	add(IP(192, 0, 0, 0), 8, IP(10, 0, 0, 8));
	add(IP(192, 0, 2, 128), 25, 0);
	add(IP(192, 0, 2, 0), 24, IP(10, 0, 0, 24));
	add(IP(10, 9, 0, 0), 16, IP(10, 0, 0, 16));
	add(IP(8, 0, 0, 0), 6, IP(10, 0, 0, 6));
	conf.routes = &routes;
	conf.gateway = ROUTER;
	restart();
	assert_asks(IP(192, 1, 0, 1), IP(10, 0, 0, 8));
	assert_asks(IP(192, 0, 2, 127), IP(10, 0, 0, 24));
	assert_asks(IP(192, 0, 2, 129), IP(192, 0, 2, 129));
	assert_asks(IP(10, 9, 0, 1), IP(10, 0, 0, 16));
	assert_asks(PEER, PEER);
	assert_asks(IP(11, 0, 0, 1), IP(10, 0, 0, 6));
	assert_asks(IP(12, 0, 0, 1), ROUTER);
}

START_TEST(a_running_node_takes_another_address)
{
	receive_arp(RTE_ARP_OP_REQUEST, &peer_mac, PEER, SELF);
	drain();
	ck_assert_int_eq(route_to(PEER), 0);
	routes.count = 0;
	add(IP(10, 0, 0, 0), 8, IP(192, 0, 2, 9));
	conf.ip = REMOTE;
	conf.prefix_len = 24;
	conf.routes = &routes;
	conf.mtu = 1000;
	netif_readdress(&netif, &conf);
	ck_assert(!route_fresh(&netif, &route));
	pass(0);
	take(&frame);
	ck_assert_uint_eq(arp_of(&frame)->arp_data.arp_tip, REMOTE);
	assert_asks(PEER, IP(192, 0, 2, 9));
	receive_arp(RTE_ARP_OP_REPLY, &other_mac, IP(192, 0, 2, 9), REMOTE);
	ck_assert_int_eq(route_to(PEER), 0);
	ck_assert_mem_eq(route.header, &other_mac, sizeof(other_mac));
	ck_assert_uint_eq(route.mtu, 1000);

	conf.ip = 0;
	netif_readdress(&netif, &conf);
	ck_assert_int_eq(route_to(PEER), -EHOSTUNREACH);
}

START_TEST(a_lowered_path_is_no_wider_than_a_link_that_shrinks)
{
	receive_arp(RTE_ARP_OP_REQUEST, &peer_mac, PEER, SELF);
	netif_lower_mtu(&netif, host_get(&netif, PEER), 1400, PATH_MTU_KEPT);
	conf.mtu = 1000;
	netif_readdress(&netif, &conf);
	ck_assert_int_eq(route_to(PEER), 0);
	ck_assert_uint_eq(route.mtu, 1000);
	conf.mtu = 1500;
	netif_readdress(&netif, &conf);
	ck_assert_int_eq(route_to(PEER), 0);
	ck_assert_uint_eq(route.mtu, 1400);
}

START_TEST(a_guest_learns_and_leaves_the_answers_to_the_kernel)
{
	const struct icmphdr echo = {.type = ICMP_ECHO};

	conf.guest = conf.probe = true;
	netif_readdress(&netif, &conf);
	build_arp(&frame, RTE_ARP_OP_REQUEST, &peer_mac, PEER, SELF);
	ck_assert_int_eq(receive(&frame), NETIF_FOREIGN);
	build_ip(&frame, IPPROTO_ICMP, &echo, sizeof(echo));
	ck_assert_int_eq(receive(&frame), NETIF_FOREIGN);
	ck_assert_int_eq(route_to(PEER), 0);
	pass(SECOND);
	ck_assert_uint_eq(drain(), 0);
}

UNIT_TESTS("routes")
{
	use_fixture(tcase);
	tcase_add_test(tcase, the_table_agrees_with_masks);
	tcase_add_test(tcase, the_longest_prefix_chooses_the_neighbour);
	tcase_add_test(tcase, a_running_node_takes_another_address);
	tcase_add_test(tcase, a_lowered_path_is_no_wider_than_a_link_that_shrinks);
	tcase_add_test(tcase, a_guest_learns_and_leaves_the_answers_to_the_kernel);
}
