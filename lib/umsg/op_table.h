/* SPDX-License-Identifier: BSD-3-Clause */
/* The operations: what the library keeps of each send and token that is under way. */
#ifndef UMSG_UMSG_OP_TABLE_H
#define UMSG_UMSG_OP_TABLE_H

#include "ep.h"

#define EP_NO_OP UINT16_MAX

enum ep_op_state {
	EP_OP_FREE,
	EP_OP_SIMPLE, /* a send that makes no event */
	EP_OP_QUIET,  /* one that makes an event if it fails */
	EP_OP_POSTED,
	EP_OP_REQUEST, /* its cookie is the call's id */
	EP_OP_PROBE,   /* and this one's is later than that of any call before it */
	EP_OP_TOKEN,
	EP_OP_SENT, /* over, and waiting to be polled, like the next */
	EP_OP_TOKEN_ENDED,
};

/* A send or a token, from its command until the application has heard how it ended. */
struct ep_op {
	uint64_t cookie;
	union {
		uint64_t buffers[2]; /* as for ep_buffer_heap(): a copy, and OP_FREE's */
		uint64_t key;        /* of a token */
	};
	uint64_t regions; /* a bit for each that it uses */
	uint32_t peer;    /* its index in the table */
	uint32_t ip;      /* as the application spelt it */
	uint32_t copied;
	uint32_t growing_len; /* the whole length, while it is still being written */
	uint16_t port;
	uint16_t next;
	uint8_t state;
	uint8_t error;
	bool ipv6; /* in place of `ip`, the address is in ep->op_ipv6 */
};

static inline bool
op_is_for_call(const struct ep_op *op)
{
	return op->state == EP_OP_REQUEST || op->state == EP_OP_PROBE;
}

static inline struct ep_op *
ep_op_take(struct rte_umsg_ep *ep)
{
	struct ep_op *op = &ep->ops[ep->free_head];

	ep->free_head = op->next;
	ep->free_ops--;
	return op;
}

static inline void
ep_op_free(struct rte_umsg_ep *ep, struct ep_op *op)
{
	op->state = EP_OP_FREE;
	op->next = ep->free_head;
	ep->free_head = op - ep->ops;
	ep->free_ops++;
}

static inline void
ep_end_ticket(struct rte_umsg_ep *ep, struct ep_op *op)
{
	op->growing_len = 0;
	ep->tickets--;
}

#endif
