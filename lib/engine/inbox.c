/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/inbox.h"

#include <errno.h>

#include "engine/completions.h"
#include "engine/lookahead.h"
#include "engine/ops_handover.h"
#include "engine/publish.h"

/* A partly arrived message is shown again once it has grown by this much. */
#define PARTIAL_STEP 4096
/* A ring of runs that is not this far in is still in the cache. */
#define REWIND_AFTER 2048u

static uint32_t
unread_slots(struct endpoint *endpoint)
{
	/* Pairs with the release in count_read(). */
	uint32_t read = __atomic_load_n(&endpoint->channel.header->inbox_read, __ATOMIC_ACQUIRE);

	if (read - endpoint->inbox_read <= endpoint->inbox_written - endpoint->inbox_read)
		endpoint->inbox_read = read;
	else
		endpoint_break(endpoint);
	return endpoint->inbox_written - endpoint->inbox_read;
}

/* Reads the application's cache line only when the position last seen is not enough. */
static inline bool
has_slots(struct endpoint *endpoint, uint32_t count)
{
	uint32_t needed = endpoint->inbox_promised + count;

	return likely(endpoint->inbox_written - endpoint->inbox_read + needed <=
		      endpoint->channel.depth) ||
	       unread_slots(endpoint) + needed <= endpoint->channel.depth;
}

static __rte_noinline void
name_ipv6(struct endpoint *endpoint, struct inbox_slot *slot, enum inbox_kind kind, host_id host)
{
	slot->kind = kind | INBOX_F_IPV6;
	slot->ip = channel_put_ipv6(endpoint->channel.inbox_ipv6, endpoint->channel.depth,
				    &endpoint->inbox_ipv6_at, host_ipv6(endpoint->netif, host));
}

static inline struct inbox_slot *
start_slot(struct endpoint *endpoint, enum inbox_kind kind, struct peer from, uint32_t len)
{
	struct inbox_slot *slot = channel_inbox_slot(&endpoint->channel, endpoint->slots_written);
	const bool ipv6 = host_is_ipv6(endpoint->netif, from.host);
	const rte_be32_t ipv4 = host_ipv4(endpoint->netif, from.host);

	__builtin_prefetch(slot + CHANNEL_PREFETCH, 1);
	slot->ahead = 0;
	slot->kind = kind;
	slot->error = 0;
	slot->port = from.port;
	slot->ip = ipv4;
	slot->len = len;
	if (unlikely(ipv6))
		name_ipv6(endpoint, slot, kind, from.host);
	return slot;
}

static struct inbox_slot *
start_buffer_slot(struct endpoint *endpoint, enum inbox_kind kind, const struct arrival *arrival)
{
	struct inbox_slot *slot = start_slot(endpoint, kind, arrival->from, arrival->len);

	slot->offset = arrival->data - endpoint->channel.recv_heap;
	slot->placed = 0;
	return slot;
}

static void
free_buffer(struct endpoint *endpoint, uint64_t offset)
{
	if (heap_free(&endpoint->heap, offset))
		endpoint->lent--;
	else
		endpoint_break(endpoint);
}

static void
collect_releases(struct endpoint *endpoint)
{
	const struct channel *channel = &endpoint->channel;
	/* Pairs with the release in rte_umsg_release(). */
	uint32_t written = __atomic_load_n(&channel->header->releases_written, __ATOMIC_ACQUIRE);

	while (endpoint->releases_read != written && !endpoint->broken) {
		const uint32_t *entry =
			&channel->releases[endpoint->releases_read++ % CHANNEL_LENT_MAX];

		free_buffer(endpoint, (uint64_t)__atomic_load_n(entry, __ATOMIC_RELAXED) *
					      CHANNEL_RELEASE_UNIT);
	}
}

static struct op *
token_of(const struct endpoint *endpoint, const struct arrival *arrival)
{
	return arrival->handle != 0 ? &endpoint->ops[arrival->handle - 1] : NULL;
}

