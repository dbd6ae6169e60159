/* SPDX-License-Identifier: BSD-3-Clause */
/* Version 2: where frames go, which version they have, and what a forger can do about either. */
#include "script.h"

#include <stdio.h>

#include "native/state.h"

#define NATIVE NATIVE_UDP_PORT
#define FORGED 0xbad

static void
start_fixed(void)
{
	restart((struct node_conf){.fixed_source_port = true});
	show_paths();
	pass(3 * SECOND);
}

static void
lead(void)
{
	app_send(0);
	SENT("[new] 0+4 OB");
	pass(ROUND_TRIP);
	IN("A", .delivered = 4, .from = NATIVE, .to = seen.own_port);
	TOLD("sent");
}

static void
follow(void)
{
	put(0);
	IN("DOB", 0, 4, .from = THEIRS);
	SENT("[50000] ack 4");
	TOLD("got 0");
}

START_TEST(answers_go_to_the_port_of_the_latest_request)
{
	follow();
	app_send(10);
	SENT("[50000] 0+14 OB");
	IN("A", .delivered = 14, .from = THEIRS);
	pass(MILLISECOND);
	put(0);
	IN("DBU", 4, 4, .from = THEIRS + 1);
	SENT("[50001] ack 8");
	app_send(10);
	SENT("[50001] 14+14 B");
}

START_TEST(a_frame_that_was_overtaken_moves_nothing)
{
	follow();

	const struct datagram late = build(&(struct packet){"DU", 4, .from = THEIRS});

	pass(MILLISECOND);
	IN("DU", 4, .from = THEIRS + 1);
	node_input(&late);
	SENT("[50001] ack 4, [50001] ack 4");
}

START_TEST(a_peer_of_version_1_is_found_at_the_first_probe)
{
	app_send(10);
	SENT("[new] 0+14 OB");
	pass(MILLISECOND);
	SENT("[own] 14+0 OU, 14+0 OUX");
	IN("A", .delivered = 0);
	SENT("0+14 BX");
	IN("A", .delivered = 14);
	TOLD("sent");
}

START_TEST(a_peer_that_offers_version_2_is_not_answered_in_version_1)
{
	put(0);
	IN("DOBX", 0, 4);
	SENT("");
	TOLD("");
	COUNTED("offers_ignored", 1);
	IN("DOB", 0, 4);
	SENT("ack 4");
}

/* The forger knows the addresses and all ports, and gets a stream of its own let in. */
START_TEST(no_forged_frame_downgrades_or_redirects_a_stream)
{
	const uint16_t from = _i == 0 ? 0 : THEIRS;

	lead();
	app_send(0);
	SENT("[own] 4+4 B");
	/* The worst moment: other paths have been tried, and the next answer decides. */
	pass(50 * MILLISECOND);
	sent();
	put(0);
	IN("DOB", 0, 4, .from = from);
	IN("ADU", 4, .stream = FORGED, .delivered = 8, .from = from);
	for (enum wire_reason reason = WIRE_CHALLENGE; reason <= WIRE_ABORT; reason++)
		IN("N", .reason = reason, .stream = FORGED, .from = from);
	sent();
	TOLD("got 0");
	app_send(0);
	SENT("[own] 8+4 B");
	COUNTED("paths_changed", 0);
}

START_TEST(no_forged_frame_redirects_the_answers_to_a_client)
{
	const uint16_t from = _i == 0 ? 0 : THEIRS + 1;

	follow();
	play(PEER_PORT, FORGED);
	put(0);
	IN("DOB", 0, 4, .from = from);
	IN("DB", 0, 4, .from = from);
	SENT(_i == 0 ? "challenge 0, reset 0" : "[50001] challenge 0, [50001] reset 0");
	app_send(0);
	SENT("[50000] 0+4 OB");
}

START_TEST(a_forger_who_came_first_is_shaken_off_by_the_first_answer)
{
	follow();
	app_send(0);
	pass(20 * MILLISECOND);
	sent();
	IN("A", .delivered = 4, .from = NATIVE, .to = seen.latest_port);
	seen.own_port = seen.latest_port;
	IN("DU", 4, .from = THEIRS + 1);
	SENT("[50001] ack 4");
	app_send(0);
	SENT("[own] 4+4 B");
}

static void
admit_client(uint16_t client)
{
	play(PEER_PORT, client);
	put(client);
	IN("DOB", 0, 4 + client, .from = THEIRS + client, .client = client);
	ck_assert_ptr_nonnull(strstr(sent(), "challenge"));
	IN("DOB", 0, 4 + client, .cookie = seen.notice_cookie, .from = THEIRS + client,
	   .client = client);
}

