/* SPDX-License-Identifier: BSD-3-Clause */
/* Short messages first: the order of frames, the bounds on bulk, and the class. */
#include "script.h"

#define DSCP 46
#define SHORT_CLASS (UINT64_C(1) << DSCP)
#define BULK_CLASS UINT64_C(1)
#define HASTE (250 * MICROSECOND)

static void
post_to(uint16_t port, uint32_t len)
{
	struct rte_umsg_addr to;

	ck_assert_int_eq(rte_umsg_addr_parse("10.0.0.2:1", &to), 0);
	to.port = port;
	app_post(len, (struct rte_umsg_op){.to = &to});
}

/* The ports that frames went to, a letter each: 'a' is port 1. */
static const char *
order(void)
{
	static char letters[2048];
	struct datagram packet;
	size_t count = 0;

	while (count < sizeof(letters) - 1 && node_output(&packet)) {
		const struct wire_common *common = (const void *)(packet.bytes + HEADERS);

		letters[count++] = (char)('a' - 1 + rte_be_to_cpu_16(common->port));
	}
	letters[count] = '\0';
	return letters;
}

static void
restart_with(struct node_conf conf)
{
	restart(conf);
	pass(3 * SECOND);
}

START_TEST(the_least_left_goes_first)
{
	open_stream();
	post_to(1, MIB);
	post_to(2, 10000);
	post_to(3, 2000);
	post_to(4, 32);
	app_kick();
	ck_assert_str_eq(order(), "dccbbbbbbbbaaaaaaaaaaaa");
}

START_TEST(a_short_message_stays_behind_its_own_pairs_bulk)
{
	open_stream();
	app_post(3000, (struct rte_umsg_op){0});
	app_send(32);
	SENT("4+1440 BM, 1444+1440 M, 2884+160");
}

START_TEST(a_long_message_has_its_turn_among_shorter_ones)
{
	open_stream();
	post_to(1, MIB);
	for (uint16_t port = 2; port <= 20; port++)
		post_to(port, 2000);
	app_kick();

	const char *letters = order();

	ck_assert_int_ne(letters[0], 'a');
	ck_assert_int_lt(strchr(letters, 'a') - letters, 16);
}

START_TEST(a_slow_port_is_left_one_burst_of_bulk)
{
	open_stream();
	port_room = 0;
	for (uint16_t port = 1; port <= 20; port++)
		post_to(port, 20000);
	app_kick();
	pass(100 * MICROSECOND);
	post_to(26, 32);
	app_kick();
	port_room = UINT64_MAX;
	pass(100 * MICROSECOND);

	const char *letters = order();

	ck_assert_int_le(strchr(letters, 'z') - letters, 32);
	ck_assert_uint_gt(strlen(letters), 20 * 16 * KIB / FULL);
}

/* Has the pool, which is a ring, give that mbuf out next. A core's cache does so by itself. */
static void
put_first_in_pool(const struct rte_mbuf *wanted)
{
	struct rte_mempool *pool = engine_netif(engine)->conf.pool;

	for (struct rte_mbuf *mbuf = NULL; mbuf != wanted; rte_pktmbuf_free(mbuf))
		mbuf = rte_pktmbuf_alloc(pool);
	for (unsigned int i = rte_mempool_avail_count(pool); i > 1; i--)
		rte_pktmbuf_free(rte_pktmbuf_alloc(pool));
}

START_TEST(a_short_frame_in_the_mbuf_of_the_last_burst_does_not_hold_up_bulk)
{
	struct frame_queue *wire = &engine_netif(engine)->wire;

	open_stream();
	port_room = 0;
	for (uint16_t port = 1; port <= 20; port++)
		post_to(port, 20000);
	app_kick();

	const struct rte_mbuf *first = wire->frames[0];

	rte_pktmbuf_free_bulk(wire->frames, wire->count);
	wire->count = 0;
	put_first_in_pool(first);
	post_to(26, 32);
	app_kick();
	ck_assert_ptr_eq(wire->frames[0], first);
	ck_assert_uint_gt(wire->count, 1);
}

