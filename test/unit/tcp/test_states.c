/* SPDX-License-Identifier: BSD-3-Clause */
/* Each state with each kind of segment: what is answered, and the state that follows. */
#include <stdio.h>

#include "script.h"

enum kind {
	SYN,
	SYN_ACK,
	ACK_ALL,
	ACK_UNSENT,
	DATA,
	DATA_BEYOND_WINDOW,
	FIN_ALONE,
	FIN_ACK_ALL,
	RST_EXACT,
	RST_IN_WINDOW,
	RST_BEYOND_WINDOW,
	NO_FLAGS,
	KINDS,
};

/* Each outcome is the flags of the answer, or "-", and then the new state if it differs. */
static const struct row {
	const char *steps; /* see reach() */
	const char *state;
	uint32_t rcv_nxt, snd_una, snd_nxt;
	const char *outcomes[KINDS];
} rows[] = {
	{"u", "none", 0, 0, 0, {"RA", "R", "R", "R", "R", "R", "R", "R", "-", "-", "-", "RA"}},
	{"",
	 "none",
	 0,
	 0,
	 0,
	 {"SA syn-received", "R", "R", "R", "R", "R", "R", "R", "-", "-", "-", "-"}},
	{"o",
	 "syn-sent",
	 0,
	 0,
	 1,
	 {"SA syn-received", "A established", "-", "R", "R", "R", "R", "-", "- none", "- none",
	  "- none", "-"}},
	{"s",
	 "syn-received",
	 1,
	 0,
	 1,
	 {"SA", "SA", "- established", "R", "R", "R", "R", "A close-wait", "- none", "SA", "-",
	  "-"}},
	{"e",
	 "established",
	 1,
	 1,
	 1,
	 {"A", "A", "-", "A", "A", "A", "A close-wait", "A close-wait", "- none", "A", "-", "-"}},
	{"ed",
	 "dormant",
	 1,
	 1,
	 1,
	 {"A established", "A established", "- established", "A established", "A established",
	  "A established", "A close-wait", "A close-wait", "- none", "A established",
	  "- established", "- established"}},
	{"ec",
	 "fin-wait-1",
	 1,
	 1,
	 2,
	 {"A", "A", "- fin-wait-2", "A", "A", "A", "A closing", "A time-wait", "- none", "A", "-",
	  "-"}},
	{"eca",
	 "fin-wait-2",
	 1,
	 2,
	 2,
	 {"A", "A", "-", "A", "A", "A", "A time-wait", "A time-wait", "- none", "A", "-", "-"}},
	{"ef",
	 "close-wait",
	 2,
	 1,
	 1,
	 {"A", "A", "-", "A", "A", "A", "A", "A", "- none", "A", "-", "-"}},
	{"ecf",
	 "closing",
	 2,
	 1,
	 2,
	 {"A", "A", "- time-wait", "A", "A", "A", "A", "A time-wait", "- none", "A", "-", "-"}},
	{"efc",
	 "last-ack",
	 2,
	 1,
	 2,
	 {"A", "A", "- none", "A", "A", "A", "A", "- none", "- none", "A", "-", "-"}},
	{"ecaf",
	 "time-wait",
	 2,
	 2,
	 2,
	 {"SA syn-received", "A", "-", "-", "A", "A", "A", "A", "- none", "-", "-", "-"}},
};

static void
reach(const char *steps)
{
	for (; *steps != '\0'; steps++) {
		switch (*steps) {
		case 'u':
			app_release(&app);
			break;
		case 'o':
			request(REQUEST_OPEN);
			break;
		case 's':
			IN("S");
			break;
		case 'e':
			accept_peer();
			break;
		case 'd':
			pass(TCP_QUIET_TIME);
			break;
		case 'c':
			request(REQUEST_CLOSE);
			break;
		case 'a':
			IN("A", 1, 2);
			break;
		default:
			IN("FA", 1, 1);
		}
	}
	sent();
}

