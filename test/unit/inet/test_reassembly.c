/* SPDX-License-Identifier: BSD-3-Clause */
#include "fixture.h"

#define STEP 1480

static struct frame whole, part;

static enum netif_verdict
receive_part(uint32_t start, uint32_t end)
{
	build_fragment(&part, &whole, start, end);
	return receive(&part);
}

static void
assert_whole(enum netif_verdict verdict)
{
	ck_assert_int_eq(verdict, NETIF_PACKET);
	ck_assert(packet.reassembled && ip_intact(&packet));
	ck_assert_uint_eq(received.len, whole.len);
	ck_assert_mem_eq(&received.ether, &whole.ether, whole.len);
}

START_TEST(random_overlapping_fragments_complete_with_the_last_byte)
{
	for (int round = 0; round < 150; round++) {
		uint32_t len = round == 0 ? 65515 : 1600 + below(20000);
		uint32_t units = (len + 7) / 8, missing = units;
		bool seen[8192] = {false};
		enum netif_verdict verdict = NETIF_TAKEN;

		build_udp(&whole, 7, noise + round, len - 8);
		while (missing > 0 && verdict == NETIF_TAKEN) {
			int first = (int)below(units + 100) - 100;
			uint32_t start = RTE_MAX(first, 0);
			uint32_t end = RTE_MIN(start + 1 + below(STEP / 8), units);

			for (uint32_t unit = start; unit < end; unit++) {
				missing -= !seen[unit];
				seen[unit] = true;
			}
			build_fragment(&part, &whole, 8 * start, 8 * end);
			part.len += below(4); /* padding */
			verdict = receive_mbuf(to_mbuf(&part, round % 2 == 0 ? 1518 : 401));
		}
		ck_assert_uint_eq(missing, 0);
		assert_whole(verdict);
		ck_assert_uint_eq(mbufs_in_use(), 0);
	}
}

START_TEST(contradictions_start_the_packet_afresh)
{
	/* Other bytes, then a shorter packet, then a longer one, all with one identification. */
	static const uint32_t lens[] = {2992, 1592, 3992};
	static const uint32_t starts[] = {0, STEP, 2 * STEP};

	build_udp(&whole, 7, noise, 2992);
	receive_part(0, 800);
	receive_part(2 * STEP, 3 * STEP);
	build_udp(&whole, 7, noise + 1, lens[_i]);
	ck_assert_int_eq(receive_part(starts[_i], starts[_i] + STEP), NETIF_TAKEN);
	ck_assert_uint_eq(counter("drop_fragment_conflict"), 2);

	enum netif_verdict verdict = NETIF_TAKEN;

	for (uint32_t start = 0; start < lens[_i]; start += STEP) {
		if (start != starts[_i])
			verdict = receive_part(start, start + STEP);
	}
	assert_whole(verdict);
}

START_TEST(an_unfinished_packet_expires_despite_duplicates)
{
	build_udp(&whole, 7, noise, 4000);
	receive_part(0, STEP);
	pass(4 * SECOND);
	receive_part(STEP, 2 * STEP);
	pass(4 * SECOND);
	assert_dropped(&part, "drop_fragment_duplicate");
	ck_assert_uint_eq(mbufs_in_use(), 2);
	pass(SECOND);
	ck_assert_uint_eq(counter("drop_fragment_expired"), 2);
	ck_assert(mbufs_in_use() == 0 && netif.due == NEVER);
}

/* RFC 4963: a fast sender uses an identification again long before 5 s have passed. */
START_TEST(a_stray_fragment_does_not_join_a_later_packet)
{
	build_udp(&whole, 7, noise + 1, 2000);
	receive_part(STEP, 2 * STEP);
	build_udp(&whole, 7, noise, 2000);

	rte_be16_t id = whole.ip.packet_id;

	for (uint16_t i = 1; i <= 1100; i++) {
		whole.ip.packet_id = id + i;
		receive_part(0, STEP);
		ck_assert_int_eq(receive_part(STEP, 2 * STEP), NETIF_PACKET);
	}
	whole.ip.packet_id = id;
	ck_assert_int_eq(receive_part(0, STEP), NETIF_TAKEN);
	assert_whole(receive_part(STEP, 2 * STEP));
	ck_assert_uint_eq(counter("drop_fragment_expired"), 1);
}

