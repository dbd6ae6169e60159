/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Two simulated nodes talk while the input, as a script, alters, replays, splits and invents their
 * frames and repairs the checksums. Whoever can do that can also forge messages, so the ledger's
 * checks are off. The engines must keep their memory safe, obey the channel's rules and leak
 * nothing. If the script begins with a "6", they talk IPv6. If a "K" comes next, the byte after
 * it gives them keys, and the script may also act as a member of their cluster.
 */
#include "forgery.h"
#include "member.h"
#include "sim/app.h"
#include "tables.h"

#define PORT 7000
#define MESSAGE_LIMIT 100000
#define SENDS_MAX 40
#define OUTAGES_MAX 4
/* The simulator keeps each application that has gone, with its tables, until the run ends. */
#define REOPENS_MAX 32
#define FILLINGS_MAX 4
#define FREE_SLOTS 4
#define KEYED_ACTIONS 3

static const enum rte_umsg_transport transports[] = {RTE_UMSG_NATIVE, RTE_UMSG_TCP, RTE_UMSG_UDP};

static bool keyed;
static unsigned int sends_left;
static unsigned int outages_left;
static unsigned int reopens_left;
static unsigned int fillings_left;

static struct app *
open_app(struct node *node, enum rte_umsg_transport transport, uint8_t options)
{
	struct app_conf conf = {
		.transport = transport,
		.port = PORT,
		.timeout = 100 * MILLISECOND,
		.max_message = MESSAGE_LIMIT,
		.memory = MESSAGE_LIMIT,
		.slots = CHANNEL_DEPTH_MIN,
		.partial = options & 1,
		.headers = (options >> 1) % (RTE_UMSG_HEADERS_ON_REQUEST + 1),
	};

	return app_open(node, &conf);
}

static void
open_apps(struct node *node, uint8_t options)
{
	for (unsigned int i = 0; i < RTE_DIM(transports); i++)
		open_app(node, transports[i], options);
}

static struct app *
choose_app(void)
{
	uint8_t choice = input_byte(&input);

	return app_latest(nodes[choice & 1], transports[(choice >> 1) % RTE_DIM(transports)], PORT);
}

static void
send_message(void)
{
	struct app *app = choose_app();
	uint32_t len = input_scale(&input, 13);
	uint8_t how = input_byte(&input);
	struct manner manner = {
		.write_time = (how & 1) * MILLISECOND,
		.placed = app->conf.transport == RTE_UMSG_NATIVE ? (how & 2) / 4.0 : 0,
	};

	if (sends_left > 0) {
		sends_left--;
		app_send(ledger_flow(app, nodes[!app->node->index], PORT), len, &manner);
	}
}

static void
wait_a_while(void)
{
	sim_run(input_scale(&input, 24));
}

static void
stall(void)
{
	struct app *app = choose_app();
	uint64_t duration = input_scale(&input, 24);

	if (fillings_left > 0) {
		fillings_left--;
		reader_stall_with(app, duration, FREE_SLOTS);
	} else {
		reader_stall(app, duration);
	}
}

static void
reopen(void)
{
	struct app *app = choose_app();
	uint8_t options = input_byte(&input);

	if (reopens_left == 0)
		return;
	reopens_left--;
	if (options & 0x80)
		app_kill(app);
	else
		app_close(app);
	open_app(app->node, app->conf.transport, options);
}

/* Two bits say which key, if any, and the rest how soon sessions end and how many there are. */
static struct keys_conf
keys_of(uint8_t which, uint8_t options)
{
	static const struct keys_conf kinds[] = {
		{.keys = {1}}, {.keys = {1}, .allow_plain = true}, {.keys = {0}}, {.keys = {2}}};
	struct keys_conf conf = kinds[which % RTE_DIM(kinds)];

	conf.portable = (options & 1) != 0;
	conf.sessions = options & 2 ? 2 : 8;
	conf.renew_blocks = options & 4 ? 200 : 0;
	conf.renew_after = options & 8 ? 50 * MILLISECOND : 0;
	return conf;
}

