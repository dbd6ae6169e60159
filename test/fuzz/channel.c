/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The input plays two applications that write what they like in their channels. The engine must
 * stay inside their memory, go on serving a third one, be fit for a successor to take over, and let
 * go of everything in the end.
 */
#include <err.h>

#include <sanitizer/asan_interface.h>

#include "channel/runs.h"
#include "engine/engine.h"
#include "engine/handover.h"
#include "input.h"
#include "support/attach.h"
#include "support/mbufs.h"
#include "tables.h"

#define WILD 2
#define TAME WILD
#define HEAP_SIZE (4 * HEAP_PAGE)
#define REGION_SIZE 4096
#define TIMEOUT_MS 50
#define NODE_IP RTE_BE32(RTE_IPV4(10, 0, 0, 1))
#define STEPS_MAX 100000

struct client {
	struct channel_params params;
	struct channel channel;
	struct endpoint *endpoint; /* NULL once retired */
	uint8_t *region;
	uint8_t *memory;
	uint32_t commands, slots_read, inbox_read, releases;
	struct growth run; /* the latest, and where its records start */
	uint8_t *records;
	bool detached;
};

static struct input input;
static struct engine *engine;
static struct client clients[WILD + 1];
static uint64_t now;

static void
on_wake(void *arg __rte_unused, void *owner)
{
	REQUIRE(owner == NULL || ((struct client *)owner)->endpoint != NULL);
}

static void
on_region_retired(void *arg __rte_unused, void *owner, unsigned int region __rte_unused)
{
	struct client *client = owner;

	free(client->region);
	client->region = NULL;
}

static void
on_retired(void *arg, void *owner)
{
	struct client *client = owner;

	if (client == NULL)
		return;
	endpoint_free(client->endpoint);
	client->endpoint = NULL;
	ASAN_POISON_MEMORY_REGION(client->memory, client->channel.size);
	on_region_retired(arg, owner, 1);
}

static void
attach(unsigned int index, uint8_t options)
{
	static alignas(4096) uint8_t memory[RTE_DIM(clients)][CHANNEL_SIZE_UNIT];
	struct channel_params params = {
		.send_heap = HEAP_SIZE,
		.recv_heap = HEAP_SIZE,
		.depth = CHANNEL_DEPTH_MIN,
		.max_message = HEAP_SIZE / 2,
		.timeout_ms = TIMEOUT_MS,
		.port = 1 + index,
		.transport = options % 4,
		.flags = (options >> 2) % 4,
		.headers = (options >> 4) % (CHANNEL_HEADERS_MAX + 1),
	};
	struct client *client = &clients[index];

	REQUIRE(channel_params_valid(&params));
	params.version = options & 0x40 ? 1 : CHANNEL_VERSION;
	params.flags |= index != 0 && params.version >= 2 ? CHANNEL_F_IPV6 : 0;
	if (params.version >= 2 && params.transport == CHANNEL_NATIVE)
		params.flags |= CHANNEL_F_CALLS;
	*client = (struct client){.params = params, .memory = memory[index]};
	channel_init(&client->channel, &params, memory[index], NULL);
	REQUIRE(client->channel.size == sizeof(memory[index]));
	ASAN_UNPOISON_MEMORY_REGION(memory[index], sizeof(memory[index]));
	memset(memory[index], 0, client->channel.recv_heap + HEAP_SIZE - memory[index]);
	client->endpoint = endpoint_create(&params, memory[index], NULL, client);
	engine_attach(engine, client->endpoint);
}

static void
step(void)
{
	struct frame_queue *wire = &engine_netif(engine)->wire;

	engine_step(engine, now, NULL, 0);
	rte_pktmbuf_free_bulk(wire->frames, wire->count);
	wire->count = 0;
}

static void
pass_time(uint64_t duration)
{
	uint64_t end = now + duration;

	for (unsigned int steps = 0; now < end; steps++) {
		REQUIRE(steps < STEPS_MAX);
		step();
		now = RTE_MIN(RTE_MAX(engine_deadline(engine), now + MICROSECOND + steps * 100),
			      end);
	}
}

static void
publish(struct client *client, struct command *command)
{
	command->lap = channel_command_lap(&client->channel, client->commands);
	*channel_command(&client->channel, client->commands++) = *command;
	engine_doorbell(engine, client->endpoint);
}

static void
write_any_command(struct client *client)
{
	struct command command;

	input_bytes(&input, &command, sizeof(command));
	publish(client, &command);
}

