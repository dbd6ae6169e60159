/* SPDX-License-Identifier: BSD-3-Clause */
/* How a payload gets into a frame: summed, copied or left in place, and padded. */
#include "fixture.h"
#include "proto/socket.h"

static uint16_t
plain_sum(const uint8_t *data, size_t len)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < len; i++)
		sum += data[i] << (i % 2 == 0 ? 8 : 0);
	while (sum > UINT16_MAX)
		sum = (sum >> 16) + (sum & UINT16_MAX);
	return rte_cpu_to_be_16(sum);
}

static void
check_sums(const uint8_t *from, size_t len)
{
	static uint8_t copy[sizeof(noise)];
	uint8_t *to = copy + 1 + below(32);

	memset(to - 1, 0x5a, len + 2);
	ck_assert_uint_eq(checksum_add(from, len), plain_sum(from, len));
	ck_assert_uint_eq(checksum_copy(to, from, len), plain_sum(from, len));
	ck_assert(memcmp(to, from, len) == 0 && to[-1] == 0x5a && to[len] == 0x5a);
}

START_TEST(checksums_match_a_plain_sum)
{
	/* All ones provokes overflow. Past 64 KB the portable code runs on every CPU. */
	if (_i == 1)
		memset(noise, 0xff, sizeof(noise));
	for (size_t len = 0; len < 600; len++)
		check_sums(noise + below(64), len);
	for (size_t len = 65520; len < 65560; len++)
		check_sums(noise + below(64), len);
}

START_TEST(send_copy_reads_any_range_of_any_pieces)
{
	for (int round = 0; round < 2000; round++) {
		struct socket socket = {0};
		struct send send = {.socket = &socket, .pieces = below(SEND_PIECES + 1)};
		uint8_t whole[SEND_PIECES * 100], got[sizeof(whole)];

		for (unsigned int i = 0; i < send.pieces; i++) {
			send.piece.base[i] = noise + below(1000);
			send.piece.len[i] = below(100);
			memcpy(whole + send.len, send.piece.base[i], send.piece.len[i]);
			send.len += send.piece.len[i];
		}
		if (send.pieces == 0) {
			send.len = below(SEND_INLINE_MAX + 1);
			memcpy(send.data, memcpy(whole, noise, send.len), send.len);
		}

		uint32_t offset = below(send.len + 1);
		uint32_t len = below(send.len - offset + 1);

		ck_assert_uint_eq(send_copy(&send, offset, got, len),
				  plain_sum(whole + offset, len));
		ck_assert_mem_eq(got, whole + offset, len);
	}
}

static struct rte_mbuf_ext_shared_info *
pin(struct socket *socket __rte_unused, const uint8_t *bytes __rte_unused)
{
	static struct rte_mbuf_ext_shared_info shared;

	rte_mbuf_ext_refcnt_set(&shared, 2);
	return &shared;
}

/* A send fails while its frame waits in the NIC, and on the second run its buffer is used again. */
START_TEST(bytes_left_in_place_cannot_change_unnoticed)
{
	static uint8_t buffer[1200];
	static struct frame frame;
	struct socket socket = {.ops = &(struct socket_ops){.pin = pin}};
	struct send send = {.socket = &socket, .pieces = 1, .piece = {{buffer}, {sizeof(buffer)}}};
	const struct rte_udp_hdr udp = {.dgram_len = RTE_BE16(sizeof(udp) + sizeof(buffer))};
	struct route route;
	uint32_t sum;

	conf.tx_checksum = true;
	conf.attach_min = sizeof(buffer);
	restart();
	receive_arp(RTE_ARP_OP_REQUEST, &peer_mac, PEER, SELF);
	drain();
	ck_assert_int_eq(netif_route(&netif, host_get(&netif, PEER), &route), 0);
	memcpy(buffer, noise, sizeof(buffer));

	struct rte_mbuf *mbuf = ip_frame(&netif, &route);

	memcpy(ip_payload(mbuf, &route), &udp, sizeof(udp));
	ck_assert(send_attach(&netif, &route, mbuf, &send, 0, sizeof(buffer), &sum));
	ip_output(&netif, &route, mbuf, IPPROTO_UDP, 0, sizeof(udp) + sizeof(buffer),
		  sum + checksum_add(&udp, sizeof(udp)));
	buffer[0] ^= _i;

	bool left_to_nic = (mbuf->ol_flags & RTE_MBUF_F_TX_L4_MASK) != 0;

	take(&frame);
	if (left_to_nic)
		seal(&frame);
	ck_assert_uint_eq(rte_ipv4_cksum(&frame.ip), 0);
	ck_assert_int_eq(rte_ipv4_udptcp_cksum_verify(&frame.ip, frame.l4), -_i);
}

START_TEST(a_short_frame_is_padded_with_zeros_to_end_in_one_cache_line)
{
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(conf.pool);
	uint8_t *bytes = rte_pktmbuf_mtod(mbuf, uint8_t *);

	for (uint16_t len = RTE_ETHER_MIN_LEN; len <= RTE_ETHER_MAX_LEN; len++) {
		memset(bytes, 0xff, RTE_ETHER_MAX_LEN + FRAME_PAD_MAX);
		mbuf->pkt_len = mbuf->data_len = len;
		frame_pad(mbuf);

		const uint16_t padded = mbuf->data_len;

		ck_assert(mbuf->pkt_len == padded && padded >= len && padded < len + FRAME_PAD_MAX);
		ck_assert(len > FRAME_PADDED_MAX ? padded == len
						 : (padded - 1) % RTE_CACHE_LINE_SIZE >= 15);
		ck_assert_ptr_null(memchr(bytes, 0, len));
		ck_assert_mem_eq(bytes + len, (uint8_t[FRAME_PAD_MAX]){0}, padded - len);
	}
	rte_pktmbuf_free(mbuf);
}

UNIT_TESTS("payload")
{
	use_fixture(tcase);
	tcase_add_loop_test(tcase, checksums_match_a_plain_sum, 0, 2);
	tcase_add_test(tcase, send_copy_reads_any_range_of_any_pieces);
	tcase_add_loop_test(tcase, bytes_left_in_place_cannot_change_unnoticed, 0, 2);
	tcase_add_test(tcase, a_short_frame_is_padded_with_zeros_to_end_in_one_cache_line);
}