static void
restart(void)
{
	uint8_t choice = input_byte(&input);
	struct node *node = nodes[choice & 1];

	if (outages_left == 0)
		return;
	outages_left--;
	node_stop(node);
	node->conf.engines = 1 + (choice >> 1) % 2;
	node->conf.hashes_ports = (choice & 0x20) != 0;
	node->conf.only_version_1 = choice >> 6 == 1;
	if (keyed) {
		const uint8_t keys = input_byte(&input);

		node->conf.keys = keys_of(keys, keys >> 4);
		node->conf.only_version_1 &= node->conf.keys.keys[0] == 0;
	}
	node->conf.fixed_source_port = choice >> 6 == 2;
	node_start(node);
	open_apps(node, choice >> 2);
}

static void
cut(void)
{
	struct node *node = nodes[input_byte(&input) & 1];

	if (outages_left == 0)
		return;
	outages_left--;
	node_cut(node, input_scale(&input, 28));
}

static void
choose_skills(void)
{
	member_skills = input_byte(&input);
}

static void
change_keys(void)
{
	const uint8_t choice = input_byte(&input);
	struct node *node = nodes[choice & 1];

	if (node->keys.seal != NULL)
		node_change_keys(node, (uint8_t[]){1 + (choice >> 1 & 1), (choice >> 2) % 3});
}

static void
check_resealing(const struct frame *frame, struct fate *fate __rte_unused)
{
	if (frame_guarded(frame) == NULL)
		return;

	struct frame *copy = frame_create(frame->from, frame->data, frame->len);
	const struct node *to = nodes[!frame->from->index];

	member_open(copy, to);
	copy->data[copy->len - 1] ^= 1; /* in the gate or the tag */
	member_close(copy, to);
	REQUIRE(memcmp(copy->data, frame->data, frame->len) == 0);
	free(copy);
}

/*
 * A member whose gates and tags were no longer the nodes' would get nothing past them, and every
 * input would pass. So it must first remake each frame of a real session.
 */
int
LLVMFuzzerInitialize(int *argc __rte_unused, char ***argv __rte_unused)
{
	const struct node_conf conf = {.limits = {.peers = 16, .active = 4}, .keys = keys_of(0, 0)};

	sim_begin(0);
	network.meddle = check_resealing;
	member_skills = MEMBER_SEALS;

	struct app *sender = open_app(node_add(&conf), RTE_UMSG_NATIVE, 0);

	open_app(node_add(&conf), RTE_UMSG_NATIVE, 0);
	sim_run(3 * SECOND);
	app_send(ledger_flow(sender, nodes[1], PORT), 100, &(struct manner){0});
	sim_run(10 * MILLISECOND);
	REQUIRE(keys_frames_sealed() > 0);
	sim_free();
	REQUIRE(sim_failure() == NULL);
	return 0;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	/* The seeds name these by position. The last KEYED_ACTIONS need keys. */
	static void (*const actions[])(void) = {
		send_message,  wait_a_while, forge_next,    forge_replay, forge_packet,
		stall,         reopen,       forge_split,   restart,      cut,
		choose_skills, change_keys,  forge_guarded,
	};
	struct node_conf conf = {.limits = {.peers = 16, .active = 4}};

	input = (struct input){data, size};
	sim_begin(0);
	network.ipv6 = size > 0 && data[0] == '6' && input_byte(&input) != 0;
	keyed = input.left > 0 && input.next[0] == 'K' && input_byte(&input) != 0;

	const uint8_t keys = keyed ? input_byte(&input) : 0;
	const size_t action_count = RTE_DIM(actions) - (keyed ? 0 : KEYED_ACTIONS);
	unsigned int simulator_tables = tables_held();

	ledger_checking = false;
	forgery_begin();
	member_skills = 0;
	sends_left = SENDS_MAX;
	outages_left = OUTAGES_MAX;
	reopens_left = REOPENS_MAX;
	fillings_left = FILLINGS_MAX;
	for (unsigned int i = 0; i < 2; i++) {
		if (keyed)
			conf.keys = keys_of(keys >> 2 * i, keys >> 4);
		open_apps(node_add(&conf), i);
	}
	sim_run(3 * SECOND);
	while (input.left > 0)
		actions[input_byte(&input) % action_count]();
	sim_run(300 * MILLISECOND);
	sim_free();
	forgery_end();
	if (sim_failure() != NULL)
		warnx("%s", sim_failure());
	REQUIRE(sim_failure() == NULL && tables_held() == simulator_tables);
	return 0;
}
