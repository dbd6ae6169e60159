/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The memory that one endpoint shares with its engine.
 *
 *   application                           engine
 *        | ---- commands (64 B slots) ----> |
 *        | <--- completions (4 B) --------- |   for each send, and each unused token
 *        | <--- inbox (64 B slots) -------- |
 *        | ---- releases (4 B) -----------> |   receive buffers going back
 *
 * The library allocates from the send heap, and the engine from the receive heap. Version 2 adds
 * runs, which runs.h describes, and can have the rings in a memory of their own.
 *
 * It also adds IPv6 peers. A command or a slot has no room for such an address, so it sets a flag,
 * and its `ip` names an entry in an array beside its ring. The writer moves on to the next entry
 * only for another address, so a reader with one peer finds it in its cache. The array is as long
 * as the ring, so an entry lasts as long as the last slot that names it.
 *
 * And it adds calls. A command or a slot can have a tag: the part that its message plays in a call,
 * and the call's id. The engine carries tags, and keeps no table of calls.
 *
 * Each side works out the layout from the parameters and keeps its positions privately. An entry
 * carries the lap of the ring in which it was written, stored last, so a reader polls the entry
 * itself and a short message costs one cache line.
 *
 * A reader that follows hard on a writer takes each cache line away while it is being written. So
 * of a step's inbox slots the first is published at once and the second last, with the number that
 * follow it, which the reader then fetches all together.
 */
#ifndef UMSG_CHANNEL_CHANNEL_H
#define UMSG_CHANNEL_CHANNEL_H

#include <errno.h>
#include <stdalign.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "channel/heap.h"

/* The latest. Both sides speak every one from 1, and control.h says how they agree. */
#define CHANNEL_VERSION 2

#define CHANNEL_CACHE_LINE 64
/* A writer fetches the slot so far ahead: the rings outgrow the cache, and nobody polls there. */
#define CHANNEL_PREFETCH 16
#define CHANNEL_INLINE_MAX 48
#define CHANNEL_TAGGED_INLINE_MAX 40 /* a call's id takes the rest */
#define CHANNEL_PIECES 4
#define CHANNEL_GROWING_MAX 64 /* sends that are being written at once */
#define CHANNEL_REGIONS 64     /* region 0 has the heaps */
#define CHANNEL_REGION_SHIFT 40
#define CHANNEL_MESSAGE_MAX (1u << 30)
#define CHANNEL_HEAP_MAX (UINT64_C(16) << 30)
#define CHANNEL_DEPTH_MIN 64u
#define CHANNEL_DEPTH_MAX 32768u
/* Sizes of shared memory are multiples of a hugepage. */
#define CHANNEL_SIZE_UNIT (UINT64_C(2) << 20)

/* The transports and the header policies mirror rte_umsg.h; umsg/conf.c checks that they agree. */
enum channel_transport {
	CHANNEL_NATIVE,
	CHANNEL_TCP,
	CHANNEL_STREAM,
	CHANNEL_UDP,
};
#define CHANNEL_F_PEER_EVENTS (1u << 0)
#define CHANNEL_F_PARTIAL (1u << 1)
#define CHANNEL_F_RESET_UNCLOSED (1u << 3)
#define CHANNEL_HEADERS_MAX 2

/* The engine runs in the application's thread, so nobody sleeps and no fence is needed. */
#define CHANNEL_F_INLINE (1u << 15)

/* Set by the node. The heaps get pages as they are used, so the rings are apart from them. */
#define CHANNEL_F_ON_DEMAND (1u << 14)

/* Set by the node: the endpoint can have IPv6 peers. */
#define CHANNEL_F_IPV6 (1u << 13)

/* Set by the node: the endpoint can make and answer calls. */
#define CHANNEL_F_CALLS (1u << 12)

/* Set by the node: the endpoint is a worker, which shares its port with others like it. */
#define CHANNEL_F_WORKER (1u << 11)
#define CHANNEL_WORKERS_MAX 64

/* Set by the node: a host with no node gives EHOSTDOWN, and not ECONNREFUSED. */
#define CHANNEL_F_HOST_DOWN (1u << 10)

enum channel_part {
	CHANNEL_REQUEST = 1,
	CHANNEL_REPLY,
	CHANNEL_PROBE, /* has no bytes, and is confirmed without being delivered */
};

/* In place of the 48 B of a command or a slot. */
struct tagged_bytes {
	uint8_t data[CHANNEL_TAGGED_INLINE_MAX];
	uint64_t id; /* never 0 */
};

struct channel_ipv6 {
	uint8_t bytes[16];
};

struct channel_params {
	uint64_t send_heap;
	uint64_t recv_heap;
	uint32_t depth; /* a power of two: slots in the inbox, and operations under way */
	uint32_t max_message;
	uint32_t timeout_ms;
	uint32_t keepalive_ms;
	uint16_t flags;
	uint16_t port;
	uint8_t transport;
	uint8_t headers;
	uint8_t version; /* set by the node; 0 means 1 */
	uint8_t reserved;
};