static void
claim_token(struct endpoint *endpoint, struct arrival *arrival)
{
	uint32_t index = arrival->token & (endpoint->channel.depth - 1);
	struct op *op = &endpoint->ops[index];

	if (op->state != OP_TOKEN || op->send.token != arrival->token || op->send.owner != NULL ||
	    arrival->placed > op->send.piece.len[0])
		return;
	op->send.owner = arrival;
	arrival->place = (uint8_t *)op->send.piece.base[0];
	arrival->handle = index + 1;
}

/* Returns an offset in the receive heap, or HEAP_NONE. */
static inline uint64_t
lend_buffer(struct endpoint *endpoint, uint32_t len)
{
	if (!heap_fits_open_page(&endpoint->heap, len) || endpoint->lent == CHANNEL_LENT_MAX)
		collect_releases(endpoint);

	uint64_t offset =
		endpoint->lent < CHANNEL_LENT_MAX ? heap_alloc(&endpoint->heap, len) : HEAP_NONE;

	endpoint->lent += offset != HEAP_NONE;
	return offset;
}

static bool
reserve(struct socket *socket, struct arrival *arrival)
{
	struct endpoint *endpoint = endpoint_of(socket);

	if (arrival->token != 0 && lookahead_awaits(endpoint, arrival->token))
		return false;

	uint64_t offset = has_slots(endpoint, 1) ? lend_buffer(endpoint, arrival->len) : HEAP_NONE;

	if (offset == HEAP_NONE)
		return false;
	arrival->data = endpoint->channel.recv_heap + offset;
	arrival->place = NULL;
	arrival->handle = 0;
	arrival->announced = 0;
	if (arrival->token != 0)
		claim_token(endpoint, arrival);
	return true;
}

/* Shows more only to a reader that has caught up, so the pieces grow as it falls behind. */
static void
progress(struct socket *socket, struct arrival *arrival, uint32_t filled)
{
	struct endpoint *endpoint = endpoint_of(socket);

	if (arrival->token != 0 || arrival->part != CALL_NONE ||
	    filled < arrival->announced + PARTIAL_STEP || unread_slots(endpoint) > 0 ||
	    !has_slots(endpoint, 2))
		return;
	if (arrival->announced == 0)
		endpoint->inbox_promised++;
	arrival->announced = filled;

	struct inbox_slot *slot = start_buffer_slot(endpoint, INBOX_PARTIAL, arrival);

	slot->placed = filled;
	publish_slot(endpoint, slot);
}

static bool
commit(struct socket *socket, struct arrival *arrival)
{
	struct endpoint *endpoint = endpoint_of(socket);
	struct op *token = token_of(endpoint, arrival);

	if (arrival->announced != 0)
		endpoint->inbox_promised--;
	else if (!has_slots(endpoint, 1))
		return false;

	const enum inbox_kind plain = token != NULL ? INBOX_PLACED : INBOX_MESSAGE;
	struct inbox_slot *slot = start_buffer_slot(
		endpoint, arrival->part != CALL_NONE ? INBOX_TAGGED_MESSAGE : plain, arrival);

	if (arrival->part != CALL_NONE) {
		slot->op = arrival->part;
		slot->tagged.id = arrival->call;
	} else if (token != NULL) {
		token->state = OP_FREE;
		slot->op = token - endpoint->ops;
		slot->placed = arrival->placed;
		endpoint->stats.received_bytes += arrival->placed;
	} else if (arrival->token != 0) {
		slot->error = ENOKEY;
	}
	endpoint->stats.received++;
	endpoint->stats.received_bytes += arrival->len;
	publish_slot(endpoint, slot);
	return true;
}

static void
abandon(struct socket *socket, struct arrival *arrival)
{
	struct endpoint *endpoint = endpoint_of(socket);
	struct op *token = token_of(endpoint, arrival);

	if (token != NULL)
		endpoint_complete(&token->send, -ECONNRESET);
	if (arrival->announced == 0) {
		free_buffer(endpoint, arrival->data - endpoint->channel.recv_heap);
		return;
	}
	/* The application may be reading the buffer, so it is the one to release it. */
	endpoint->inbox_promised--;
	publish_slot(endpoint, start_buffer_slot(endpoint, INBOX_ABANDONED, arrival));
}

