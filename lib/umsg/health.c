/* SPDX-License-Identifier: BSD-3-Clause */
#include <pthread.h>
#include <sys/socket.h>

#include "health.h"
#include "overflow.h"
#include "reattach.h"
#include "threading.h"

bool
ep_watch(struct rte_umsg_ep *ep, struct pollfd *fds, nfds_t count, const struct timespec *limit)
{
	int ready;

	pthread_cleanup_push(guard_cancelled, &ep->guard);
	ready = ppoll(fds, count, limit, NULL);
	pthread_cleanup_pop(false);
	return ready > 0;
}

void
ep_check_health_now(struct rte_umsg_ep *ep)
{
	struct pollfd hangup = {.fd = ep->wakeup_fd, .events = POLLRDHUP};

	ep->next_health_check = ep->tick + HEALTH_PERIOD_NS;
	if (ep_watch(ep, &hangup, 1, &(struct timespec){0}) && ep->reattach == NULL)
		ep->gone = true;
	if (ep->reattach != NULL)
		ep_follow_node(ep);
	if (!ep_gone(ep))
		ep_overflow_tend(ep, ep->tick);
}

void
ep_drain_wakeups(struct rte_umsg_ep *ep)
{
	UNCANCELLABLE;
	char bytes[64];
	ssize_t count =
		ep->between_nodes ? 0 : recv(ep->wakeup_fd, bytes, sizeof(bytes), MSG_DONTWAIT);

	/* What has been read may have been meant for a thread that sleeps. */
	if (count > 0 || ep->node_request.kind != 0)
		ep_nudge(ep);
	if (count == 0 || (count < 0 && errno == ECONNRESET)) {
		if (ep->reattach != NULL)
			ep_follow_node(ep);
		else
			ep->gone = true;
	}
	ep_overflow_settle(ep, 0);
}
