/* SPDX-License-Identifier: BSD-3-Clause */
/* Payload tokens. */
#include "hangup.h"
#include "kick.h"
#include "ops.h"
#include "region.h"
#include "threading.h"
#include "wait.h"

/* A key's low bits name the operation, its top bit keeps it from 0, and the rest are random. */
static uint64_t
make_key(struct rte_umsg_ep *ep)
{
	return random_take(&ep->random) << ep->channel.depth_log2 | ep->free_head |
	       UINT64_C(1) << 63;
}

static void
publish_token(struct rte_umsg_ep *ep, enum command_kind kind, uint64_t key)
{
	struct command *command = ep_command(ep);

	command->kind = kind;
	command->op = key & (ep->channel.depth - 1);
	command->pieces.address[COMMAND_TOKEN_PIECE] = key;
	ep_publish(ep, command);
	ep_kick(ep);
}

static int
post_token(struct rte_umsg_ep *ep, void *buffer, size_t len, uint64_t cookie,
	   struct rte_umsg_token *token)
{
	uint64_t address;

	if (token == NULL || len > CHANNEL_MESSAGE_MAX)
		return -EINVAL;
	if (ep->local.transport != RTE_UMSG_NATIVE)
		return -EOPNOTSUPP;
	if (!ep_locate(ep, buffer, len, &address))
		return -EFAULT;

	struct ep_wait wait = ep_wait_for_space(0, WANTS_TOKEN);

	ep_reap(ep);

	int error = ep_gone(ep) ? -EPIPE : 0;

	while (error == 0 && ep->free_ops == 0) {
		error = ep_wait(ep, &wait);
		if (error == 0)
			ep_reap(ep);
	}
	if (error == 0) {
		token->key = make_key(ep);
		*ep_op_take(ep) = (struct ep_op){
			.state = EP_OP_TOKEN,
			.cookie = cookie,
			.key = token->key,
			.regions = UINT64_C(1) << (address >> CHANNEL_REGION_SHIFT),
		};
		ep_command(ep)->pieces.address[0] = address;
		ep_command(ep)->pieces.len[0] = len;
		publish_token(ep, COMMAND_TOKEN_POST, token->key);
	}
	return ep_wait_end(ep, &wait, error);
}

int
rte_umsg_token_post(struct rte_umsg_ep *ep, void *buffer, size_t len, uint64_t cookie,
		    struct rte_umsg_token *token)
{
	int error = ep_enter(ep);

	return error < 0 ? error : ep_leave(ep, post_token(ep, buffer, len, cookie, token));
}

static int
cancel_token(struct rte_umsg_ep *ep, const struct rte_umsg_token *token)
{
	if (token == NULL)
		return -EINVAL;

	const struct ep_op *op = &ep->ops[token->key & (ep->channel.depth - 1)];

	if (op->state != EP_OP_TOKEN || op->key != token->key)
		return -ENOENT;
	if (ep_gone(ep))
		return -EPIPE;
	if (!ep_command_room(ep))
		return -EAGAIN;
	publish_token(ep, COMMAND_TOKEN_CANCEL, token->key);
	return 0;
}

int
rte_umsg_token_cancel(struct rte_umsg_ep *ep, const struct rte_umsg_token *token)
{
	int error = ep_enter(ep);

	return error < 0 ? error : ep_leave(ep, cancel_token(ep, token));
}
