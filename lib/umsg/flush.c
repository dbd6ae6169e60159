/* SPDX-License-Identifier: BSD-3-Clause */
#include "flush.h"
#include "descriptor.h"
#include "health.h"
#include "naming.h"
#include "ops.h"
#include "threading.h"
#include "wait.h"

/* Whether a wait for confirmations is over. `peer` is NULL for all. */
typedef bool is_over_fn(struct rte_umsg_ep *ep, const struct rte_umsg_addr *peer);

static bool
is_confirmed(struct rte_umsg_ep *ep, const struct rte_umsg_addr *peer)
{
	ep_reap(ep);
	return (peer != NULL ? peers_get(&ep->peers, peer)->ops : ep->unconfirmed) == 0;
}

/* Nobody will hear how requests and probes end, once the endpoint is closing. */
static bool
only_calls_are_left(struct rte_umsg_ep *ep, const struct rte_umsg_addr *peer)
{
	uint32_t calls = 0;

	if (is_confirmed(ep, peer))
		return true;
	for (uint32_t i = 0; i < ep->channel.depth && ep->calls.used > 0; i++)
		calls += op_is_for_call(&ep->ops[i]);
	return calls == ep->unconfirmed;
}

/* Returns 0 once it is over, or why the wait ended before. */
static int
wait_for(struct rte_umsg_ep *ep, struct ep_wait *wait, is_over_fn *is_over,
	 const struct rte_umsg_addr *peer)
{
	int result = 0;

	while (!is_over(ep, peer)) {
		if (result != 0)
			return result;
		result = ep_wait(ep, wait);
	}
	/* An interrupt has been used up, so it must be reported. */
	return result == -EINTR ? result : 0;
}

/* The descriptor stops announcing failures when the last has been reported. */
static void
end_notice(struct rte_umsg_ep *ep)
{
	if (ep->peers.untold_flush == 0 && ep->peers.forgotten == 0) {
		ep->notices &= ~NOTICE_FAILURE;
		ep->old_notices &= ~NOTICE_FAILURE;
	}
	ep_refresh_fd(ep);
}

int
rte_umsg_flush(struct rte_umsg_ep *ep, int timeout_ms)
{
	struct ep_wait wait = ep_wait_for_space(timeout_ms, WANTS_FLUSH);
	int result = ep_enter(ep);

	if (result < 0)
		return result;
	result = wait_for(ep, &wait, is_confirmed, NULL);

	int failure = result != -EINTR ? peers_tell_flush(&ep->peers) : 0;

	if (failure != 0) {
		result = failure;
		end_notice(ep);
	}
	return ep_leave(ep, ep_wait_end(ep, &wait, result));
}

int
ep_flush_for_close(struct rte_umsg_ep *ep, int timeout_ms)
{
	struct ep_wait wait = ep_wait_for_space(timeout_ms, WANTS_FLUSH);

	/* One that nobody has waited for must not cost messages. */
	ep->threads.interrupts_told = __atomic_load_n(&ep->threads.interrupts, __ATOMIC_RELAXED);

	int result = wait_for(ep, &wait, only_calls_are_left, NULL);
	int failure = peers_tell_close(&ep->peers);

	return failure != 0 ? failure : result;
}

int
rte_umsg_flush_peer(struct rte_umsg_ep *ep, const struct rte_umsg_addr *addr, int timeout_ms)
{
	int result = ep_check_peer(ep, addr);

	if (result == 0)
		result = ep_enter(ep);
	if (result < 0)
		return result;

	struct ep_wait wait =
		ep_wait_for_space(timeout_ms, peer_key(&ep->peers, addr) | WANTS_PEER_FLUSH);

	result = wait_for(ep, &wait, is_confirmed, addr);

	struct ep_peer *peer = peers_get(&ep->peers, addr);

	if (result != -EINTR && (peer->untold & UNTOLD_BY_NAME) != 0) {
		result = -peer->error;
		peers_mark_told(&ep->peers, peer, UNTOLD_ALL);
		end_notice(ep);
	}
	return ep_leave(ep, ep_wait_end(ep, &wait, result));
}

int
rte_umsg_failures(struct rte_umsg_ep *ep, struct rte_umsg_failure *failures, unsigned int max)
{
	int result = failures != NULL && max > 0 ? ep_enter(ep) : -EINVAL;
	unsigned int count = 0;

	if (result < 0)
		return result;
	if (ep->step != NULL)
		ep->step(ep->step_arg, 1);
	ep_reap(ep);
	for (struct ep_peer *peer = TAILQ_FIRST(&ep->peers.failed), *next;
	     peer != NULL && count < max; peer = next) {
		next = TAILQ_NEXT(peer, failed_link);
		if ((peer->untold & UNTOLD_BY_NAME) == 0)
			continue;
		failures[count].peer = peer_address(&ep->peers, peer);
		failures[count].peer.transport = ep->local.transport;
		failures[count++].error = -peer->error;
		peers_mark_told(&ep->peers, peer, UNTOLD_ALL);
	}
	end_notice(ep);
	return ep_leave(ep, count == 0 && ep_check_health(ep) < 0 ? -EPIPE : (int)count);
}
