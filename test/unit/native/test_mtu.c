/* SPDX-License-Identifier: BSD-3-Clause */
/* Finding out how long a frame the path takes. */
#include "script.h"

#define FRAGMENTATION_NEEDED 4

static void
send_jumbo(void)
{
	restart((struct node_conf){.mtu = MTU_MAX});
	open_stream();
	app_send(8000);
	SENT("4+8004 B");
}

START_TEST(an_icmp_error_has_the_bytes_cut_again)
{
	send_jumbo();
	memset(heard, 0, seen.end);
	icmp_in(&seen.data, FRAGMENTATION_NEEDED, 4000);
	SENT("4+3940 BM, 3944+3940 M, 7884+124");
	ck_assert_uint_eq(seen.longest, 4000);
	ck_assert_mem_eq(heard + 8, noise(), 8000);
	COUNTED("mtu_lowered", 1);
	COUNTED("mtu_guessed", 0);
}

START_TEST(an_icmp_error_must_quote_the_stream_and_lower_the_mtu)
{
	send_jumbo();
	icmp_in(&seen.data, FRAGMENTATION_NEEDED, MTU_MAX);
	seen.data.bytes[HEADERS + sizeof(struct wire_common) + sizeof(struct wire_extension)] ^= 1;
	icmp_in(&seen.data, FRAGMENTATION_NEEDED, 4000);
	SENT("");
	COUNTED("mtu_lowered", 0);
}

START_TEST(no_icmp_error_lowers_the_mtu_below_552)
{
	send_jumbo();
	icmp_in(&seen.data, FRAGMENTATION_NEEDED, 68);
	sent();
	ck_assert_uint_eq(seen.longest, 552);
}

/* Answers each probe with the news that nothing has come. Returns the next repair's packet size. */
static uint32_t
lose_again(void)
{
	do {
		await_frame(SECOND);
		sent();
		if (seen.bytes == 0) {
			pass(ROUND_TRIP);
			IN("A", .delivered = 4);
		}
	} while (seen.bytes == 0 && counter("timeouts") == 0);
	return seen.longest;
}

START_TEST(a_frame_that_keeps_vanishing_steps_the_mtu_down)
{
	static const uint32_t steps[] = {8064, 1500, 1280, 576, 552, 552};

	send_jumbo();
	for (unsigned int losses = 1; losses < 6 * RTE_DIM(steps); losses++)
		ck_assert_uint_eq(lose_again(), steps[losses / 6]);
	COUNTED("mtu_lowered", 4);
	COUNTED("mtu_guessed", 4);
	IN("A", .delivered = 8008);
	TOLD("sent");
}

START_TEST(a_step_down_lasts_for_a_minute_of_sending)
{
	send_jumbo();
	while (lose_again() > RTE_ETHER_MTU)
		continue;

	uint64_t start = now;

	while (seen.longest == RTE_ETHER_MTU && now - start < 70 * SECOND) {
		for (unsigned int i = 0; i < 8; i++) {
			IN("A", .delivered = seen.end);
			sent();
		}
		TOLD("sent");
		app_send(2000);
		pass(50 * MILLISECOND);
		sent();
	}
	ck_assert_uint_gt(seen.longest, RTE_ETHER_MTU);
	ck_assert(now - start >= 60 * SECOND && now - start < 61 * SECOND);
}

UNIT_TESTS("mtu")
{
	use_script(tcase);
	tcase_add_test(tcase, an_icmp_error_has_the_bytes_cut_again);
	tcase_add_test(tcase, an_icmp_error_must_quote_the_stream_and_lower_the_mtu);
	tcase_add_test(tcase, no_icmp_error_lowers_the_mtu_below_552);
	tcase_add_test(tcase, a_frame_that_keeps_vanishing_steps_the_mtu_down);
	tcase_add_test(tcase, a_step_down_lasts_for_a_minute_of_sending);
}
