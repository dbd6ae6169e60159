/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * In decimal a seed reads EAAAaBBBb: in exchange E, frame AAA meets mishap a and frame BBB meets
 * mishap b. Frames count from 0, ARP included. Where both name one frame, it is a single fault.
 */
#include "scenario.h"

#define PORT 7000
#define FAULT_DIGITS UINT64_C(10000)

enum mishap {
	DROP,
	DUPLICATE,      /* the copy comes at once */
	DUPLICATE_LATE, /* the copy comes after the exchange is over */
	DELAY,          /* past the frames that follow it */
	DELAY_LONG,     /* past its own repair */
	MISHAPS,
};

struct pair {
	struct app *a, *b;
	struct flow *forth, *back;
};

static unsigned int faults[2];

static void
meddle(const struct frame *frame __rte_unused, struct fate *fate)
{
	for (unsigned int i = 0; i < RTE_DIM(faults); i++) {
		if (faults[i] / 10 != network.frames)
			continue;
		fate->lost |= faults[i] % 10 == DROP;
		if (faults[i] % 10 == DUPLICATE || faults[i] % 10 == DUPLICATE_LATE)
			fate->copy_delay = faults[i] % 10 == DUPLICATE ? 1 : NETWORK_DELAY_MAX;
		if (faults[i] % 10 == DELAY || faults[i] % 10 == DELAY_LONG)
			fate->delay =
				faults[i] % 10 == DELAY ? 10 * MICROSECOND : 300 * MILLISECOND;
	}
}

static void
request_and_reply(const struct pair *pair)
{
	app_send(pair->forth, 32, NULL);
	sim_settle();
	app_send(pair->back, 0, NULL);
}

static void
long_between_short(const struct pair *pair)
{
	app_send(pair->forth, 10, NULL);
	app_send(pair->forth, 4000, NULL);
	app_send(pair->forth, 20, NULL);
}

static void
both_at_once(const struct pair *pair)
{
	app_send(pair->forth, 2000, NULL);
	app_send(pair->back, 2000, NULL);
}

static void
receiver_restarts(const struct pair *pair)
{
	app_send(pair->forth, 32, NULL);
	sim_run(100 * MICROSECOND);
	node_stop(pair->b->node);
	node_start(pair->b->node);
	app_open(pair->b->node, &pair->b->conf);
	app_send(pair->forth, 33, NULL);
}

static void
sender_reopens(const struct pair *pair)
{
	app_send(pair->forth, 2000, NULL);
	sim_run(100 * MICROSECOND);
	app_kill(pair->a);
	app_send(ledger_flow(app_open(pair->a->node, &pair->a->conf), pair->b->node, PORT), 33,
		 NULL);
}

static void
reader_stalls(const struct pair *pair)
{
	reader_stall_with(pair->b, 300 * MICROSECOND, 1);
	sim_run(100 * MICROSECOND);
	app_send(pair->forth, 32, NULL);
	app_send(pair->forth, 2000, NULL);
}

static void (*const exchanges[])(const struct pair *pair) = {
	request_and_reply, long_between_short, both_at_once,
	receiver_restarts, sender_reopens,     reader_stalls,
};

static unsigned int
next_fault(unsigned int fault)
{
	return fault % 10 + 1 < MISHAPS ? fault + 1 : (fault / 10 + 1) * 10;
}

/* A fault past the run's last frame did nothing, and neither would the later ones. */
static uint64_t
next_seed(uint64_t exchange)
{
	if (faults[1] / 10 < network.frames) {
		faults[1] = next_fault(faults[1]);
	} else if (faults[0] / 10 < network.frames) {
		faults[0] = faults[1] = next_fault(faults[0]);
	} else {
		faults[0] = faults[1] = 0;
		if (++exchange == RTE_DIM(exchanges))
			return NO_MORE_SEEDS;
	}
	return (exchange * FAULT_DIGITS + faults[0]) * FAULT_DIGITS + faults[1];
}

uint64_t
scenario_exhaustive(uint64_t seed, enum rte_umsg_transport transport)
{
	uint64_t exchange = seed / FAULT_DIGITS / FAULT_DIGITS % RTE_DIM(exchanges);
	struct node_conf node = {.limits = {.peers = 16, .active = 4}};
	struct app_conf app = {.transport = transport, .port = PORT, .slots = CHANNEL_DEPTH_MIN};
	struct pair pair;

	sim_begin(exchange);
	faults[0] = seed / FAULT_DIGITS % FAULT_DIGITS;
	faults[1] = seed % FAULT_DIGITS;
	network.meddle = meddle;
	pair.a = app_open(node_add(&node), &app);
	pair.b = app_open(node_add(&node), &app);
	pair.forth = ledger_flow(pair.a, pair.b->node, PORT);
	pair.back = ledger_flow(pair.b, pair.a->node, PORT);
	sim_run(3 * SECOND);
	exchanges[exchange](&pair);
	sim_end();
	return next_seed(exchange);
}