static __rte_noinline bool
deliver_in_buffer(struct socket *socket, struct peer from, const uint8_t *data, uint32_t len)
{
	struct arrival arrival = {.from = from, .len = len};

	if (!reserve(socket, &arrival))
		return false;
	/* An application that sends to itself can name any of its memory. */
	memmove(arrival.data, data, len);
	return commit(socket, &arrival);
}

static bool
deliver(struct socket *socket, struct peer from, const uint8_t *data, uint32_t len)
{
	struct endpoint *endpoint = endpoint_of(socket);

	if (len > CHANNEL_INLINE_MAX)
		return deliver_in_buffer(socket, from, data, len);
	if (!has_slots(endpoint, 1))
		return false;

	struct inbox_slot *slot = start_slot(endpoint, INBOX_INLINE, from, len);

	copy_short(slot->data, data, len);
	endpoint->stats.received++;
	endpoint->stats.received_bytes += len;
	publish_slot(endpoint, slot);
	return true;
}

static bool
deliver_call(struct socket *socket, const struct arrival *call, const uint8_t *data)
{
	struct endpoint *endpoint = endpoint_of(socket);
	const uint32_t len = data != NULL ? call->len : 0;

	if (len > CHANNEL_TAGGED_INLINE_MAX || !has_slots(endpoint, 1))
		return false;

	struct inbox_slot *slot = start_slot(endpoint, INBOX_TAGGED_INLINE, call->from, len);

	if (likely(data != NULL))
		copy_short(slot->data, data, len);
	else
		slot->error = EMSGSIZE;
	slot->op = call->part;
	slot->tagged.id = call->call;
	endpoint->stats.received += data != NULL;
	endpoint->stats.received_bytes += len;
	publish_slot(endpoint, slot);
	return true;
}

/* Takes up to `max` whole records that need no buffer, as they are. */
static inline struct run_part
copy_short_records(uint8_t *to, const uint8_t *records, uint32_t len, uint32_t longest,
		   uint32_t max)
{
	size_t at = 0;
	uint32_t messages = 0;

	for (; messages < max && at + RECORD_HEADER_LEN <= len; messages++) {
		const size_t message_len = record_message_len(records + at);

		if (message_len > longest || at + RECORD_HEADER_LEN + message_len > len)
			break;
		at += RECORD_HEADER_LEN + message_len;
	}
	if (at > 0)
		memcpy(to, records, at);
	return (struct run_part){at, messages};
}

/* Takes one whole record that does need a buffer. Returns its length, or 0. */
static inline uint32_t
copy_long_record(struct endpoint *endpoint, uint8_t *to, const uint8_t *record, uint32_t len,
		 uint32_t longest)
{
	const uint32_t message_len = len >= RECORD_HEADER_LEN ? record_message_len(record) : 0;

	if (message_len <= CHANNEL_INLINE_MAX || message_len > longest ||
	    message_len > len - RECORD_HEADER_LEN)
		return 0;

	const uint64_t offset = lend_buffer(endpoint, message_len);
	const uint32_t unit = offset / CHANNEL_RELEASE_UNIT;

	if (offset == HEAP_NONE)
		return 0;
	memcpy(endpoint->channel.recv_heap + offset, record + RECORD_HEADER_LEN, message_len);
	run_put_header(to, message_len);
	memcpy(to + RECORD_HEADER_LEN, &unit, sizeof(unit));
	return RECORD_HEADER_LEN + message_len;
}

static inline uint32_t
free_slots(struct endpoint *endpoint, uint32_t wanted)
{
	if (has_slots(endpoint, wanted))
		return wanted;
	return endpoint->channel.depth - endpoint->inbox_promised -
	       (endpoint->inbox_written - endpoint->inbox_read);
}

/* Going back to the start whenever the reader allows keeps the ring in the cache. */
static inline uint32_t
next_run_offset(struct endpoint *endpoint)
{
	const uint32_t at = endpoint->inbox_runs_at;

	if (at + INBOX_RUN_SIZE_MAX > channel_inbox_runs_size(endpoint->channel.depth))
		return 0;
	if (at < REWIND_AFTER || (endpoint->news & WAKE_ON_INBOX) != 0)
		return at;
	return unread_slots(endpoint) == 0 ? 0 : at;
}

