/* SPDX-License-Identifier: BSD-3-Clause */
/* What both tiers do to put a message in a run. channel/runs.h has the format. */
#ifndef UMSG_UMSG_RUN_H
#define UMSG_UMSG_RUN_H

#include "admit.h"

/* The first messages go alone, which is quicker for each. */
#define RUN_AFTER 2u
/* The engine last read these lines, so they are asked for this far ahead. */
#define RUN_PREFETCH 512u
/* About what one step puts into frames. */
#define BATCH_BYTES (32u << 10)

static inline bool
run_has_room(const struct ep_run *run, size_t len)
{
	return len <= RUN_MESSAGE_MAX && RUN_HEADER_LEN + len <= (size_t)run->size - run->len;
}

/*
 * Gives a run with room for a message that has an operation to take, or NULL if it is to go alone.
 * `following` more are known to come after it.
 */
static inline struct ep_run *
run_for(struct rte_umsg_ep *ep, struct ep_peer *peer, const struct rte_umsg_addr *to, size_t len,
	uint32_t following)
{
	if (peer->run != NULL && run_has_room(peer->run, len))
		return peer->run;

	/* A run is as large as its forerunners suggest, so that little memory stands empty. */
	uint32_t before = peer->ops < peer->short_ones ? peer->ops : peer->short_ones;

	if (before + following < RUN_AFTER || len > RUN_MESSAGE_MAX)
		return NULL;
	return ep_run_open(ep, peer, to, len, 2 * before + 1 + following);
}

/* What changes as messages are appended, where their copying cannot be thought to alter it. */
struct run_writer {
	struct ep_op *ops;
	uint8_t *at, *end;
	uint16_t *last_link;
	uint32_t ip;
	uint16_t port;
	uint16_t free_head;
	uint16_t flags;
};

static inline struct run_writer
run_writer(const struct rte_umsg_ep *ep, const struct ep_run *run, const struct rte_umsg_addr *to)
{
	return (struct run_writer){.ops = ep->ops,
				   .at = run->bytes + run->len,
				   .end = run->bytes + run->size,
				   .last_link = run->last_link,
				   .ip = addr_ipv4(to),
				   .port = to->port,
				   .free_head = ep->free_head,
				   .flags = run->flags};
}

static inline bool
run_writer_has_room(const struct run_writer *writer, size_t len)
{
	return RUN_HEADER_LEN + len <= (size_t)(writer->end - writer->at);
}

/* Takes an operation for the run's next message. Returns where its bytes go. */
static inline uint8_t *
run_write(struct run_writer *writer, size_t len, enum ep_op_state state, uint64_t cookie)
{
	struct ep_op *op = &writer->ops[writer->free_head];
	uint8_t *record = writer->at;

	*writer->last_link = writer->free_head;
	writer->last_link = &op->next;
	writer->free_head = op->next;
	op->cookie = cookie;
	op->regions = 0;
	op->ip = writer->ip;
	op->port = writer->port;
	op->state = state;
	writer->flags |= state == EP_OP_POSTED ? COMMAND_F_EVENT : 0;
	writer->at += RUN_HEADER_LEN + len;
	__builtin_prefetch(record + RUN_PREFETCH, 1);
	run_put_header(record, len);
	return record + RUN_HEADER_LEN;
}

static inline void
copy_message(uint8_t *to, const void *from, size_t len)
{
	if (len <= CHANNEL_INLINE_MAX)
		copy_short(to, from, len);
	else
		memcpy(to, from, len);
}

/* Counts the messages that were written, and shows them to the engine. Returns their bytes. */
static inline uint32_t
run_announce(struct rte_umsg_ep *ep, struct ep_run *run, const struct run_writer *writer,
	     uint32_t messages)
{
	struct ep_peer *peer = run->peer;
	const uint32_t len = writer->at - run->bytes, added = len - run->len;
	const uint64_t growth = growth_word(
		(struct growth){run->index, len, run->messages + messages, writer->flags});

	ep->free_head = writer->free_head;
	ep->free_ops -= messages;
	ep->unconfirmed += messages;
	peer->ops += messages;
	peer_count_short_ones(peer, messages);
	run->last_link = writer->last_link;
	run->len = len;
	run->flags = writer->flags;
	run->messages += messages;
	run->unconfirmed += messages;
	if (ep->listed != run) {
		if (ep->list_word == 0 || (ep->list_word & LIST_ENTRIES_MASK) == COMMAND_GROWTHS)
			ep_run_new_list(ep);
		ep->list_word++;
		ep->listed = run;
	}
	ep->list_word += LIST_CHANGE;
	/* Both pair with the acquires in endpoint_follow_listing(). */
	__atomic_store_n(&ep->listing->runs.growth[(ep->list_word & LIST_ENTRIES_MASK) - 1], growth,
			 __ATOMIC_RELEASE);
	__atomic_store_n(&ep->listing->len, ep->list_word, __ATOMIC_RELEASE);
	return added;
}

static inline void
ep_wake_engine(struct rte_umsg_ep *ep)
{
	uint32_t number = __atomic_load_n(&ep->channel.header->engine_asleep, __ATOMIC_RELAXED);

	if (number != 0 && number != ep->doorbell_answered)
		ep_ring_doorbell(ep, number);
}

/*
 * As ep_kick(), for messages that have joined runs since ep_read_tick(). A fence would wait for the
 * cache line that the engine polls, so there is none after one that followed a list: see
 * roster_prepare_sleep().
 */
static inline void
ep_kick_for_runs(struct rte_umsg_ep *ep, uint32_t messages, uint32_t bytes)
{
	struct ep_batch *batch = &ep->batch;

	if (ep->step == NULL) {
		if (!ep->fenced_in_list)
			channel_fence();
		ep->fenced_in_list = ep->list_word != 0;
		__atomic_signal_fence(__ATOMIC_SEQ_CST);
		ep_wake_engine(ep);
		return;
	}
	batch->messages += messages;
	batch->bytes += bytes;
	if (batch->messages >= batch->allowed || batch->bytes >= BATCH_BYTES ||
	    batch->tick != ep->tick)
		ep_step_batch(ep);
}

#endif
