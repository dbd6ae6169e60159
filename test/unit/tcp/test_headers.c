/* SPDX-License-Identifier: BSD-3-Clause */
/* Protocol bypass and offload hiding: data first, and the header when the endpoint chooses. */
#include "script.h"

START_TEST(data_is_readable_while_its_header_is_queued)
{
	app.socket.headers = HEADERS_ON_REQUEST;
	accept_peer();
	send_text("question");
	SENT("A 1+8 1");
	IN("A", 1, 9, TEXT("answer"));
	pass(TCP_HEADER_DEADLINE / 2);
	TOLD("'answer'");
	COUNTED("headers_queued", 1);
	COUNTED("headers_processed", 0);
	SENT("");

	request(REQUEST_HEADERS);
	COUNTED("headers_processed", 1);
	TOLD("sent");
	SENT("A 9 7");
}

START_TEST(the_deadline_counts_from_the_first_header)
{
	app.socket.headers = HEADERS_ON_REQUEST;
	accept_peer();
	IN("A", 1, 1, .len = MSS);
	pass(TCP_HEADER_DEADLINE / 4);
	IN("A", 1 + MSS, 1, .len = MSS);
	IN("A", 1 + 2 * MSS, 1, .len = MSS);
	ck_assert_uint_eq(await_segment(SECOND), TCP_HEADER_DEADLINE * 3 / 4);
	SENT("A 1 3001");
	COUNTED("headers_processed", 1);
}

START_TEST(a_request_is_for_one_endpoint)
{
	struct app other;

	app_bind(&other, &stack, PORT + 1);
	app.socket.headers = other.socket.headers = HEADERS_ON_REQUEST;
	accept_peer();
	IN("A", 1, 1, .len = 10);
	app_request(&other, REQUEST_HEADERS, peer);
	pass(0);
	SENT("");
	app_release(&other);
}

START_TEST(at_once_acknowledges_in_the_same_step)
{
	app.socket.headers = HEADERS_AT_ONCE;
	accept_peer();
	ARRIVE("A", 1, 1, .len = 10);
	SENT("A 1 11");
}

START_TEST(when_idle_waits_for_a_step_without_input)
{
	accept_peer();
	for (uint32_t i = 0; i < 5; i++)
		ARRIVE("A", 1 + 10 * i, 1, .len = 10);
	SENT("");
	pass(0);
	SENT("A 1 51");
	COUNTED("headers_processed", 1);
}

START_TEST(an_engine_that_is_never_idle_still_acknowledges)
{
	accept_peer();
	ARRIVE("A", 1, 1, .len = MSS);
	ARRIVE("A", 1 + MSS, 1, .len = MSS);
	SENT("A 1 2001");
	ARRIVE("A", 2001, 1, .len = 10);
	stack.netif.now += TCP_HEADER_DEADLINE;
	ARRIVE("A", 2011, 1, .len = 10);
	SENT("A 1 2021");
}

START_TEST(a_reply_carries_the_acknowledgement)
{
	app.socket.headers = _i;
	accept_peer();
	stack_input(
		&stack,
		build(&(struct packet){.flags = "A", 1, 1, TEXT("ping"), .ts = seen.ts_echo + 77},
		      false));

	uint32_t echo = seen.ts_echo + 77;

	send_text("pong");
	pass(TCP_HEADER_DEADLINE);
	SENT("A 1+4 5");
	ck_assert_uint_eq(seen.ts_echo, echo);
}

START_TEST(an_idle_engine_waits_a_little_for_an_application_that_replies)
{
	accept_peer();
	IN("A", 1, 1, TEXT("ping"));
	send_text("pong");
	SENT("A 1 5, A 1+4 5");
	IN("A", 5, 5, TEXT("ping"));
	pass(20 * MICROSECOND);
	send_text("pong");
	SENT("A 5+4 9");

	IN("A", 9, 9, TEXT("no reply"));
	ck_assert_uint_eq(await_segment(SECOND), 100 * MICROSECOND);
	IN("A", 17, 9, TEXT("nor now"));
	SENT("A 9 17, A 9 24");
}

START_TEST(a_queued_header_does_not_hold_up_sending)
{
	app.socket.headers = HEADERS_ON_REQUEST;
	accept_peer();
	IN("A", 1, 1, .window = SHUT);
	IN("A", 1, 1, TEXT("open"));
	send_text("go");
	SENT("A 1+2 5");
}

UNIT_TESTS("headers")
{
	use_script(tcase);
	tcase_add_test(tcase, data_is_readable_while_its_header_is_queued);
	tcase_add_test(tcase, the_deadline_counts_from_the_first_header);
	tcase_add_test(tcase, a_request_is_for_one_endpoint);
	tcase_add_test(tcase, at_once_acknowledges_in_the_same_step);
	tcase_add_test(tcase, when_idle_waits_for_a_step_without_input);
	tcase_add_test(tcase, an_engine_that_is_never_idle_still_acknowledges);
	tcase_add_loop_test(tcase, a_reply_carries_the_acknowledgement, 0, 3);
	tcase_add_test(tcase, an_idle_engine_waits_a_little_for_an_application_that_replies);
	tcase_add_test(tcase, a_queued_header_does_not_hold_up_sending);
}
