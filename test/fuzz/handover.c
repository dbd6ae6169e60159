/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The input alters the saved state of a simulated node that is in the middle of everything, on
 * every transport. A new engine must refuse that or run on it, stay inside the endpoints' memory,
 * write to none of it while it loads, and let go of everything in the end.
 */
#include "engine/handover.h"
#include "engine/endpoint.h"
#include "input.h"
#include "sim/app.h"
#include "tables.h"

#define ENDPOINTS 5 /* one for each transport, and one that has closed */
#define PORT 7000
#define MEMORY (4 * HEAP_PAGE)
#define STATES 4
#define STATE_MAX (1 << 16)
#define STEPS 40
#define SESSIONS 4

struct state {
	struct saver saver;
	uint64_t now;
	struct netif_conf netif;
	struct channel_params params[ENDPOINTS];
	uint8_t *memory[ENDPOINTS];
};

static const struct proto_limits limits = {.peers = 16, .active = 8};
static struct state states[STATES];
static uint8_t token_memory[CHANNEL_SIZE_UNIT];

static void
send_some(struct app *from, struct node *to, uint16_t port)
{
	static const uint32_t lens[] = {9000, 10, 20, 30, 300, 20000, 0, 3000};
	struct flow *flow = ledger_flow(from, to, port);

	for (unsigned int i = 0; i < RTE_DIM(lens); i++) {
		const struct manner manner = {
			.placed = i == 0 && from->conf.transport == RTE_UMSG_NATIVE ? 0.5 : 0,
			.pause = i == 5 ? SECOND : 0};

		app_send(flow, lens[i], &manner);
	}
}

static void
record(struct state *state, struct engine *engine, struct app *const *apps)
{
	struct endpoint *endpoints[ENDPOINTS];

	engine_settle(engine);
	for (unsigned int i = 0; i < ENDPOINTS; i++) {
		const struct attachment *attachment = &apps[i]->attachment;

		REQUIRE(apps[i]->state != APP_GONE);
		endpoints[i] = attachment->endpoint;
		state->params[i] = attachment->params;
		state->memory[i] = sim_alloc(attachment->channel.size);
		memcpy(state->memory[i], endpoints[i]->regions[0].base, attachment->channel.size);
	}
	engine_save(&state->saver, engine, endpoints, ENDPOINTS);
	REQUIRE(state->saver.len < STATE_MAX);
	state->now = engine_netif(engine)->now;
	state->netif = engine_netif(engine)->conf;
	state->netif.routes = NULL;
	state->netif.hosts = 64;
}

static void
ignore_handshake(void *arg __rte_unused)
{
}

/* With the same keys, and nobody to run its handshakes. */
static struct seal *
own_seal(const struct seal *simulated)
{
	struct seal *seal = seal_create(1);

	*seal->keys = *simulated->keys;
	seal->sessions = SESSIONS;
	seal->wake = ignore_handshake;
	return seal;
}

/* The later ones are further on. 1 and 3 have a key, 2 IPv6, 2 and 3 loss, and 3 full readers. */
static void
make_state(unsigned int number)
{
	const struct keys_conf keys = {
		.keys = {number % 2}, .sessions = SESSIONS, .handshake_time = 1};
	struct app *apps[2][ENDPOINTS];

	sim_begin(number);
	ledger_checking = false;
	network.ipv6 = number == 2;
	for (unsigned int i = 0; i < 2; i++) {
		struct node *node = node_add(&(struct node_conf){.limits = limits, .keys = keys});

		for (unsigned int j = 0; j < ENDPOINTS; j++)
			apps[i][j] = app_open(node, &(struct app_conf){.transport = j % 4,
								       .port = PORT + j,
								       .memory = MEMORY,
								       .send_memory = 2 * MEMORY,
								       .max_message = MEMORY / 2,
								       .slots = CHANNEL_DEPTH_MIN,
								       .partial = j < 2});
	}
	sim_run(3 * SECOND);
	network.faults.loss = number >= 2 ? 0.2 : 0;
	for (unsigned int j = 0; j < ENDPOINTS; j++) {
		if (number == 3)
			reader_stall_with(apps[0][j], SECOND, 1);
		send_some(apps[0][j], nodes[1], PORT + j);
		send_some(apps[1][j], nodes[0], PORT + j);
	}
	sim_run(5 * MICROSECOND << 3 * number);
	app_close(apps[0][ENDPOINTS - 1]);
	record(&states[number], node_enter(nodes[0], PORT), apps[0]);
	states[number].netif.seal = number % 2 != 0 ? own_seal(nodes[0]->keys.seal) : NULL;
	sim_free();
}

