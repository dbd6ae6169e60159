/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Runs in a channel: many short messages for one peer, handled as one. A run is a row of records,
 * each a 4-byte big-endian length and then the message, as on the wire.
 *
 * Sending. COMMAND_RUN gives a run its peer and its memory. The library appends records, and says
 * how far it has got in a growth entry. A run takes more until another send goes to its peer.
 * Its messages end in order, in completions that count them.
 *
 * The latest command, if it has entries, is not finished: its last entry can be overwritten for the
 * same run, and more can follow. Its list word changes each time. So a stream to one peer takes no
 * further slot, and yet no message waits to be published. The next command finishes it.
 *
 * Receiving. An INBOX_RUN slot names records in a ring of bytes. In place of a message that is too
 * long for a slot, its record has the buffer's offset in CHANNEL_RELEASE_UNITs, as 4 bytes.
 */
#ifndef UMSG_CHANNEL_RUNS_H
#define UMSG_CHANNEL_RUNS_H

#include <endian.h>

#include "channel/channel.h"

#define RUN_HEADER_LEN 4u
#define RUN_SIZE_UNIT 128u
#define RUN_SIZE_MAX HEAP_PAGE

/* A list word: how many entries are written, and above that a count of changes. */
#define LIST_ENTRIES_MASK 7u
#define LIST_CHANGE 8u

/* The figures are totals since the run's command. It is stored and loaded as one word. */
struct growth {
	uint16_t run;
	uint16_t len;
	uint16_t messages;
	uint16_t flags; /* COMMAND_F_EVENT */
};

static inline uint64_t
growth_word(struct growth growth)
{
	return (uint64_t)growth.flags << 48 | (uint64_t)growth.messages << 32 |
	       (uint64_t)growth.len << 16 | growth.run;
}

static inline struct growth
growth_of(uint64_t word)
{
	return (struct growth){word, word >> 16, word >> 32, word >> 48};
}

/* How many runs can be open. */
static inline uint32_t
channel_runs(uint32_t depth)
{
	return depth / 4;
}

/* For runs of messages that fit in a command, since those must take nothing of the send heap. */
static inline size_t
channel_run_heap_size(uint32_t depth)
{
	return (size_t)(depth > 128 ? depth : 128) * 128;
}

/* The `op` of a completion that confirms a run's next messages. Their number is its `errno`. */
static inline uint32_t
run_confirmed_op(uint32_t depth, uint32_t run)
{
	return depth + run;
}

/* The `op` of one that fails a run's next message. */
static inline uint32_t
run_failed_op(uint32_t depth, uint32_t run)
{
	return depth + channel_runs(depth) + run;
}

#define INBOX_RUN_MESSAGES 64u
/* A run that might not fit before the ring's end goes to its start. Each begins a cache line. */
#define INBOX_RUN_SIZE_MAX (INBOX_RUN_MESSAGES * CHANNEL_CACHE_LINE)

/* At most `depth` messages are unread, so no record is overwritten before it has been read. */
static inline size_t
channel_inbox_runs_size(uint32_t depth)
{
	return (size_t)depth * CHANNEL_CACHE_LINE + 2 * INBOX_RUN_SIZE_MAX;
}

static inline void
run_put_header(uint8_t *record, uint32_t len)
{
	uint32_t header = htobe32(len);

	memcpy(record, &header, sizeof(header));
}

/* A message in a run that has arrived. */
struct run_record {
	const uint8_t *data; /* NULL if it is in the receive heap */
	uint32_t len;
	uint32_t unit; /* of its offset there */
};

/* Reads the record at `*at`, and moves on. */
static inline struct run_record
run_take_record(const uint8_t **at)
{
	struct run_record record = {.data = *at + RUN_HEADER_LEN};

	memcpy(&record.len, *at, RUN_HEADER_LEN);
	record.len = be32toh(record.len);
	if (record.len <= CHANNEL_INLINE_MAX) {
		*at = record.data + record.len;
		return record;
	}
	memcpy(&record.unit, record.data, sizeof(record.unit));
	*at = record.data + sizeof(record.unit);
	record.data = NULL;
	return record;
}

#endif
