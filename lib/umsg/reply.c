/* SPDX-License-Identifier: BSD-3-Clause */
/* Answering and refusing requests. */
#include "health.h"
#include "naming.h"
#include "ops.h"
#include "send.h"
#include "tag.h"
#include "threading.h"
#include "wait.h"

/* The kernel's bound on errnos. */
#define ERRNO_MAX 4095

int
rte_umsg_is_request(const struct rte_umsg_msg *msg)
{
	return msg != NULL && msg->data != NULL && is_request(msg);
}

static inline int
try_reply(struct rte_umsg_ep *ep, const struct rte_umsg_msg *request, const struct iovec *message,
	  uint64_t refusal, bool may_grow)
{
	int error = check_request(ep, request);

	if (error < 0)
		return error;
	ep_reap(ep);

	struct call_tag tag = reply_tag(ep, request);

	tag.id |= refusal;
	return ep_try_tagged(ep, peers_get(&ep->peers, &request->from), &request->from, message,
			     tag, may_grow);
}

/* `refusal` is 0, or its bits of the call's id. */
static inline __attribute__((always_inline)) int
answer(struct rte_umsg_ep *ep, const struct rte_umsg_msg *request, const void *data, size_t len,
       uint64_t refusal, int timeout_ms)
{
	const struct iovec message = {(void *)data, len};
	int result = ep_check_message(ep, &request->from, data, len);

	if (result == 0)
		result = ep_enter(ep);
	if (result < 0)
		return result;
	if (ep_gone(ep))
		return ep_leave(ep, -EPIPE);

	struct memory_wait patience =
		memory_wait_start(timeout_ms, peer_key(&ep->peers, &request->from));

	while ((result = try_reply(ep, request, &message, refusal, patience.may_grow)) == -EAGAIN &&
	       (result = memory_wait(ep, &patience)) == 0)
		;
	if (result == 0)
		result = ep_check_health(ep);
	return ep_leave(ep, ep_wait_end(ep, &patience.wait, result));
}

int
rte_umsg_reply(struct rte_umsg_ep *ep, const struct rte_umsg_msg *request, const void *data,
	       size_t len, int timeout_ms)
{
	if (request == NULL)
		return -EINVAL;
	if (!is_request(request))
		return rte_umsg_send(ep, &request->from, data, len, timeout_ms);
	return answer(ep, request, data, len, 0, timeout_ms);
}

int
rte_umsg_refuse(struct rte_umsg_ep *ep, const struct rte_umsg_msg *request, int error,
		int timeout_ms)
{
	uint64_t index = sizeof(call_refusals) - 1;

	if (!rte_umsg_is_request(request) || error >= 0 || error < -ERRNO_MAX)
		return -EINVAL;
	for (uint64_t i = 1; call_refusals[i] != EREMOTE; i++) {
		if (call_refusals[i] == -error)
			index = i;
	}
	return answer(ep, request, NULL, 0, index << CALL_REFUSAL_SHIFT, timeout_ms);
}