static void
make_part_of_call(struct command *command, uint8_t id)
{
	command->flags = id % (CHANNEL_PROBE + 1) << COMMAND_PART_SHIFT;
	if (command->flags != 0 && command->kind == COMMAND_SEND_INLINE) {
		command->kind = COMMAND_SEND_TAGGED;
		command->tagged.id = id;
	}
}

/* Nearly right, so that it gets past the first checks. */
static void
write_likely_command(struct client *client)
{
	struct command command = {.op = client->commands % CHANNEL_DEPTH_MIN};
	uint8_t choice = input_byte(&input);

	command.kind = 1 + choice % 8;
	command.port = 1 + (choice >> 3) % 4;
	command.count = choice >> 5;
	command.pieces.address[COMMAND_TOKEN_PIECE] = input_byte(&input);
	for (unsigned int i = 0; i < command.count && i < CHANNEL_PIECES; i++) {
		uint8_t where = input_byte(&input);

		command.pieces.address[i] =
			where & 1 ? (UINT64_C(1) << CHANNEL_REGION_SHIFT) + 16 * where
				  : client->channel.size - where * (CHANNEL_SIZE_UNIT / 256);
		command.pieces.len[i] = input_scale(&input, 13);
		command.len += command.pieces.len[i];
	}
	if (command.kind == COMMAND_SEND_TOKEN || command.kind == COMMAND_SEND_INLINE)
		command.pieces.len[COMMAND_TOKEN_PIECE] = input_scale(&input, 13);
	if (command.kind == COMMAND_TOKEN_CANCEL)
		command.op = command.pieces.address[COMMAND_TOKEN_PIECE];
	make_part_of_call(&command, command.pieces.address[COMMAND_TOKEN_PIECE]);
	publish(client, &command);
}

static void
start_run(struct client *client, uint8_t choice)
{
	struct command command = {
		.kind = COMMAND_RUN, .port = 1 + choice % 4, .count = RUN_SIZE_MAX / RUN_SIZE_UNIT};

	command.op = (client->run.run + 1) % channel_runs(CHANNEL_DEPTH_MIN);
	command.runs.address = client->channel.send_heap - client->memory + command.op * 1024;
	client->run = (struct growth){.run = command.op};
	client->records = client->memory + command.runs.address;
	publish(client, &command);
}

/* Appends a record, whose header may lie, or changes one that the engine may have seen. */
static void
write_in_run(struct client *client)
{
	uint8_t choice = input_byte(&input);
	uint32_t len = input_scale(&input, 11);

	if (client->records == NULL || client->run.len > RUN_SIZE_MAX || choice & 0x04)
		start_run(client, choice);
	if (choice & 0x08) {
		input_bytes(&input, client->records + len % (client->run.len + 1), 4);
		return;
	}
	if (choice & 0x10)
		publish(client, &(struct command){.kind = COMMAND_GROWTH});

	struct command *listing = channel_command(&client->channel, client->commands - 1);

	run_put_header(client->records + client->run.len,
		       choice & 0x20 ? input_number(&input, 4) : len);
	client->run.len += RUN_HEADER_LEN + len;
	client->run.messages += choice & 0x40 ? input_byte(&input) : 1;
	listing->runs.growth[0] = growth_word(client->run);
	listing->len = (listing->len | 1) + LIST_CHANGE;
	engine_doorbell(engine, client->endpoint);
}

static void
scribble(struct client *client)
{
	uint8_t *start = (uint8_t *)client->channel.header;
	size_t size = (uint8_t *)(client->channel.releases + CHANNEL_DEPTH_MIN) - start;

	input_bytes(&input, start + input_number(&input, 2) * 4 % size, 4);
}

static void
set_ready(struct client *client)
{
	uint8_t op = input_byte(&input) % CHANNEL_DEPTH_MIN;

	client->channel.ready[op] = input_scale(&input, 13);
	engine_doorbell(engine, client->endpoint);
}

/* Reads one slot, and releases its buffer up to three times. */
static void
read_inbox(struct client *client)
{
	const struct channel *channel = &client->channel;
	const struct inbox_slot *slot = channel_inbox_slot(channel, client->slots_read);

	if (slot->lap != channel_lap(client->slots_read, channel->depth_log2))
		return;
	client->slots_read++;
	client->inbox_read += inbox_kind(slot) == INBOX_RUN ? slot->len : 1;
	for (unsigned int times = input_byte(&input) % 4; times > 0; times--)
		channel->releases[client->releases++] = slot->offset / CHANNEL_RELEASE_UNIT;
	channel->header->releases_written = client->releases;
	channel->header->inbox_read = client->inbox_read;
}

