/* SPDX-License-Identifier: BSD-3-Clause */
/* The simple tier's send and flush. */
#include "admit.h"

/* Below this, copying takes less time than the engine needs to notice the message. */
#define PIPELINE_MIN (16u << 10)
#define PIPELINE_STEP_MIN (4u << 10)
#define PIPELINE_STEP_MAX (64u << 10)

/* Behind a backlog to the same peer, the whole message is copied before it can leave. */
static bool
worth_pipelining(const struct rte_umsg_ep *ep, const struct ep_op *op)
{
	return op->copied >= PIPELINE_MIN && ep->pipelining &&
	       ep->shares[op->share].bytes <= 2 * (uint64_t)op->copied;
}

/* The engine sends each part while the next is being copied. */
static void
copy_pipelined(struct rte_umsg_ep *ep, const struct ep_op *op, const uint8_t *data, size_t len)
{
	uint8_t *buffer = ep->channel.send_heap + op->buffers[0];

	set_ready(ep, op, 0);
	publish_one_piece(ep, COMMAND_SEND_GROWING, heap_address(ep, op->buffers[0]));
	for (size_t done = 0; done < len;) {
		size_t step = PIPELINE_STEP_MIN + done / 4;

		if (step > PIPELINE_STEP_MAX)
			step = PIPELINE_STEP_MAX;
		if (step > len - done)
			step = len - done;
		memcpy(buffer + done, data + done, step);
		set_ready(ep, op, done + step);
		if (done == 0 || ep->step != NULL)
			ep_kick(ep);
		done += step;
	}
}

static int
try_send(struct rte_umsg_ep *ep, const struct rte_umsg_addr *to, const void *data, size_t len)
{
	struct command *command = ep_command(ep);

	ep_reap(ep);
	if (ep->unreported_count != 0) {
		int error = ep_take_unreported(ep, addr_ipv4(to), to->port);

		if (error != 0)
			return error;
	}

	const struct ep_op *op = admit(ep, to, len, len > CHANNEL_INLINE_MAX ? len : 0);

	if (op == NULL)
		return -EAGAIN;
	if (len <= CHANNEL_INLINE_MAX) {
		command->kind = COMMAND_SEND_INLINE;
		copy_short(command->data, data, len);
		ep_publish(ep, command);
	} else if (worth_pipelining(ep, op)) {
		copy_pipelined(ep, op, data, len);
	} else {
		memcpy(ep->channel.send_heap + op->buffers[0], data, len);
		publish_one_piece(ep, COMMAND_SEND, heap_address(ep, op->buffers[0]));
	}
	ep_kick(ep);
	return 0;
}

int
rte_umsg_send(struct rte_umsg_ep *ep, const struct rte_umsg_addr *to, const void *data, size_t len,
	      int timeout_ms)
{
	int result;

	if (ep == NULL || !ep_peer_valid(ep, to) || (data == NULL && len > 0))
		return -EINVAL;
	if (len > ep->max_message)
		return -EMSGSIZE;
	if (ep->gone)
		return -EPIPE;

	struct ep_wait wait = ep_wait_for_space(timeout_ms, wants_peer(to));

	do {
		result = try_send(ep, to, data, len);
	} while (result == -EAGAIN && (result = ep_wait(ep, &wait)) == 0);
	/* After the message is on its way, where the check delays nothing. */
	if (result == 0)
		result = ep_check_health(ep);
	return ep_wait_end(ep, &wait, result);
}

int
rte_umsg_flush(struct rte_umsg_ep *ep, int timeout_ms)
{
	int result = 0;

	if (ep == NULL)
		return -EINVAL;

	struct ep_wait wait = ep_wait_for_space(timeout_ms, WANTS_FLUSH);

	ep_reap(ep);
	while (result == 0 && ep->unconfirmed > 0) {
		result = ep_wait(ep, &wait);
		ep_reap(ep);
	}
	if (ep->unconfirmed == 0)
		result = 0;
	if (ep->failure != 0) {
		result = ep->failure;
		ep->failure = 0;
		ep->unreported_count = 0;
		memset(ep->unreported, 0, sizeof(ep->unreported));
		ep->notices &= ~NOTICE_FAILURE;
		ep->old_notices &= ~NOTICE_FAILURE;
		ep_refresh_fd(ep);
	}
	return ep_wait_end(ep, &wait, result);
}
