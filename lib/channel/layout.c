/* SPDX-License-Identifier: BSD-3-Clause */
/* The limits of a channel's parameters, and where they put its parts. */
#include <assert.h>

#include "channel/runs.h"

static_assert(sizeof(struct command) == CHANNEL_CACHE_LINE, "a command is one cache line");
static_assert(sizeof(struct inbox_slot) == CHANNEL_CACHE_LINE, "an inbox slot is one cache line");
static_assert(RUN_HEADER_LEN + CHANNEL_INLINE_MAX <= CHANNEL_CACHE_LINE,
	      "the ring of arrived runs has a line for each message");

/* Channels start on hugepages. Staggered by their ports, they do not compete for cache sets. */
#define COLOURS 64
#define COLOUR_STEP (17 * CHANNEL_CACHE_LINE)

struct layout {
	size_t header, commands, inbox, completions, ready, releases, inbox_runs, rings_size;
	size_t command_ipv6, inbox_ipv6;
	size_t run_heap, send_heap, recv_heap, size;
};

static size_t
round_up(size_t value, size_t unit)
{
	return (value + unit - 1) / unit * unit;
}

static struct layout
lay_out(const struct channel_params *params)
{
	const size_t page = 4096;
	size_t depth = params->depth;
	struct layout at = {.header = params->version >= 2 ? params->port % COLOURS * COLOUR_STEP
							   : 0};

	at.commands = at.header + sizeof(struct channel_header);
	at.inbox = at.commands + 2 * depth * sizeof(struct command);
	at.completions = at.inbox + depth * sizeof(struct inbox_slot);
	at.ready = at.completions + depth * sizeof(uint32_t);
	at.releases = at.ready + depth * sizeof(uint32_t);
	at.inbox_runs = at.releases + CHANNEL_LENT_MAX * sizeof(uint32_t);
	at.run_heap = at.send_heap = round_up(at.inbox_runs, page);
	if (params->version >= 2) {
		at.command_ipv6 = at.inbox_runs + channel_inbox_runs_size(depth);
		at.inbox_ipv6 = at.command_ipv6 + 2 * depth * sizeof(struct channel_ipv6);

		size_t rings_end = at.inbox_ipv6 + depth * sizeof(struct channel_ipv6);

		if (channel_on_demand(params))
			at.rings_size = round_up(rings_end, CHANNEL_SIZE_UNIT);
		at.run_heap = at.rings_size != 0 ? 0 : round_up(rings_end, page);
		at.send_heap = at.run_heap + channel_run_heap_size(depth);
	}
	at.recv_heap = at.send_heap + params->send_heap;
	at.size = round_up(at.recv_heap + params->recv_heap, CHANNEL_SIZE_UNIT);
	return at;
}

static bool
heap_size_valid(uint64_t size, uint32_t max_message)
{
	return size >= max_message && size <= CHANNEL_HEAP_MAX && size % HEAP_PAGE == 0;
}

bool
channel_params_valid(const struct channel_params *params)
{
	const uint16_t flags = CHANNEL_F_PEER_EVENTS | CHANNEL_F_PARTIAL |
			       CHANNEL_F_RESET_UNCLOSED | CHANNEL_F_INLINE;

	return params->depth >= CHANNEL_DEPTH_MIN && params->depth <= CHANNEL_DEPTH_MAX &&
	       (params->depth & (params->depth - 1)) == 0 && params->max_message > 0 &&
	       params->max_message <= CHANNEL_MESSAGE_MAX &&
	       heap_size_valid(params->send_heap, params->max_message) &&
	       heap_size_valid(params->recv_heap, params->max_message) && params->timeout_ms > 0 &&
	       (params->flags & ~flags) == 0 && params->transport <= CHANNEL_UDP &&
	       params->headers <= CHANNEL_HEADERS_MAX && params->version == 0 &&
	       params->reserved == 0;
}

size_t
channel_size(const struct channel_params *params)
{
	return lay_out(params).size;
}

size_t
channel_rings_size(const struct channel_params *params)
{
	return lay_out(params).rings_size;
}

void
channel_init(struct channel *channel, const struct channel_params *params, void *base, void *rings)
{
	struct layout at = lay_out(params);
	uint8_t *heaps = base;
	uint8_t *bytes = rings != NULL ? rings : base;

	*channel = (struct channel){
		.header = (struct channel_header *)(bytes + at.header),
		.commands = (struct command *)(bytes + at.commands),
		.inbox = (struct inbox_slot *)(bytes + at.inbox),
		.completions = (uint32_t *)(bytes + at.completions),
		.ready = (uint32_t *)(bytes + at.ready),
		.releases = (uint32_t *)(bytes + at.releases),
		.inbox_runs = params->version >= 2 ? bytes + at.inbox_runs : NULL,
		.run_heap = params->version >= 2 ? heaps + at.run_heap : NULL,
		.send_heap = heaps + at.send_heap,
		.recv_heap = heaps + at.recv_heap,
		.depth = params->depth,
		.depth_log2 = __builtin_ctz(params->depth),
		.size = at.size,
	};
	if (params->version >= 2 && (params->flags & CHANNEL_F_IPV6) != 0) {
		channel->command_ipv6 = (struct channel_ipv6 *)(bytes + at.command_ipv6);
		channel->inbox_ipv6 = (struct channel_ipv6 *)(bytes + at.inbox_ipv6);
	}
}
