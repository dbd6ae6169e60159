/* SPDX-License-Identifier: BSD-3-Clause */
#include "fixture.h"
#include "proto/proto.h"

#define PORT 7000
#define PENDING 1

static struct proto *udp;
static struct socket holder;
static struct send sends[600];
static int statuses[RTE_DIM(sends)];
static unsigned int posted;
static struct frame frame;
static int delivered_len;
static bool full;

static bool
deliver(struct socket *socket, struct peer from, const uint8_t *data, uint32_t len)
{
	ck_assert_ptr_eq(socket, &holder);
	ck_assert_uint_eq(from.port, host_ipv4(&netif, from.host) == SELF ? PORT : PEER_PORT);
	ck_assert_mem_eq(data, noise, len);
	delivered_len = full ? -1 : (int)len;
	return !full;
}

static void
complete(struct send *send, int status)
{
	ck_assert_int_eq(statuses[send - sends], PENDING);
	statuses[send - sends] = status;
}

static void
set_up(void)
{
	static const struct socket_ops ops = {.deliver = deliver, .complete = complete};

	udp = udp_ops.create(&netif, &(struct proto_limits){0});
	holder = (struct socket){.ops = &ops, .port = PORT, .max_message = UINT16_MAX};
	proto_bind(udp, &holder, netif.now);
	posted = 0;
	delivered_len = -1;
	full = false;
	receive_arp(RTE_ARP_OP_REQUEST, &peer_mac, PEER, SELF);
	drain();
}

static void
tear_down(void)
{
	udp_ops.destroy(udp);
}

static int *
post_partly(rte_be32_t ip, uint32_t len, uint32_t ready)
{
	sends[posted] = (struct send){
		.socket = &holder,
		.to = {host_get(&netif, ip), ip == SELF ? PORT : PEER_PORT},
		.len = len,
		.ready = ready,
		.pieces = 2,
		.piece = {{noise, noise + len / 3}, {len / 3, len - len / 3}},
	};
	statuses[posted] = PENDING;
	ck_assert(udp_ops.send(udp, &sends[posted]));
	return &statuses[posted++];
}

static int *
post(rte_be32_t ip, uint32_t len)
{
	return post_partly(ip, len, len);
}

static void
assert_sent(uint32_t len, unsigned int mtu)
{
	unsigned int count = take_packet(&frame, mtu);

	ck_assert_uint_eq(rte_be_to_cpu_16(frame.udp.dgram_len), 8 + len);
	ck_assert_uint_eq(frame.len, 42 + len);
	ck_assert_uint_eq(frame.udp.src_port, RTE_BE16(PORT));
	ck_assert_mem_eq(frame.l4 + 8, noise, len);
	ck_assert_int_eq(rte_ipv4_udptcp_cksum_verify(&frame.ip, frame.l4), 0);
	ck_assert_int_eq(count == 1, 28 + len <= mtu);
	ck_assert_int_eq(count == 1, frame.ip.fragment_offset == RTE_BE16(DONT));
}

static const uint32_t sizes[] = {0, 1, 1472, 1473, 2952, 2953, 65507};

START_TEST(datagrams_go_out_as_standard_udp)
{
	ck_assert_int_eq(*post(PEER, sizes[_i]), 0);
	assert_sent(sizes[_i], 1500);
	ck_assert_int_eq(*post(PEER, 65508), -EMSGSIZE);
}

START_TEST(datagrams_to_this_node_go_round_the_loop)
{
	ck_assert_int_eq(*post(SELF, sizes[_i]), 0);
	for (unsigned int i = 0; i < netif.loop.count; i++) {
		if (receive_mbuf(netif.loop.frames[i]) == NETIF_PACKET)
			ck_assert(udp_ops.input(udp, &packet));
	}
	netif.loop.count = 0;
	ck_assert_int_eq(delivered_len, sizes[_i]);
}

START_TEST(a_full_queue_holds_sends_back_in_order)
{
	for (uint32_t i = 0; i < RTE_DIM(sends); i++)
		post(PEER, i % 7 == 0 ? 9000 + i : i);
	ck_assert_int_eq(statuses[RTE_DIM(sends) - 1], PENDING);
	for (uint32_t i = 0; i < RTE_DIM(sends); i++) {
		if (netif.wire.count == 0) {
			ck_assert_uint_ne(udp->due, NEVER);
			udp_ops.output(udp, true);
		}
		assert_sent(i % 7 == 0 ? 9000 + i : i, 1500);
	}
	ck_assert_uint_eq(udp->due, NEVER);
}