START_TEST(each_state_with_each_segment)
{
	const struct row *row = &rows[_i / KINDS];
	uint32_t next = row->rcv_nxt;
	const struct packet packets[KINDS] = {
		[SYN] = {.flags = "S", next + 100},
		[SYN_ACK] = {.flags = "SA", next + 100, row->snd_nxt},
		[ACK_ALL] = {.flags = "A", next, row->snd_nxt},
		[ACK_UNSENT] = {.flags = "A", next, row->snd_nxt + 1},
		[DATA] = {.flags = "A", next, row->snd_una, .len = 10},
		[DATA_BEYOND_WINDOW] = {.flags = "A", next + (1 << 24), row->snd_una, .len = 10},
		[FIN_ALONE] = {.flags = "FA", next, row->snd_una},
		[FIN_ACK_ALL] = {.flags = "FA", next, row->snd_nxt},
		[RST_EXACT] = {.flags = "RA", next, row->snd_nxt},
		[RST_IN_WINDOW] = {.flags = "RA", next + 1, row->snd_nxt},
		[RST_BEYOND_WINDOW] = {.flags = "RA", next + (1 << 24), row->snd_nxt},
		[NO_FLAGS] = {.flags = "", next, row->snd_nxt, .len = 10},
	};
	char outcome[64];

	reach(row->steps);
	ck_assert_str_eq(state(), row->state);
	arrive(&packets[_i % KINDS]);
	pass(0);

	const char *answer = sent();
	bool same = strcmp(state(), row->state) == 0;

	ck_assert_ptr_null(strchr(answer, ','));
	snprintf(outcome, sizeof(outcome), "%.*s%s%s%s", (int)strcspn(answer, " "), answer,
		 answer[0] == '\0' ? "-" : "", same ? "" : " ", same ? "" : state());
	ck_assert_msg(strcmp(outcome, row->outcomes[_i % KINDS]) == 0, "%s, kind %d: %s",
		      row->state, _i % KINDS, outcome);
}

START_TEST(the_scripts_wrap_both_sequence_numbers)
{
	accept_peer();
	ck_assert_uint_eq(own_iss, UINT32_MAX - 2);
	ck_assert_uint_eq(peer_iss, UINT32_MAX - 2);
	IN("A", 1, 1, TEXT("across"));
	send_text("and back");
	IN("A", 7, 9);
	SENT("A 1 7, A 1+8 7");
	TOLD("'across' sent");
}

START_TEST(damaged_segments_are_counted_and_not_answered)
{
	accept_peer();
	IN("A", 1, 1, TEXT("flipped"), .corrupt = true);
	port++;
	IN("S", .corrupt = true);
	COUNTED("drop_checksum", 2);
	port--;

	/* A header too short, one too long, then an option of no length and one past the end. */
	const uint8_t edits[][2] = {{12, 0x40}, {12, 0xf0}, {23, 0}, {23, 11}};

	for (size_t i = 0; i < RTE_DIM(edits); i++) {
		struct rte_mbuf *frame =
			build(&(struct packet){.flags = "A", 1, 1, .len = 4}, false);

		rte_pktmbuf_mtod(frame, uint8_t *)[34 + edits[i][0]] = edits[i][1];
		stack_input(&stack, frame);
	}
	pass(0);
	COUNTED("drop_malformed", RTE_DIM(edits));
	SENT("");
	TOLD("");
}

START_TEST(data_needs_a_plausible_ack_and_a_fresh_timestamp)
{
	accept_peer();
	IN("A", 1, 2, TEXT("future"));
	IN("A", 1, -(1 << 23), TEXT("ancient"));
	IN("A", 1, 1, TEXT("stale"), .ts = seen.ts_echo - 1);
	SENT("A 1 1, A 1 1, A 1 1");
	TOLD("");
	COUNTED("drop_acknowledgement", 2);
	COUNTED("drop_timestamp", 1);

	/* After a long sleep the peer's clock may read anything. */
	pass(3600 * SECOND);
	IN("A", 1, 1, TEXT("wrapped"), .ts = seen.ts_echo - 1);
	TOLD("'wrapped'");
}

START_TEST(challenges_are_limited)
{
	accept_peer();
	for (int i = 1; i < 50; i++)
		IN("R", 1 + i);
	SENT("A 1 1");
	pass(SECOND);
	IN("R", 2);
	SENT("A 1 1");
	TOLD("");
}

START_TEST(an_ack_may_be_stale_only_by_what_can_have_been_in_flight)
{
	accept_peer();
	IN("A", 1, -100000, TEXT("guessed"));
	IN("A", 1, -1000, TEXT("overtaken"));
	TOLD("'overtaken'");
}

START_TEST(a_wrapped_timestamp_is_learnt_from_a_segment_out_of_order)
{
	accept_peer();

	uint32_t wrapped = seen.ts_echo - 1000;

	pass(3600 * SECOND);
	IN("A", 4, 1, TEXT("two"), .ts = wrapped);
	IN("A", 1, 1, TEXT("one"), .ts = wrapped + 1);
	TOLD("'one' 'two'");
}

UNIT_TESTS("states")
{
	use_script(tcase);
	tcase_add_loop_test(tcase, each_state_with_each_segment, 0, RTE_DIM(rows) * KINDS);
	tcase_add_test(tcase, the_scripts_wrap_both_sequence_numbers);
	tcase_add_test(tcase, damaged_segments_are_counted_and_not_answered);
	tcase_add_test(tcase, data_needs_a_plausible_ack_and_a_fresh_timestamp);
	tcase_add_test(tcase, challenges_are_limited);
	tcase_add_test(tcase, an_ack_may_be_stale_only_by_what_can_have_been_in_flight);
	tcase_add_test(tcase, a_wrapped_timestamp_is_learnt_from_a_segment_out_of_order);
}
