/* SPDX-License-Identifier: BSD-3-Clause */
/* A port that segments and coalesces. test/nic checks the frames that such a port is given. */
#include "script.h"

static struct rte_mbuf_ext_shared_info region;

static struct rte_mbuf_ext_shared_info *
pin(struct socket *socket __rte_unused, const uint8_t *bytes __rte_unused)
{
	rte_mbuf_ext_refcnt_update(&region, 1);
	return &region;
}

/* Returns a train from the sender's memory, whose connection has then been reset. */
static struct rte_mbuf *
fail_with_a_train_out(struct send **send)
{
	static struct socket_ops ops;

	ops = *app.socket.ops;
	ops.pin = pin;
	app.socket.ops = &ops;
	rte_mbuf_ext_refcnt_set(&region, 1);
	stack.netif.conf.tcp_trains = (struct train_limits){UINT16_MAX, 30};
	stack.netif.conf.attach_min = 2048;
	accept_peer();
	*send = app_begin(&app, peer, noise, 30 * MSS, 20 * MSS);
	stack_step(&stack);

	struct rte_mbuf *train = stack_take(&stack);

	ck_assert_uint_eq(train->tso_segsz, MSS);
	ck_assert_uint_gt(rte_mbuf_ext_refcnt_read(&region), 1);
	COUNTED("bytes_sent", 10 * MSS);
	IN("R", 1);
	TOLD("reset:ECONNRESET");
	return train;
}

START_TEST(a_failure_waits_for_the_port_to_let_go)
{
	struct send *send;
	struct rte_mbuf *train = fail_with_a_train_out(&send);

	send->ready = send->len;
	tcp_ops.grown(stack.proto, send);
	pass(SECOND);
	TOLD("");
	ck_assert_uint_ne(stack.netif.recall_since, 0);
	rte_pktmbuf_free(train);
	pass(2 * MILLISECOND);
	TOLD("sent:ECONNRESET");
	ck_assert_uint_eq(rte_mbuf_ext_refcnt_read(&region), 1);
}

/* As when an inline application is stopped. A second of pressing would have the port restarted. */
START_TEST(time_without_steps_is_not_held_against_the_port)
{
	struct send *send;
	struct rte_mbuf *train = fail_with_a_train_out(&send);

	stack.netif.now += 6 * SECOND;
	pass(2 * MILLISECOND);
	TOLD("");
	ck_assert_uint_lt(stack.netif.now - stack.netif.recall_since, 100 * MILLISECOND);
	rte_pktmbuf_free(train);
	pass(2 * MILLISECOND);
	TOLD("sent:ECONNRESET");
}

START_TEST(it_waits_neither_for_ever_nor_past_its_socket)
{
	struct send *send;
	struct rte_mbuf *train = fail_with_a_train_out(&send);

	if (_i == 0)
		pass(6 * SECOND);
	else
		app_release(&app);
	TOLD("sent:ECONNRESET");
	rte_pktmbuf_free(train);
}

static uint32_t received;

static void
compare(struct app *unused __rte_unused, struct peer from __rte_unused, const uint8_t *data,
	uint32_t len)
{
	ck_assert_mem_eq(data, noise + received, len);
	received += len;
}

/* Ten segments of the peer's stream arrive as one chain. */
static void
arrive_coalesced(uint32_t seq)
{
	struct rte_mbuf *frame = build(&(struct packet){"A", seq, 1, .len = MSS}, false);
	struct rte_ipv4_hdr *ip = rte_pktmbuf_mtod_offset(frame, void *, RTE_ETHER_HDR_LEN);

	for (uint32_t at = MSS; at < 10 * MSS; at += MSS) {
		struct rte_mbuf *more = rte_pktmbuf_alloc(stack_pool());

		rte_memcpy(rte_pktmbuf_append(more, MSS), noise + seq - 1 + at, MSS);
		rte_pktmbuf_chain(frame, more);
	}
	ip->total_length = rte_cpu_to_be_16(frame->pkt_len - RTE_ETHER_HDR_LEN);
	frame->ol_flags =
		RTE_MBUF_F_RX_LRO | RTE_MBUF_F_RX_IP_CKSUM_GOOD | RTE_MBUF_F_RX_L4_CKSUM_GOOD;
	frame->tso_segsz = MSS;
	stack_input(&stack, frame);
	pass(0);
}

/* The reader's room ends nowhere, at the start, and in the last mbufs of the chain. */
START_TEST(chains_are_delivered_or_held_whole)
{
	static const uint64_t rooms[] = {PLENTY, 1, 5 * MSS, 9 * MSS};

	stack.netif.conf.coalesces = true;
	app.socket.unframed = true;
	app.on_message = compare;
	received = 0;
	accept_peer();

	uint64_t before = stack_counter(&stack, "segments_received");

	app.room = rooms[_i];
	arrive_coalesced(1);
	SENT("A 1 10001");
	arrive_coalesced(20001);
	SENT("A 1 10001 20001-30001");
	arrive_coalesced(10001);
	SENT("A 1 30001");
	app.room = PLENTY;
	pass(10 * MILLISECOND);
	ck_assert_uint_eq(received, 30 * MSS);
	COUNTED("segments_received", before + 30);
	sent();
}

UNIT_TESTS("trains")
{
	use_script(tcase);
	tcase_add_test(tcase, a_failure_waits_for_the_port_to_let_go);
	tcase_add_test(tcase, time_without_steps_is_not_held_against_the_port);
	tcase_add_loop_test(tcase, it_waits_neither_for_ever_nor_past_its_socket, 0, 2);
	tcase_add_loop_test(tcase, chains_are_delivered_or_held_whole, 0, 4);
}
