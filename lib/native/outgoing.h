/* SPDX-License-Identifier: BSD-3-Clause */
/* What a flow knows of the stream that it sends. */
#ifndef UMSG_NATIVE_OUTGOING_H
#define UMSG_NATIVE_OUTGOING_H

#include <assert.h>

#include "native/congestion.h"
#include "native/wire.h"
#include "proto/run.h"

/* A send's `stamp` is when it was first put in a frame, and this until then. */
#define UNSENT NEVER

/* How often the time between probes can double. */
#define BACKOFF_MAX 24

enum segment_state {
	SEGMENT_FLYING,
	SEGMENT_HELD, /* by the receiver, past a gap or waiting for room */
	SEGMENT_LOST,
};

/* The bytes of one frame, from when they are first sent until they are delivered. */
struct segment {
	struct segment *next;
	struct send *send; /* that holds its first byte */
	uint64_t seq;
	uint32_t stamp; /* of its last sending */
	uint16_t len;
	uint8_t state;
	bool repaired;
};

/* Offsets in the stream: pair.confirmed <= next <= highest <= end. */
struct sender {
	struct send *head, *tail;
	struct send *later, *later_tail; /* of other sockets, which wait for streams of their own */
	struct send *cursor;             /* holds `next`; NULL when all is sent */
	struct segment *first, *last;
	uint64_t next, highest, end;
	uint64_t limit;    /* of the grant */
	uint64_t reported; /* the last acknowledgement said nothing of bytes from here on */
	uint32_t grant;
	uint32_t flying; /* bytes */
	uint32_t lost;   /* segments */
	uint32_t held;   /* segments */
	uint32_t echo;
	uint32_t reorder_window;
	uint64_t heard_at;
	uint64_t probe_due, loss_due;
	uint64_t repairs;
	uint64_t counted_period; /* in native.bulk_senders */
	uint64_t asked_again_at;
	uint64_t steered_at; /* when the source port was changed to find the right engines */
	rte_be64_t cookie;
	uint8_t backoff;
	uint8_t unanswered;   /* probes */
	uint8_t first_losses; /* of the oldest segment */
	uint8_t reprieves;    /* times that the timeout was put off to try a smaller MTU */
	uint8_t trials;       /* other paths for the next probe to take too */
	bool searching;       /* some have been tried, and the next answer decides */
	bool open;
	bool has_echo;
	bool probe;
	bool in_bulk_class;
	bool resent; /* the receiver ended the stream before this one */
	struct congestion congestion;
};

static_assert(sizeof(struct wire_call_record) == sizeof(struct wire_token_record),
	      "a call's id is kept in the place of a token");

/* What the protocol puts before a send's bytes. A run has its headers in it. */
static inline uint32_t
record_header_len(const struct send *send)
{
	if (send->is_run)
		return 0;
	return send->token != 0 ? sizeof(struct wire_token_record) : sizeof(struct wire_record);
}

static inline uint64_t
record_end(const struct send *send)
{
	return send->seq + record_header_len(send) + send->len;
}

/* The segment's bytes, from `next`, have just been sent. */
static inline void
sender_add_segment(struct sender *tx, struct segment *segment)
{
	if (tx->first == NULL)
		tx->first = segment;
	else
		tx->last->next = segment;
	tx->last = segment;
	tx->flying += segment->len;
	tx->next += segment->len;
	tx->highest = RTE_MAX(tx->highest, tx->next);
}

static inline void
segment_set_state(struct sender *tx, struct segment *segment, enum segment_state state)
{
	tx->flying +=
		((state == SEGMENT_FLYING) - (segment->state == SEGMENT_FLYING)) * segment->len;
	tx->held += (state == SEGMENT_HELD) - (segment->state == SEGMENT_HELD);
	tx->lost += (state == SEGMENT_LOST) - (segment->state == SEGMENT_LOST);
	segment->state = state;
}

#endif
