/* SPDX-License-Identifier: BSD-3-Clause */
/* What both tiers do to start a message. */
#ifndef UMSG_UMSG_ADMIT_H
#define UMSG_UMSG_ADMIT_H

#include "ep.h"

/*
 * Takes an operation and `copied` bytes of the heap for a message, and starts its command.
 * A peer may hold only as much as stays free, so stopped peers always leave room for others.
 */
static inline struct ep_op *
admit(struct rte_umsg_ep *ep, const struct rte_umsg_addr *to, size_t len, size_t copied)
{
	uint32_t ip = addr_ipv4(to);
	struct ep_share *share = ep_share_of(ep, ip, to->port);
	struct command *command = ep_command(ep);
	uint64_t buffer = HEAP_NONE;

	if (share->ops >= ep->free_ops)
		return NULL;
	if (copied > 0) {
		if (share->bytes > 0 && share->bytes + 2 * copied > heap_room(&ep->heap))
			return NULL;
		buffer = heap_alloc(&ep->heap, copied);
		if (buffer == HEAP_NONE)
			return NULL;

		uint64_t *total = &ep->channel.header->copied_bytes;

		__atomic_store_n(total, *total + copied, __ATOMIC_RELAXED);
	}
	share->ops++;
	share->bytes += copied;
	ep->unconfirmed++;
	command->flags = 0;
	command->count = 0;
	command->op = ep->free_head;
	command->port = to->port;
	command->ip = ip;
	command->len = len;

	struct ep_op *op = ep_op_take(ep);

	*op = (struct ep_op){.buffers = {buffer, HEAP_NONE},
			     .ip = ip,
			     .port = to->port,
			     .copied = copied,
			     .share = share - ep->shares,
			     .state = EP_OP_SIMPLE};
	return op;
}

static inline uint64_t
heap_address(const struct rte_umsg_ep *ep, uint64_t offset)
{
	return ep->channel.send_heap - ep->regions[0].base + offset;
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