static void
toggle_region(struct client *client)
{
	if (client->region != NULL) {
		engine_remove_region(engine, client->endpoint, 1);
		return;
	}
	client->region = calloc(1, REGION_SIZE);
	endpoint_add_region(client->endpoint, 1, client->region, REGION_SIZE);
}

static void
detach(struct client *client)
{
	client->detached = true;
	engine_detach(engine, client->endpoint);
}

static void
act(void)
{
	static void (*const actions[])(struct client * client) = {
		write_likely_command,
		write_in_run,
		write_any_command,
		scribble,
		set_ready,
		read_inbox,
		toggle_region,
		detach,
	};
	uint8_t choice = input_byte(&input);
	struct client *client = &clients[choice % WILD];

	if (client->endpoint == NULL)
		attach(choice % WILD, input_byte(&input));
	else if (!client->detached)
		actions[(choice >> 1) % RTE_DIM(actions)](client);
	if (choice & 0x10)
		pass_time(input_scale(&input, 23));
	if (choice & 0x20)
		engine_prepare_sleep(engine);
}

/* It sends to a port that nobody has, so no wild client can hold the answer up. */
static void
check_tame_client(struct client *client)
{
	publish(client, &(struct command){.kind = COMMAND_SEND_INLINE, .port = 9, .len = 1});
	pass_time(MILLISECOND);
	REQUIRE(client->channel.header->expelled == 0);
	REQUIRE((uint8_t)(client->channel.completions[0] >> COMPLETION_ERROR_SHIFT) ==
		ECONNREFUSED);
}

/* Or an application could keep its node from being upgraded. */
static void
check_state_loads(const struct engine_conf *conf)
{
	struct endpoint *endpoints[RTE_DIM(clients)], *twins[RTE_DIM(clients)];
	struct engine *successor = engine_create(conf, now);
	struct saver saver = {0};
	uint32_t count = 0;

	step();
	engine_settle(engine);
	for (const struct client *client = clients; client < clients + RTE_DIM(clients); client++) {
		if (client->endpoint == NULL)
			continue;
		endpoints[count] = client->endpoint;
		twins[count] = endpoint_create(&client->params, client->memory, NULL, NULL);
		if (client->region != NULL)
			endpoint_add_region(twins[count], 1, client->region, REGION_SIZE);
		count++;
	}
	engine_save(&saver, engine, endpoints, count);

	struct saved saved = {saver.bytes, saver.len, .now = now};
	struct loader loader = load_whole(&saved);

	engine_load(&loader, successor, twins, count);
	if (saved.error != NULL)
		errx(EXIT_FAILURE, "the state was refused, since %s", saved.error);
	for (uint32_t i = 0; i < count; i++)
		endpoint_disown(twins[i]);
	engine_destroy(successor);
	for (uint32_t i = 0; i < count; i++)
		endpoint_free(twins[i]);
	saver_free(&saver);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct engine_conf conf = {
		.netif = {.mac = {{2}},
			  .ip = NODE_IP,
			  .ip6 = {{.bytes = {0xfd, [15] = 1}, .family = 6}, 64},
			  .prefix_len = 24,
			  .mtu = RTE_ETHER_MTU},
		.limits = {{256, 256}, {256, 256}},
		.hooks = {.wake = on_wake,
			  .retired = on_retired,
			  .region_retired = on_region_retired},
	};

	if (conf.netif.pool == NULL)
		conf.netif.pool = test_pool_create(ENGINE_HELD_MAX, RTE_ETHER_MTU);
	input = (struct input){data, size};
	now = SECOND;
	engine = engine_create(&conf, now);
	attach(TAME, CHANNEL_NATIVE);
	while (input.left > 0)
		act();
	check_state_loads(&conf);
	check_tame_client(&clients[TAME]);
	for (unsigned int i = 0; i < RTE_DIM(clients); i++)
		if (clients[i].endpoint != NULL && !clients[i].detached)
			detach(&clients[i]);
	pass_time(5 * SECOND);
	for (unsigned int i = 0; i < RTE_DIM(clients); i++)
		REQUIRE(clients[i].endpoint == NULL);
	engine_destroy(engine);
	REQUIRE(rte_mempool_in_use_count(conf.netif.pool) == 0 && tables_held() == 0);
	return 0;
}
