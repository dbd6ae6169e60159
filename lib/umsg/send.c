/* SPDX-License-Identifier: BSD-3-Clause */
#include "send.h"
#include "health.h"
#include "ops.h"
#include "run_writer.h"
#include "tag.h"
#include "threading.h"
#include "wait.h"

/* Below this, copying takes less time than the engine needs to notice the message. */
#define PIPELINE_MIN (16u << 10)
#define PIPELINE_STEP_MIN (4u << 10)
#define PIPELINE_STEP_MAX (64u << 10)

/*
 * Behind a backlog to the same peer, the whole message is copied before it can leave. Inline, one
 * earlier message is a backlog: each part would cost this core a step, and TCP a short train.
 */
static bool
worth_pipelining(const struct rte_umsg_ep *ep, const struct ep_peer *peer, size_t len)
{
	return len >= PIPELINE_MIN && ep->pipelining &&
	       peer->bytes <= (ep->step != NULL ? len : 2 * len);
}

/* The engine sends each part while the next is being copied. */
static void
copy_pipelined(struct rte_umsg_ep *ep, const struct ep_op *op, const uint8_t *data, size_t len)
{
	uint8_t *buffer = buffer_bytes(ep, op->buffers[0]);

	set_ready(ep, op, 0);
	publish_one_piece(ep, COMMAND_SEND_GROWING, buffer_address(ep, op->buffers[0]));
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

static inline void
copy_and_publish(struct rte_umsg_ep *ep, const struct ep_peer *peer, const struct ep_op *op,
		 const void *data, size_t len)
{
	if (worth_pipelining(ep, peer, len)) {
		copy_pipelined(ep, op, data, len);
		return;
	}
	memcpy(buffer_bytes(ep, op->buffers[0]), data, len);
	publish_one_piece(ep, COMMAND_SEND, buffer_address(ep, op->buffers[0]));
}

int
ep_try_tagged(struct rte_umsg_ep *ep, struct ep_peer *peer, const struct rte_umsg_addr *to,
	      const struct iovec *message, struct call_tag tag, bool may_grow)
{
	const size_t len = message->iov_len;
	const bool is_inline = len <= CHANNEL_TAGGED_INLINE_MAX;
	struct command *command = ep_command(ep);
	struct ep_op *op = may_take_ops(ep, peer, 1)
				   ? admit(ep, peer, to, len, is_inline ? 0 : len, may_grow)
				   : NULL;

	if (op == NULL)
		return -EAGAIN;
	tag_command(ep, op, tag, is_inline);
	if (is_inline) {
		copy_short(command->data, message->iov_base, len);
		ep_publish(ep, command);
	} else {
		copy_and_publish(ep, peer, op, message->iov_base, len);
	}
	ep_kick(ep);
	return 0;
}

/* Returns the bytes that it has added. */
static inline uint32_t
send_in_run(struct rte_umsg_ep *ep, struct ep_run *run, const void *data, size_t len)
{
	struct run_writer writer = run_writer(run);

	copy_message(run_write(&writer, len, EP_OP_SIMPLE, 0), data, len);
	return run_announce(ep, run, &writer, 1);
}

static inline int
try_send(struct rte_umsg_ep *ep, struct ep_peer *peer, const struct rte_umsg_addr *to,
	 const void *data, size_t len, bool may_grow)
{
	const int failure = take_earlier_failure(ep, peer);

	if (failure < 0)
		return failure;
	if (!may_take_ops(ep, peer, 1))
		return -EAGAIN;

	struct ep_run *run =
		run_takes(peer->run, to, len) ? peer->run : run_if_worthwhile(ep, peer, to, len, 0);

	if (run != NULL) {
		ep_kick_for(ep, 1, send_in_run(ep, run, data, len));
		return 0;
	}

	struct command *command = ep_command(ep);
	const struct ep_op *op =
		admit(ep, peer, to, len, len > CHANNEL_INLINE_MAX ? len : 0, may_grow);

	if (op == NULL)
		return -EAGAIN;
	if (len <= CHANNEL_INLINE_MAX) {
		command->kind = COMMAND_SEND_INLINE;
		copy_short(command->data, data, len);
		ep_publish(ep, command);
	} else {
		copy_and_publish(ep, peer, op, data, len);
	}
	if (len <= RUN_MESSAGE_MAX)
		ep_kick_for(ep, 1, RUN_HEADER_LEN + len);
	else
		ep_kick(ep);
	return 0;
}

static __attribute__((noinline)) int
send_patiently(struct rte_umsg_ep *ep, struct ep_peer *peer, const struct rte_umsg_addr *to,
	       const void *data, size_t len, int timeout_ms)
{
	struct memory_wait patience = memory_wait_start(timeout_ms, peer->key);
	int result;

	while ((result = try_send(ep, peer, to, data, len, patience.may_grow)) == -EAGAIN &&
	       (result = memory_wait(ep, &patience)) == 0) {
		ep_reap(ep);
		peer = peers_get(&ep->peers, to);
	}
	/* After the message is on its way, where the check delays nothing. */
	if (result == 0)
		result = ep_check_health(ep);
	return ep_wait_end(ep, &patience.wait, result);
}

int
rte_umsg_send(struct rte_umsg_ep *ep, const struct rte_umsg_addr *to, const void *data, size_t len,
	      int timeout_ms)
{
	int result = ep_check_message(ep, to, data, len);

	if (result == 0)
		result = ep_enter(ep);
	if (result < 0)
		return result;
	if (ep_gone(ep))
		return ep_leave(ep, -EPIPE);
	ep_reap(ep);

	struct ep_peer *peer = peers_get(&ep->peers, to);

	if (!run_takes(peer->run, to, len) || (peer->untold & UNTOLD_SEND) != 0 ||
	    !may_take_ops(ep, peer, 1) || !ep_ends_quietly(ep, peer->key))
		return ep_leave(ep, send_patiently(ep, peer, to, data, len, timeout_ms));

	uint32_t added = send_in_run(ep, peer->run, data, len);

	ep_read_tick(ep);
	ep_kick_in_stream(ep, 1, added);
	return ep_leave(ep, ep_check_health_by_tick(ep));
}
