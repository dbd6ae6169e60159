/* SPDX-License-Identifier: BSD-3-Clause */
#include "fixture.h"

struct app_conf conf, receiver_conf;
struct node *a, *b;
struct app *sender, *receiver;
struct flow *flow;

void
connect_nodes(int transport, const struct node_conf *conf_a, const struct node_conf *conf_b)
{
	conf = (struct app_conf){.transport = transport, .port = PORT};
	a = node_add(conf_a);
	b = node_add(conf_b);
	sender = app_open(a, &conf);
	receiver_conf.transport = transport;
	receiver_conf.port = PORT;
	receiver = app_open(b, &receiver_conf);
	flow = ledger_flow(sender, b, PORT);
	sim_run(MILLISECOND);
}

void
send_many(struct flow *on, unsigned int count, uint32_t len)
{
	while (count-- > 0)
		app_send(on, len, NULL);
}

void
settle(void)
{
	sim_settle();
	ck_assert_msg(sim_failure() == NULL, "%s", sim_failure());
}

void
expect_all_to_arrive(const struct flow *on)
{
	settle();
	ck_assert_uint_eq(on->confirmed, on->sent);
	ck_assert_uint_eq(on->delivered, on->sent);
}

void
expect_new_message_to_arrive(void)
{
	const struct message *message = app_send(flow, 100000, NULL);

	settle();
	ck_assert_int_eq(message->status, 0);
	ck_assert(message->delivered_at != NEVER);
}

void
begin_world(void)
{
	receiver_conf = (struct app_conf){0};
	sim_begin(1);
}

void
end_world(void)
{
	sim_end();
	ck_assert_msg(sim_failure() == NULL, "%s", sim_failure());
}