START_TEST(waiting_for_arp_keeps_order_and_delays_nobody_else)
{
	int *lost = post(IP(10, 0, 0, 9), 1);

	post(ROUTER, 2);
	drain();
	ck_assert_int_eq(*post(PEER, 3), 0);
	assert_sent(3, 1500);
	receive_arp(RTE_ARP_OP_REPLY, &other_mac, ROUTER, SELF);
	post(ROUTER, 4);
	udp_ops.output(udp, true);
	assert_sent(2, 1500);
	assert_sent(4, 1500);
	pass(3100 * MILLISECOND);
	proto_routes_changed(udp);
	ck_assert_uint_eq(udp->due, 0);
	udp_ops.output(udp, true);
	ck_assert_int_eq(*lost, -EHOSTUNREACH);
}

START_TEST(an_unwritten_send_holds_back_only_its_peer)
{
	post_partly(PEER, 100, 50);
	ck_assert_int_eq(*post(PEER, 5), PENDING);
	ck_assert_int_eq(*post(SELF, 5), 0);
	sends[0].ready = 100;
	udp_ops.grown(udp, &sends[0]);
	udp_ops.output(udp, true);
	assert_sent(100, 1500);
	assert_sent(5, 1500);

	int *unwritten = post_partly(PEER, 100, 0), *unresolved = post(ROUTER, 1);

	proto_unbind(udp, &holder);
	udp_ops.release(udp, &holder);
	ck_assert(*unwritten == -ECANCELED && *unresolved == -ECANCELED);
}

START_TEST(fragmentation_needed_shrinks_later_datagrams)
{
	struct rte_udp_hdr header = {.src_port = RTE_BE16(PORT + 1)};
	struct ip_packet quoted = {.l4 = (uint8_t *)&header,
				   .host = host_get(&netif, PEER),
				   .error = -EMSGSIZE,
				   .mtu = 1000};

	udp_ops.icmp_error(udp, &quoted);
	post(PEER, 1400);
	assert_sent(1400, 1500);
	header.src_port = RTE_BE16(PORT);
	udp_ops.icmp_error(udp, &quoted);
	post(PEER, 1400);
	assert_sent(1400, 1000);
}

static void
assert_udp_drops(const char *reason)
{
	ck_assert_int_eq(receive(&frame), NETIF_PACKET);
	if (!udp_ops.input(udp, &packet))
		udp_ops.refuse(udp, &packet);
	ck_assert_uint_eq(counter_of(udp->counters, reason), 1);
	ck_assert_int_eq(delivered_len, -1);
}

START_TEST(drops_are_counted_by_reason)
{
	build_udp(&frame, PORT, noise, 100);
	full = true;
	assert_udp_drops("drop_no_room");
	full = false;
	holder.max_message = 99;
	assert_udp_drops("drop_too_big");
	holder.max_message = 100;
	frame.l4[50]++;
	assert_udp_drops("drop_checksum");
	frame.udp.dgram_cksum = rte_ipv4_phdr_cksum(&frame.ip, 0);
	assert_udp_drops("drop_checksum_unfinished");
	ck_assert_uint_eq(drain(), 0);
	build_udp(&frame, PORT + 1, noise, 100);
	assert_udp_drops("drop_no_port");
	ck_assert_uint_eq(drain(), 1);
}

UNIT_TESTS("udp")
{
	use_fixture(tcase);
	tcase_add_checked_fixture(tcase, set_up, tear_down);
	tcase_add_loop_test(tcase, datagrams_go_out_as_standard_udp, 0, RTE_DIM(sizes));
	tcase_add_loop_test(tcase, datagrams_to_this_node_go_round_the_loop, 0, RTE_DIM(sizes));
	tcase_add_test(tcase, a_full_queue_holds_sends_back_in_order);
	tcase_add_test(tcase, waiting_for_arp_keeps_order_and_delays_nobody_else);
	tcase_add_test(tcase, an_unwritten_send_holds_back_only_its_peer);
	tcase_add_test(tcase, fragmentation_needed_shrinks_later_datagrams);
	tcase_add_test(tcase, drops_are_counted_by_reason);
}