START_TEST(short_messages_that_fill_the_port_do_not_starve_bulk)
{
	open_stream();
	port_room = 0;
	for (uint16_t port = 100; port < 700; port++)
		post_to(port, 32);
	app_kick();
	post_to(1, MIB);
	app_kick();
	for (unsigned int i = 0; i < 100; i++) {
		port_room = 4;
		pass(5 * MICROSECOND);
	}

	unsigned int bulk = 0;
	struct datagram packet;

	while (node_output(&packet))
		bulk += packet.len == RTE_ETHER_MTU;
	ck_assert_uint_gt(bulk, 0);
}

static uint32_t
grant_after_bulk(uint64_t seq)
{
	IN("DOMU", seq, 1400);
	sent();
	return seen.grant;
}

START_TEST(a_short_message_cuts_the_grant_for_a_while_where_there_is_no_switch)
{
	const bool back_to_back = _i;

	restart_with((struct node_conf){.back_to_back = back_to_back});
	put(MIB);
	ck_assert_uint_eq(grant_after_bulk(0), MIB);
	play(PEER_PORT + 1, 0x2222);
	accept_stream();
	play(PEER_PORT, 0x1111);
	pass(HASTE - 1);
	ck_assert_uint_eq(grant_after_bulk(1400), back_to_back ? 64 * KIB : MIB);
	pass(1);
	ck_assert_uint_eq(grant_after_bulk(2800), MIB);
}

START_TEST(a_pairs_own_short_message_does_not_cut_its_grant)
{
	restart_with((struct node_conf){.back_to_back = true});
	accept_stream();
	put(MIB);
	ck_assert_uint_eq(grant_after_bulk(4), MIB);
}

START_TEST(a_pair_returns_to_the_short_class_only_with_nothing_under_way)
{
	restart_with((struct node_conf){.dscp = DSCP});
	open_stream();
	ck_assert_uint_eq(seen.classes, SHORT_CLASS);
	app_send(5000);
	sent();
	ck_assert_uint_eq(seen.classes, BULK_CLASS);

	/* A message, an acknowledgement and a probe would each overtake the last frame. */
	pass(ROUND_TRIP);
	IN("A", .delivered = 4 + 3 * FULL);
	app_send(32);
	SENT("5008+36 B");
	ck_assert_uint_eq(seen.classes, BULK_CLASS);
	put(0);
	IN("DOB", 0, 4);
	SENT("ack 4");
	ck_assert_uint_eq(seen.classes, BULK_CLASS);
	await_frame(SECOND);
	SENT("5044+0 U");
	ck_assert_uint_eq(seen.classes, BULK_CLASS);

	IN("A", .delivered = 5044);
	app_send(32);
	SENT("5044+36 B");
	ck_assert_uint_eq(seen.classes, SHORT_CLASS);
}

UNIT_TESTS("short")
{
	use_script(tcase);
	tcase_add_test(tcase, the_least_left_goes_first);
	tcase_add_test(tcase, a_short_message_stays_behind_its_own_pairs_bulk);
	tcase_add_test(tcase, a_long_message_has_its_turn_among_shorter_ones);
	tcase_add_test(tcase, a_slow_port_is_left_one_burst_of_bulk);
	tcase_add_test(tcase, a_short_frame_in_the_mbuf_of_the_last_burst_does_not_hold_up_bulk);
	tcase_add_test(tcase, short_messages_that_fill_the_port_do_not_starve_bulk);
	tcase_add_loop_test(
		tcase, a_short_message_cuts_the_grant_for_a_while_where_there_is_no_switch, 0, 2);
	tcase_add_test(tcase, a_pairs_own_short_message_does_not_cut_its_grant);
	tcase_add_test(tcase, a_pair_returns_to_the_short_class_only_with_nothing_under_way);
}
