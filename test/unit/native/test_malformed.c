/* SPDX-License-Identifier: BSD-3-Clause */
/* Frames that are damaged or make no sense. */
#include "script.h"

static struct wire_common *
common_of(struct datagram *packet)
{
	return (struct wire_common *)(packet->bytes + HEADERS);
}

static struct rte_udp_hdr *
udp_of(struct datagram *packet)
{
	return (struct rte_udp_hdr *)(packet->bytes + sizeof(packet->ip));
}

static void
expect_drop(const struct datagram *packet, const char *reason)
{
	uint64_t before = counter(reason);

	node_input(packet);
	COUNTED(reason, before + 1);
	SENT("");
	TOLD("");
}

START_TEST(a_frame_that_is_cut_inside_any_part_is_dropped)
{
	restart((struct node_conf){.only_version_1 = _i >= 2});
	app_send(10);
	sent();

	const struct packet packets[] = {
		{"ADO", .delivered = 14, .ranges = {{20, 30}, {40, 50}}, .to = NATIVE_UDP_PORT},
		{"N", .reason = WIRE_REFUSED, .to = NATIVE_UDP_PORT},
	};
	struct datagram packet = build(&packets[_i % 2]);

	while (--packet.len >= HEADERS) {
		/* A length that is too long has a test of its own. */
		if (common_of(&packet)->version == 2)
			((struct wire_extension *)(common_of(&packet) + 1))->len =
				rte_cpu_to_be_16(packet.len - HEADERS);
		seal(&packet);
		expect_drop(&packet, "drop_malformed");
	}
}

START_TEST(another_version_no_checksum_and_no_port_are_dropped)
{
	put(10);

	const struct datagram good = build(&(struct packet){.flags = "DOB", 0, 14});
	struct datagram packet = good;

	common_of(&packet)->version = UINT8_MAX;
	seal(&packet);
	expect_drop(&packet, "drop_version");
	packet = good;
	udp_of(&packet)->dgram_cksum = 0;
	expect_drop(&packet, "drop_checksum");
	packet = good;
	udp_of(&packet)->src_port = 0;
	seal(&packet);
	expect_drop(&packet, "drop_malformed");
	node_input(&good);
	TOLD("got 10");
}

/* The second frame is checked while it is copied into the message. */
START_TEST(a_flipped_bit_anywhere_is_caught)
{
	put(300);
	for (uint64_t seq = 0; seq < 300; seq += 100) {
		const struct datagram good = build(&(struct packet){.flags = "DO", seq, 100});

		for (uint32_t at = HEADERS; at < good.len; at++) {
			struct datagram packet = good;

			packet.bytes[at] ^= 1 << at % 8;
			expect_drop(&packet, "drop_checksum");
		}
		node_input(&good);
		sent();
	}
	IN("D", 300, 4);
	TOLD("got 300");
}

START_TEST(a_header_that_is_split_ends_the_stream)
{
	accept_stream();
	if (_i == 0)
		put(10);
	else
		put_with_token(10, 10, 1);
	IN("DB", 4, _i == 0 ? 3 : 15);
	SENT("reset 4");
	COUNTED("drop_malformed", 1);
	IN("DB", 4, peer.end - 4);
	SENT("reset 4");
	TOLD("");
}

START_TEST(a_notice_with_an_unknown_reason_does_nothing)
{
	app_send(10);
	sent();

	const struct datagram packet =
		build(&(struct packet){.flags = "N", .reason = 99, .delivered = 14});

	expect_drop(&packet, "drop_malformed");
}

START_TEST(an_acknowledgement_inside_a_header_does_not_split_it)
{
	app_send(10);
	sent();
	IN("A", .delivered = 2, .grant = SHUT);
	IN("A", .delivered = 2);
	SENT("0+14 B");
}

START_TEST(ranges_that_make_no_sense_confirm_nothing)
{
	open_stream();
	app_send(5000);
	sent();
	IN("A", .delivered = 4, .ranges = {{4000, 100}, {3, UINT32_MAX}, {50, 60}});
	pass(10 * MILLISECOND);
	TOLD("");
	IN("A", .delivered = 5008);
	TOLD("sent");
}

UNIT_TESTS("malformed")
{
	use_script(tcase);
	tcase_add_loop_test(tcase, a_frame_that_is_cut_inside_any_part_is_dropped, 0, 4);
	tcase_add_test(tcase, another_version_no_checksum_and_no_port_are_dropped);
	tcase_add_test(tcase, a_flipped_bit_anywhere_is_caught);
	tcase_add_loop_test(tcase, a_header_that_is_split_ends_the_stream, 0, 2);
	tcase_add_test(tcase, a_notice_with_an_unknown_reason_does_nothing);
	tcase_add_test(tcase, an_acknowledgement_inside_a_header_does_not_split_it);
	tcase_add_test(tcase, ranges_that_make_no_sense_confirm_nothing);
}
