/* SPDX-License-Identifier: BSD-3-Clause */
/* What the Check tests on the simulator start from: two nodes, and a flow from a to b. */
#ifndef UMSG_SIM_FIXTURE_H
#define UMSG_SIM_FIXTURE_H

#include "app.h"
#include "support/unit.h"

#define PORT 7000
#define MIB (1u << 20)

extern struct app_conf conf;
/* A test may set its memory and habits before connect_nodes(). */
extern struct app_conf receiver_conf;
extern struct node *a, *b;
extern struct app *sender, *receiver;
extern struct flow *flow;

void begin_world(void);
void end_world(void);

/* Either configuration may be NULL. */
void connect_nodes(int transport, const struct node_conf *conf_a, const struct node_conf *conf_b);

void send_many(struct flow *on, unsigned int count, uint32_t len);
void settle(void);
void expect_all_to_arrive(const struct flow *on);
void expect_new_message_to_arrive(void);

#endif
