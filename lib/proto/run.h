/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A run: short messages for one peer, one after another as the wire has them. Each is a record: a
 * 4-byte big-endian length, then its bytes. A run is queued, copied and confirmed as one send.
 *
 * Its writer may put nonsense in it at any time. What is read here never leads outside the run.
 */
#ifndef UMSG_PROTO_RUN_H
#define UMSG_PROTO_RUN_H

#include <rte_byteorder.h>
#include <rte_common.h>

#include "proto/socket.h"

#define RECORD_HEADER_LEN 4u

static inline uint32_t
record_message_len(const uint8_t *record)
{
	/* On x86, DPDK's unaligned_uint32_t is aligned. */
	typedef rte_be32_t loose_be32 __rte_aligned(1);

	return rte_be_to_cpu_32(*(const volatile loose_be32 *)record);
}

static inline void
run_init(struct send *run, const uint8_t *records, struct run_part all)
{
	run->is_run = true;
	run->messages = all.messages;
	run->walked = 0;
	run->token = 0;
	run->pieces = 1;
	run->piece.base[0] = records;
	run->len = run->ready = run->piece.len[0] = all.len;
}

/* Where the record that starts at `at` ends: past the run, if it is nonsense. */
static inline uint64_t
run_record_end(const struct send *run, uint32_t at)
{
	if (run->len - at < RECORD_HEADER_LEN)
		return UINT64_MAX;
	return (uint64_t)at + RECORD_HEADER_LEN + record_message_len(run->piece.base[0] + at);
}

/* The records from `start`, where one begins, that end by `limit`. */
static inline struct run_part
run_walk(const struct send *run, uint32_t start, uint32_t limit)
{
	const uint8_t *at = run->piece.base[0] + start;
	const uint8_t *const end = run->piece.base[0] + limit;
	uint32_t messages = 0;

	for (; end - at >= RECORD_HEADER_LEN; messages++) {
		const size_t len = record_message_len(at);

		if (len > (size_t)(end - at) - RECORD_HEADER_LEN)
			break;
		at += RECORD_HEADER_LEN + len;
	}
	return (struct run_part){at - run->piece.base[0] - start, messages};
}

static inline void
run_extend(struct send *run, struct run_part more)
{
	run->messages += more.messages;
	run->len = run->ready = run->piece.len[0] = run->len + more.len;
}

/* Cuts off the records that end by `limit`, which is short of the run's end. One message stays. */
static inline struct run_part
run_cut_off(struct send *run, uint32_t limit)
{
	struct run_part part = run_walk(run, 0, limit);

	part.messages = RTE_MIN(part.messages, run->messages - 1u);
	run->messages -= part.messages;
	run->walked -= RTE_MIN(run->walked, part.len);
	run->seq += part.len;
	run->piece.base[0] += part.len;
	run->len = run->ready = run->piece.len[0] = run->len - part.len;
	return part;
}

/* The bytes of the messages alone. */
static inline uint32_t
run_payload(struct run_part part)
{
	return part.len - RTE_MIN(part.len, part.messages * RECORD_HEADER_LEN);
}

/* What a send of either kind counts for in statistics. */
static inline struct run_part
send_as_records(const struct send *send)
{
	return send->is_run ? (struct run_part){send->len, send->messages}
			    : (struct run_part){RECORD_HEADER_LEN + send->len, 1};
}

#endif