static void
alter(struct input *input, uint8_t *bytes, size_t *len)
{
	const uint8_t how = input_byte(input);
	const size_t at = input_number(input, 2) % *len;

	if (how < 0x60)
		bytes[at] = (bytes[at] & 0x80) | (input_byte(input) & 0x7f);
	else if (how < 0xc0)
		bytes[at] += how % 2 != 0 ? 1 : -1;
	else if (how < 0xfc)
		input_bytes(input, bytes + at, RTE_MIN((size_t)1 + how % 8, *len - at));
	else
		*len = at + 1;
}

static void
ignore(void *arg __rte_unused, void *owner __rte_unused)
{
}

static void
run(struct engine *engine, uint64_t now)
{
	struct frame_queue *wire = &engine_netif(engine)->wire;

	engine_resume(engine);
	for (unsigned int i = 0; i < STEPS; i++) {
		engine_step(engine, now, NULL, 0);
		rte_pktmbuf_free_bulk(wire->frames, wire->count);
		wire->count = 0;
		now += MICROSECOND << i * 24 / STEPS;
	}
}

/* Returns NULL, or why the state was refused. */
static const char *
load(const struct state *state, const uint8_t *bytes, size_t len)
{
	const struct engine_conf conf = {.netif = state->netif,
					 .limits = {limits, limits, limits},
					 .hooks = {.wake = ignore, .retired = ignore}};
	struct saved saved = {bytes, len, .now = state->now};
	struct loader loader = load_whole(&saved);
	struct engine *engine = engine_create(&conf, 0);
	struct endpoint *endpoints[ENDPOINTS];
	size_t used[ENDPOINTS];

	for (unsigned int i = 0; i < ENDPOINTS; i++) {
		uint8_t *memory = calloc(1, channel_size(&state->params[i]));

		endpoints[i] = endpoint_create(&state->params[i], memory, NULL, NULL);
		endpoint_add_region(endpoints[i], 1, (void *)ledger_pattern(), PATTERN_SIZE);
		endpoint_add_region(endpoints[i], 2, token_memory, sizeof(token_memory));
		/* What follows these rings is only ever written, or is sent unread. */
		used[i] = (uint8_t *)endpoints[i]->channel.releases - memory + HEAP_PAGE;
		memcpy(memory, state->memory[i], used[i]);
	}
	engine_load(&loader, engine, endpoints, ENDPOINTS);
	for (unsigned int i = 0; i < ENDPOINTS; i++)
		REQUIRE(memcmp(endpoints[i]->regions[0].base, state->memory[i], used[i]) == 0);
	if (saved.error == NULL)
		run(engine, state->now);
	engine_destroy(engine);
	for (unsigned int i = 0; i < ENDPOINTS; i++) {
		free(endpoints[i]->regions[0].base);
		endpoint_free(endpoints[i]);
	}
	return saved.error;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static uint8_t bytes[STATE_MAX];
	struct input input = {data, size};

	for (unsigned int i = 0; i < STATES && states[STATES - 1].now == 0; i++) {
		make_state(i);

		const char *error = load(&states[i], states[i].saver.bytes, states[i].saver.len);

		if (error != NULL)
			errx(EXIT_FAILURE, "state %u is refused as it is: %s", i, error);
	}

	const struct state *state = &states[input_byte(&input) % STATES];
	const unsigned int tables = tables_held();
	size_t len = state->saver.len;

	memcpy(bytes, state->saver.bytes, len);
	while (input.left > 0)
		alter(&input, bytes, &len);

	/* At the very end, so that a read past it is noticed. */
	load(state, memmove(bytes + STATE_MAX - len, bytes, len), len);
	REQUIRE(tables_held() == tables && nodes_mbufs() == 0);
	return 0;
}