static struct run_part
deliver_run(struct socket *socket, struct peer from, const uint8_t *records, uint32_t len,
	    uint32_t longest)
{
	struct endpoint *endpoint = endpoint_of(socket);
	uint8_t *const ring = endpoint->channel.inbox_runs;
	struct run_part taken = {0};

	if (ring == NULL)
		return taken;

	const uint32_t max = free_slots(endpoint, INBOX_RUN_MESSAGES);
	const uint32_t start = next_run_offset(endpoint);
	uint32_t end = start;

	for (;;) {
		struct run_part part = copy_short_records(
			ring + end, records + taken.len, len - taken.len,
			RTE_MIN(longest, (uint32_t)CHANNEL_INLINE_MAX), max - taken.messages);

		end += part.len;
		taken.len += part.len;
		taken.messages += part.messages;

		uint32_t long_len =
			taken.messages < max
				? copy_long_record(endpoint, ring + end, records + taken.len,
						   len - taken.len, longest)
				: 0;

		if (long_len == 0)
			break;
		end += RECORD_HEADER_LEN + sizeof(uint32_t);
		taken.len += long_len;
		taken.messages++;
	}
	if (taken.messages == 0)
		return taken;

	struct inbox_slot *slot = start_slot(endpoint, INBOX_RUN, from, taken.messages);

	slot->offset = start;
	slot->placed = end - start;
	publish_slot(endpoint, slot);
	/* The library copies short messages at a fixed length, and so reads past the last. */
	end = RTE_MIN(end + CHANNEL_INLINE_MAX, start + taken.messages * CHANNEL_CACHE_LINE);
	endpoint->inbox_runs_at = RTE_ALIGN_CEIL(end, CHANNEL_CACHE_LINE);
	endpoint->inbox_written += taken.messages - 1;
	endpoint->stats.received += taken.messages;
	endpoint->stats.received_bytes += run_payload(taken);
	return taken;
}

static uint64_t
room(struct socket *socket)
{
	struct endpoint *endpoint = endpoint_of(socket);

	if (!has_slots(endpoint, 1))
		return 0;
	collect_releases(endpoint);
	return RTE_MAX(endpoint->lent < CHANNEL_LENT_MAX ? heap_room(&endpoint->heap) : 0,
		       (uint64_t)CHANNEL_INLINE_MAX);
}

static uint32_t
unread(struct socket *socket, uint32_t *read)
{
	uint32_t count = unread_slots(endpoint_of(socket));

	*read = endpoint_of(socket)->inbox_read;
	return count;
}

static bool
event(struct socket *socket, struct peer peer, enum peer_event what, int status)
{
	struct endpoint *endpoint = endpoint_of(socket);

	if (!has_slots(endpoint, 1))
		return false;

	struct inbox_slot *slot = start_slot(endpoint, INBOX_PEER_OPENED + what, peer, 0);

	slot->error = -status;
	publish_slot(endpoint, slot);
	return true;
}

static struct rte_mbuf_ext_shared_info *
pin(struct socket *socket, const uint8_t *bytes)
{
	struct endpoint *endpoint = endpoint_of(socket);
	const struct engine_hooks *hooks = endpoint->roster->hooks;

	for (unsigned int i = 0; i < CHANNEL_REGIONS; i++) {
		if (region_holds(&endpoint->regions[i], bytes))
			return hooks->pin(hooks->arg, endpoint->owner, i);
	}
	return NULL;
}

const struct socket_ops endpoint_socket_ops = {
	.deliver = deliver,
	.deliver_run = deliver_run,
	.deliver_call = deliver_call,
	.reserve = reserve,
	.progress = progress,
	.commit = commit,
	.abandon = abandon,
	.room = room,
	.unread = unread,
	.event = event,
	.complete = endpoint_complete,
	.complete_part = endpoint_complete_part,
	.pin = pin,
	.save_send = endpoint_save_send,
	.load_send = endpoint_load_send,
	.save_arrival = endpoint_save_arrival,
	.load_arrival = endpoint_load_arrival,
};
