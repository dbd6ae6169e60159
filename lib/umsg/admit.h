/* SPDX-License-Identifier: BSD-3-Clause */
/* What both tiers do to start a message. */
#ifndef UMSG_UMSG_ADMIT_H
#define UMSG_UMSG_ADMIT_H

#include "buffers.h"
#include "naming.h"
#include "overflow.h"
#include "rings.h"
#include "share.h"

/* What a peer may hold however crowded the endpoint is, where send memory can grow. */
#define ALLOWANCE (64u << 10)
/* A longer message gains little by sharing a frame. */
#define RUN_MESSAGE_MAX 2048u

static inline bool
may_take_ops(const struct rte_umsg_ep *ep, const struct ep_peer *peer, uint32_t count)
{
	uint32_t before_last = count - 1;

	return count <= ep->free_ops &&
	       (peer->ops + before_last <
			fair_share(ep->free_ops - before_last, ep->unconfirmed + before_last) ||
		peer->ops + before_last == 0);
}

static inline void
count_copied(struct rte_umsg_ep *ep, size_t len)
{
	uint64_t *total = &ep->channel.header->copied_bytes;

	__atomic_store_n(total, *total + len, __ATOMIC_RELAXED);
}

static inline bool
within_share(const struct rte_umsg_ep *ep, const struct ep_peer *peer, size_t len)
{
	uint64_t room = heap_room(&ep->heap);

	return len <= room && peer->bytes + len <= fair_share(room - len, ep->copies_size + len);
}

/* Returns a buffer for copies of a peer's messages, or HEAP_NONE. */
static inline uint64_t
take_copy_buffer(struct rte_umsg_ep *ep, struct ep_peer *peer, size_t len, bool may_grow)
{
	bool entitled =
		peer->bytes == 0 || (ep->overflow_allowed && peer->bytes + len <= ALLOWANCE);

	if (!entitled && !within_share(ep, peer, len))
		return HEAP_NONE;

	uint64_t buffer = heap_alloc(&ep->heap, len);

	if (buffer == HEAP_NONE && entitled && ep->overflow_allowed)
		buffer = ep_overflow_alloc(ep, len, may_grow);
	if (buffer != HEAP_NONE) {
		peer->bytes += len;
		ep->copies_size += heap_footprint(len);
	}
	return buffer;
}

static inline void
free_copy_buffer(struct rte_umsg_ep *ep, struct ep_peer *peer, uint64_t buffer, size_t len)
{
	peer->bytes -= len;
	ep->copies_size -= heap_footprint(len);
	heap_free(ep_buffer_heap(ep, buffer), buffer_offset(buffer));
}

/*
 * Takes an operation, as may_take_ops() has allowed, and `copied` bytes of send memory for a
 * message that goes alone, and starts its command. Returns NULL if there is no memory.
 */
static inline struct ep_op *
admit(struct rte_umsg_ep *ep, struct ep_peer *peer, const struct rte_umsg_addr *to, size_t len,
      size_t copied, bool may_grow)
{
	struct command *command = ep_command(ep);
	uint64_t buffer = HEAP_NONE;

	if (copied > 0) {
		buffer = take_copy_buffer(ep, peer, copied, may_grow);
		if (buffer == HEAP_NONE)
			return NULL;
		count_copied(ep, copied);
	}
	peer->run = NULL;
	if (len <= RUN_MESSAGE_MAX && (len <= CHANNEL_INLINE_MAX || copied == len))
		peer_count_short_ones(peer, 1);
	else
		peer->short_ones = 0;
	peer->ops++;
	ep->unconfirmed++;
	ep_address_command(ep, command, to);
	command->count = 0;
	command->op = ep->free_head;
	command->len = len;

	struct ep_op *op = ep_op_take(ep);

	*op = (struct ep_op){.buffers = {buffer, HEAP_NONE},
			     .peer = peer - ep->peers.entries,
			     .copied = copied,
			     .state = EP_OP_SIMPLE};
	ep_address_op(ep, op, to);
	return op;
}

/* Returns an earlier message's failure that the next to its peer must report, or 0. */
static inline int
take_earlier_failure(struct rte_umsg_ep *ep, struct ep_peer *peer)
{
	if ((peer->untold & UNTOLD_SEND) == 0)
		return 0;
	peers_mark_told(&ep->peers, peer, UNTOLD_ALL & ~UNTOLD_FLUSH);
	return -peer->error;
}

static inline void
publish_one_piece(struct rte_umsg_ep *ep, enum command_kind kind, uint64_t address)
{
	struct command *command = ep_command(ep);

	command->kind = kind;
	command->count = 1;
	command->pieces.address[0] = address;
	command->pieces.len[0] = command->len;
	ep_publish(ep, command);
}

static inline void
set_ready(struct rte_umsg_ep *ep, const struct ep_op *op, uint32_t ready)
{
	/* Pairs with the acquire in read_ready(). */
	__atomic_store_n(&ep->channel.ready[op - ep->ops], ready, __ATOMIC_RELEASE);
}

#endif
