/* SPDX-License-Identifier: BSD-3-Clause */
/* Messages that are still being written. */
#include "admit.h"
#include "hangup.h"
#include "kick.h"
#include "ops.h"
#include "posting.h"
#include "threading.h"
#include "wait.h"

static int
begin(struct rte_umsg_ep *ep, const struct rte_umsg_op *op)
{
	int64_t len = op != NULL ? check_op(ep, op) : -EINVAL;
	struct ep_op *taken = NULL;
	uint64_t address;

	if (len < 0)
		return (int)len;
	if (len == 0 || op->iovcnt != 1 || op->token.key != 0 || has_call_fields(op))
		return -EINVAL;
	if (!ep_locate(ep, op->iov->iov_base, len, &address))
		return -EFAULT;
	/* The last place is kept for rte_umsg_send(). */
	if (ep->tickets == CHANNEL_GROWING_MAX - 1)
		return -ENOSPC;

	struct ep_wait wait = ep_wait_for_space(0, peer_key(&ep->peers, op->to));
	int error = ep_gone(ep) ? -EPIPE : 0;

	while (error == 0) {
		ep_reap(ep);

		struct ep_peer *peer = peers_get(&ep->peers, op->to);

		if (may_take_ops(ep, peer, 1)) {
			taken = admit(ep, peer, op->to, len, 0, true);
			break;
		}
		error = ep_wait(ep, &wait);
	}
	if (taken == NULL)
		return ep_wait_end(ep, &wait, error);
	describe(ep, taken, op);
	taken->regions = UINT64_C(1) << (address >> CHANNEL_REGION_SHIFT);
	taken->growing_len = len;
	ep->tickets++;
	set_ready(ep, taken, 0);
	publish_one_piece(ep, COMMAND_SEND_GROWING, address);
	ep_kick(ep);
	return ep_wait_end(ep, &wait, (int)(taken - ep->ops));
}

int
rte_umsg_begin(struct rte_umsg_ep *ep, const struct rte_umsg_op *op)
{
	int error = ep_enter(ep);

	return error < 0 ? error : ep_leave(ep, begin(ep, op));
}

static int
advance(struct rte_umsg_ep *ep, int ticket, size_t ready)
{
	if ((unsigned int)ticket >= ep->channel.depth)
		return -EINVAL;

	struct ep_op *op = &ep->ops[ticket];

	if (op->growing_len == 0 || ready > op->growing_len || ready < ep->channel.ready[ticket])
		return -EINVAL;
	if (ready == op->growing_len)
		ep_end_ticket(ep, op);
	set_ready(ep, op, ready);
	ep_kick(ep);
	return ep_gone(ep) ? -EPIPE : 0;
}

int
rte_umsg_advance(struct rte_umsg_ep *ep, int ticket, size_t ready)
{
	int error = ep_enter(ep);

	return error < 0 ? error : ep_leave(ep, advance(ep, ticket, ready));
}
