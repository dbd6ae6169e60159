/* SPDX-License-Identifier: BSD-3-Clause */
#include "stream.h"

#include "app.h"

/* What one connection has brought. */
struct stream {
	LIST_ENTRY(stream) link;
	struct address from;
	const struct message *last;
	rte_be32_t prefix;
	uint32_t filled; /* of the next message, with its prefix */
	uint8_t *bytes;
};

static void
fail(const struct app *app, struct address from, const char *what)
{
	if (ledger_checking)
		sim_fail("the stream from port %u to %u:%u %s", from.port, app->node->index,
			 app->conf.port, what);
}

static struct stream *
find(const struct app *app, struct address from)
{
	struct stream *stream;

	LIST_FOREACH(stream, &app->inbox.streams, link)
		if (stream->from.ip == from.ip && stream->from.port == from.port)
			break;
	return stream;
}

/* The bytes of a message that was cut short must be right as well. */
static void
forget(const struct app *app, struct stream *stream)
{
	if (stream->filled > STREAM_PREFIX_LEN &&
	    !ledger_knows_start(app,
				&(struct delivery){.from = stream->from,
						   .data = stream->bytes,
						   .len = stream->filled - STREAM_PREFIX_LEN},
				rte_be_to_cpu_32(stream->prefix)))
		fail(app, stream->from, "ends in bytes that nobody sent");
	LIST_REMOVE(stream, link);
	free(stream->bytes);
	free(stream);
}

void
stream_open(struct app *app, struct address from)
{
	struct stream *stream = find(app, from);

	if (stream != NULL) {
		fail(app, from, "opens again, and its end was not reported");
		forget(app, stream);
	}
	stream = sim_alloc(sizeof(*stream));
	stream->from = from;
	LIST_INSERT_HEAD(&app->inbox.streams, stream, link);
}

void
stream_end(struct app *app, struct address from, bool reset)
{
	struct stream *stream = find(app, from);

	sim_trace("%u:%u is told that port %u has %s", app->node->index, app->conf.port, from.port,
		  reset ? "reset" : "closed");
	app->inbox.resets += reset;
	if (stream != NULL) {
		if (!reset && stream->filled != 0)
			fail(app, from, "lost its last bytes, and was not reset");
		forget(app, stream);
	}
}

static void
take_message(struct app *app, struct stream *stream, uint32_t len)
{
	const struct message *message = ledger_delivered(
		app, &(struct delivery){.from = stream->from, .data = stream->bytes, .len = len});

	if (message != NULL && stream->last != NULL && message != ledger_next_posted(stream->last))
		ledger_fail(message, "came after a gap, with no reset between");
	stream->last = message;
	stream->filled = 0;
	free(stream->bytes);
	stream->bytes = NULL;
}

void
stream_take_bytes(struct app *app, const struct delivery *delivery)
{
	struct stream *stream = find(app, delivery->from);
	const uint8_t *data = delivery->data, *end = data + delivery->len;

	if (stream == NULL || data == end) {
		fail(app, delivery->from, data == end ? "delivers nothing" : "is not open");
		return;
	}
	while (data < end) {
		while (data < end && stream->filled < STREAM_PREFIX_LEN)
			((uint8_t *)&stream->prefix)[stream->filled++] = *data++;
		if (stream->filled < STREAM_PREFIX_LEN)
			return;

		uint32_t len = rte_be_to_cpu_32(stream->prefix);
		uint32_t have = stream->filled - STREAM_PREFIX_LEN;
		uint32_t more = RTE_MIN(len - have, (uint32_t)(end - data));

		if (len > MESSAGE_MAX) {
			fail(app, delivery->from, "has bytes that nobody sent");
			return;
		}
		if (stream->bytes == NULL)
			stream->bytes = sim_alloc(len);
		memcpy(stream->bytes + have, data, more);
		data += more;
		stream->filled += more;
		if (have + more == len)
			take_message(app, stream, len);
	}
}

void
streams_free(struct app *app)
{
	struct stream *stream, *next;

	LIST_FOREACH_SAFE(stream, &app->inbox.streams, link, next)
		forget(app, stream);
}