START_TEST(a_client_keeps_its_alias_when_the_name_falls_free)
{
	admit_client(1);
	SENT("[50001] ack 5");
	admit_client(2);
	SENT("[50002] ack 6");
	COUNTED("aliases", 1);
	for (unsigned int i = 0; i < 20; i++) {
		pass(10 * SECOND);
		IN("DB", 0, 6, .from = THEIRS + 2, .client = 2);
		SENT("[50002] ack 6");
	}
	ck_assert_uint_eq(engine_proto(engine, ENGINE_NATIVE)->peers, 1);
	COUNTED("messages_delivered", 2);
}

START_TEST(only_a_refusal_of_the_path_in_use_fails_a_stream)
{
	struct datagram packet, trial;

	lead();
	app_send(0);
	sent();
	pass(20 * MILLISECOND);
	while (node_output(&packet))
		trial = packet;
	icmp_in(&trial, 3, 0);
	TOLD("");
	icmp_in(&seen.data, 3, 0);
	COUNTED("messages_failed", 1);
}

START_TEST(a_refusal_of_the_port_that_the_peer_picked_starts_a_path_afresh)
{
	follow();
	app_send(0);
	sent();
	icmp_in(&seen.data, 3, 0);
	SENT("[new] 0+4 OB");
	TOLD("");
}

static struct datagram
coalesce(struct datagram first, const struct datagram *second)
{
	memcpy(first.bytes + first.len, second->bytes + HEADERS, second->len - HEADERS);
	first.len += second->len - HEADERS;
	seal(&first);
	return first;
}

START_TEST(frames_can_share_a_packet)
{
	put(11);
	put(20);

	const struct datagram first = build(&(struct packet){"DOB", 0, 15, .from = THEIRS});
	const struct datagram second = build(&(struct packet){"DOB", 15, 24, .from = THEIRS});
	struct datagram both = coalesce(first, &second), cut = both;

	both.bytes[both.len - 1] ^= 1;
	node_input(&both);
	COUNTED("drop_checksum", 1);
	TOLD("");
	for (uint64_t drops = 1; --cut.len > first.len; drops++) {
		seal(&cut);
		node_input(&cut);
		COUNTED("drop_malformed", drops);
	}
	TOLD("got 11");
	both = coalesce(first, &second);
	node_input(&both);
	TOLD("got 20");
}

START_TEST(a_frame_that_is_shorter_than_it_says_is_dropped)
{
	put(10);

	struct datagram packet = build(&(struct packet){"DOB", 0, 14, .from = THEIRS});

	for (uint64_t drops = 1; --packet.len >= HEADERS; drops++) {
		seal(&packet);
		node_input(&packet);
		COUNTED("drop_malformed", drops);
	}
	SENT("");
}

/* The application's next message then carries the acknowledgement of the peer's next. */
static void
converse(void)
{
	follow();
	app_send(0);
	SENT("[50000] 0+4 OB");
	IN("A", .delivered = 4, .from = THEIRS);
	TOLD("sent");
	put(32);
}

START_TEST(a_short_reply_fits_two_cache_lines_unless_it_tells_of_marks)
{
	converse();
	IN("ADB", 4, 36, .delivered = 4, .from = THEIRS, .brief = true, .congested = _i);
	TOLD("got 32");
	app_send(32);
	SENT("[50000] ack 40 4+36 B");
	ck_assert_uint_eq(seen.marks, _i);
	ck_assert_uint_eq(RTE_ETHER_HDR_LEN + seen.longest, _i ? 136 : 128);
}

START_TEST(no_offset_is_truncated)
{
	const uint64_t far = WIRE_BRIEF_OFFSETS - (_i == 0 ? MESSAGE_MAX : 0) + 4;
	char expected[64];

	converse();
	native_of(engine_proto(engine, ENGINE_NATIVE))->recent->delivered = far;
	IN("ADB", far, 36, .delivered = 4, .from = THEIRS, .brief = _i == 0);
	TOLD("got 32");
	app_send(32);
	snprintf(expected, sizeof(expected), "[50000] ack %" PRIu64 " 4+36 B", far + 36);
	SENT(expected);
}

START_TEST(a_brief_frame_needs_its_flags_and_all_its_bytes)
{
	const struct packet whole = {"AD", 4, .delivered = 4, .from = THEIRS, .brief = true};

	converse();
	for (unsigned int i = 0; i < 4; i++) {
		struct datagram packet = build(&whole);
		struct wire_common *common = (void *)(packet.bytes + HEADERS);

		common->flags ^= (uint8_t[]){WIRE_F_ACK, WIRE_F_DATA, WIRE_F_NOTICE, 0}[i];
		packet.len -= i == 3;
		((struct wire_extension *)(common + 1))->len =
			rte_cpu_to_be_16(packet.len - HEADERS);
		seal(&packet);
		node_input(&packet);
		COUNTED("drop_malformed", i + 1);
	}
	SENT("");
}