enum command_kind {
	COMMAND_SEND_INLINE = 1,
	COMMAND_SEND,         /* `count` pieces */
	COMMAND_SEND_GROWING, /* one piece, of which ready[op] bytes are written */
	COMMAND_SEND_TOKEN,   /* as SEND, with the token in place of the last piece */
	COMMAND_TOKEN_POST,   /* one piece, and the token */
	COMMAND_TOKEN_CANCEL,
	COMMAND_PEER, /* `count` is the action; from version 2, a native stream can be reset */
	COMMAND_PROCESS_HEADERS,
	/* Run `op` has this peer and `count` units at `runs.address`; then as the next. */
	COMMAND_RUN,
	COMMAND_GROWTH,      /* `len` is a list word, for the entries in `runs.growth` */
	COMMAND_SEND_TAGGED, /* as SEND_INLINE, with `tagged` */
};
/* The piece that holds a token's key as its address, and the placed length as its length. */
#define COMMAND_TOKEN_PIECE (CHANNEL_PIECES - 1)

#define COMMAND_F_EVENT 1u
#define COMMAND_F_IPV6 2u
/* An enum channel_part, or 0. SEND and SEND_GROWING then have the id in place of a token. */
#define COMMAND_PART_SHIFT 6
#define COMMAND_GROWTHS 5

struct command {
	alignas(CHANNEL_CACHE_LINE) uint8_t lap;
	uint8_t flags;
	uint8_t kind;
	uint8_t count;
	uint16_t op; /* below depth, and chosen by the library */
	uint16_t port;
	uint32_t ip; /* network order */
	uint32_t len;
	union {
		uint8_t data[CHANNEL_INLINE_MAX];
		struct tagged_bytes tagged;
		struct {
			uint64_t address[CHANNEL_PIECES]; /* region << REGION_SHIFT | offset */
			uint32_t len[CHANNEL_PIECES];
		} pieces;
		struct {
			uint64_t address;
			uint64_t growth[COMMAND_GROWTHS];
		} runs;
	};
};

enum inbox_kind {
	INBOX_INLINE = 1,
	INBOX_MESSAGE,
	INBOX_PLACED, /* a message that used up the token `op` */
	INBOX_PARTIAL,
	INBOX_ABANDONED,
	INBOX_PEER_OPENED,
	INBOX_PEER_CLOSED,
	INBOX_PEER_RESET,
	INBOX_RUN, /* `len` messages, in `placed` bytes at `offset` in channel.inbox_runs */
	/* As the first two, with a part in `op` and tagged.id. A failed reply has no bytes. */
	INBOX_TAGGED_INLINE,
	INBOX_TAGGED_MESSAGE,
};

#define INBOX_F_IPV6 0x80u /* beside the kind */

struct inbox_slot {
	alignas(CHANNEL_CACHE_LINE) uint8_t lap;
	uint8_t ahead; /* slots after this one that were written before it */
	uint8_t kind;
	uint8_t error; /* a positive errno */
	uint16_t op;
	uint16_t port;
	uint32_t ip;
	uint32_t len;
	union {
		uint8_t data[CHANNEL_INLINE_MAX];
		struct tagged_bytes tagged;
		struct {
			uint64_t offset; /* in the receive heap */
			uint32_t placed;
		};
	};
};

/* A completion is one word: lap << 24 | errno << 16 | op. An `op` past depth is for a run. */
#define COMPLETION_LAP_SHIFT 24
#define COMPLETION_ERROR_SHIFT 16
/* No failure: a request or a probe is confirmed, and its peer's earlier calls will get no reply. */
#define COMPLETION_NEW_STREAM ESTALE

/* A release names a receive buffer by its offset in these units. */
#define CHANNEL_RELEASE_UNIT 64
/* Most receive buffers that are out at once. The release ring holds them all, so it never fills. */
#define CHANNEL_LENT_MAX 65536u

/* The low bits of app_asleep say what is worth waking for. */
#define WAKE_ON_INBOX 1u
#define WAKE_ON_COMPLETION 2u
#define WAKE_ON_EVENT 4u /* a failure, or the completion of a COMMAND_F_EVENT */
#define WAKE_NUMBER_STEP 8u

/*
 * Sleeping. A side that is about to sleep stores a new non-zero number in its `asleep` word,
 * fences, and looks at its rings once more. A side that has written to a ring fences, and signals
 * if it finds a number there that it has not yet answered. The two fences pair, so either the
 * sleeper sees the entry or the writer sees the number.
 */
