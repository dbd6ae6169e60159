/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/completions.h"

#include "engine/publish.h"

void
endpoint_publish_completions(struct endpoint *endpoint)
{
	const struct channel channel = endpoint->channel;
	const uint32_t count = endpoint->completed_count;
	const uint32_t start = endpoint->completions_written;

	publish_withheld(endpoint->roster);
	for (uint32_t i = 0; i < count; i++) {
		uint32_t lap = channel_lap(start + i, channel.depth_log2);

		/* Pairs with the acquire in channel_completion(). */
		__atomic_store_n(&channel.completions[(start + i) & (channel.depth - 1)],
				 lap << COMPLETION_LAP_SHIFT | endpoint->completed[i],
				 __ATOMIC_RELEASE);
	}
	endpoint->completions_written = start + count;
	endpoint->completed_count = 0;
}

static inline void
gather(struct endpoint *endpoint, uint32_t op, uint8_t detail)
{
	endpoint->completed[endpoint->completed_count++] =
		(uint32_t)detail << COMPLETION_ERROR_SHIFT | op;
	if (unlikely(endpoint->completed_count == RTE_DIM(endpoint->completed)))
		endpoint_publish_completions(endpoint);
}

static inline void
count_ended(struct endpoint *endpoint, struct run_part part, int status)
{
	if (likely(status == 0)) {
		endpoint->stats.sent += part.messages;
		endpoint->stats.sent_bytes += run_payload(part);
	} else {
		endpoint->stats.failed += part.messages;
	}
	endpoint->stats.unconfirmed -= part.messages;
}

void
endpoint_complete_part(struct send *send, struct run_part part, int status)
{
	struct endpoint *endpoint = endpoint_of(send->socket);
	const struct run *run = container_of(send, struct run, send);
	const uint32_t depth = endpoint->channel.depth, index = run - endpoint->runs;

	count_ended(endpoint, part, status);
	endpoint_add_news(endpoint, run->wake_on | (status != 0 ? WAKE_ON_EVENT : 0));
	for (uint32_t left = part.messages, count; left > 0; left -= count) {
		count = status == 0 ? RTE_MIN(left, (uint32_t)UINT8_MAX) : 1;
		if (status == 0)
			gather(endpoint, run_confirmed_op(depth, index), count);
		else
			gather(endpoint, run_failed_op(depth, index), -status);
	}
}

void
endpoint_complete(struct send *send, int status)
{
	if (send->is_run) {
		container_of(send, struct run, send)->busy = false;
		endpoint_complete_part(send, send_as_records(send), status);
		return;
	}

	struct endpoint *endpoint = endpoint_of(send->socket);
	struct op *op = container_of(send, struct op, send);

	if (likely(op->state == OP_SEND && send->token == 0))
		count_ended(endpoint, send_as_records(send), status);
	else if (op->state == OP_SEND && send->part == CALL_PROBE)
		endpoint->stats.unconfirmed--;
	else if (op->state == OP_SEND)
		count_ended(endpoint, send_as_records(send), status != CONFIRMED_ANEW ? status : 0);
	op->state = OP_FREE;
	endpoint_add_news(endpoint, op->wake_on | (status != 0 ? WAKE_ON_EVENT : 0));
	gather(endpoint, op - endpoint->ops, -status);
}
