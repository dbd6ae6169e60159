/* SPDX-License-Identifier: BSD-3-Clause */
/* Making and freeing endpoints, away from the data path. */
#include <assert.h>
#include <stdlib.h>

#include "engine/engine.h"
#include "engine/inbox.h"

static_assert(SEND_PIECES == CHANNEL_PIECES && SEND_INLINE_MAX == CHANNEL_INLINE_MAX,
	      "a send holds any command");
static_assert(RECORD_HEADER_LEN == RUN_HEADER_LEN, "a channel's runs are a protocol's");
static_assert((int)CALL_REQUEST == CHANNEL_REQUEST && (int)CALL_REPLY == CHANNEL_REPLY &&
		      (int)CALL_PROBE == CHANNEL_PROBE &&
		      CONFIRMED_ANEW + COMPLETION_NEW_STREAM == 0,
	      "and so are its calls");

struct endpoint *
endpoint_create(const struct channel_params *params, void *memory, void *rings, void *owner)
{
	struct endpoint *endpoint = calloc(1, sizeof(*endpoint));

	if (endpoint == NULL)
		return NULL;
	channel_init(&endpoint->channel, params, memory, rings);
	endpoint->regions[0] = (struct region){memory, endpoint->channel.size};
	endpoint->owner = owner;
	endpoint->transport = params->transport;
	endpoint->is_inline = (params->flags & CHANNEL_F_INLINE) != 0;
	endpoint->socket = (struct socket){
		.ops = &endpoint_socket_ops,
		.timeout = params->timeout_ms * MILLISECOND,
		.keepalive = params->keepalive_ms * MILLISECOND,
		.max_message = params->max_message,
		.port = params->port,
		.headers = params->headers,
		.unframed = params->transport == CHANNEL_STREAM,
		.reset_unclosed = (params->flags & CHANNEL_F_RESET_UNCLOSED) != 0,
		.partial = (params->flags & CHANNEL_F_PARTIAL) != 0,
		.ipv4_only = endpoint->channel.inbox_ipv6 == NULL,
		.peer_events = (params->flags & CHANNEL_F_PEER_EVENTS) != 0,
		.takes_calls = (params->flags & CHANNEL_F_CALLS) != 0,
		.shares_port = (params->flags & CHANNEL_F_WORKER) != 0,
		.host_down = (params->flags & CHANNEL_F_HOST_DOWN) != 0,
	};
	/* A program of release 0.1.0 may set these on the native transport, and expects nothing. */
	if (params->transport == CHANNEL_NATIVE && params->version < 2) {
		endpoint->socket.peer_events = false;
		endpoint->socket.keepalive = 0;
	}
	endpoint->ops = calloc(params->depth, sizeof(*endpoint->ops));
	endpoint->runs = calloc(channel_runs(params->depth), sizeof(*endpoint->runs));
	if (endpoint->ops == NULL || endpoint->runs == NULL ||
	    heap_init(&endpoint->heap, params->recv_heap) < 0) {
		endpoint_free(endpoint);
		return NULL;
	}
	return endpoint;
}

void
endpoint_free(struct endpoint *endpoint)
{
	if (endpoint == NULL)
		return;
	heap_destroy(&endpoint->heap);
	free(endpoint->runs);
	free(endpoint->ops);
	free(endpoint);
}

void
endpoint_tell_addresses(struct endpoint *endpoint, rte_be32_t ipv4, const struct ip_address *ipv6)
{
	__atomic_store_n(&endpoint->channel.header->node_ipv4, ipv4, __ATOMIC_RELAXED);
	if (!endpoint->socket.ipv4_only)
		memcpy(&endpoint->channel.header->node_ipv6, ipv6->bytes, IPV6_ADDRESS_LEN);
}

void
endpoint_add_region(struct endpoint *endpoint, unsigned int region, void *base, size_t size)
{
	endpoint->regions[region].size = size;
	/* Pairs with the acquire in resolve(). */
	__atomic_store_n(&endpoint->regions[region].base, base, __ATOMIC_RELEASE);
}

struct endpoint_stats
endpoint_stats(const struct endpoint *endpoint)
{
	/* The engine is not held up for a snapshot, so the figures may be a step apart. */
	struct endpoint_stats stats = *(const volatile struct endpoint_stats *)&endpoint->stats;

	stats.library_copied_bytes =
		__atomic_load_n(&endpoint->channel.header->copied_bytes, __ATOMIC_RELAXED) &
		INT64_MAX;
	stats.engine_copied_bytes = endpoint->socket.copied_bytes;
	stats.zero_copy_bytes = endpoint->socket.attached_bytes;
	return stats;
}