struct channel_header {
	/* Written by the application. */
	alignas(CHANNEL_CACHE_LINE) uint32_t app_asleep;
	alignas(CHANNEL_CACHE_LINE) uint32_t inbox_read; /* deliveries: a run counts as many */
	alignas(CHANNEL_CACHE_LINE) uint32_t releases_written;
	alignas(CHANNEL_CACHE_LINE) uint64_t copied_bytes; /* into the send heap, for statistics */
	/* Written by the engine. */
	alignas(CHANNEL_CACHE_LINE) uint32_t engine_asleep;
	uint32_t expelled; /* no longer served: it broke this format, or the node has stopped */
	/* The node's addresses as they are now, or zeros, which is all that release 0.1.0 gives. */
	struct channel_ipv6 node_ipv6; /* with CHANNEL_F_IPV6 */
	uint32_t node_ipv4;
	alignas(CHANNEL_CACHE_LINE) uint32_t commands_read;
};

/* One side's private view of a channel. */
struct channel {
	struct channel_header *header;
	struct command *commands; /* 2 * depth: half for operations, half for other commands */
	struct inbox_slot *inbox;
	uint32_t *completions;
	uint32_t *ready; /* for each growing send, the bytes written so far */
	uint32_t *releases;
	uint8_t *inbox_runs; /* NULL in version 1, like the next */
	uint8_t *run_heap;
	uint8_t *send_heap;
	uint8_t *recv_heap;
	uint32_t depth;
	uint32_t depth_log2;
	size_t size;                       /* of region 0 */
	struct channel_ipv6 *command_ipv6; /* NULL without CHANNEL_F_IPV6, like the next */
	struct channel_ipv6 *inbox_ipv6;
};

/* Whether the parameters of a request, which may be anyone's, are within the limits. */
bool channel_params_valid(const struct channel_params *params);

static inline bool
channel_on_demand(const struct channel_params *params)
{
	return (params->flags & CHANNEL_F_ON_DEMAND) != 0;
}

/* Bytes of a valid channel's region 0, and of its rings if they are apart from that, else 0. */
size_t channel_size(const struct channel_params *params);
size_t channel_rings_size(const struct channel_params *params);

/* `rings` is NULL unless they are apart. */
void channel_init(struct channel *channel, const struct channel_params *params, void *base,
		  void *rings);

/* Zeroed memory is lap 0, so the first pass over a ring is lap 1. */
static inline uint8_t
channel_lap(uint32_t position, uint32_t size_log2)
{
	return (uint8_t)((position >> size_log2) + 1);
}

static inline struct command *
channel_command(const struct channel *channel, uint32_t position)
{
	return &channel->commands[position & (2 * channel->depth - 1)];
}

static inline uint8_t
channel_command_lap(const struct channel *channel, uint32_t position)
{
	return channel_lap(position, channel->depth_log2 + 1);
}

static inline struct inbox_slot *
channel_inbox_slot(const struct channel *channel, uint32_t position)
{
	return &channel->inbox[position & (channel->depth - 1)];
}

static inline enum inbox_kind
inbox_kind(const struct inbox_slot *slot)
{
	return slot->kind & ~INBOX_F_IPV6;
}

/* Has one of `count` entries hold an address, and returns which. `*latest` is the writer's own. */
static inline uint32_t
channel_put_ipv6(struct channel_ipv6 *entries, uint32_t count, uint32_t *latest,
		 const void *address)
{
	if (memcmp(&entries[*latest], address, sizeof(*entries)) != 0) {
		*latest = (*latest + 1) & (count - 1);
		memcpy(&entries[*latest], address, sizeof(*entries));
	}
	return *latest;
}

/* Whether it is "::" or "::1", which mean this node. */
static inline bool
channel_ipv6_is_here(const uint8_t *address)
{
	return memcmp(address, (uint8_t[15]){0}, 15) == 0 && address[15] <= 1;
}

static inline bool
channel_command_written(const struct channel *channel, uint32_t position)
{
	/* Pairs with the release in ep_publish(). */
	return __atomic_load_n(&channel_command(channel, position)->lap, __ATOMIC_ACQUIRE) ==
	       channel_command_lap(channel, position);
}

/* Gives the completion at a position, if the engine has written it. */
static inline bool
channel_completion(const struct channel *channel, uint32_t position, uint32_t *word)
{
	/* Pairs with the release in endpoint_publish_completions(). */
	*word = __atomic_load_n(&channel->completions[position & (channel->depth - 1)],
				__ATOMIC_ACQUIRE);
	return *word >> COMPLETION_LAP_SHIFT == channel_lap(position, channel->depth_log2);
}

static inline void
channel_fetch_ahead(const void *slot, unsigned int count)
{
	for (unsigned int i = 1; i <= count; i++)
		__builtin_prefetch((const uint8_t *)slot + i * CHANNEL_CACHE_LINE);
}

static inline void
channel_fence(void)
{
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
}

/* memcpy() for up to CHANNEL_INLINE_MAX bytes, where the call would cost more than the copy. */
static inline void
copy_short(void *to, const void *from, size_t len)
{
	const uint8_t *source = from;
	uint8_t *target = to;

	if (len >= 16) {
		memcpy(target, source, 16);
		if (len > 32)
			memcpy(target + 16, source + 16, 16);
		memcpy(target + len - 16, source + len - 16, 16);
	} else if (len > 0) {
		memcpy(target, source, len);
	}
}

#endif
