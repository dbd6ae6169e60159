/* SPDX-License-Identifier: BSD-3-Clause */
#include "sink.h"

#include <err.h>
#include <search.h>
#include <stdlib.h>
#include <sys/queue.h>

#include <zlib.h>

#include "account.h"
#include "inet/hosts.h"
#include "replay.h"
#include "skipped.h"

/* The host's own timeout is not in the capture, so outwait any likely one. */
#define TIMEOUT (600 * SECOND)
/* For messages that are arriving. Only the bytes that come are ever touched. */
#define MEMORY_MAX (UINT64_C(4) * CHANNEL_MESSAGE_MAX)

struct sink {
	struct socket socket;
	enum engine_proto proto;
};

/* There is at most one for each connection that the engine remembers. */
struct stream {
	struct delivery delivery; /* first, since it is the key */
	TAILQ_ENTRY(stream) link;
	uint64_t extent; /* how far it is known to reach */
};

static struct sink sinks[ENGINE_PROTOS][UINT16_MAX + 1];
static TAILQ_HEAD(, stream) streams = TAILQ_HEAD_INITIALIZER(streams);
static void *stream_tree;
static uint64_t reserved;

static struct delivery
new_delivery(const struct socket *socket, struct peer from)
{
	return (struct delivery){.proto = ((const struct sink *)socket)->proto,
				 .from_ip = host_address(socket->proto->netif, from.host),
				 .from_port = from.port,
				 .port = socket->port};
}

static int
compare(const void *left, const void *right)
{
	const struct delivery *a = left, *b = right;

	if (a->port != b->port)
		return a->port - b->port;
	return a->from_port != b->from_port ? a->from_port - b->from_port
					    : compare_addresses(&a->from_ip, &b->from_ip);
}

static struct stream *
find_stream(const struct delivery *key)
{
	struct stream **found = tfind(key, &stream_tree, compare);

	return found == NULL ? NULL : *found;
}

static struct stream *
start_stream(const struct delivery *key)
{
	struct stream *stream = malloc(sizeof(*stream));

	if (stream != NULL)
		*stream = (struct stream){.delivery = *key};
	if (stream == NULL || tsearch(stream, &stream_tree, compare) == NULL)
		err(EXIT_FAILURE, "cannot follow a stream");
	TAILQ_INSERT_TAIL(&streams, stream, link);
	return stream;
}

static void
end_stream(struct stream *stream)
{
	struct delivery *delivery = &stream->delivery;

	delivery->missing = RTE_MAX(stream->extent, delivery->len) - delivery->len;
	skipped(SKIP_TCP_MISSING, delivery->missing);
	if (delivery->len != 0)
		account_delivery(delivery);
	if (delivery->missing != 0)
		account_shortfall(delivery,
				  "the stream goes on, but its next segment is missing or damaged");
	tdelete(stream, &stream_tree, compare);
	TAILQ_REMOVE(&streams, stream, link);
	free(stream);
}

static bool
deliver(struct socket *socket, struct peer from, const uint8_t *data, uint32_t len)
{
	struct delivery delivery = new_delivery(socket, from);

	if (!socket->unframed) {
		delivery.len = len;
		delivery.crc = crc32(0, data, len);
		account_delivery(&delivery);
	} else if (len != 0) {
		struct stream *stream = find_stream(&delivery);

		if (stream == NULL)
			stream = start_stream(&delivery);
		/* Those that outlast the capture are reported in the order of first bytes. */
		if (stream->delivery.len == 0) {
			TAILQ_REMOVE(&streams, stream, link);
			TAILQ_INSERT_TAIL(&streams, stream, link);
		}
		stream->delivery.len += len;
		stream->delivery.crc = crc32(stream->delivery.crc, data, len);
	}
	return true;
}

static uint64_t
room(struct socket *socket __rte_unused)
{
	return MEMORY_MAX - reserved;
}

/* A token's buffer is not in the capture, so the bytes placed in it are left out. */
static bool
reserve(struct socket *socket, struct arrival *arrival)
{
	if (arrival->len > room(socket))
		return false;
	arrival->data = malloc((size_t)arrival->len + 1);
	if (arrival->data == NULL)
		err(EXIT_FAILURE, "cannot hold a message of %u B", arrival->len);
	arrival->place = NULL;
	arrival->handle = arrival->len;
	reserved += arrival->handle;
	return true;
}

static void
unreserve(struct arrival *arrival)
{
	reserved -= arrival->handle;
	free(arrival->data);
}

static bool
commit(struct socket *socket, struct arrival *arrival)
{
	deliver(socket, arrival->from, arrival->data, arrival->len);
	unreserve(arrival);
	return true;
}

static void
abandon(struct socket *socket, struct arrival *arrival)
{
	struct delivery delivery = new_delivery(socket, arrival->from);

	delivery.len = arrival->len;
	if (!socket->unframed) {
		account_shortfall(&delivery, "not delivered, since the capture lacks part of it");
		skipped(SKIP_INCOMPLETE, 1);
	}
	unreserve(arrival);
}

/* An opening ends a stream too: it is the ports being used again. */
static bool
event(struct socket *socket, struct peer peer, enum peer_event kind, int status __rte_unused)
{
	struct delivery key = new_delivery(socket, peer);
	struct stream *stream = find_stream(&key);

	if (stream == NULL)
		return true;
	/* A FIN that is reached in order is the true end, whatever a stray segment has claimed. */
	if (kind == PEER_CLOSED)
		stream->extent = 0;
	end_stream(stream);
	return true;
}

static const struct socket_ops sink_ops = {
	.deliver = deliver,
	.reserve = reserve,
	.commit = commit,
	.abandon = abandon,
	.room = room,
	.event = event,
};

void
sink_bind(struct engine *engine, enum engine_proto proto, uint16_t port)
{
	struct sink *sink = &sinks[proto][port];

	if (sink->socket.ops != NULL)
		return;
	sink->proto = proto;
	sink->socket = (struct socket){
		.ops = &sink_ops,
		.timeout = TIMEOUT,
		.max_message = CHANNEL_MESSAGE_MAX,
		.port = port,
		.headers = HEADERS_AT_ONCE,
		.unframed = proto == ENGINE_TCP,
		.peer_events = proto == ENGINE_TCP,
		.takes_calls = proto == ENGINE_NATIVE,
	};
	proto_bind(engine_proto(engine, proto), &sink->socket, engine_netif(engine)->now);
}

void
sink_lacks(struct ip_address from_ip, uint16_t from_port, uint16_t port, uint32_t len)
{
	struct delivery key = {
		.proto = ENGINE_TCP, .from_ip = from_ip, .from_port = from_port, .port = port};

	if (len == 0)
		return;

	struct stream *stream = find_stream(&key);

	if (stream == NULL)
		stream = start_stream(&key);
	stream->extent = RTE_MAX(stream->extent, stream->delivery.len + len);
}

void
sink_close(struct engine *engine)
{
	for (unsigned int index = 0; index < ENGINE_PROTOS; index++) {
		struct proto *proto = engine_proto(engine, index);

		for (unsigned int port = 0; port <= UINT16_MAX; port++) {
			struct socket *socket = proto->ports[port];

			if (socket == NULL)
				continue;
			proto_unbind(proto, socket);
			proto->ops->release(proto, socket);
		}
	}
	for (struct stream *stream = TAILQ_FIRST(&streams), *next; stream != NULL; stream = next) {
		next = TAILQ_NEXT(stream, link);
		end_stream(stream);
	}
}
