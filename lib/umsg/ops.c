/* SPDX-License-Identifier: BSD-3-Clause */
#include "ops.h"
#include "admit.h"
#include "call_watch.h"
#include "hangup.h"
#include "runs.h"

void
ep_ops_init(struct rte_umsg_ep *ep)
{
	for (uint32_t i = ep->channel.depth; i-- > 0;)
		ep_op_free(ep, &ep->ops[i]);
	ep->ended_head = EP_NO_OP;
}

static void
queue_event(struct rte_umsg_ep *ep, struct ep_op *op, enum ep_op_state state, uint8_t error)
{
	uint16_t index = op - ep->ops;

	op->state = state;
	op->error = error;
	op->next = EP_NO_OP;
	if (ep->ended_head == EP_NO_OP)
		ep->ended_head = index;
	else
		ep->ops[ep->ended_tail].next = index;
	ep->ended_tail = index;
}

static void
note_failure(struct rte_umsg_ep *ep, struct ep_peer *peer, const struct ep_op *op, uint8_t error)
{
	bool simple = op->state == EP_OP_SIMPLE;

	peers_note_failure(&ep->peers, peer, error,
			   UNTOLD_FLUSH | UNTOLD_BY_NAME |
				   (simple ? UNTOLD_SEND | UNTOLD_CLOSE : UNTOLD_EVENT));
	if (simple)
		ep->notices |= NOTICE_FAILURE;
}

static void
free_holdings(struct rte_umsg_ep *ep, struct ep_peer *peer, struct ep_op *op)
{
	if (op->buffers[0] != HEAP_NONE)
		free_copy_buffer(ep, peer, op->buffers[0], op->copied);
	if (op->buffers[1] != HEAP_NONE)
		ep_allocated_free(ep, op->buffers[1]);
	if (op->growing_len != 0)
		ep_end_ticket(ep, op);
}

static inline void
report(struct rte_umsg_ep *ep, struct ep_peer *peer, struct ep_op *op, uint8_t error)
{
	if (error != 0) {
		/* A node that is told to stop cancels what it has. */
		if (error == ECANCELED && ep_node_is_stopping(ep))
			error = ECONNRESET;
		if (op_is_for_call(op))
			ep_note_call_error(ep, op, error);
		else
			note_failure(ep, peer, op, error);
	}
	if (op->state == EP_OP_POSTED || (op->state == EP_OP_QUIET && error != 0))
		queue_event(ep, op, EP_OP_SENT, error);
	else
		ep_op_free(ep, op);
}

static inline void
end_send(struct rte_umsg_ep *ep, struct ep_op *op, uint8_t error)
{
	struct ep_peer *peer = &ep->peers.entries[op->peer];

	peer->ops--;
	ep->unconfirmed--;
	if ((op->buffers[0] & op->buffers[1]) != HEAP_NONE || op->growing_len != 0)
		free_holdings(ep, peer, op);
	report(ep, peer, op, error);
}

/* Gives a run's next messages the operations that were counted for them, to be reported. */
static void
report_notes(struct rte_umsg_ep *ep, const struct ep_run *run, uint32_t count, uint8_t error)
{
	const struct run_note *note = run->notes + run->unconfirmed;

	while (count-- > 0) {
		struct ep_op *op = ep_op_take(ep);

		note--;
		op->cookie = note->cookie;
		op->state = note->state;
		ep_address_op(ep, op, &run->to);
		report(ep, run->peer, op, error);
	}
}

static void
end_run_messages(struct rte_umsg_ep *ep, struct ep_run *run, uint32_t count, uint8_t error)
{
	run->peer->ops -= count;
	ep->unconfirmed -= count;
	ep->free_ops += count;
	if (error != 0 || growth_of(run->growth).flags != 0)
		report_notes(ep, run, count, error);
	run->unconfirmed -= count;
	if (run->unconfirmed == 0)
		ep_run_free(ep, run);
}

void
ep_read_completions(struct rte_umsg_ep *ep)
{
	const struct channel channel = ep->channel;
	const uint32_t confirmed = run_confirmed_op(channel.depth, 0);
	const uint32_t failed = run_failed_op(channel.depth, 0);
	uint32_t position = ep->completions_read;

	for (uint32_t word; channel_completion(&channel, position, &word); position++) {
		const uint16_t index = word;
		const uint8_t detail = word >> COMPLETION_ERROR_SHIFT;

		if (index >= failed)
			end_run_messages(ep, &ep->runs[index - failed], 1, detail);
		else if (index >= confirmed)
			end_run_messages(ep, &ep->runs[index - confirmed], detail, 0);
		else if (ep->ops[index].state == EP_OP_TOKEN)
			queue_event(ep, &ep->ops[index], EP_OP_TOKEN_ENDED, detail);
		else
			end_send(ep, &ep->ops[index], detail);
	}
	ep->completions_read = position;
	ep->notices |= ep->wanting;
}

void
ep_fail_all(struct rte_umsg_ep *ep, uint8_t error)
{
	for (struct ep_op *op = ep->ops; op < ep->ops + ep->channel.depth; op++) {
		if (op->state == EP_OP_TOKEN)
			queue_event(ep, op, EP_OP_TOKEN_ENDED, error);
		else if (op->state != EP_OP_FREE && op->state < EP_OP_TOKEN)
			end_send(ep, op, error);
	}
	for (struct ep_run *run = ep->runs; run < ep->runs + ep->runs_used; run++) {
		if (run->unconfirmed > 0)
			end_run_messages(ep, run, run->unconfirmed, error);
	}
}

void
ep_take_ended(struct rte_umsg_ep *ep, struct rte_umsg_event *event)
{
	struct ep_op *op = &ep->ops[ep->ended_head];

	*event = (struct rte_umsg_event){
		.type = op->state == EP_OP_SENT ? RTE_UMSG_EV_SENT : RTE_UMSG_EV_TOKEN_ENDED,
		.status = -op->error,
		.cookie = op->cookie,
	};
	if (op->ipv6)
		ep_peer_addr_ipv6(ep, &ep->op_ipv6[ep->ended_head], op->port, &event->msg.from);
	else
		ep_peer_addr(ep, op->ip, op->port, &event->msg.from);
	ep->ended_head = op->next;
	ep_op_free(ep, op);
}
