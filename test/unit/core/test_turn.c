/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns for receive memory, over times too long to wait for. */
#include "engine/turn.h"
#include "support/unit.h"

#define LONG 100000
#define SHORT 100
#define BACKLOG 10

START_TEST(a_turn_is_kept_for_as_long_as_its_message_asks)
{
	struct turn turn = {0};

	turn_claim(&turn, LONG, 0, BACKLOG, 0);
	for (uint64_t now = 0; now < 3 * SECOND; now += 10 * MILLISECOND) {
		ck_assert(!turn_allows(&turn, SHORT, 1, now));
		ck_assert(turn_allows(&turn, LONG, 1, now));
	}
}
END_TEST

/* Messages that travel inside their slots move the inbox on, and never look at the turn. */
START_TEST(a_turn_whose_sender_has_gone_delays_nobody_later)
{
	static const uint32_t read[] = {BACKLOG, BACKLOG + (1u << 31)};
	struct turn turn = {0};

	turn_claim(&turn, LONG, 0, BACKLOG, 0);
	ck_assert(turn_allows(&turn, SHORT, read[_i], 600 * SECOND));
}
END_TEST

UNIT_TESTS("turn")
{
	tcase_add_test(tcase, a_turn_is_kept_for_as_long_as_its_message_asks);
	tcase_add_loop_test(tcase, a_turn_whose_sender_has_gone_delays_nobody_later, 0, 2);
}
