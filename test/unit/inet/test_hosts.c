/* SPDX-License-Identifier: BSD-3-Clause */
#include "fixture.h"
#include "inet/doors.h"
#include "inet/handover.h"

static struct frame frame;

static enum netif_verdict
receive_from(rte_be32_t ip)
{
	build_udp(&frame, 7, noise, 1);
	frame.ip.src_addr = ip;
	seal(&frame);
	return receive(&frame);
}

START_TEST(strangers_leave_nothing_behind)
{
	for (uint32_t i = 0; i < 1000; i++) {
		ck_assert_int_eq(receive_from(IP(192, 0, i >> 8, i)), NETIF_PACKET);
		ck_assert_uint_eq(host_ipv4(&netif, packet.host), IP(192, 0, i >> 8, i));
		receive_arp(RTE_ARP_OP_REPLY, &other_mac, IP(10, 1, i >> 8, i), ROUTER);
	}
	ck_assert_uint_le(netif.hosts.records.touched, 2);
}

START_TEST(a_held_id_keeps_its_address_and_a_fingerprint_outlives_it)
{
	host_id held = host_get(&netif, REMOTE);
	uint64_t fingerprint = key_fingerprint(&netif, key_of((struct peer){held, 1}, 2));

	receive_from(REMOTE);
	ck_assert_uint_eq(packet.host, held);
	receive_from(PEER);
	ck_assert_uint_eq(host_ipv4(&netif, held), REMOTE);
	host_release(&netif, held);
	ck_assert_uint_eq(host_get(&netif, ROUTER), held);
	ck_assert_uint_ne(key_fingerprint(&netif, key_of((struct peer){held, 1}, 2)), fingerprint);
	receive_from(REMOTE);
	ck_assert_uint_eq(key_fingerprint(&netif, key_of((struct peer){packet.host, 1}, 2)),
			  fingerprint);
}

START_TEST(a_full_table_drops_only_strangers)
{
	conf.hosts = 2;
	restart();
	host_get(&netif, PEER);
	host_get(&netif, ROUTER);
	ck_assert_int_eq(receive_from(REMOTE), NETIF_TAKEN);
	ck_assert_uint_eq(counter("drop_hosts_full"), 1);
	receive_arp(RTE_ARP_OP_REQUEST, &other_mac, IP(10, 0, 0, 9), SELF);
	ck_assert_uint_eq(drain(), 1);
	ck_assert_int_eq(receive_from(PEER), NETIF_PACKET);
}

START_TEST(lowered_mtus_keep_a_bounded_number_of_hosts)
{
	for (uint32_t i = 0; i < 10000; i++) {
		receive_from(IP(192, 0, i >> 8, i));
		netif_lower_mtu(&netif, packet.host, 1000, PATH_MTU_KEPT);
	}
	ck_assert_uint_eq(netif.hosts.records.used, 4096);
}

START_TEST(only_an_ipv6_host_holds_room_for_an_address)
{
	const uint8_t addresses[2][IPV6_ADDRESS_LEN] = {{0xfd, 1}, {0xfd, 2}};
	const uint32_t before = netif.ipv6_hosts.used;
	host_id first = host_get_ipv6(&netif, addresses[0]);

	host_get(&netif, REMOTE);

	host_id second = host_get_ipv6(&netif, addresses[1]);

	ck_assert_uint_eq(netif.ipv6_hosts.used, before + 2);
	host_release(&netif, first);
	ck_assert_uint_eq(netif.ipv6_hosts.used, before + 1);
	ck_assert_mem_eq(host_ipv6(&netif, second), addresses[1], IPV6_ADDRESS_LEN);
}

/* As when one step sends datagrams to two hosts by turns. */
START_TEST(a_host_that_is_named_again_at_once_gets_new_ids)
{
	uint16_t ids[8];

	for (unsigned int i = 0; i < RTE_DIM(ids); i++) {
		host_id host = host_get(&netif, REMOTE);

		ids[i] = host_at(&netif, host)->packet_id;
		host_release(&netif, host);
		for (unsigned int before = 0; before < i; before++)
			ck_assert_uint_ne(ids[before], ids[i]);
	}
}

START_TEST(a_successor_finds_a_host_at_the_same_door)
{
	const struct ip_address address =
		_i % 2 == 0 ? ip_address_v4(REMOTE)
			    : (struct ip_address){.bytes = {0xfd}, .family = 6};
	const unsigned int door = _i / 2 * 5;
	const struct rte_ether_addr wanted = door_mac(door);
	struct saver saver = {0};

	conf.datagrams = conf.guest = true;
	restart();
	host_save(&saver, &netif, door_get(&netif, host_of(&netif, &address), door));
	restart();

	struct saved saved = {.bytes = saver.bytes, .len = saver.len};
	struct loader loader = load_whole(&saved);
	const uint32_t before = netif.hosts.records.used;
	const host_id loaded = host_load(&loader, &netif);
	const struct rte_ether_addr mac = door_next_hop(&netif, loaded);

	ck_assert_uint_eq(netif.hosts.records.used, before + 1);
	ck_assert_uint_eq(door_find(&netif, host_of(&netif, &address), door), loaded);
	ck_assert_mem_eq(&mac, &wanted, sizeof(mac));
	saver_free(&saver);
}

UNIT_TESTS("hosts")
{
	use_fixture(tcase);
	tcase_add_test(tcase, strangers_leave_nothing_behind);
	tcase_add_test(tcase, a_held_id_keeps_its_address_and_a_fingerprint_outlives_it);
	tcase_add_test(tcase, a_full_table_drops_only_strangers);
	tcase_add_test(tcase, lowered_mtus_keep_a_bounded_number_of_hosts);
	tcase_add_test(tcase, only_an_ipv6_host_holds_room_for_an_address);
	tcase_add_test(tcase, a_host_that_is_named_again_at_once_gets_new_ids);
	tcase_add_loop_test(tcase, a_successor_finds_a_host_at_the_same_door, 0, 4);
}