START_TEST(a_reply_in_version_1_is_never_brief)
{
	put(0);
	put(32);
	IN("DOB", 0, 4);
	app_send(0);
	SENT("ack 4, 0+4 OBX");
	IN("A", .delivered = 4);
	IN("DB", 4, 36);
	app_send(32);
	SENT("ack 40 4+36 BX");
	ck_assert_uint_eq(RTE_ETHER_HDR_LEN + seen.longest, 128);
}

static void
readdress(rte_be32_t ip)
{
	struct netif_conf conf = engine_netif(engine)->conf;

	conf.ip = ip;
	netif_readdress(engine_netif(engine), &conf);
}

/* The peer takes the new address for another sender, and would deliver the message again. */
START_TEST(a_new_address_fails_only_what_may_have_arrived)
{
	const bool under_way = _i == 0;
	struct datagram unread;

	lead();
	if (under_way)
		app_send(10);
	readdress(RTE_BE32(RTE_IPV4(10, 0, 0, 9)));
	if (!under_way)
		app_send(10);
	pass(MILLISECOND);
	ck_assert(node_output(&unread));
	TOLD(under_way ? "ECONNRESET" : "");
}

/* The sum in the peer's origin covers the address at which it sees this node. */
START_TEST(a_nat_with_a_new_address_has_nothing_sent_twice)
{
	/* 0 is no translation. */
	static const uint16_t before[] = {1, 1, 1, 0}, after[] = {1, 2, 0, 1};
	const bool moved = before[_i] != after[_i];

	app_send(0);
	sent();
	IN("A", .delivered = 4, .from = NATIVE, .to = seen.own_port, .client = before[_i]);
	app_send(10);
	SENT("[own] 4+14 B");
	IN("N", .reason = WIRE_RESET, .from = NATIVE, .to = seen.own_port, .client = after[_i]);
	SENT(moved ? "" : "[own] 0+14 OB");
	TOLD(moved ? "sent, ECONNRESET" : "sent");
}

START_TEST(a_fixed_source_port_opens_in_version_2_and_answers_any_port)
{
	start_fixed();
	app_send(0);
	SENT("[21837] 0+4 OB");
	IN("A", .delivered = 4, .from = NATIVE);
	TOLD("sent");
	follow();
}

START_TEST(a_fixed_source_port_counts_a_peer_of_version_1)
{
	start_fixed();
	put(0);
	IN("DOB", 0, 4);
	SENT("");
	COUNTED("drop_version_1", 1);
	app_send(0);
	pass(MILLISECOND);
	SENT("[21837] 0+4 OB, [21837] 4+0 OU, 0+0 X");
	IN("N", .reason = WIRE_RESET, .stream = FORGED);
	COUNTED("messages_failed", 0);
	IN("N", .reason = WIRE_RESET);
	COUNTED("messages_failed", 1);
}

UNIT_TESTS("versions")
{
	use_script(tcase);
	tcase_add_checked_fixture(tcase, show_paths, NULL);
	tcase_add_test(tcase, answers_go_to_the_port_of_the_latest_request);
	tcase_add_test(tcase, a_frame_that_was_overtaken_moves_nothing);
	tcase_add_test(tcase, a_peer_of_version_1_is_found_at_the_first_probe);
	tcase_add_test(tcase, a_peer_that_offers_version_2_is_not_answered_in_version_1);
	tcase_add_loop_test(tcase, no_forged_frame_downgrades_or_redirects_a_stream, 0, 2);
	tcase_add_loop_test(tcase, no_forged_frame_redirects_the_answers_to_a_client, 0, 2);
	tcase_add_test(tcase, a_forger_who_came_first_is_shaken_off_by_the_first_answer);
	tcase_add_test(tcase, a_client_keeps_its_alias_when_the_name_falls_free);
	tcase_add_test(tcase, only_a_refusal_of_the_path_in_use_fails_a_stream);
	tcase_add_test(tcase, a_refusal_of_the_port_that_the_peer_picked_starts_a_path_afresh);
	tcase_add_test(tcase, frames_can_share_a_packet);
	tcase_add_test(tcase, a_frame_that_is_shorter_than_it_says_is_dropped);
	tcase_add_loop_test(tcase, a_short_reply_fits_two_cache_lines_unless_it_tells_of_marks, 0,
			    2);
	tcase_add_loop_test(tcase, no_offset_is_truncated, 0, 2);
	tcase_add_test(tcase, a_brief_frame_needs_its_flags_and_all_its_bytes);
	tcase_add_test(tcase, a_reply_in_version_1_is_never_brief);
	tcase_add_loop_test(tcase, a_new_address_fails_only_what_may_have_arrived, 0, 2);
	tcase_add_loop_test(tcase, a_nat_with_a_new_address_has_nothing_sent_twice, 0, 4);
	tcase_add_test(tcase, a_fixed_source_port_opens_in_version_2_and_answers_any_port);
	tcase_add_test(tcase, a_fixed_source_port_counts_a_peer_of_version_1);
}
