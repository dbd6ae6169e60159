/* SPDX-License-Identifier: BSD-3-Clause */
/* Putting a stream's records into a frame, and choosing where it ends. emit.c inlines this. */
#ifndef UMSG_NATIVE_PACKING_H
#define UMSG_NATIVE_PACKING_H

#include <rte_prefetch.h>

#include "native/builder.h"

/* A message up to this long waits for the next frame rather than be split. */
#define UNSPLIT_MAX 256u

static inline void
append_record_header(struct builder *frame, const struct send *send)
{
	if (likely(send->token == 0)) {
		((struct wire_record *)append(frame, sizeof(struct wire_record)))->len =
			rte_cpu_to_be_32(send->len);
		return;
	}
	if (send->part != CALL_NONE) {
		*(struct wire_call_record *)append(frame, sizeof(struct wire_call_record)) =
			(struct wire_call_record){rte_cpu_to_be_32(WIRE_RECORD_KINDS + send->part),
						  rte_cpu_to_be_32(send->len),
						  rte_cpu_to_be_64(send->token)};
		return;
	}
	*(struct wire_token_record *)append(frame, sizeof(struct wire_token_record)) =
		(struct wire_token_record){
			.len = rte_cpu_to_be_32(WIRE_RECORD_TOKEN | (send->len - send->placed)),
			.placed = rte_cpu_to_be_32(send->placed),
			.token = rte_cpu_to_be_64(send->token),
		};
}

/* For a frame that is summed only once it is sealed. */
static __rte_noinline void
copy_unsummed(const struct send *send, uint32_t offset, uint8_t *to, uint32_t len)
{
	const uint8_t *bytes = send_bytes(send, offset, len);

	if (bytes == NULL) {
		send_copy(send, offset, to, len);
		return;
	}
	memcpy(to, bytes, len);
	send->socket->copied_bytes += len;
}

/* Only the `last` bytes of a frame can be left in place; `at` then counts past its first mbuf. */
static inline void
append_body(struct builder *frame, const struct send *send, uint32_t offset, uint32_t len,
	    bool last)
{
	uint32_t sum;

	if (frame->session != NULL) {
		copy_unsummed(send, offset, append(frame, len), len);
		return;
	}
	sum_so_far(frame);
	if (!last || !send_attach(frame->netif, frame->route, frame->mbuf, send, offset, len, &sum))
		sum = send_copy(send, offset, frame->at, len);
	frame->sum += checksum_at(sum, frame_len(frame));
	frame->at += len;
	frame->summed = frame->at;
}

/* A message that is in its send is copied at a fixed length, where there is room for that. */
static inline bool
append_short(struct builder *frame, const struct send *send, uint32_t room)
{
	if (send->pieces != 0 || room < sizeof(struct wire_call_record) + sizeof(send->data))
		return false;
	append_record_header(frame, send);
	memcpy(frame->at, send->data, sizeof(send->data));
	frame->at += send->len;
	return true;
}

/* Where a frame that has `room` for a run's bytes from `offset` ends. An `empty` one gets some. */
static uint32_t
cut_run(struct builder *frame, struct send *run, uint32_t offset, uint32_t room, bool empty)
{
	uint32_t limit = RTE_MIN(offset + room, run->len);
	uint32_t start = run->walked <= offset ? run->walked : 0;

	/* The walk would take the writer's cache lines one by one. */
	for (uint32_t at = offset; at < limit; at += RTE_CACHE_LINE_SIZE)
		rte_prefetch0(run->piece.base[0] + at);
	start += run_walk(run, start, limit).len;
	run->walked = start;
	if (start == limit)
		return limit;

	uint64_t end = run_record_end(run, start);

	frame->spoiled |= end > run->len;
	if (start < offset || (start == offset && empty) ||
	    (limit - start >= RECORD_HEADER_LEN && end - start > RECORD_HEADER_LEN + UNSPLIT_MAX))
		return limit;
	return start;
}

/* These two add what fits of a send from `offset`, and return whether that was the rest of it. */

static bool
append_run(struct builder *frame, struct send *run, uint32_t offset, uint32_t room, bool empty)
{
	uint32_t end = cut_run(frame, run, offset, room, empty);

	if (end > offset)
		append_body(frame, run, offset, end - offset, false);
	return end == run->len;
}

static inline bool
append_message(struct builder *frame, struct send *send, uint32_t offset, uint32_t room, bool empty)
{
	if (offset == 0 && append_short(frame, send, room))
		return true;

	uint32_t header = record_header_len(send);

	if (offset == 0) {
		if (room < header + (!empty && send->len <= UNSPLIT_MAX ? send->len : 0))
			return false;
		append_record_header(frame, send);
		offset = header;
		room -= header;
	}
	offset -= header;

	uint32_t len = RTE_MIN(send->ready - offset, room);

	if (len > 0)
		append_body(frame, send, offset, len,
			    len == room || offset + len < send->len || send->next == NULL);
	return offset + len == send->len;
}

/*
 * Adds up to `room` bytes of the stream, from `seq`, which lies in *cursor, and moves the cursor.
 * Returns how many.
 */
static inline uint32_t
append_stream(struct builder *frame, struct send **cursor, uint64_t seq, uint32_t room,
	      uint64_t now)
{
	struct send *send = *cursor;
	const uint8_t *start = frame->at;
	const uint8_t *end = start + room;
	uint32_t offset = seq - send->seq;

	for (; send != NULL; send = send->next, offset = 0) {
		const uint8_t *at = frame->at;
		bool ended = send->is_run
				     ? append_run(frame, send, offset, end - at, at == start)
				     : append_message(frame, send, offset, end - at, at == start);

		if (frame->at != at)
			send->stamp = RTE_MIN(send->stamp, now);
		if (!ended)
			break;
	}
	*cursor = send;
	return frame->at - start;
}

static inline uint8_t
boundary_flag(const struct send *send, uint64_t seq)
{
	return seq == send->seq || (send->is_run && seq == send->seq + send->walked)
		       ? WIRE_F_BOUNDARY
		       : 0;
}

#endif
