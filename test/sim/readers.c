/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Senders that never run dry compete for one small receive memory, each with its own length of
 * message. The reader is slow, and at times it stops or hoards. No sender may be passed over.
 */
#include "scenario.h"

#define PORT 7000
#define SENDERS_MAX 6
#define SLOTS CHANNEL_DEPTH_MIN
/* While one message waits, each other sender may fill the whole inbox so many times. */
#define FILLINGS_MAX 2
/* And the reader may go on for this long while the engine notices that there is room. */
#define NOTICE_TIME (20 * MILLISECOND)
/* A run is this many times as long as the longest wait allowed. */
#define RUN_LENGTH 3

struct contender {
	struct flow *flow;
	uint32_t len;
	uint64_t progress;
	uint64_t total_then; /* when it last made any */
};

static struct contender contenders[SENDERS_MAX];
static unsigned int count;
static struct app *receiver;
static uint64_t passes_allowed;

/* On stream://, the engine knows only bytes. */
static uint64_t
progress_of(const struct flow *flow)
{
	return flow->to.transport == RTE_UMSG_STREAM ? flow->sender->node->bytes_arrived
						     : flow->delivered;
}

static bool
has_run_enough(void)
{
	uint64_t total = receiver->inbox.deliveries;

	for (struct contender *one = contenders; one < contenders + count; one++) {
		/* A hoard may leave room for short messages only. */
		if (one->progress != progress_of(one->flow) ||
		    sim_now < receiver->reader.hoarding_until) {
			one->progress = progress_of(one->flow);
			one->total_then = total;
		}
		if (total - one->total_then > passes_allowed)
			sim_fail("a message of %u bytes from node %u starves: %" PRIu64
				 " passed it",
				 one->len, one->flow->sender->node->index, total - one->total_then);
	}
	return total >= RUN_LENGTH * passes_allowed;
}

static uint32_t
random_len(uint32_t memory)
{
	switch (random_below(4)) {
	case 0:
		return random_scale(DISTINCT_LEN, HEAP_PAGE);
	case 1:
		return memory - random_below(memory / 2);
	default:
		return random_scale(HEAP_SHORT_MAX / 2, memory);
	}
}

static void
add_contender(struct contender *one)
{
	struct app_conf conf = {.transport = receiver->conf.transport,
				.port = PORT,
				.slots = SLOTS,
				.in_place = true};
	struct app *sender = app_open(node_add(&receiver->node->conf), &conf);

	*one = (struct contender){.flow = ledger_flow(sender, receiver->node, PORT),
				  .len = random_len(receiver->conf.memory)};
	one->flow->endless = true;
}

uint64_t
scenario_readers(uint64_t seed, enum rte_umsg_transport transport)
{
	const struct node_conf node = {.limits = {.peers = 64, .active = 32}};
	struct app_conf conf = {.transport = transport, .port = PORT, .slots = SLOTS};

	sim_begin(seed);
	conf.memory = HEAP_PAGE * random_scale(2, 16);
	conf.read_delay = random_scale(500 * MICROSECOND, 10 * MILLISECOND);
	conf.read_batch = random_scale(1, 4);
	conf.hold = random_chance(0.5) ? conf.read_delay * random_scale(1, 8) : 0;
	conf.partial = random_chance(0.3);

	void (*const habits[])(struct app * app, uint64_t duration) = {reader_stall, reader_hoard};
	bool moody = random_chance(0.5);

	count = 2 + random_below(SENDERS_MAX - 1);
	passes_allowed = FILLINGS_MAX * SLOTS * (count - 1) +
			 NOTICE_TIME / conf.read_delay * conf.read_batch;
	receiver = app_open(node_add(&node), &conf);
	for (unsigned int i = 0; i < count; i++)
		add_contender(&contenders[i]);
	sim_run(3 * SECOND);
	for (unsigned int i = 0; i < count; i++)
		for (unsigned int queued = random_scale(1, 8); queued > 0; queued--)
			app_send(contenders[i].flow, contenders[i].len, NULL);

	uint64_t before;

	do {
		uint64_t spell = conf.read_delay * random_scale(1, 2 * SLOTS);

		before = receiver->inbox.deliveries;
		if (moody)
			habits[random_below(RTE_DIM(habits))](receiver, spell);
		if (!sim_run_until(has_run_enough, spell + 2 * SECOND) &&
		    receiver->inbox.deliveries == before)
			sim_fail("no message has arrived for 2 s");
	} while (!has_run_enough() && sim_failure() == NULL);
	for (unsigned int i = 0; i < count; i++)
		contenders[i].flow->endless = false;
	sim_end();
	return seed + 1;
}