static void
flood(unsigned int count, bool many_sources)
{
	static uint16_t id;

	for (unsigned int i = 0; i < count; i++) {
		build_fragment(&part, &whole, 0, 8);
		part.ip.src_addr = many_sources ? IP(11, below(256), below(256), 1) : REMOTE;
		part.ip.packet_id = id++;
		seal(&part);
		receive(&part);
	}
	ck_assert_uint_le(mbufs_in_use(), NETIF_HELD_MAX);
}

START_TEST(a_flood_of_first_fragments_starves_nobody)
{
	enum netif_verdict verdict = NETIF_TAKEN;

	build_udp(&whole, 7, noise, 65507);
	flood(3000, _i);
	for (uint32_t start = 0; start < 65515; start += STEP) {
		flood(_i ? 1500 : 3000, _i);
		verdict = receive_part(start, start + STEP);
	}
	assert_whole(verdict);
}

START_TEST(impossible_packets_are_dropped)
{
	build_udp(&whole, 7, noise, 65507);
	build_fragment(&part, &whole, 0, 12);
	assert_dropped(&part, "drop_malformed");
	build_fragment(&part, &whole, 8, 8);
	assert_dropped(&part, "drop_malformed");
	build_fragment(&part, &whole, 0, 16);
	part.ip.fragment_offset = RTE_BE16(65504 / 8);
	seal(&part);
	assert_dropped(&part, "drop_malformed");

	/* Options in the first fragment take the whole past 65,535 bytes. */
	build_fragment(&part, &whole, 0, STEP);
	part.ip.version_ihl += 2;
	seal(&part);
	receive(&part);
	for (uint32_t start = STEP - 8; start < 65515; start += STEP)
		ck_assert_int_eq(receive_part(start, start + STEP), NETIF_TAKEN);
	ck_assert_uint_eq(counter("drop_too_big"), 45);

	for (uint32_t start = 0; start < 512 * 8; start += 8)
		receive_part(start, start + 8);
	ck_assert_uint_eq(counter("drop_fragment_limit"), 512);
	ck_assert_uint_eq(mbufs_in_use(), 0);
}

START_TEST(congestion_and_not_checksum_flags_survive)
{
	build_udp(&whole, 7, noise, 2000);
	build_fragment(&part, &whole, 0, STEP);

	struct rte_mbuf *first = to_mbuf(&part, 1518);

	first->ol_flags = RTE_MBUF_F_RX_L4_CKSUM_GOOD;
	receive_mbuf(first);
	whole.ip.type_of_service = RTE_IPV4_HDR_ECN_CE;
	ck_assert_int_eq(receive_part(STEP, 2 * STEP), NETIF_PACKET);
	ck_assert(packet.congested && !packet.verified);
}

START_TEST(packets_for_other_hosts_come_up_whole)
{
	build_udp(&whole, 7, noise, 2000);
	whole.ip.dst_addr = REMOTE;
	seal(&whole);
	receive_part(8, STEP);
	receive_part(STEP, 2 * STEP);
	ck_assert_int_eq(receive_part(0, 8), NETIF_FOREIGN);
	ck_assert_mem_eq(&received.ether, &whole.ether, whole.len);
}

UNIT_TESTS("reassembly")
{
	use_fixture(tcase);
	tcase_add_test(tcase, random_overlapping_fragments_complete_with_the_last_byte);
	tcase_add_loop_test(tcase, contradictions_start_the_packet_afresh, 0, 3);
	tcase_add_test(tcase, an_unfinished_packet_expires_despite_duplicates);
	tcase_add_test(tcase, a_stray_fragment_does_not_join_a_later_packet);
	tcase_add_loop_test(tcase, a_flood_of_first_fragments_starves_nobody, 0, 2);
	tcase_add_test(tcase, impossible_packets_are_dropped);
	tcase_add_test(tcase, congestion_and_not_checksum_flags_survive);
	tcase_add_test(tcase, packets_for_other_hosts_come_up_whole);
}
